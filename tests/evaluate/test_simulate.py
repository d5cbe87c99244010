import numpy as np
import pytest
from scipy import stats

from bayeskit.errors import ImproperPosteriorError
from bayeskit.model import Model


def test_draws_follow_the_prior_predictive_law():
    y = Model("p ~ Beta(a, b); y ~ Binomial(N, p)").simulate(20_000, np.random.default_rng(0), a=3, b=2, N=6)[
        "y"
    ]
    assert stats.chisquare(np.bincount(y), 20_000 * stats.betabinom(6, 3, 2).pmf(range(7))).pvalue > 1e-3


def test_observations_share_their_unknown_and_follow_their_covariate():
    draws = Model("A ~ Normal(0, 1); x[i] ~ Normal(A*s[i], sigma)").simulate(
        500, 1, s=[1, -2, 3], sigma=[1, 2]
    )
    assert draws["x"].shape == (500, 2, 3)
    noise = (draws["x"] - draws["A"][..., None] * [1, -2, 3]) / [[1], [2]]
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3


def test_an_improper_prior_must_be_held_at_a_value():
    model = Model("m ~ Flat(); x[i] ~ Normal(m, 1)")
    with pytest.raises(ImproperPosteriorError, match="Pass a value for m"):
        model.simulate(5, 0, N=3)
    assert model.simulate(1000, 0, N=3, m=50)["x"].mean() == pytest.approx(50, abs=0.1)


def test_vectors_have_their_components_last():
    model = Model("t ~ MultivariateNormal(0, C); x ~ MultivariateNormal(H @ t, eye(3))")
    H, C = np.array([[1, 0], [1, 1], [0, 2]]), np.array([[2, 1], [1, 1]])
    x = model.simulate(40_000, 0, H=H, C=C)["x"]
    np.testing.assert_allclose(np.cov(x.T), H @ C @ H.T + np.eye(3), rtol=0.05)


def test_cells_and_independent_components_are_drawn_as_vectors():
    cells = Model("p ~ Dirichlet(a); c[i] ~ Categorical(p)").simulate(4000, 0, a=[1, 3], N=2)
    assert cells["p"].shape == (4000, 2) and (cells["c"] == 2).mean() == pytest.approx(0.75, abs=0.02)
    model = Model("b ~ Normal(1, 1); y[i] ~ Normal(X[i] @ b, 1)")
    assert model.simulate(4000, 0, X=[[1, 2]] * 3)["y"].mean() == pytest.approx(3, abs=0.15)
    assert model.simulate(1000, 0, X=[[1, 2]] * 3, b=[10, 10])["y"].mean() == pytest.approx(30, abs=0.1)


def test_a_typed_law_is_drawn_through_its_cdf():
    x = Model("r ~ PointMass(2); x[i] ~ Density(r*exp(-r*x), 0, oo)").simulate(200, 0, N=3)["x"]
    assert stats.kstest(x.ravel(), stats.expon(scale=0.5).cdf).pvalue > 1e-3


def test_jeffreys_prior_is_drawn_from_where_it_is_proper():
    chances = Model("p ~ Jeffreys(); y ~ Binomial(5, p)").simulate(4000, 0)["p"]
    assert chances.var() == pytest.approx(1 / 8, rel=0.05)
