"""Sums of counts whose log ratio lies on no lattice."""

from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats

from bayeskit import ConvergenceError
from bayeskit.decide import LikelihoodRatioTest
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.crowds import heaviest_mass
from bayeskit.decide.laws.ripples import Ripples
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.terms import Observation


def finite(values, masses):
    return Observation(None, np.positive, spikes=tuple(zip(values, np.log(masses), strict=True)))


def test_too_many_atoms_to_list_match_a_count_of_every_outcome():
    values, masses, count = np.sqrt([0, 2, 3, 5, 7, 11, 13.0]), np.array([3, 2, 2, 1, 1, 2, 1]) / 12, 32
    bars = np.fromiter(combinations(range(count + 6), 6), (np.int8, 6))
    times = np.diff(bars, prepend=np.int8(-1), append=np.int8(count + 6)) - 1
    log_factorials = special.gammaln(np.arange(count + 1) + 1)
    chances = np.exp(log_factorials[count] - log_factorials[times].sum(axis=1) + times @ np.log(masses))
    total, sums = SumLaw.of([(finite(values, masses), count)]), times @ values
    for level in (66.6, 99.9):
        assert total.above(level) == pytest.approx(chances[sums > level].sum(), rel=2e-7, abs=0)


def test_many_unlike_terms_match_two_halves_counted_in_full():
    weights = np.random.default_rng(0).random(36) + 0.5
    first, second = (np.zeros(1), np.zeros(1))
    for a, b in weights.reshape(-1, 2):
        first, second = np.append(first, first + a), np.append(second, second + b)
    total, level = SumLaw.of([(finite([0, w], [0.5, 0.5]), 1) for w in weights]), 0.7 * weights.sum()
    expected = 1 - np.searchsorted(np.sort(second), level - first).sum() / 2**36
    assert total.above(level) == pytest.approx(expected, rel=2e-7)


def test_the_heaviest_atom_is_not_underrated():
    coin = Atoms(np.arange(2.0), np.log([0.5, 0.5]))
    assert heaviest_mass([(coin, 10**8)], 1e-12) == pytest.approx((2 / np.pi) ** 0.5 / 1e4, rel=0.2)
    die = Atoms(np.sqrt([0, 2, 3, 5.0]), np.log([0.25] * 4))
    assert 1 <= heaviest_mass([(die, 4000)], 1e-12) / stats.multinomial(4000, [0.25] * 4).pmf([1000] * 4) < 3


def test_a_lattice_too_fine_to_list_is_not_taken_for_a_density():
    wide = finite([0, 1, 1000, 1_000_000], [0.25] * 4)
    with pytest.raises(ConvergenceError, match="Simulate"):
        SumLaw.of([(wide, 700), (finite([0, 2**0.5], [0.999, 0.001]), 1)]).above(175_175_175.0)


def test_poisson_against_negative_binomial_agrees_with_simulation():
    test = LikelihoodRatioTest("x[i] ~ Poisson(3)", "x[i] ~ Mass(binomial(x + 5, x)*(2/3)^6/3^x, 0, oo)")
    rule = test.neyman_pearson(0.05, N=50)
    for law, rate in ((stats.poisson(3), 0.05), (stats.nbinom(6, 2 / 3), rule.power)):
        chances = rule.reject_probability(x=law.rvs((20_000, 50), random_state=1))
        assert chances.mean() == pytest.approx(rate, abs=4 * chances.std() / 20_000**0.5)


def test_values_a_hair_off_a_fine_lattice_are_not_taken_for_a_density():
    # The sum bunches at whole numbers, so a density through it would be wrong in the fifth digit.
    rng = np.random.default_rng(0)
    values = rng.choice(30_000, 10, replace=False) + 1e-5 * rng.random(10)
    atoms = Atoms(values, np.log(np.full(10, 0.1)))
    spacing_over_spread = 1 / (values.std() * 100**0.5)
    assert Ripples.of([(atoms, 100)]).beyond(1.0) == pytest.approx(
        0.8 / (2 * np.pi) * spacing_over_spread, rel=0.01
    )
    with pytest.raises(ConvergenceError, match="Simulate"):
        SumLaw.of([(finite(values, [0.1] * 10), 100)]).above(round(110 * values.mean()) + 0.1)
