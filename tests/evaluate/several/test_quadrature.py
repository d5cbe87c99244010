import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeskit as bk

BIOASSAY = "a ~ Flat(); b ~ Flat(); y[i] ~ Binomial(5, logistic(a + b*dose[i]))"
DOSE = [-0.86, -0.3, -0.05, 0.73]


def posterior(text, route="auto", **values):
    with bk.options(route=route):
        return bk.Model(text).posterior(**values)


def test_bioassay_has_its_published_mode_and_its_moments_over_the_plane():
    post = posterior(BIOASSAY, dose=DOSE, y=[0, 1, 3, 5])
    assert post.mean() == pytest.approx([1.31470683221055, 11.6355560868541], rel=1e-9)
    assert post.std() == pytest.approx([1.10207596640228, 5.77309582584963], rel=1e-9)
    assert post.laplace().mean == pytest.approx([0.846580228090551, 7.74881715058773], rel=1e-9)
    assert post.laplace().std == pytest.approx([1.01908541679772, 4.87276770148702], rel=1e-8)
    assert (post["b"].mean(), post["a"].std()) == pytest.approx(
        (11.6355560868541, 1.10207596640228), rel=1e-9
    )


def test_darwins_differences_with_cauchy_errors():
    heights = [-67, -48, 6, 8, 14, 16, 23, 24, 28, 29, 41, 49, 67, 60, 75]
    post = posterior("m ~ Flat(); l ~ Flat(); x[i] ~ Cauchy(m, exp(l))", x=heights)
    assert post.mean() == pytest.approx([25.51648032331, 2.84246027431069], rel=1e-9)
    assert post.std() == pytest.approx([7.05123303231909, 0.373923567179123], rel=1e-9)
    assert post.mode() == pytest.approx([24.7016026023578, 2.77282887995613], rel=1e-9)
    assert post.laplace().var == pytest.approx([34.9682992312023, 0.137821464457041], rel=1e-8)


@pytest.mark.parametrize("route", ["auto", "quadrature"])
def test_newcombs_timings_give_student_and_inverse_gamma_marginals(route):
    post = posterior(
        "m ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(m, var=v)", route, N=66, x_mean=26.2, x_ss=65 * 10.8**2
    )
    mean, variance = stats.t(65, 26.2, 10.8 / 66**0.5), stats.invgamma(32.5, scale=32.5 * 10.8**2)
    assert post["m"].interval() == pytest.approx((23.5450286253786, 28.8549713746214), rel=1e-9)
    assert post.mode() == pytest.approx([26.2, 65 * 10.8**2 / 68], rel=1e-9)
    np.testing.assert_allclose(post.cov(), np.diag([mean.var(), variance.var()]), rtol=1e-8, atol=1e-8)
    assert post.pdf([25, 100]) == pytest.approx(variance.pdf(100) * stats.norm(26.2, 10 / 66**0.5).pdf(25))
    v = post["v"]
    assert (v.mean(), v.median(), v.mode()) == pytest.approx(
        (variance.mean(), variance.median(), 65 * 10.8**2 / 67)
    )
    assert v.sf(900) == pytest.approx(variance.sf(900), rel=1e-7, abs=0)
    assert v.upper_quantile(1e-20) == pytest.approx(variance.isf(1e-20), rel=1e-8)
    assert v.pdf([30, 120]) == pytest.approx(variance.pdf([30, 120]), rel=1e-7, abs=0)
    assert v.probability("100 < v < 100.001") == pytest.approx(
        variance.cdf(100.001) - variance.cdf(100), rel=1e-6
    )
    assert v.expect("log(v)") == pytest.approx(np.log(32.5 * 10.8**2) - special.digamma(32.5), rel=1e-9)
    assert v.estimate(bk.Pinball(0.9)) == pytest.approx(variance.ppf(0.9), rel=1e-8)
    assert post["m"].hdi(0.9)[0] == pytest.approx(mean.interval(0.9), rel=1e-7)
    draws = post.sample(2000, 0)
    assert stats.kstest((draws[:, 0] - 26.2) / np.sqrt(draws[:, 1] / 66), "norm").pvalue > 1e-3


