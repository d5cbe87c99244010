import math

import pytest
from scipy import stats
from sympy import Abs, IndexedBase, Rational, Sum, Symbol, log

from bayeskit import families as f
from bayeskit.derive.sums import law_of_sum
from bayeskit.notation.declaration import Range

i = Symbol("i", integer=True)
x, s = IndexedBase("x", real=True)[i], IndexedBase("s", real=True)[i]
FIVE = Range(i, Rational(5))


@pytest.mark.parametrize(
    ("law", "term", "expected"),
    [
        (f.Normal(1, sd=2), x / 5, stats.norm(1, 2 / 5**0.5)),
        (f.Normal(1, sd=2), 3 - 2 * x, stats.norm(5, 4 * 5**0.5)),
        (f.Normal(1, sd=2), (x - 1) ** 2, stats.chi2(5, scale=4)),
        (f.Normal(1, sd=2), x**2, stats.ncx2(5, 1.25, scale=4)),
        (f.Laplace(1, 2), Abs(x - 1), stats.gamma(5, scale=2)),
        (f.Exponential(rate=3), x / 5, stats.gamma(5, scale=1 / 15)),
        (f.Rayleigh(2), x**2, stats.gamma(5, scale=8)),
        (f.Weibull(shape=3, scale=2), x**3, stats.gamma(5, scale=8)),
        (f.LogNormal(1, sd=2), log(x), stats.norm(5, 2 * 5**0.5)),
        (f.Pareto(shape=3, scale=1), log(x), stats.gamma(5, scale=1 / 3)),
        (f.Pareto(shape=3, scale=2), log(x), stats.gamma(5, 5 * math.log(2), 1 / 3)),
        (f.Uniform(0, 3), -2 * log(x), stats.gamma(5, -10 * math.log(3), 2)),
        (f.Exponential(rate=3).shifted(Rational(-2)), x, stats.gamma(5, -10, 1 / 3)),
        (f.Beta(3, 1), -log(x), stats.gamma(5, scale=1 / 3)),
        (f.InverseGamma(2, 3), 1 / x, stats.gamma(10, scale=1 / 3)),
        (f.Bernoulli(0.3), x, stats.binom(5, 0.3)),
        (f.Poisson(2), x, stats.poisson(10)),
        (f.Geometric(0.3, start=1), x, stats.nbinom(5, 0.3, loc=5)),
    ],
    ids=lambda value: None if " at 0x" in str(value) else str(value),
)
def test_the_sum_has_the_textbook_law(law, term, expected):
    found = law_of_sum(law, x, term, FIVE)
    for point in expected.ppf([0.05, 0.5, 0.9]):
        assert float(found.sf(Rational(point))) == pytest.approx(expected.sf(point), rel=1e-9)


def test_a_correlator_is_normal_with_the_energy_of_the_signal():
    found = law_of_sum(f.Normal(2 * s, sd=3), x, s * x, FIVE)
    energy = Sum(s**2, FIVE.limits)
    assert found.values == (2 * energy, 9 * energy)


@pytest.mark.parametrize(
    ("law", "term"),
    [
        (f.Cauchy(0, 1), log(1 + x**2)),
        (f.Laplace(1, 2), Abs(x)),
        (f.Poisson(2), s * x),
        (f.Exponential(rate=1 + s**2), x),
        (f.Normal(0, 1), x**2 + x),
    ],
    ids=lambda value: None if " at 0x" in str(value) else str(value),
)
def test_a_sum_with_no_known_law_gives_none(law, term):
    assert law_of_sum(law, x, term, FIVE) is None
