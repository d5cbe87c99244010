import numpy as np
import pytest
from scipy import special, stats

import bayeskit as bk

# With these regressors, X b has independent components, each the log of a gamma variable.
X = np.eye(6) + np.triu(np.full((6, 6), 0.5), 1)
COUNTS = np.array([3, 8, 5, 20, 4, 11])
UNMIX = np.linalg.inv(X)


@pytest.fixture(scope="module")
def post():
    return bk.Model("b ~ Flat(); y[i] ~ Poisson(exp(X[i] @ b))").posterior(X=X, y=COUNTS)


def test_sampled_moments_lie_within_their_standard_errors(post):
    expected = UNMIX @ special.digamma(COUNTS)
    entries = [post[k].summary()["mean"] for k in (0, 5)]
    assert all("sampled" in entry.route and 0 < entry.error < 1e-3 for entry in entries)
    assert all(
        abs(entry.value - expected[k]) < 5 * entry.error for k, entry in zip((0, 5), entries, strict=True)
    )
    np.testing.assert_allclose(post.cov(), UNMIX * special.polygamma(1, COUNTS) @ UNMIX.T, atol=3e-3)
    np.testing.assert_allclose(post.mode(), UNMIX @ np.log(COUNTS))
    assert post.log_normalizer() == pytest.approx(-np.log(COUNTS).sum(), abs=2e-3)


def test_a_sampled_marginal_has_the_whole_interface(post):
    last, law = post["b[6]"], stats.loggamma(11)
    assert last.interval() == pytest.approx(law.interval(0.95), abs=5e-3)
    assert (last.cdf(2.2), last.pdf(2.2)) == pytest.approx((law.cdf(2.2), law.pdf(2.2)), rel=0.02)
    assert post.probability("b[5] + b[6]/2 > 1") == pytest.approx(stats.loggamma(4).sf(1), abs=3e-3)


def test_a_mean_that_diverges_only_along_a_diagonal_is_refused(post):
    # Far below zero the log-density falls only linearly.
    with pytest.raises(bk.ConvergenceError, match="may be infinite"):
        post.expect("exp(b[5]*b[6]/1000)")
    assert post.expect("exp(b[6])") == pytest.approx(11, rel=1e-3)


def test_sampling_is_seeded(post):
    again = bk.Model("b ~ Flat(); y[i] ~ Poisson(exp(X[i] @ b))").posterior(X=X, y=COUNTS)
    np.testing.assert_array_equal(again.mean(), post.mean())


def test_what_few_points_would_decide_is_refused(post):
    for question in (
        lambda: post["b_1"].quantile(1e-9),
        lambda: post.probability("b_1 > b_2 + 9"),
        lambda: post.expect("exp(-9*b_1)"),
    ):
        with pytest.raises(bk.ConvergenceError, match="sampled"):
            question()


def test_a_correlated_normal_prior_is_written_out():
    C = np.eye(4) + 0.5
    text = "b ~ MultivariateNormal(m, C); y[i] ~ Bernoulli(logistic(X[i] @ b))"
    post = bk.Model(text).posterior(m=[1, 2, 3, 4], C=C, X=np.zeros((3, 4)), y=[0, 1, 1])
    np.testing.assert_allclose(post.laplace().cov, C)
    assert post.log_evidence() == pytest.approx(3 * np.log(0.5), abs=1e-3)


def test_separable_classes_raise():
    design = np.random.default_rng(0).standard_normal((40, 5))
    with pytest.raises(bk.ImproperPosteriorError, match="separable"):
        bk.Model("b ~ Flat(); y[i] ~ Bernoulli(logistic(X[i] @ b))").posterior(
            X=design, y=design[:, 1] > 0
        ).mean()


@pytest.mark.parametrize(("prior", "size"), [("Cauchy(0, 1)", 4), ("Normal(0, 1)", 30)])
def test_beyond_the_limits_the_error_points_to_a_sampler(prior, size):
    with pytest.raises(bk.ModelError, match="limit is 3, or 25 .* PyMC or Stan"):
        bk.Model(f"b ~ {prior}; y[i] ~ Poisson(exp(X[i] @ b))").posterior(X=np.eye(size), y=[1] * size).mean()


def test_a_sampled_posterior_gives_draws_and_a_shortest_interval(post):
    law = stats.loggamma(11)
    assert post.sample(10_000, 1)[:, 5].mean() == pytest.approx(law.mean(), abs=law.std() / 25)
    ((lower, upper),) = post["b[6]"].hdi(0.9)
    assert law.cdf(upper) - law.cdf(lower) == pytest.approx(0.9, abs=2e-3)
    assert law.pdf(lower) == pytest.approx(law.pdf(upper), rel=0.1)
