"""The numeric law of a sum, against laws that are known in closed form."""

from contextlib import suppress

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayeskit import ConvergenceError
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.terms import Observation


def normal(z):
    return -(z * z + np.log(2 * np.pi)) / 2


def law(log_density, function, count, **support):
    return SumLaw.of([(Observation(log_density, function, **support), count)])


@pytest.mark.parametrize("count", [1, 2, 3, 10, 10**6])
@pytest.mark.parametrize("tail", [0.3, 1e-12, 1e-45])
def test_both_tails_of_a_chi_square_keep_their_digits(count, tail):
    squares = law(normal, np.square, count)
    assert stats.chi2.sf(squares.level(tail), count) == pytest.approx(tail, rel=1e-7, abs=0)
    low = max(tail, 1e-12)
    assert squares.times(-1).above(-stats.chi2.ppf(low, count)) == pytest.approx(low, rel=1e-7, abs=0)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_the_observation_do_not_matter(unit):
    total = law(lambda x: normal(x / unit - 50) - np.log(unit), np.positive, 4, landmarks=(50 * unit,))
    assert total.above(214 * unit) == pytest.approx(special.ndtr(-7), rel=1e-7, abs=0)


def test_a_narrow_peak_far_from_every_landmark_is_found():
    total = law(stats.gamma(1e5).logpdf, np.positive, 3, lower=0)
    assert total.above(303_000) == pytest.approx(stats.gamma(3e5).sf(303_000), rel=1e-7, abs=0)


def test_a_density_that_is_infinite_at_its_end_is_resolved():
    total = law(stats.gamma(0.3).logpdf, np.positive, 2, lower=0)
    assert total.times(-1).above(-1e-9) == pytest.approx(stats.gamma(0.6).cdf(1e-9), rel=1e-7, abs=0)


@pytest.mark.parametrize("tail", [1e-9, 0.25, 0.9])
def test_a_level_is_found_between_two_heavy_tails(tail):
    assert law(stats.cauchy.logpdf, np.positive, 1).level(tail) == pytest.approx(stats.cauchy.isf(tail))


def test_a_heavy_tailed_sum_has_the_stable_law():
    total = law(normal, lambda z: z**-2.0, 5)
    assert total.above(40) == pytest.approx(stats.levy(scale=25).sf(40), rel=1e-7)


@pytest.mark.parametrize("count", [7, 100_000])
def test_a_lattice_is_listed_exactly(count):
    total = law(stats.poisson(2).logpmf, np.positive, count, lower=0, lattice=True)
    level = stats.poisson(2 * count).isf(1e-12)
    assert total.level(1e-12) == pytest.approx(level)
    assert total.above(level + 0.5) == pytest.approx(stats.poisson(2 * count).sf(level), rel=1e-7, abs=0)


@pytest.mark.parametrize("level", [-1.3, -1e-9, 1e-9, 0.002, 1.9])
def test_atoms_and_a_density_add_up(level):
    def clipped(x):
        return np.clip(x, -1, 1)

    def one_above(t):
        return 1.0 if t < -1 else 0.0 if t >= 1 else special.ndtr(-t)

    kinks = [k for k in (level - 1, level + 1) if -1 < k < 1]
    inside = integrate.quad(lambda x: np.exp(normal(x)) * one_above(level - x), -1, 1, points=kinks)[0]
    expected = inside + special.ndtr(-1) * (one_above(level - 1) + one_above(level + 1))
    assert law(normal, clipped, 2).above(level) == pytest.approx(expected, rel=1e-7)


def test_a_level_very_near_a_kink_is_right_or_refused():
    mixed = law(lambda x: 0 * x - np.log(3), lambda x: np.clip(x, 0, 1), 2, lower=-1, upper=2)
    for level in (1 + 1e-5, 2 - 1e-6):
        with suppress(ConvergenceError):
            assert mixed.above(level) == pytest.approx(
                (1 + 2 * (2 - level) + (2 - level) ** 2 / 2) / 9, rel=3e-7
            )
    uniform = law(lambda x: 0 * x, np.positive, 2, lower=0, upper=1)
    assert uniform.times(-1).above(-2 + 3e-3) == pytest.approx(1 - 4.5e-6, rel=1e-9)


def test_a_difference_of_squares_is_right_at_its_singular_point():
    parts = [(Observation(normal, lambda z, a=a: a * z * z), 1) for a in (1, -3)]
    assert SumLaw.of(parts).above(0) == pytest.approx(1 / 3, rel=1e-7)


def test_mass_that_the_tables_miss_is_refused():
    def hidden(x):
        return np.logaddexp(normal(x), normal((x - 3.3) / 1e-9) - np.log(1e-9)) - np.log(2)

    with pytest.raises(ConvergenceError, match="could not be tabulated"):
        law(hidden, np.positive, 2)
