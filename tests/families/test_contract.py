"""One contract for every scalar family, against scipy.stats and against mpmath's integrals of the density."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy
from scipy import stats
from sympy import Rational, Symbol, nan, oo

from bayeskit.errors import DataError
from bayeskit.families import LAWS, Truncated, families
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.printing import text

# For each family: SciPy's law from our parameters, then members that between them reach every branch.
REFERENCES = {
    "Bernoulli": (stats.bernoulli, [(0.3,), (0.5,), (0.8,)]),
    "Beta": (stats.beta, [(2.5, 3.5), (0.5, 2), (2, 0.7), (1, 1), (1, 3), (3, 1)]),
    "BetaBinomial": (
        stats.betabinom,
        [(9, 2.5, 3.5), (6, 0.7, 0.4), (6, 1, 1), (5, 3, 3), (5, 0.5, 4), (5, 1.5, 0.5)],
    ),
    "BetaNegativeBinomial": (stats.betanbinom, [(4, 9.5, 8), (2, 1.5, 3), (1, 0.8, 2)]),
    "BetaPrime": (stats.betaprime, [(2.5, 5.5), (0.7, 1.5), (2, 0.8)]),
    "Binomial": (stats.binom, [(12, 0.3), (7, 0.5), (1, 0.9)]),
    "Cauchy": (stats.cauchy, [(1.5, 0.7)]),
    "ChiSquare": (stats.chi2, [(5,), (1,), (2,)]),
    "DiscreteUniform": (lambda lo, hi: stats.randint(lo, hi + 1), [(-2, 4)]),
    "Exponential": (lambda rate: stats.expon(0, 1 / rate), [(2.5,)]),
    "F": (stats.f, [(5, 11), (1, 3), (4, 2)]),
    "Gamma": (lambda a, rate: stats.gamma(a, 0, 1 / rate), [(3.5, 2), (0.4, 3), (1, 2)]),
    "Geometric": (lambda p, start: stats.geom(p, start - 1), [(0.3, 0), (0.6, 1)]),
    "Gumbel": (stats.gumbel_r, [(1.5, 0.7)]),
    "HalfCauchy": (lambda scale: stats.halfcauchy(0, scale), [(2.5,)]),
    "HalfNormal": (lambda scale: stats.halfnorm(0, scale), [(2.5,)]),
    "Hypergeometric": (stats.hypergeom, [(30, 11, 8), (10, 7, 6), (6, 3, 3)]),
    "InverseGamma": (lambda a, scale: stats.invgamma(a, 0, scale), [(5.5, 2), (1.5, 2), (1, 3)]),
    "InverseGaussian": (lambda mu, shape: stats.invgauss(mu / shape, 0, shape), [(1.5, 4)]),
    "Laplace": (stats.laplace, [(1.5, 0.7)]),
    "LogLogistic": (lambda c, scale: stats.fisk(c, 0, scale), [(5, 2), (1.5, 2), (0.8, 2)]),
    "LogNormal": (lambda m, v: stats.lognorm(v**0.5, 0, np.exp(m)), [(0.5, 0.3)]),
    "Logistic": (stats.logistic, [(1.5, 0.7)]),
    "Lomax": (lambda c, scale: stats.lomax(c, 0, scale), [(5.5, 2), (2, 3), (1, 2)]),
    "Maxwell": (lambda scale: stats.maxwell(0, scale), [(1.7,)]),
    "Nakagami": (lambda m, power: stats.nakagami(m, 0, power**0.5), [(2.5, 3), (0.4, 2)]),
    "NegativeBinomial": (stats.nbinom, [(3.5, 0.4), (0.5, 0.3), (3, 0.5)]),
    "NoncentralChiSquare": (stats.ncx2, [(3, 4.5), (1, 2)]),
    "Normal": (lambda m, v: stats.norm(m, v**0.5), [(1.5, 0.7)]),
    "Pareto": (lambda c, scale: stats.pareto(c, 0, scale), [(5.5, 2), (2, 3), (0.8, 2)]),
    "Poisson": (stats.poisson, [(3.7,), (3,), (0.2,)]),
    "Rayleigh": (lambda scale: stats.rayleigh(0, scale), [(1.7,)]),
    "Rice": (lambda nu, scale: stats.rice(nu / scale, 0, scale), [(2.5, 1.5), (0, 2)]),
    "StudentT": (stats.t, [(5.5, 1.5, 0.7), (2, 0, 1), (1, 0, 2)]),
    "Triangular": (
        lambda a, c, b: stats.triang((c - a) / (b - a), a, b - a),
        [(1, 2, 5), (1, 1, 3), (1, 3, 3)],
    ),
    "Uniform": (lambda lo, hi: stats.uniform(lo, hi - lo), [(-1, 2.5)]),
    "VonMises": (lambda loc, kappa: stats.vonmises_line(kappa), [(0, 2.5)]),
    "Weibull": (lambda c, scale: stats.weibull_min(c, 0, scale), [(2.5, 1.5), (0.7, 2), (1, 2)]),
    "Zipf": (stats.zipf, [(5.5,), (2.5,), (1.8,)]),
}

LEVELS = (0.001, 0.21, 0.47, 0.83, 0.999)
X = Symbol("x", real=True)


class Member:
    """A family member. As in a derivation, its formulas are made from symbols and then given numbers."""

    def __init__(self, name, values):
        self.general = LAWS[name].generic()
        self.law = LAWS[name].of(*values)
        self.reference = REFERENCES[name][0](*values)

    def value(self, method, *points):
        """A method's value, after checking that symbols and numbers lead to the same one."""
        direct = getattr(self.law, method)(*points)
        formula = getattr(self.general, method)(*[X][: len(points)])
        numbers = dict(
            zip((*self.general.values, X), (*self.law.values, *map(parse_expression, points)), strict=False)
        )
        value = float(formula.xreplace(numbers).evalf(20))
        assert float(direct.evalf(20)) == pytest.approx(value, rel=1e-14, nan_ok=True)
        return value

    def points(self):
        return [float(x) for x in self.reference.ppf(LEVELS)]

    def total(self, weight, lo, hi):
        """The integral or sum of weight times the density, by mpmath."""
        log_pdf = sympy.lambdify(X, self.law.log_pdf(X), "mpmath")
        lo, hi = max(float(lo), -100), float(hi)
        if self.law.lattice:
            return mpmath.fsum(
                weight(k) * mpmath.exp(log_pdf(k)) for k in range(int(lo), int(min(hi, 400)) + 1)
            )
        kinks = [float(mode)] if (mode := self.law.mode()) is not None else []
        splits = sorted({lo, hi, *(x for x in (*self.points(), *kinks) if lo < x < hi)})
        return mpmath.quad(lambda x: weight(x) * mpmath.exp(log_pdf(x)), splits)


