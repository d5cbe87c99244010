import mpmath
import pytest
from sympy import Abs, Piecewise, Rational, S, Symbol, cos, exp, lambdify, log, oo, pi, sin, symbols

import bayeskit as bk
from bayeskit.derive.expectation import expectation
from bayeskit.derive.modes import mode_of
from bayeskit.derive.recognise import normalise
from bayeskit.families import families
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import logistic
from bayeskit.symbolic.measure import Measure

x = Symbol("x", real=True)
HALF = Rational(1, 2)


def density(log_density, lower=-oo, upper=oo):
    return Measure(x, S(log_density), S(lower), S(upper))


def quadrature(function, measure):
    """By mpmath, split at the points where these kernels have kinks."""
    integrand = lambdify(x, function * exp(measure.log_density), "mpmath")
    inner = [point for point in (-1, 0, 1, 2, 4) if measure.lower < point < measure.upper]
    upper = 40 if measure.log_density.has(exp(x)) else measure.upper
    return float(mpmath.quad(integrand, [float(measure.lower), *inner, float(upper)]))


KERNELS = {
    "a gamma law": density(3 * log(2 * x) - x / 3, 0),
    "a square multiplied out": density(-(x**2) + 3 * x),
    "a product under one log": density(log(x**2 - x**3), 0, 1),
    "a truncated normal": density(-((x - 3) ** 2), -1, 2),
    "a log rate": density(3 * x - 2 * exp(x)),
    "a log odds": density(2 * x - 5 * log(1 + exp(x))),
    "a standard deviation": density(-7 * log(x) - 3 / x**2, 0),
    "a stretched beta": density(2 * log(x - 1) + log(4 - x), 1, 4),
    "a rising exponential": density(3 * x, 0, 2),
    "a kink": density(-Abs(x) - (x - 1) ** 2),
    "a jump": density(Piecewise((0, x < 1), (-x, True)), 0),
    "a mixture": density(log(exp(-(x**2)) + 3 * exp(-2 * (x - 1) ** 2)) - x**2 / 8),
    "two waves": density(2 * cos(x - 1) - 3 * sin(x), -pi, pi),
}


@pytest.mark.parametrize("name", KERNELS)
def test_the_total_and_the_law_are_those_of_the_kernel(name):
    measure = KERNELS[name]
    match, total = normalise(measure), quadrature(1, measure)
    at = Rational(3, 4) if measure.lower < 1 else Rational(5, 4)
    assert float(exp(match.log_total)) == pytest.approx(total, rel=1e-9)
    assert float(exp(match.law.log_pdf(at))) == pytest.approx(
        float(exp(measure.log_density.subs(x, at))) / total
    )
    assert match.conditions == ()


@pytest.mark.parametrize("name", [name for name in KERNELS if name != "two waves"])
@pytest.mark.parametrize("function", [x, Piecewise((1, x > 1), (0, True))], ids=["mean", "tail"])
def test_expectations_agree_with_quadrature(name, function):
    measure = KERNELS[name]
    expected = quadrature(function, measure) / quadrature(1, measure)
    assert float(expectation(function, measure).expr) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "measure",
    [
        density(0),
        density(-log(x), 1),
        density(x**2),
        density(-log(x) - log(1 - x), 0, 1),
        density(-2 * log(x) - x, 0),
        density(-(x**2) + 3 * log(logistic(x))),
        density(log(x - 2), 0, 1),
        density(log(x) - x, -1),
    ],
    ids=str,
)
def test_an_improper_negative_or_unknown_kernel_is_not_recognised(measure):
    assert normalise(measure) is None


@pytest.mark.parametrize(
    "family", [f for f in families() if f.__name__ not in ("Hypergeometric", "Triangular")]
)
def test_every_family_is_recognised_from_its_own_density(family):
    values = [
        3 + 2 * k if "integer" in p.domain.facts else Rational(7 + 5 * k, 3)
        for k, p in enumerate(family.parameters)
    ]
    values = [
        HALF / 2 if p.name == "p" else 1 if p.name == "start" else v
        for p, v in zip(family.parameters, values, strict=True)
    ]
    law = family.of(*values)
    match = normalise(law.measure(x).weighted(S(2)), (), family)
    at = law.lower + (1 if law.lattice else HALF) if law.lower.is_finite else HALF
    assert float(match.log_total) == pytest.approx(2)
    assert float(match.law.log_pdf(at)) == pytest.approx(float(law.log_pdf(at)))


def test_a_condition_that_does_not_follow_from_the_model_is_reported():
    y, N = symbols("y N", integer=True, nonnegative=True)
    haldane = density((y - 1) * log(x) + (N - y - 1) * log(1 - x), 0, 1)
    assert set(normalise(haldane, (y <= N,)).conditions) == {y > 0, N - y > 0}
    assert normalise(haldane.weighted(log(x) + log(1 - x)), (y <= N,)).conditions == ()


def test_the_prior_s_family_is_preferred_among_equals():
    assert normalise(density(-2 * x, 0)).law == bk.Exponential(rate=2)
    assert normalise(density(-2 * x, 0), (), bk.Gamma).law == bk.Gamma(1, rate=2)


@pytest.mark.parametrize(
    ("measure", "mode"),
    [
        (density(-((x - 3) ** 2), -1, 2), 2),
        (density(-Abs(x) - (x - HALF / 2) ** 2), 0),
        (density(-Abs(x) - (x - 3) ** 2), Rational(5, 2)),
        (density(2 * log(x) - x**2 / 2 + x, 0), 2),
        (density(3 * x - exp(x)), log(3)),
    ],
)
def test_a_mode_respects_ends_and_kinks(measure, mode):
    assert mode_of(measure, Facts()).expr == mode


@pytest.mark.parametrize("measure", [density(-log(x) / 2 - log(1 - x) / 2, 0, 1), density(Abs(x) - x**2)])
def test_a_dip_is_not_taken_for_a_mode(measure):
    assert mode_of(measure, Facts()) is None
