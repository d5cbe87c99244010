"""Worked examples from books, and inputs that other libraries have got wrong, by each route."""

import math

import numpy as np
import pytest
from pytest import approx

import bayeskit as bk

POLL = "p ~ Beta(a, b); y ~ Binomial(n, p)"
LEVEL = "A ~ Uniform(-1, 1); y ~ Normal(A, sd=1/2)"


@pytest.fixture(params=["auto", "quadrature"])
def posterior(request):
    def of(model, **values):
        with bk.options(route=request.param):
            return bk.Model(model).posterior(**values)

    return of


def usual(post):
    return post.mean(), post.std(), post.median(), post.mode(), *post.interval(0.95)


def close(expected):
    return approx(expected, rel=1e-10, abs=0)


def test_rayleigh_estimators(posterior):
    post = posterior("x ~ Rayleigh(y)", y=2)
    assert (post.mean(), post.median(), post.mode()) == close((2.506628274631, 2.35482004503095, 2))
    assert post.var() == close(1.71681469282041)


def test_the_poll(posterior):
    assert usual(posterior(POLL, a=3, b=2, n=500, y=287)) == close(
        (
            0.574257425742574,
            0.0219812098485794,
            0.574355531905412,
            289 / 503,
            0.530915171407262,
            0.617042530182223,
        )
    )


def test_the_rate_of_girls_in_placenta_previa(posterior):
    post = posterior(POLL, a=1, b=1, n=980, y=437)
    assert (post.mean(), post.median()) == close((0.446028513238289, 0.445991857901889))
    assert post.probability("p < 0.485") == close(0.992825988560652)


def test_the_mode_lies_on_the_boundary_after_no_successes(posterior):
    post = posterior(POLL, a=0.5, b=0.5, n=10, y=0)
    assert (post.mode(), post.mean(), post.median()) == close((0, 1 / 22, 0.0219401667687174))


def test_ten_heads_in_a_row(posterior):
    post = posterior(POLL, a=1, b=1, n=10, y=10)
    assert (post.probability("p > 1/2"), post.median(), post.mode()) == close(
        (2047 / 2048, 2 ** (-1 / 11), 1)
    )


def test_the_evidence_of_a_count(posterior):
    assert math.exp(posterior(POLL, a=2, b=5, n=12, y=7).log_evidence()) == close(0.0542986425339367)
    assert posterior(POLL, a=1, b=1, n=10**9, y=3 * 10**8).log_evidence() == close(-math.log(10**9 + 1))


def test_a_normal_mean(posterior):
    post = posterior("mu ~ Normal(0, var=4); x[i] ~ Normal(mu, 1)", x=[1.2, 0.4, 2.1, 1.5, 0.8])
    assert (post.mean(), post.median(), post.mode(), post.var()) == close((8 / 7, 8 / 7, 8 / 7, 4 / 21))
    assert post.laplace() == close((8 / 7, 4 / 21))


def test_a_poisson_rate(posterior):
    post = posterior("r ~ Exponential(rate=1); x[i] ~ Poisson(r)", x=[3, 1, 4, 2, 2])
    assert (post.mean(), post.mode(), post.median(), post.var()) == close(
        (13 / 6, 2, 2.11137150978977, 13 / 36)
    )


def test_two_birth_rates_as_a_batch(posterior):
    post = posterior("r ~ Gamma(2, rate=1); s ~ Poisson(n*r)", n=[111, 44], s=[217, 66])
    assert post.median() == close([1.95238175905206, 1.50371019366261])
    assert post.interval(0.95)[1] == close([2.22267902024517, 1.89083625839547])


def test_a_coin_with_a_mixture_prior(posterior):
    post = posterior("p ~ Mixture([1, 1], [Beta(6, 14), Beta(14, 6)]); y ~ Binomial(10, p)", y=7)
    assert usual(post) == close(
        (
            0.675280898876405,
            0.113407401002598,
            0.693679541662927,
            0.71409720451232,
            0.376230462034246,
            0.844622662103321,
        )
    )