def test_two_birth_rates_are_compared():
    text = "a ~ Gamma(2, rate=1); b ~ Gamma(2, rate=1); s ~ Poisson(111*a); t ~ Poisson(44*b)"
    post, totals = posterior(text, s=217, t=[66, 90]), np.array([68, 92])
    assert post.probability("a > b") == pytest.approx(special.betainc(totals, 219, 45 / 157), rel=1e-9)
    assert post.expect("a/b + c", c=1) == pytest.approx(219 / 112 * 45 / (totals - 1) + 1, rel=1e-9)
    assert post.estimate(bk.Absolute())[0] == pytest.approx([1.95238175905206, 1.50371019366261])
    assert post.log_evidence() == pytest.approx(
        stats.nbinom(2, 1 / 112).logpmf(217) + stats.nbinom(2, 1 / 45).logpmf(totals - 2)
    )


def test_the_sleep_data_have_their_default_bayes_factor():
    noise = "v ~ Density(1/v, 0, oo)"
    test = bk.LikelihoodRatioTest(
        f"{noise}; x[i] ~ Normal(0, var=v)", f"{noise}; d ~ Cauchy(0, r); x[i] ~ Normal(d*sqrt(v), var=v)"
    )
    differences = [-1.2, -2.4, -1.3, -1.3, 0, -1, -1.8, -0.8, -4.6, -1.4]
    assert np.exp(test.log_ratio(x=differences, r=0.5**0.5)) == pytest.approx(17.258880267774, rel=1e-9)


def test_a_two_sample_bayes_factor_stays_in_logs():
    shared = """v ~ Density(1/v, 0, oo); m ~ Flat()
                x[i] ~ Normal(m + {0}, var=v), i = 1..n
                y[j] ~ Normal(m - {0}, var=v), j = 1..k"""
    test = bk.LikelihoodRatioTest(shared.format(0), "d ~ Cauchy(0, 0.707); " + shared.format("d*sqrt(v)/2"))
    found = test.log_ratio(n=2000, k=2000, x_mean=42 / 1000**0.5, y_mean=0, x_ss=1999, y_ss=1999)
    assert found == pytest.approx(725.95564022103055, rel=1e-10)


def test_a_strong_correlation_is_followed():
    post = posterior("a ~ Normal(0, 1); b ~ Normal(a, sd=0.001); y ~ Normal(b, 1)", "quadrature", y=1)
    gain = np.array([1, 1 + 1e-6]) / (2 + 1e-6)
    assert post.mean() == pytest.approx(gain, rel=1e-9)
    assert post.probability("b > a") == pytest.approx(
        stats.norm.cdf(1e-6 / (2 + 1e-6) / np.sqrt(2e-6 / (2 + 1e-6))), rel=1e-8
    )


def test_a_banana_is_followed_round_its_bend():
    post = posterior("a ~ Normal(0, sd=2); b ~ Flat(); y ~ Normal(b - a^2, sd=0.2)", "quadrature", y=1)
    assert post.mean() == pytest.approx([0, 5], abs=1e-8)
    assert post.var() == pytest.approx([4, 32.04], rel=1e-8)


def test_a_far_narrow_second_mode_is_found():
    prior = "Mixture([1, 1], [Normal(0, 1), Normal({}, sd=0.001)])"
    post = posterior(
        f"a ~ {prior.format(500)}; b ~ {prior.format(-500)}; y ~ Normal(a + b, 1)", "quadrature", y=0
    )
    far = 1 / (1 + np.sqrt((1 + 2e-6) / 3))
    assert post.mean() == pytest.approx([500 * far, -500 * far], rel=1e-8)
    assert post.mode() == pytest.approx([500, -500])


def test_heavy_tails_have_the_moments_that_they_have():
    post = posterior("a ~ Cauchy(0, 1); b ~ Cauchy(0, 1); y ~ Cauchy(a + b, 1)", y=3)
    assert post.log_evidence() == pytest.approx(stats.cauchy(0, 3).logpdf(3), rel=1e-10)
    assert post.mean() == pytest.approx([1, 1], rel=1e-8)
    assert post["a"].expect("a^4") == np.inf
    with pytest.raises(bk.UndefinedError):
        posterior("a ~ Cauchy(0, 1); b ~ Cauchy(0, 1); y ~ Cauchy(b + atan(a), 1)", y=3).mean()


def test_both_ends_of_a_uniform_sample():
    post = posterior("a ~ Flat(); b ~ Flat(); x[i] ~ Uniform(a, b)", x=[1, 2, 3, 4, 5])
    assert post.mean() == pytest.approx([1 - 4 / 2, 5 + 4 / 2], rel=1e-8)
    assert post.mode() == pytest.approx([1, 5])
    assert post.log_normalizer() == pytest.approx(-np.log(12 * 4**3))