def members(method=None, first_only=False):
    """The members of the families that have a formula for a method."""
    chosen = [
        pytest.param(name, values, id=f"{name}{values}")
        for name, (_, listed) in REFERENCES.items()
        if method is None or method(LAWS[name].of(*listed[0])) is not None
        for values in listed[: 1 if first_only else None]
    ]
    return pytest.mark.parametrize(("name", "values"), chosen)


def test_every_family_has_a_reference():
    assert {family.__name__ for family in families()} == set(REFERENCES)


@members()
def test_density_and_support_match_scipy(name, values):
    member = Member(name, values)
    reference = member.reference.logpmf if member.law.lattice else member.reference.logpdf
    for x in member.points():
        assert member.value("log_pdf", x) == pytest.approx(reference(x), rel=1e-10, abs=1e-12)
    assert (float(member.law.lower), float(member.law.upper)) == pytest.approx(member.reference.support())


@members()
def test_density_is_zero_off_the_support(name, values):
    law = Member(name, values).law
    outside = [law.lower - 1, law.upper + 1, *([law.lower + Rational(1, 2)] if law.lattice else [])]
    for x in outside:
        assert law.pdf(x) == 0
        assert law.log_pdf(x) == -oo


@members(lambda law: law.mean())
def test_mean_and_variance_match_scipy(name, values):
    member = Member(name, values)
    mean, var = map(float, member.reference.stats())
    if member.law.lower.is_finite:
        # A moment of a variable that is bounded below is infinite or finite, whatever SciPy calls it.
        mean, var = (np.inf if np.isnan(moment) else moment for moment in (mean, var))
    elif not np.isfinite(mean):
        mean = var = np.nan
    assert member.value("mean") == pytest.approx(mean, rel=1e-11, nan_ok=True)
    assert member.law.var() is None or member.value("var") == pytest.approx(var, rel=1e-11, nan_ok=True)


@members(lambda law: law.cdf(X))
def test_both_tail_areas_match_scipy(name, values):
    member = Member(name, values)
    for x in member.points():
        assert member.value("cdf", x) == pytest.approx(member.reference.cdf(x), rel=1e-9)
        assert member.value("sf", x) == pytest.approx(member.reference.sf(x), rel=1e-9)
    law = member.law
    assert (law.cdf(law.lower - 1), law.cdf(law.upper + 1), law.sf(law.upper)) == (0, 1, 0)


@members(lambda law: law.quantile(X))
def test_quantiles_match_scipy(name, values):
    member = Member(name, values)
    assert member.value("median") == pytest.approx(member.reference.median(), rel=1e-9, abs=1e-15)
    for q in LEVELS:
        assert member.value("quantile", q) == pytest.approx(member.reference.ppf(q), rel=1e-9)
        assert member.value("upper_quantile", q) == pytest.approx(member.reference.isf(q), rel=1e-9)


@members(lambda law: law.quantile(X) if law.continuous else None, first_only=True)
def test_far_quantiles_invert_the_tail_areas(name, values):
    law, q = Member(name, values).law, Rational(1, 10**40)
    for quantile, area in ((law.quantile, law.cdf), (law.upper_quantile, law.sf)):
        point = quantile(X).evalf(120, subs={X: q})
        assert float(area(X).xreplace({X: point}).evalf(100) / q) == pytest.approx(1, rel=1e-14)


