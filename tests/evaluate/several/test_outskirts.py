import numpy as np
import pytest
from scipy import special, stats

import bayeskit as bk

LIVES = 3 * np.random.default_rng(0).weibull(1.5, 30)
WEIBULL = "s ~ Density(1/s, 0, oo); x[i] ~ Weibull(shape=k, scale=s)"


def test_a_weibull_scale_has_an_infinite_mean_through_unlikely_shapes():
    assert bk.Model(f"k ~ Gamma(2, rate=1); {WEIBULL}").posterior(x=LIVES)["s"].mean() == np.inf


def test_it_has_a_finite_one_if_those_shapes_are_ruled_out():
    nodes, weights = special.roots_legendre(200)
    k, n = 2.75 + 2.25 * nodes, len(LIVES)
    totals = (LIVES[:, None] ** k).sum(axis=0)
    weights = weights * k ** (n - 1) * LIVES.prod() ** k / totals**n
    given_shape = totals ** (1 / k) * special.gamma(n - 1 / k) / special.gamma(n)
    post = bk.Model(f"k ~ Uniform(0.5, 5); {WEIBULL}").posterior(x=LIVES)
    assert post.mean() == pytest.approx(np.array([k, given_shape]) @ weights / weights.sum(), rel=1e-8)


def test_a_lognormal_mean_is_infinite_through_unlikely_variances():
    with bk.options(route="quadrature"):
        model = bk.Model("m ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(m, var=v)")
        assert model.posterior(N=200, x_mean=1, x_ss=200).expect("exp(m)") == np.inf


def test_a_sampled_ratio_has_no_mean_however_far_its_divisor_is_from_zero():
    rng = np.random.default_rng(1)
    design = rng.normal(size=(100, 4))
    labels = rng.random(100) < stats.logistic.cdf(design @ [1, -1, 2, 0])
    post = bk.Model("b ~ Normal(0, sd=2); y[i] ~ Bernoulli(logistic(X[i] @ b))").posterior(X=design, y=labels)
    with pytest.raises(bk.UndefinedError):
        post.expect("b[1]/b[3]")


def test_a_mean_that_only_just_diverges_is_infinite():
    # Given k, the density of s falls like s^(-1 - 30 k).
    assert bk.Model(f"k ~ Uniform(0.0333, 5); {WEIBULL}").posterior(x=LIVES)["s"].mean() == np.inf


def test_a_mean_is_infinite_through_unlikely_whole_numbers():
    post = bk.Model("n ~ Poisson(3); m ~ Normal(0, var=n + 1); y ~ Cauchy(m, 1)").posterior(y=1)
    assert post["n"].expect("exp(n^2/2000)") == np.inf


@pytest.mark.parametrize("function", ["exp(1e-30*a^4) + b", "1/((a - 20)^2 + (b - 20)^2)"])
def test_a_divergence_that_lies_between_the_probes_is_refused(function):
    post = bk.Model("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Cauchy(a + b, 1)").posterior(y=0)
    with pytest.raises(bk.ConvergenceError, match="far from"):
        post.expect(function)


def test_a_funnel_has_a_finite_variance_however_wide_its_unlikely_mouth():
    m, v = np.sinh(u := np.linspace(-24, 24, 1601))[:, None] * 1e-5, np.linspace(-20, 25, 401)
    weights = stats.norm.pdf(v, 0, 3) * stats.norm.pdf(m, 0, np.exp(v / 2)) * stats.cauchy.pdf(1, m)
    weights = weights.sum(axis=1) * np.cosh(u)
    expected = np.cov(m[:, 0], aweights=weights, ddof=0)
    post = bk.Model("v ~ Normal(0, sd=3); m ~ Normal(0, sd=exp(v/2)); y ~ Cauchy(m, 1)").posterior(y=1)
    assert post["m"].var() == pytest.approx(expected, rel=1e-7)