def test_a_mode_on_an_edge_that_ties_the_unknowns():
    post = posterior("a ~ Beta(2, 2); b ~ Uniform(0, a); y ~ Binomial(10, b)", y=3)
    assert post.mode() == pytest.approx([3 / 11, 3 / 11], abs=1e-7)
    assert post["b"].mean() == pytest.approx(4 / 14, rel=1e-9)


def test_a_laplace_prior_shrinks_the_mode_to_its_kink():
    post = posterior("a ~ Laplace(0, 0.1); b ~ Normal(0, 1); y ~ Normal(a + b, 1)", y=3)
    assert post.mode() == pytest.approx([0, 1.5], abs=1e-9)
    with pytest.raises(bk.UndefinedError, match="Laplace"):
        post.laplace()


def test_three_unknowns_agree_with_the_matrix_route():
    text = (
        "a ~ Normal(3, sd=0.5); b ~ Normal(0, sd=3); v ~ InverseGamma(4, 1); y[i] ~ Normal(a + b*t[i], var=v)"
    )
    data = {"t": [-1, 0, 1, 2, 3, 5], "y": [0.2, 1.1, 3.5, 4.4, 7.2, 10.5]}
    nested, matrix = posterior(text, "quadrature", **data), posterior(text, **data)
    np.testing.assert_allclose(nested.mean(), matrix.mean(), rtol=1e-8)
    np.testing.assert_allclose(nested.cov(), matrix.cov(), rtol=1e-7)
    np.testing.assert_allclose(nested.laplace().cov, matrix.laplace().cov, rtol=1e-7)
    points = [[2, 1.5, 0.7], [2, 1.5, -1]]
    np.testing.assert_allclose(nested.log_pdf(points), matrix.log_pdf(points), rtol=1e-8)
    assert nested.log_evidence() == pytest.approx(matrix.log_evidence(), rel=1e-9)


def test_a_whole_number_is_summed_beside_a_continuous_unknown():
    post, n = (
        posterior("n ~ Poisson(20); q ~ Beta(2, 2); y[i] ~ Binomial(n, q)", y=[5, 7, 6]),
        np.arange(7, 200),
    )
    weights = (
        stats.poisson(20).pmf(n)
        * special.beta(20, 3 * n - 16)
        * special.comb(n, [[5], [7], [6]]).prod(axis=0)
    )
    weights /= weights.sum()
    assert post.mean() == pytest.approx([weights @ n, weights @ (20 / (3 * n + 4))], rel=1e-8)
    assert post["n"].mode() == n[weights.argmax()]


def test_a_change_point_is_summed_beside_two_rates():
    y, k = np.array([5, 3, 6, 1, 0, 2]), np.arange(1, 6)
    shapes, rates = 2 + np.array([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]]), 1 + np.array([k, 6 - k])
    weights = (special.gamma(shapes) / rates**shapes).prod(axis=0)
    text = """k ~ DiscreteUniform(1, 5); a ~ Gamma(2, rate=1); b ~ Gamma(2, rate=1)
              y[i] ~ Poisson(Piecewise((a, t[i] < k), (b, True)))"""
    post = posterior(text, t=np.arange(6), y=y)
    expected = np.array([k, shapes[0] / rates[0]]) @ weights / weights.sum()
    assert (post["k"].mean(), post["a"].mean()) == pytest.approx(expected, rel=1e-9)


def test_the_tail_of_an_endless_whole_number_is_right_or_refused():
    post, n = posterior("n ~ Poisson(3); m ~ Normal(0, var=n + 1); y ~ Cauchy(m, 1)", y=1)["n"], np.arange(99)
    weights = stats.poisson(3).pmf(n) * special.voigt_profile(1, np.sqrt(n + 1), 1)
    assert post.sf(25) == pytest.approx(weights[26:].sum() / weights.sum(), rel=1e-6, abs=0)
    assert post.quantile(1) == np.inf
    with pytest.raises(bk.ConvergenceError, match="too far out"):
        post.upper_quantile(1e-100)


