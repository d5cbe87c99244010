"""Laws built from formulas or from other laws."""

import numpy as np
import pytest
from scipy import stats
from sympy import IndexedBase, Rational, Symbol, exp, log, oo, symbols

from bayeskit.errors import ModelError
from bayeskit.families import (
    IID,
    Beta,
    Categorical,
    Density,
    Exponential,
    Finite,
    Flat,
    Gamma,
    Jeffreys,
    LogDensity,
    Mass,
    Mixture,
    Normal,
    PointMass,
    Poisson,
    Rice,
    Truncated,
    Uniform,
    VonMises,
)

x, c = symbols("x c", real=True)


def test_a_truncated_density_is_renormalised():
    law = Truncated(Uniform(2, 10), 7)
    assert (law.mean(), law.pdf(8), law.pdf(6), law.median()) == (
        Rational(17, 2),
        Rational(1, 3),
        0,
        Rational(17, 2),
    )


@pytest.mark.parametrize(("lo", "hi"), [(-1, 2), (0.5, oo), (-oo, -3), (30, 31), (-31, -30)])
def test_a_truncated_normal_matches_scipy(lo, hi):
    law, reference = Truncated(Normal(0, 1), lo, hi), stats.truncnorm(float(lo), float(hi))
    point = reference.ppf(0.3)
    found = [law.mean(), law.var(), law.quantile(0.3), law.upper_quantile(0.7), law.cdf(point), law.sf(point)]
    expected = [reference.mean(), reference.var(), point, point, 0.3, 0.7]
    assert [float(each.evalf(30)) for each in found] == pytest.approx(expected, rel=1e-7)
    assert float(law.mgf(0.5).evalf(30)) == pytest.approx(
        reference.expect(lambda t: np.exp(t / 2), ub=min(float(hi), 40))
    )
    assert float(law.mode()) == np.clip(0, float(lo), float(hi))


def test_a_narrow_interval_keeps_its_probability():
    kept = Truncated(Normal(0, 1), 1e-18, 3e-18).kept
    assert float(log(kept).evalf(20)) == pytest.approx(-41.672323026537550, rel=1e-15)


def test_truncation_on_the_integers_keeps_both_ends():
    law, masses = Truncated(Poisson(3), 0.5, 4), stats.poisson(3).pmf([1, 2, 3, 4])
    assert law.support == (1, 4)
    assert float(law.pdf(1)) == pytest.approx(masses[0] / masses.sum())
    assert float(law.cdf(2.5)) == pytest.approx(masses[:2].sum() / masses.sum())
    assert float(law.sf(3)) == pytest.approx(masses[3] / masses.sum())


def test_a_truncated_density_with_a_dip_does_not_guess_its_mode():
    assert Truncated(Beta(0.5, 0.5), 0.4, 0.9).mode() is None


def test_truncation_without_a_cdf_is_marked_as_lacking_its_constant():
    assert not Truncated(VonMises(0, 1), 0, 1).normalised
    assert Truncated(Rice(1, 1), 0, 1).normalised


def test_truncation_drops_the_atoms_outside():
    measure = Truncated(Mixture([1, 1, 2], [PointMass(-1), PointMass(1), Normal(0, 1)]), 0).measure(x)
    assert [(atom.value, exp(atom.log_mass)) for atom in measure.atoms] == [(1, Rational(1, 2))]
    assert float(exp(measure.log_density.subs(x, 1))) == pytest.approx(stats.norm.pdf(1))


def test_truncation_may_leave_only_atoms():
    measure = Truncated(Mixture([1, 1], [PointMass(5), Uniform(0, 1)]), 2).measure(x)
    assert (measure.has_density, measure.atoms) == (False, ((5, 0),))


def test_a_mixture_respects_the_support_of_each_part():
    law = Mixture([1, 3], [Uniform(-2, -1), Exponential(rate=2)])
    density = exp(law.measure(x).log_density)
    assert [float(density.subs(x, at)) for at in (-1.5, -0.5, 1)] == pytest.approx(
        [0.25, 0, 1.5 * np.exp(-2)]
    )
    assert [float(law.pdf(at)) for at in (-1.5, -0.5, 1)] == pytest.approx([0.25, 0, 1.5 * np.exp(-2)])
    assert (law.cdf(-0.5), law.sf(-1.5), law.mean()) == (Rational(1, 4), Rational(7, 8), 0)
    assert law.var() == Rational(7, 3) / 4 + Rational(3, 8)


