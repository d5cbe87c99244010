"""Derivatives, interval bounds, rounding bounds and re-centring, each against mpmath."""

import numpy as np
import pytest
from pytest import approx

from bayeskit.compile.centring import change_from
from bayeskit.compile.derivative import derivative
from bayeskit.compile.fused import stirling
from bayeskit.compile.graph import ONE, leaf
from bayeskit.compile.intervals import enclosure
from bayeskit.compile.lower import Lowering
from bayeskit.compile.rounding import UNBOUNDED, rounding_error
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.routine import Routine
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.precision import mp

X, LOW, HIGH = leaf("x"), leaf("low"), leaf("high")

# Each formula, its twin in mpmath, and a range on which both are defined.
CASES = {
    "x^3 - 2*x/(1 + x^2)": (lambda x: x**3 - 2 * x / (1 + x * x), -3, 3),
    "x^2.5 + sqrt(x) + 2^x + x^x": (lambda x: x**2.5 + mp.sqrt(x) + 2**x + x**x, 0.1, 4),
    "sin(3*x) + cos(x)*tan(x/5)": (lambda x: mp.sin(3 * x) + mp.cos(x) * mp.tan(x / 5), -7, 7),
    "atan(x) + tanh(x) + sinh(x)": (lambda x: mp.atan(x) + mp.tanh(x) + mp.sinh(x), -3, 3),
    "asin(x) - acos(x/2) + erfinv(x)": (lambda x: mp.asin(x) - mp.acos(x / 2) + mp.erfinv(x), -0.9, 0.9),
    "erf(x) + erfc(2*x) + logistic(x)": (lambda x: mp.erf(x) + mp.erfc(2 * x) + mp.sigmoid(x), -3, 3),
    "log(Phi(x))": (lambda x: mp.log(mp.ncdf(x)), -60, 5),
    "log(1 + exp(x)) + log(1 - exp(-x^2))": (
        lambda x: mp.log1p(mp.exp(x)) + mp.log(1 - mp.exp(-x * x)),
        0.1,
        5,
    ),
    "log(exp(-x^2) + exp(x)/3)": (lambda x: mp.log(mp.exp(-x * x) + mp.exp(x) / 3), -4, 4),
    "loggamma(x) + polygamma(0, x)": (lambda x: mp.loggamma(x) + mp.psi(0, x), 0.1, 30),
    "stirling": (stirling.numeric, 0.01, 30),
    "log(besseli(3/2, x))": (lambda x: mp.log(mp.besseli(1.5, x)), 0.1, 900),
    "gamma_p(5/2, x) + beta_i(2, 7/2, x/9)": (
        lambda x: mp.gammainc(2.5, 0, x, regularized=True) + mp.betainc(2, 3.5, 0, x / 9, regularized=True),
        0.1,
        8,
    ),
    "abs(x - 1) + Max(x, 2*x) + Piecewise((x, x < 2), (x^2, True))": (
        lambda x: abs(x - 1) + max(x, 2 * x) + (x if x < 2 else x * x),
        -3,
        4,
    ),
}


def run(nodes, **values):
    batch = Batch(values, values)
    return Routine(nodes)(batch, slice(0, batch.size))


@pytest.fixture(params=CASES)
def case(request):
    expr = stirling(parse_expression("x")) if request.param == "stirling" else parse_expression(request.param)
    twin, low, high = CASES[request.param]
    with mp.workdps(50):
        yield Lowering()(expr), twin, np.sort(np.random.default_rng(0).uniform(low, high, 12))


def test_the_rounding_bound_covers_the_error(case):
    node, twin, x = case
    value, bound = run([node, rounding_error(node, UNBOUNDED).of(node)], x=x)
    assert all(
        abs(v - twin(mp.mpf(at))) <= b < 1e-11 * (1 + abs(v))
        for at, v, b in zip(x, value, bound, strict=True)
    )


def test_derivatives_match(case):
    node, twin, x = case
    slope = derivative(node, X, ONE)
    for order, found in enumerate(run([slope, derivative(slope, X, ONE)], x=x), 1):
        assert found == approx([float(mp.diff(twin, mp.mpf(at), order)) for at in x], rel=1e-7, abs=1e-12)


def test_intervals_hold_the_value_and_its_derivatives(case):
    node, _, x = case
    slope = derivative(node, X, ONE)
    inside = np.linspace(x[:-3], x[3:], 50)
    for each in (node, slope, derivative(slope, X, ONE)):
        low, high = run(enclosure([each], {X: (LOW, HIGH)})[0], low=x[:-3], high=x[3:])
        values = run([each], x=inside).reshape(inside.shape)
        slack = 1e-9 * (1 + np.abs(values))
        assert ((low - slack <= values) & (values <= high + slack)).all()


@pytest.mark.parametrize("step", [1e-9, 1e-3, 0.02])
def test_a_centred_change_matches(case, step):
    node, twin, x = case
    [change] = run([change_from(node, {X: LOW})], x=x + step, low=x)
    assert change == approx(
        [float(twin(mp.mpf(at + step)) - twin(mp.mpf(at))) for at in x], rel=1e-11, abs=2e-15
    )
