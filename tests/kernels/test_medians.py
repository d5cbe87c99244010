"""Beta and gamma medians, by each of their three methods, against mpmath."""

import numpy as np
import pytest
from mpmath import mp

import bayeskit as bk

BETA, GAMMA = bk.Model("p ~ Beta(a, b)"), bk.Model("r ~ Gamma(a, rate=1)")
SHAPES = [0.06, 0.125, 0.4, 0.999, 1, 2.5, 15.9, 16.1, 31.9, 32.1, 400]


def relative_error(cdf, slope_in_log):
    return float(abs(cdf - 0.5) / slope_in_log)


@pytest.mark.parametrize("a", SHAPES)
def test_a_beta_median_halves_the_mass(a):
    others = np.array([b for b in [*SHAPES, 1e4] if b >= a])
    medians = BETA.posterior(a=a, b=others).median()
    with mp.workdps(30):
        for b, x in zip(others, map(mp.mpf, medians), strict=True):
            slope = x**a * (1 - x) ** (b - 1) / mp.beta(a, b)
            assert relative_error(mp.betainc(a, b, 0, x, regularized=True), slope) < 1e-13
    assert BETA.posterior(a=others, b=a).median() == pytest.approx(1 - medians, abs=1e-13)


def test_a_gamma_median_halves_the_mass():
    with mp.workdps(30):
        for a, x in zip(SHAPES, map(mp.mpf, GAMMA.posterior(a=SHAPES).median()), strict=True):
            slope = x**a * mp.exp(-x) / mp.gamma(a)
            assert relative_error(mp.gammainc(a, 0, x, regularized=True), slope) < 1e-13


def test_a_median_does_not_depend_on_its_neighbours():
    a, b = 10 ** np.random.default_rng(0).uniform(-1.2, 3, (2, 300))
    alone = [BETA.posterior(a=x, b=y).median() for x, y in zip(a, b, strict=True)]
    assert BETA.posterior(a=a, b=b).median().tolist() == alone


@pytest.mark.parametrize(("a", "b"), [(503, 2), (1e5, 0.7), (3e6, 40)])
@pytest.mark.parametrize("level", [0.5, 0.025])
def test_a_quantile_near_one_is_a_closed_form_within_its_stated_error(a, b, level):
    entry = BETA.posterior(a=a, b=b).summary()["median" if level == 0.5 else "2.5%"]
    with mp.workdps(40):
        gap = mp.findroot(
            lambda y: mp.betainc(b, a, 0, y, regularized=True) - (1 - mp.mpf(level)),
            (1 - entry.value, (1 - entry.value) * 1.001),
        )
        assert abs(1 - gap - entry.value) <= entry.error < 1e-12 * gap + 1e-15
    assert entry.route == "closed form"


@pytest.mark.parametrize("a", [40.1, 3000.3, 2e5])
def test_a_median_at_large_shapes_is_a_closed_form_within_its_stated_error(a):
    def halves(log_density, entry, reach):
        """Whether the true median lies within the stated error, from the masses on the two sides."""
        x = mp.mpf(entry.value)
        height = log_density(x)
        below, above = (
            mp.quad(lambda t: mp.exp(log_density(t) - height), mp.linspace(x, end, 9)) for end in reach
        )
        return entry.route == "closed form" and abs(below + above) / 2 <= entry.error < 1e-14 * x

    with mp.workdps(30):
        shape, width = mp.mpf(a), 25 / a**0.5
        median = GAMMA.posterior(a=a).summary()["median"]
        assert halves(lambda t: (shape - 1) * mp.log(t) - t, median, (a * max(0, 1 - width), a * (1 + width)))
        median = BETA.posterior(a=a, b=(b := 3 * a)).summary()["median"]
        reach = (max(0, 1 - width) / 4, min(4, 1 + width) / 4)
        assert halves(lambda t: (shape - 1) * mp.log(t) + (mp.mpf(b) - 1) * mp.log(1 - t), median, reach)