def test_a_point_mass_in_a_mixture_is_an_atom():
    measure = Mixture([1, 1, 2], [PointMass(0), Finite([0, 1], [1, 1]), Gamma(2, 1)]).measure(x)
    assert {value: exp(mass) for value, mass in measure.atoms} == {0: Rational(3, 8), 1: Rational(1, 8)}


def test_a_point_mass_on_the_integers_adds_to_the_mass_there():
    law = Mixture([1, 1], [PointMass(0), Poisson(2)])
    assert not law.measure(x).atoms
    assert [float(law.pdf(k)) for k in (0, 1)] == pytest.approx([(1 + np.exp(-2)) / 2, np.exp(-2)])


def test_a_mixture_draws_from_each_part_in_proportion():
    draws = Mixture([1, 3], [PointMass(-1), Gamma(2, 1)]).draw(np.random.default_rng(0), (40_000,), float)
    assert np.mean(draws == -1) == pytest.approx(0.25, abs=0.01)
    assert draws[draws > 0].mean() == pytest.approx(2, abs=0.04)


def test_a_finite_law_merges_repeats_and_breaks_ties_downward():
    law = Finite([3, 1, 2, 1, 9], [2, 1, 0, 1, 0])
    assert (law.support, law.mode(), law.median(), law.quantile(0.51), law.var()) == ((1, 3), 1, 1, 3, 1)
    assert (law.pdf(1), law.pdf(2), law.cdf(2), law.upper_quantile(0.5)) == (
        Rational(1, 2),
        0,
        Rational(1, 2),
        1,
    )


def test_a_categorical_law_numbers_its_cells_from_one():
    law = Categorical([0.2, 0.5, 0.3])
    assert (law.support, law.pdf(3), law.mean()) == ((1, 3), Rational(3, 10), Rational(21, 10))


def test_a_typed_law_finds_its_variable_by_name():
    y = IndexedBase("x")[Symbol("i", integer=True)]
    law = Density(c * exp(-c * Symbol("x")), 0, oo)
    assert law.measure(x).log_density == log(c) - c * x
    assert IID(law, 3).bind(y).law.log_pdf(y) == log(c) - c * y
    assert law.bind(x).free_symbols == {c}
    assert law.bind(x).xreplace({x: 5, c: 2}).log_pdf(1) == log(2) - 2


def test_the_log_of_a_typed_density_splits_only_where_that_is_safe():
    assert Density(x * (1 - x), 0, 1).log_pdf(x) == log(x) + log(1 - x)
    assert Density(x**2, -1, 1).bind(x).pdf(-0.5) == Rational(1, 4)
    assert Density(x * (x - 1), -1, 0).bind(x).pdf(-0.5) == Rational(3, 4)
    assert not Density(x, -1, 1).bind(x).log_pdf(-0.5).is_real


def test_typed_and_improper_laws_are_not_taken_to_total_one():
    for law in (
        Density(x, 0, 1),
        LogDensity(x, 0, 1),
        Mass(x, 0, 3),
        Flat(),
        Jeffreys(),
        Truncated(Flat(), 0),
    ):
        assert not law.normalised
    with pytest.raises(ModelError, match="until a likelihood"):
        Jeffreys().measure(x)


def test_a_shifted_law_moves_its_summaries():
    law, reference = Gamma(3, rate=2).shifted(Rational(1, 2)).shifted(Rational(1, 2)), stats.gamma(3, 1, 0.5)
    found = [law.mode(), law.quantile(0.3), law.upper_quantile(0.3), law.mgf(1)]
    assert list(map(float, found)) == pytest.approx([2, reference.ppf(0.3), reference.isf(0.3), 8 * np.e])


@pytest.mark.parametrize(
    ("law", "mgf"),
    [
        (Finite([0, 1], [1, 3]), (1 + 3 * np.e) / 4),
        (Mixture([1, 1], [Normal(0, 1), PointMass(0)]), (np.e**0.5 + 1) / 2),
        (Truncated(Uniform(-3, 4), 0, 1), np.e - 1),
    ],
)
def test_a_built_law_shifts_within_its_kind(law, mgf):
    assert type(moved := law.shifted(2)) is type(law)
    assert float(moved.mgf(1)) == pytest.approx(np.e**2 * mgf)