def test_a_prior_on_ten_proportions(posterior):
    values, weights = [k / 100 for k in range(5, 100, 10)], [1, 5.2, 8, 7.2, 4.6, 2.1, 0.7, 0.1, 0, 0]
    post = posterior(f"p ~ Finite({values}, {weights}); y ~ Binomial(27, p)", y=11)
    assert (post.mean(), post.median(), post.mode()) == close((0.381826585529666, 0.35, 0.35))
    assert post.pdf([0.05, 0.35, 0.85, 0.3]) == close([1.4517139471633e-08, 0.476790954493247, 0, 0])


def test_the_size_of_a_fleet(posterior):
    post = posterior("m ~ Mass(1/m, 1, 2000); x[i] ~ DiscreteUniform(1, m)", x=[30, 60, 90])
    assert (post.median(), post.mode(), *post.interval(0.9)) == (113, 90, 91, 243)
    assert (post.mean(), post.cdf(100)) == close((133.997463080731, 0.293746922249577))


def test_genetic_linkage(posterior):
    model = "t ~ Uniform(0, 1); counts ~ Multinomial(197, [(2 + t)/4, (1 - t)/4, (1 - t)/4, t/4])"
    assert usual(posterior(model, counts=[125, 18, 20, 34])) == close(
        (
            0.622806131910731,
            0.0509403634516984,
            0.624121655939641,
            0.626821497870982,
            0.519483901727892,
            0.71868697428288,
        )
    )


def test_a_bounded_level(posterior):
    post = posterior(LEVEL, y=0.8)
    assert (post.mean(), post.median(), post.mode()) == close((0.519457344394386, 0.576988651019577, 0.8))
    assert (post.var(), math.exp(post.log_evidence())) == close((0.114253460277891, 0.327631316510083))


def test_a_bounded_level_seen_far_outside_its_bounds(posterior):
    post = posterior(LEVEL, y=[-5, -6, 21])
    assert post.mean() == close([-0.939315943881944, -0.950953383018744, 0.987515576396368])
    assert post.median() == close([-0.957544496304228, -0.965794081959285, 0.991342936617674])
    assert list(post.mode()) == [-1, -1, 1]


def test_a_spike_and_a_slab(posterior):
    post = posterior("t ~ Mixture([0.8, 0.2], [PointMass(0), Normal(0, sd=2)]); y ~ Normal(t, sd=0.8)", y=1.7)
    assert (post.mean(), post.median(), post.mode()) == close((0.577457206449297794, 0, 0))


def test_a_uniform_upper_limit(posterior):
    post = posterior("t ~ Pareto(shape=2.5, scale=1.5); x[i] ~ Uniform(0, t)", x=[1, 3.2, 2, 0.1, 3, 1])
    assert (post.mean(), post.mode()) == close((8.5 * 3.2 / 7.5, 3.2))


def test_a_truncated_law_is_renormalised(posterior):
    assert posterior("u ~ Truncated(Uniform(2, 10), 7, oo)").mean() == close(8.5)


def test_a_density_is_zero_outside_its_support(posterior):
    assert posterior("x ~ Beta(2, 3)").pdf(2) == posterior("x ~ Gamma(3, scale=1)").pdf(-2) == 0


def test_the_log_logistic_variance(posterior):
    assert posterior("x ~ LogLogistic(shape=5, scale=2)").var() == close(0.71452938384252187)


def test_decimals_are_exact(posterior):
    assert math.exp(posterior("x ~ Density(exp(-0.8*x^2), -4, -0.3)").log_normalizer()) == close(
        0.69787851738077127
    )


def test_a_deep_quantile_of_a_lopsided_law(posterior):
    assert posterior(POLL, a=1, b=1, n=199999, y=7).upper_quantile(1e-12) == close(0.00023037138332482814)


def test_a_narrow_peak_in_a_wide_interval(posterior):
    post = posterior("x ~ Truncated(LogNormal(log(0.02), sd=0.1), 0, 5000)")
    assert post.mean() == close(0.020100250417188021)


def test_the_probability_of_a_sliver(posterior):
    chance = posterior("z ~ Normal(0, 1)").probability("1e-18 < z < 3e-18")
    assert np.log(chance) == close(-41.672323026537550)


def test_a_far_tail_is_not_one_minus_the_cdf(posterior):
    assert posterior("r ~ Rice(20, 1)").sf(30) == close(9.3495515963099420e-24)
    assert posterior("x ~ NoncentralChiSquare(2, 400)").sf(900) == close(9.3495515963099420e-24)