def test_an_event_in_a_region_agrees_with_a_single_integral():
    post = posterior("a ~ Normal(0, 1); b ~ Exponential(1); y ~ Normal(a, 1); z ~ Poisson(b)", y=1, z=2)
    a, b = stats.norm(0.5, 0.5**0.5), stats.gamma(3, scale=0.5)
    expected = integrate.quad(lambda x: a.pdf(x) * b.cdf(np.sqrt(1 - x * x)), -1, 1, epsabs=1e-13)[0]
    assert post.probability("a^2 + b^2 < 1") == pytest.approx(expected, rel=1e-7)
    assert post.probability("(a - 0.123)^2 + (b - 1)^2 < 1e-8") == pytest.approx(
        np.pi * 1e-8 * a.pdf(0.123) * b.pdf(1), rel=1e-5
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (BIOASSAY, {"dose": DOSE, "y": [0, 0, 5, 5]}),
        (BIOASSAY, {"dose": DOSE, "y": [0, 0, 3, 5]}),
        (BIOASSAY, {"dose": [1, 1, 1, 1], "y": [0, 1, 3, 5]}),
        ("a ~ Flat(); b ~ Flat(); y ~ Cauchy(a + b, 1)", {"y": 0}),
        ("a ~ Flat(); b ~ Flat(); y ~ Normal(a + b, 1)", {"y": 0}),
        ("m ~ Flat(); s ~ Jeffreys(); x[i] ~ Normal(m, sd=s)", {"x": [1]}),
        ("m ~ Flat(); s ~ Jeffreys(); x[i] ~ Normal(m, sd=s)", {"x": [1, 1, 1]}),
        ("m ~ Flat(); s ~ Flat(0, oo); x[i] ~ Cauchy(m, s)", {"x": [1, 2]}),
        ("m ~ Flat(); l ~ Flat(); x[i] ~ Cauchy(m, exp(l))", {"x": [1, 1, 1, 2]}),
        ("a ~ Flat(); b ~ Flat(); y ~ Normal(a*b, 1)", {"y": 1}),
    ],
)
def test_an_improper_posterior_raises(text, values):
    with pytest.raises(bk.ImproperPosteriorError):
        posterior(text, **values).mean()


def test_a_bad_row_is_named_or_masked():
    counts = [[0, 1, 3, 5], [0, 0, 5, 5], [0, 1, 9, 5]]
    with pytest.raises(bk.ImproperPosteriorError, match=r"index \[1\]"):
        posterior(BIOASSAY, dose=DOSE, y=counts[:2]).mean()
    with bk.options(on_error="nan"):
        post = posterior(BIOASSAY, dose=DOSE, y=counts)
    assert np.isnan(post.mean()).tolist() == [[False] * 2, [True] * 2, [True] * 2]
    assert np.isnan(post["a"].median()).tolist() == [False, True, True]


def test_a_posterior_pickles_after_use():
    post = posterior(BIOASSAY, dose=DOSE, y=[0, 1, 3, 5])
    median = post.median()
    assert pickle.loads(pickle.dumps(post)).median() == pytest.approx(median)


def test_an_integrated_marginal_has_regions_curvature_and_decisions():
    with bk.options(route="quadrature"):
        post = bk.Model("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Normal(a + b, 1)").posterior(y=1.5)
    law, marginal = stats.norm(0.5, (2 / 3) ** 0.5), post["a"]
    assert marginal.hdi(0.9)[0] == pytest.approx(law.interval(0.9))
    assert marginal.laplace() == pytest.approx((0.5, 2 / 3))
    assert marginal.probability("a > 1") == pytest.approx(law.sf(1))
    assert marginal.estimate(bk.Window(0.3)) == pytest.approx(0.5)
    assert marginal.log_normalizer() == pytest.approx(stats.norm.logpdf(1.5, 0, 3**0.5))
    assert post.summary()["b 97.5%"].value == pytest.approx(law.ppf(0.975))
    assert post.expected_loss(bk.Squared(), [0, 0.5]) == pytest.approx(4 / 3 + 1 / 4)
    with pytest.raises(bk.ConvergenceError, match="so far out"):
        marginal.log_pdf([0, 1e9])


@pytest.mark.parametrize(
    ("prior", "values", "masses"),
    [
        ("Poisson(4)", np.arange(60), stats.poisson.pmf(np.arange(60), 4)),
        ("Finite([1, 2.5], [1, 3])", np.array([1, 2.5]), np.array([1, 3])),
    ],
)
def test_a_summed_marginal_has_its_masses(prior, values, masses):
    post = bk.Model(f"k ~ {prior}; m ~ Cauchy(0, 1); y ~ Normal(k + m, 1)").posterior(y=3)
    weights = masses * special.voigt_profile(3 - values, 1, 1)
    assert post["k"].pdf(values[:2]) == pytest.approx(weights[:2] / weights.sum())
