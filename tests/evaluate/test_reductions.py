"""Answers that take a shorter way than the general one: ranges, quadratics, single peaks and samplers."""

import numpy as np
import pytest
from scipy import optimize, stats

import bayeskit as bk

ROUTES = pytest.mark.parametrize("route", ["auto", "quadrature"])


def posterior(text, route, **values):
    with bk.options(route=route):
        return bk.Model(text).posterior(**values)


@ROUTES
@pytest.mark.parametrize(
    "event, counts",
    [
        ("k > 3", range(4, 60)),
        ("k >= 3", range(3, 60)),
        ("k < 3", range(3)),
        ("2*k <= 5", range(3)),
        ("5 - k >= 2", range(4)),
        ("2 < k <= 4", [3, 4]),
        ("2 <= k < 4", [2, 3]),
        ("30 <= k <= 31", [30, 31]),
        ("2 < k < 3", []),
    ],
)
def test_a_range_of_counts_holds_the_right_ends(route, event, counts):
    expected = stats.poisson(2.5).pmf(list(counts)).sum()
    assert posterior("k ~ Poisson(5/2)", route).probability(event) == pytest.approx(expected, 1e-9, 0)


@ROUTES
def test_a_point_mass_is_in_a_closed_range_and_not_in_an_open_one(route):
    post = posterior("t ~ Mixture([1/4, 3/4], [PointMass(1/10), Normal(1/10, sd=1)])", route)
    chances = [post.probability(f"t {sign} 1/10") for sign in ("<", "<=", ">", ">=")]
    assert chances == pytest.approx([3 / 8, 5 / 8, 3 / 8, 5 / 8], 1e-9)


@ROUTES
def test_narrow_far_and_empty_ranges_keep_their_digits(route):
    low, width = np.array([0.3, 20, -21, 1]), np.array([2.0**-30, 1, 1, -1])
    expected = [stats.norm.pdf(0.3 + 2.0**-31) * 2.0**-30, *[stats.norm.sf(20) - stats.norm.sf(21)] * 2, 0]
    found = posterior("t ~ Normal(0, sd=1)", route).probability("a < t < b", a=low, b=low + width)
    assert found == pytest.approx(expected, 1e-7, 0)


@pytest.mark.parametrize(
    "text, law",
    [
        ("t ~ Normal(3, sd=2)", stats.norm(3, 2)),
        ("t ~ Gamma(5/2, rate=1)", stats.gamma(2.5)),
        ("t ~ Beta(3, 1/2)", stats.beta(3, 0.5)),
        ("t ~ Density((2 - t)^2*exp(t), -oo, 2)", stats.pearson3(-2 / 3**0.5, -1, 3**0.5)),
    ],
)
def test_tails_by_quadrature_hold_from_the_centre_to_far_out(text, law):
    post = posterior(text, "quadrature")
    for point in law.ppf([1e-12, 1e-4, 0.02, 0.4, 0.9, 0.999]):
        assert (post.cdf(point), post.sf(point)) == pytest.approx((law.cdf(point), law.sf(point)), 1e-8, 0)


@ROUTES
def test_a_quadratic_has_a_mean_wherever_its_moments_allow(route):
    post = posterior("t ~ Pareto(shape=a, scale=1)", route, a=[0.5, 1.5, 3])
    assert post.expect("2*t + 1") == pytest.approx([np.inf, 7, 4], 1e-9)
    assert post.expect("t - t^2") == pytest.approx([-np.inf, -np.inf, -1.5], 1e-9)


@ROUTES
def test_the_hdi_of_a_single_peak_is_its_shortest_interval(route):
    shapes = [(3, 7), (40, 2), (1.01, 5), (1, 9), (0.5, 4), (6, 1), (1, 1)]
    a, b = np.transpose(shapes)
    for [found], law in zip(
        posterior("p ~ Beta(a, b)", route, a=a, b=b).hdi(0.9), map(stats.beta, a, b), strict=True
    ):

        def tilt(below, law=law):
            return np.diff(law.pdf(law.ppf([below, below + 0.9])))[0]

        below = (
            0 if tilt(1e-300) <= 1e-12 else 0.1 if tilt(0.1 - 1e-13) > 0 else optimize.brentq(tilt, 0, 0.1)
        )
        assert found == pytest.approx(law.ppf([below, below + 0.9]), abs=1e-8)


def test_draws_from_a_named_law_follow_each_row():
    draws = bk.Model("p ~ Beta(2, 3); y ~ Binomial(9, p)").posterior(y=[0, 7]).sample(2000, 0)
    for column, law in zip(draws.T, (stats.beta(2, 12), stats.beta(9, 5)), strict=True):
        assert stats.kstest(column, law.cdf).pvalue > 0.01


def test_an_improper_posterior_gives_no_draws():
    with pytest.raises(bk.ImproperPosteriorError):
        bk.Model("r ~ Density(1/r, 0, oo); y ~ Poisson(r)").posterior(y=[2, 0]).sample(5, 0)