@members(lambda law: law.mode())
def test_mode_is_the_smallest_of_the_highest_points(name, values):
    member = Member(name, values)
    mode, reference = member.value("mode"), member.reference
    if member.law.lattice:
        grid = np.arange(reference.support()[0], min(reference.support()[1], 100) + 1)
        heights = reference.pmf(grid)
        assert mode == grid[np.argmax(heights >= heights.max() * (1 - 1e-12))]
        return
    lower, upper = np.clip(reference.support(), *reference.ppf([0.001, 0.99]) + np.array([-1, 1]))
    grid = np.linspace(lower, upper, 200_001)[1:-1]
    heights = reference.pdf(grid)
    assert mode == pytest.approx(
        grid[np.argmax(heights >= heights.max() * (1 - 1e-14))], abs=2 * np.diff(grid)[0]
    )


@members(lambda law: law.mgf(X), first_only=True)
def test_mgf_matches_its_integral(name, values):
    member = Member(name, values)
    assert member.value("mgf", 0) == pytest.approx(1)
    for t in (-0.6, 0.15):
        if name in ("Cauchy", "StudentT"):
            assert member.value("mgf", t) == np.inf
            continue
        expected = member.total(lambda x, t=t: mpmath.exp(t * x), member.law.lower, member.law.upper)
        assert member.value("mgf", t) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "edge"),
    [
        ("Gamma", 2),
        ("Exponential", 2.5),
        ("ChiSquare", 0.5),
        ("NoncentralChiSquare", 0.5),
        ("Geometric", 0.36),
        ("NegativeBinomial", 0.52),
        ("Laplace", -1.43),
        ("Logistic", -1.43),
        ("Gumbel", 1.43),
        ("InverseGaussian", 0.89),
    ],
)
def test_mgf_is_infinite_from_where_its_integral_diverges(name, edge):
    member = Member(name, REFERENCES[name][1][0])
    assert member.value("mgf", edge) == np.inf
    assert 0 < member.value("mgf", 0.97 * edge) < np.inf


@members(lambda law: law.truncated_mean(law.lower, law.upper), first_only=True)
def test_truncated_moments_match_their_integrals(name, values):
    member = Member(name, values)
    _, lo, _, hi, _ = member.points()
    for law in (Truncated(member.law, lo, hi), Truncated(member.law, lo), Truncated(member.law, -oo, hi)):
        mass, first, second = (member.total(lambda x, k=k: x**k, *law.support) for k in range(3))
        assert float(law.kept) == pytest.approx(float(mass), rel=1e-9)
        assert float(law.mean()) == pytest.approx(float(first / mass), rel=1e-9)
        assert float(law.var()) == pytest.approx(float(second / mass - (first / mass) ** 2), rel=1e-8)


@members(lambda law: law.draw(np.random.default_rng(0), (1,), float))
def test_draws_follow_the_law(name, values):
    member, count = Member(name, values), 20_000
    draws = member.law.draw(
        np.random.default_rng(1), (2, count // 2), lambda expr: np.full((2, 1), float(expr))
    )
    assert draws.shape == (2, count // 2)
    for x in member.points()[:-1]:
        p = member.reference.cdf(x)
        assert np.mean(draws <= x) == pytest.approx(p, abs=4.5 * np.sqrt(p * (1 - p) / count) + 1e-12)


@pytest.mark.parametrize(
    ("name", "values"),
    [("Poisson", [1e19]), ("Geometric", [1e-20, 0]), ("Zipf", [1.02]), ("Binomial", [1e20, 0.5])],
)
def test_counts_beyond_64_bits_are_not_drawn(name, values):
    with pytest.raises(DataError, match="too extreme"):
        LAWS[name].of(*values).draw(np.random.default_rng(1), (100,), float)


def test_a_ratio_of_gamma_variables_that_underflow_is_still_drawn():
    draws = LAWS["BetaPrime"](0.001, 0.001).draw(np.random.default_rng(1), (4000,), float)
    assert (np.mean(draws < 1), np.mean(draws > 1)) == pytest.approx((0.5, 0.5), abs=0.03)


@members(first_only=True)
def test_a_law_is_a_value_that_prints_as_its_own_declaration(name, values):
    law = Member(name, values).law
    copy = pickle.loads(pickle.dumps(law))
    assert (copy, hash(copy), text(copy)) == (law, hash(law), repr(law))
    positional = [text(value) for keyword, value in law.written() if keyword is None]
    assert LAWS[name](*positional, **{k: text(v) for k, v in law.written() if k}) == law
    with pytest.raises(AttributeError):
        law.arguments = {}


@members(first_only=True)
def test_a_shift_moves_the_density_and_the_support(name, values):
    member = Member(name, values)
    moved, x = member.law.shifted(3), parse_expression(member.points()[2])
    assert (moved.lower, moved.upper) == (member.law.lower + 3, member.law.upper + 3)
    assert float(moved.log_pdf(x + 3)) == pytest.approx(float(member.law.log_pdf(x)))
    assert moved.mean() in (None, nan) or float(moved.mean()) == pytest.approx(member.reference.mean() + 3)
