"""Correct formulas give correct doubles, where plain evaluation overflows or cancels."""

import numpy as np
import pytest
from mpmath import mp
from pytest import approx
from sympy import IndexedBase, Sum, exp, log, symbols

import bayeskit as bk
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.expression import evaluator
from bayeskit.symbolic.functions import gamma_p
from bayeskit.symbolic.parse import parse_expression


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("(exp(x) - 1 - x)/x^2", 1e-9, lambda x: (mp.expm1(x) - x) / x**2),
        ("1 - Phi(x)", 30, lambda x: mp.ncdf(-x)),
        ("log(Phi(x + 1) - Phi(x))", 400, lambda x: mp.log(mp.ncdf(-x) - mp.ncdf(-x - 1))),
        ("exp(-x^2)/(erf(x + 1) - erf(x))", 5000, lambda x: mp.exp(-x * x) / (mp.erfc(x) - mp.erfc(x + 1))),
        ("exp(-800)/erfc(x)", 26, lambda x: mp.exp(-800) / mp.erfc(x)),
        ("x^2/(1 + x^3)", 1e120, lambda x: x**2 / (1 + x**3)),
        ("gamma(x + 1/2)/gamma(x)", 1e12, lambda x: mp.rf(x, 0.5)),
        ("binomial(2*x, x)/4^x", 1000, lambda x: mp.binomial(2 * x, x) / 4**x),
        ("1 - (1 - x)^(10^9)", 1e-20, lambda x: 1 - (1 - x) ** 10**9),
        ("log(besseli(0, x))", 5000, lambda x: mp.log(mp.besseli(0, x))),
        ("polygamma(1, x) + zeta(3, x)", 2.5, lambda x: mp.psi(1, x) + mp.zeta(3, x)),
        ("sqrt(x + 1) - sqrt(x)", 1e18, lambda x: mp.sqrt(x + 1) - mp.sqrt(x)),
        (
            "gamma_p(3977900, x)",
            3966336.5,
            lambda x: (
                mp.exp(3977900 * mp.log(x) - x - mp.loggamma(3977901))
                * mp.hyp1f1(1, 3977901, x, maxterms=10**6)
            ),
        ),
        ("exp(700)*gamma_q(5, x)", 800, lambda x: mp.exp(700) * mp.gammainc(5, x, regularized=True)),
        ("LambertW(x)", 1, mp.lambertw),
        ("x*log(x)", 0, lambda x: 0),
    ],
)
def test_a_formula_keeps_its_digits(text, x, expected):
    with mp.workdps(80):
        wanted = float(expected(mp.mpf(x)))
    compiled = evaluator(parse_expression(text))
    assert compiled({"x": float(x)}) == approx(wanted, rel=1e-10, abs=0)
    assert compiled({"x": np.array([x, x], float)}) == approx([wanted] * 2, rel=1e-10, abs=0)


def test_a_truncated_gamma_mean_survives_many_counts():
    mean = bk.Model("r ~ Uniform(0, 10); y ~ Poisson(r)").derive().mean()
    assert mean(y=400) == approx(float(mp.gammainc(402, 0, 10) / mp.gammainc(401, 0, 10)), rel=1e-10)


def test_a_beta_binomial_evidence_survives_many_trials():
    evidence = bk.Model("p ~ Beta(a, b); y ~ Binomial(n, p)").derive().evidence()
    expected = mp.binomial(2000, 700) * mp.beta(702.5, 1303.5) / mp.beta(2.5, 3.5)
    assert evidence(a=2.5, b=3.5, n=2000, y=700) == approx(float(expected), rel=1e-10)


@pytest.mark.parametrize("length", [1, 5, 23, 24, 64, 100, 256, 1001])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda x: x[::-1, ::-1], np.float32])
def test_sums_over_observations_take_any_length_and_layout(length, layout):
    (i, N, a), x = symbols("i N a", positive=True, integer=True), IndexedBase("x", real=True)
    compiled = evaluator(Sum(log(1 + (x[i] - a) ** 2) + exp(-(x[i] ** 2) / a), (i, 1, N)))
    data = layout(
        np.random.default_rng(length).standard_cauchy((37, length)) * np.geomspace(1, 1e30, 37)[:, None]
    )
    shifts, wide = np.arange(1, 38), data.astype(float)
    expected = (np.log1p((wide - shifts[:, None]) ** 2) + np.exp(-(wide**2) / shifts[:, None])).sum(axis=1)
    assert compiled({"x": data, "a": shifts, "N": length}) == approx(expected, rel=1e-13)


@pytest.mark.parametrize(("a", "b"), [(16, None), (500.5, None), (32, 32.5), (17, 300), (1e4, 40), (3, 4)])
def test_medians_by_series_halve_the_mass(a, b):
    text = "gamma_p_inv(a, 1/2)" if b is None else "beta_i_inv(a, b, 1/2)"
    median = evaluator(parse_expression(text))({"a": a, "b": b})
    with mp.workdps(40):
        mass = (
            mp.gammainc(a, 0, median, regularized=True)
            if b is None
            else mp.betainc(a, b, 0, median, regularized=True)
        )
    assert float(mass) == approx(0.5, abs=2e-13)


@pytest.mark.parametrize("shape, depth", [(5e4, 4.5), (1e6, 6), (1e9, 30)])
def test_the_lower_gamma_tail_is_compiled_at_large_shapes(shape, depth):
    a, x = symbols("a x", positive=True)
    point = shape - depth * shape**0.5
    with mp.workdps(40):
        k, at = mp.mpf(shape), mp.mpf(point)
        edge, step = mp.exp((k - 1) * mp.log(at) - at - mp.loggamma(k)), k / (k - at)
        steps = [step * n for n in (0, 1, 4, 16, 120)]
        expected = edge * mp.quad(lambda u: mp.exp((k - 1) * mp.log1p(-u / at) + u), steps)
    [[found], _] = evaluator(gamma_p(a, x)).vouched(Batch({"a": shape, "x": point}, "ax"), slice(0, 1))
    assert found == pytest.approx(float(expected), rel=2e-13, abs=0)


@pytest.mark.parametrize("point", [1e-12, -1e-9, 0.4, 0.6, 1.5, 3])
def test_a_power_less_one_is_compiled_with_its_digits(point):
    x = symbols("x", real=True)
    [[found], _] = evaluator(1 - (1 - x) ** 301).vouched(Batch({"x": point}, "x"), slice(0, 1))
    with mp.workdps(40):
        assert found == approx(float(1 - (1 - mp.mpf(point)) ** 301), rel=1e-12, abs=0)
        if point > 0:
            [[found], _] = evaluator(log(1 - (1 - x) ** 301)).vouched(Batch({"x": point}, "x"), slice(0, 1))
            assert found == approx(float(mp.log1p(-((1 - mp.mpf(point)) ** 301))), rel=1e-11, abs=0)


@pytest.mark.parametrize(
    "text", ["exp(z^2)*erfc(-z) - 2*exp(z^2) + 1/z", "exp(z^2)*(sqrt(1 + exp(-z^2)) - 1) + 1/z"]
)
def test_terms_that_cancel_beyond_every_precision_are_not_taken_for_zero(text):
    with pytest.raises(bk.ConvergenceError, match="does not settle"):
        exact(parse_expression(text), {"z": 3000.0})


def test_a_tower_of_exponentials_is_refused():
    with pytest.raises(bk.ConvergenceError, match="cannot evaluate"):
        exact(parse_expression("exp(exp(exp(exp(z))))"), {"z": 5.0})
