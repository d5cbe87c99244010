import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import bayeskit as bk

LINEAR = "theta ~ MultivariateNormal(mu0, C0); X = H @ theta + w; w ~ MultivariateNormal(0, Cw)"
VALUES = {
    "H": np.array([[1, 0], [1, 1], [1, 2]]),
    "Cw": np.array([[1, 0.25, 0], [0.25, 1.5, 0.25], [0, 0.25, 2]]),
    "C0": np.array([[4, 1], [1, 2]]),
    "mu0": np.array([0.5, -0.25]),
}
rng = np.random.default_rng(0)
DESIGN = np.column_stack([np.ones(30), rng.standard_normal((30, 4))])
RESPONSE = DESIGN @ [1, 0.5, -1, 0, 2] + rng.standard_normal(30)


def test_the_linear_model_agrees_with_the_gain_form_for_a_batch_of_data():
    H, Cw, C0, mu0 = VALUES.values()
    X, total = np.array([[1.1, 1.9, 3.4], [0, 0, 1]]), H @ C0 @ H.T + Cw
    post, gain = bk.Model(LINEAR).posterior(X=X, **VALUES), C0 @ H.T @ np.linalg.inv(total)
    mean, cov = mu0 + (X - H @ mu0) @ gain.T, C0 - gain @ H @ C0
    assert post["theta"].mean()[0, 0] == pytest.approx(1.24747474747474747)
    np.testing.assert_allclose(post.estimate(bk.Absolute()), mean)
    np.testing.assert_allclose(post.cov(), [cov, cov])
    np.testing.assert_allclose(post.log_evidence(), stats.multivariate_normal(H @ mu0, total).logpdf(X))
    np.testing.assert_allclose(
        post.pdf([1, 1]), [stats.multivariate_normal(m, cov).pdf([1, 1]) for m in mean]
    )
    gap = stats.norm(mean @ [1, -1], np.sqrt([1, -1] @ cov @ [1, -1]))
    np.testing.assert_allclose(post.probability("theta[1] > theta[2]"), gap.sf(0))
    np.testing.assert_allclose(post.expect("theta_1*theta_2"), mean.prod(axis=1) + cov[0, 1])


def test_a_batch_of_matrices_equals_its_rows():
    model, scales = bk.Model(LINEAR), np.array([1, 3])[:, None, None]
    batch = model.posterior(X=[1, 2, 3], **VALUES | {"Cw": scales * VALUES["Cw"], "H": scales * VALUES["H"]})
    row = model.posterior(X=[1, 2, 3], **VALUES | {"Cw": 3 * VALUES["Cw"], "H": 3 * VALUES["H"]})
    np.testing.assert_allclose(batch.mean()[1], row.mean())
    assert batch.log_evidence()[1] == pytest.approx(row.log_evidence())


@pytest.mark.parametrize("spreads", ["s", "[1, 2, 3]"])
def test_a_diagonal_covariance_weights_the_rows(spreads):
    model = bk.Model(f"b ~ Flat(); y ~ MultivariateNormal(X @ b, diag({spreads}^2))")
    values = {"X": np.ones((3, 1)), "y": [4, 2, 1]} | ({"s": [1, 2, 3]} if spreads == "s" else {})
    expected = np.average([4, 2, 1], weights=[1, 1 / 4, 1 / 9])
    assert model.posterior(**values).mean() == pytest.approx([expected])
    assert model.derive().mean()(**values) == pytest.approx([expected])


def test_a_vector_mean_takes_its_sample_or_the_sample_mean():
    model, x = bk.Model("m ~ MultivariateNormal(0, eye(2)); x[i] ~ MultivariateNormal(m, C)"), DESIGN[:, 1:3]
    C = np.array([[2, 1], [1, 2]])
    expected = np.linalg.solve(C / 30 + np.eye(2), x.mean(axis=0))
    np.testing.assert_allclose(model.posterior(x=x, C=C).mean(), expected)
    summarised = model.posterior(x_mean=x.mean(axis=0), N=30, C=C)
    np.testing.assert_allclose(summarised.mean(), expected)
    with pytest.raises(bk.DataError, match="raw observations"):
        summarised.log_evidence()


def test_regression_under_the_reference_prior_gives_the_classical_intervals():
    post = bk.Model("b ~ Flat(); s ~ Jeffreys(); y[i] ~ Normal(X[i] @ b, sd=s)").posterior(
        X=DESIGN, y=RESPONSE
    )
    fit, (rss,), *_ = np.linalg.lstsq(DESIGN, RESPONSE)
    student = stats.t(25, fit, np.sqrt(rss / 25 * np.linalg.inv(DESIGN.T @ DESIGN).diagonal()))
    np.testing.assert_allclose(post["b"].interval(), student.interval(0.95))
    np.testing.assert_allclose(post["b"].var(), student.var())
    np.testing.assert_allclose(post.mode(), [*fit, np.sqrt(rss / 31)])
    assert post["s"].median() == pytest.approx(np.sqrt(stats.invgamma(12.5, scale=rss / 2).median()))
    with pytest.raises(bk.ImproperPosteriorError, match="improper"):
        post.log_evidence()


@pytest.mark.parametrize(
    "text",
    [
        "b ~ Flat(); s ~ Jeffreys(); y ~ MultivariateNormal(X @ b, s^2*eye(n))",
        "b[j] ~ Flat(), j = 1..p; s ~ Jeffreys(); y[i] ~ Normal(X[i] @ b, sd=s), i = 1..n",
    ],
)
def test_other_spellings_of_a_regression_agree(text):
    usual = bk.Model("b ~ Flat(); s ~ Jeffreys(); y[i] ~ Normal(X[i] @ b, sd=s)")
    expected = usual.posterior(X=DESIGN, y=RESPONSE).mean()
    np.testing.assert_allclose(bk.Model(text).posterior(X=DESIGN, y=RESPONSE).mean(), expected)


