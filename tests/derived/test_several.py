from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayeskit as bk

REFERENCE = "mu ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(mu, var=v)"
LINEAR = "theta ~ MultivariateNormal(mu0, C0); X ~ MultivariateNormal(H @ theta, Cw)"


def test_the_reference_prior_gives_a_student_mean():
    derived = bk.Model(REFERENCE).derive()
    assert derived["mu"].distribution.name == "StudentT"
    assert derived["mu"].var()(N=66, x_ss=65 * 10.8**2) == pytest.approx(1.35032463629182**2)
    assert derived.mode()(x=[1, 2, 6]) == pytest.approx([3, 14 / 5])
    assert derived["v"].mean().verify() and derived.expect("mu/v").check("x_mean*(N - 1)/x_ss")


def test_the_conjugate_prior_gives_the_textbook_update():
    derived = bk.Model("v ~ InverseGamma(a, b); mu ~ Normal(m, var=v/k); x[i] ~ Normal(mu, var=v)").derive()
    assert derived["mu"].mean().check("(k*m + N*x_mean)/(k + N)").status == "proved"
    x, shape = [1.0, 2.5, 0.5], 2 / 3 * (np.eye(3) + 1 / 4)
    assert derived.evidence()(a=3, b=2, m=0, k=4, x=x) == pytest.approx(
        stats.multivariate_t(shape=shape, df=6).pdf(x)
    )


def test_a_wrong_marginal_fails_against_the_joint_density():
    marginal = bk.Model(REFERENCE).derive()["v"]
    integrand = replace(marginal.integrand, log_density=marginal.integrand.log_density - 1 / marginal.unknown)
    assert replace(marginal, integrand=integrand).median().verify().status == "failed"


def test_independent_unknowns_factor_apart():
    derived = bk.Model("p ~ Beta(1, 1); q ~ Beta(1, 1); y ~ Binomial(n, p); z ~ Binomial(n, q)").derive()
    assert derived.mean().check("[(y + 1)/(n + 2), (z + 1)/(n + 2)]")
    assert derived.cov().expr[0, 1] == 0
    assert derived.probability("p > q")(n=1, y=1, z=0) == pytest.approx(5 / 6)


def test_without_a_closed_form_the_integral_still_evaluates():
    mean = bk.Model("m ~ Flat(); s ~ Jeffreys(); x[i] ~ Cauchy(m, s)").derive()["m"].mean()
    assert mean.kind == "integral" and mean(x=[1, 2, 4, 6, 7]) == pytest.approx(4)


def test_dirichlet_counts():
    derived = bk.Model("p ~ Dirichlet([a, b, c]); y ~ Multinomial(n, p)").derive()
    assert str(derived.distribution) == "Dirichlet([a + y_1, b + y_2, c + y_3])"
    assert derived.mean()(a=1, b=1, c=1, y=[1, 2, 3]) == pytest.approx(np.array([2, 3, 4]) / 9)
    assert derived.evidence().verify()


def test_the_linear_model_in_matrices_of_any_size():
    derived = bk.Model(LINEAR).derive()
    mean = derived.estimator(bk.Squared())
    assert mean.check("mu0 + C0 @ H.T @ inv(H @ C0 @ H.T + Cw) @ (X - H @ mu0)") and mean.verify()
    assert mean.check("inv(H.T @ H) @ H.T @ X").status == "failed"
    assert replace(mean, expr=2 * mean.expr).verify().status == "failed"
    assert derived.risk(bk.Squared())(H=np.eye(2), C0=np.eye(2), Cw=3 * np.eye(2)) == pytest.approx(1.5)
    assert "Complete the square" in derived.text()


def test_regression_with_unknown_noise():
    derived = bk.Model("b ~ Flat(); v ~ Jeffreys(); y[i] ~ Normal(X[i] @ b, var=v)").derive()
    assert str(derived.mean()) == "inv(X.T @ X) @ X.T @ y"
    assert derived.cov().verify() and derived["b[2]"].pdf().verify()
    t, y = np.arange(6), [1, 2, 2, 5, 4, 7]
    assert derived["v"].mean()(X=np.vander(t, 2), y=y) == pytest.approx(
        np.polyfit(t, y, 1, full=True)[1][0] / 2
    )


def test_a_vector_model_with_no_formula_says_so():
    with pytest.raises(bk.ModelError, match=r"use posterior\(\)"):
        bk.Model("b ~ Flat(); y[i] ~ Poisson(exp(X[i] @ b))").derive()