def test_conjugate_regression_has_a_student_evidence():
    text = "v ~ InverseGamma(3, 2); b ~ MultivariateNormal(0, v*V); y ~ MultivariateNormal(X @ b, v*eye(n))"
    post = bk.Model(text).posterior(X=DESIGN, y=RESPONSE, V=4 * np.eye(5))
    marginal = stats.multivariate_t(shape=2 / 3 * (np.eye(30) + 4 * DESIGN @ DESIGN.T), df=6)
    assert post.log_evidence() == pytest.approx(marginal.logpdf(RESPONSE), rel=1e-11)


def test_a_prior_independent_of_the_noise_is_averaged_over_it():
    text = "b ~ Normal(0, sd=0.5); v ~ InverseGamma(3, 2); y[i] ~ Normal(X[i] @ b, var=v)"
    post = bk.Model(text).posterior(X=DESIGN, y=RESPONSE)

    def moments(v):
        total = DESIGN @ DESIGN.T / 4 + v * np.eye(30)
        weight = stats.invgamma(3, scale=2).pdf(v) * stats.multivariate_normal(cov=total).pdf(RESPONSE)
        return weight * np.r_[1, DESIGN.T @ np.linalg.solve(total, RESPONSE) / 4, v]

    evidence, *firsts = integrate.quad_vec(moments, 0.05, 40, epsabs=0, epsrel=1e-11)[0]
    np.testing.assert_allclose(post.mean(), np.array(firsts) / evidence, rtol=1e-8)
    assert post.log_evidence() == pytest.approx(np.log(evidence), rel=1e-10)
    assert post["b[5]"].var() == pytest.approx(post.var()[4], rel=1e-7)


def test_raw_powers_of_a_year_keep_their_digits():
    t = np.arange(1990.0, 2020)
    post = bk.Model("a ~ Flat(); b ~ Flat(); c ~ Flat(); y[i] ~ Normal(a + b*t[i] + c*t[i]^2, 1)").posterior(
        t=t, y=RESPONSE
    )
    with mpmath.workdps(50):
        exact = mpmath.lu_solve(mpmath.matrix(np.vander(t, 3, True)), mpmath.matrix(RESPONSE))
    np.testing.assert_allclose(post.mean(), [float(each) for each in exact], rtol=1e-8)


def test_a_proper_prior_allows_a_repeated_covariate():
    text = "a ~ {0}; b ~ {0}; y[i] ~ Normal(a*t[i] + b*u[i], 1)"
    data = {"t": [1, 2], "u": [1, 2], "y": [1, 5]}
    assert bk.Model(text.format("Normal(0, 1)")).posterior(**data).mean() == pytest.approx([1, 1])
    with pytest.raises(bk.ImproperPosteriorError, match="dependent"):
        bk.Model(text.format("Flat()")).posterior(**data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"C0": [[1, 2], [2, 1]]}, "positive definite"),
        ({"C0": [[4, 1], [0, 2]]}, "symmetric"),
        ({"X": [1, 2]}, "X has 2"),
    ],
)
def test_a_bad_matrix_is_named(change, message):
    with pytest.raises(bk.DataError, match=message):
        bk.Model(LINEAR).posterior(**VALUES | {"X": [1, 2, 3]} | change)


@pytest.mark.parametrize(
    ("H", "R", "message"),
    [
        ([[1, 0.1], [3, 0.3], [7, 0.7]], np.eye(3), "singular"),
        (np.eye(2), [[1, 2], [2, 1]], "positive definite"),
    ],
)
def test_a_formula_that_needs_no_data_checks_its_matrices_too(H, R, message):
    covariance = bk.Model("theta ~ Flat(); x ~ MultivariateNormal(H @ theta, R)").derive().cov()
    with pytest.raises(bk.DataError, match=message):
        covariance(H=H, R=R)
    np.testing.assert_allclose(covariance(H=np.diag([1e-9, 1e9]), R=np.eye(2)), np.diag([1e18, 1e-18]))


@pytest.mark.parametrize("prior", ["4*v", "4"])
def test_draws_and_curvature_with_unknown_noise(prior):
    X, y = DESIGN[:12, :2], RESPONSE[:12]
    text = f"v ~ InverseGamma(3, 2); b ~ Normal(0, var={prior}); y[i] ~ Normal(X[i] @ b, var=v)"
    post = bk.Model(text).posterior(X=X, y=y)

    def log_joint(v, *b):
        spread = 4 * v if "v" in prior else 4
        squares = sum(c**2 for c in b) / spread + sum((y - X @ np.array(b)) ** 2) / v
        return -10 * mpmath.log(v) - 2 / v - mpmath.log(spread) - squares / 2

    steps = np.eye(3, dtype=int)
    hessian = [[mpmath.diff(log_joint, post.mode(), (j + k).tolist()) for j in steps] for k in steps]
    np.testing.assert_allclose(post.laplace().cov, -np.linalg.inv(np.array(hessian, float)), atol=1e-7)
    draws = post.sample(40_000, 1)
    assert (np.abs(draws.mean(axis=0) - post.mean()) < post.std() / 50).all()
    assert draws.std(axis=0) == pytest.approx(post.std(), rel=0.03)
    assert post.probability("b[1] + 2*b[2] > 2") == pytest.approx((draws @ [0, 1, 2] > 2).mean(), abs=0.01)
