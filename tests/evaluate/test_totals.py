import pytest

from bayeskit.errors import ModelError
from bayeskit.model import Model


@pytest.mark.parametrize(
    "likelihood",
    [
        "x[i] ~ Density(r*exp(-r*x), 0, oo)",
        "x ~ Density(r^2*(1 + x)*exp(-r*x)/(1 + r), 0, oo)",
        "x ~ Mass(binomial(n, x)*r^x/(1 + r)^n, 0, n)",
        "x ~ Density(1/(pi*cosh(x - r*c)))",
    ],
)
def test_a_typed_likelihood_that_totals_one_is_accepted(likelihood):
    assert Model(f"r ~ Exponential(1); {likelihood}").unknowns == ("r",)


@pytest.mark.parametrize(
    "text",
    [
        "r ~ Exponential(1); x[i] ~ Density(exp(-r*x), 0, oo)",
        "m ~ Flat(); x ~ LogDensity(-(x - m)^2/2)",
        "r ~ Exponential(1); x ~ Mass(r^x/factorial(x), 0, oo)",
        "r ~ Exponential(1); x ~ Density(r/(r + x), 0, oo)",
        "a ~ Exponential(1); b ~ Density(exp(-a*b), 0, oo); y ~ Poisson(b)",
        "r ~ Mixture([1, 1], [Density(exp(-2*r), 0, oo), Exponential(1)])",
    ],
)
def test_one_that_does_not_is_refused(text):
    with pytest.raises(ModelError, match="must total one"):
        Model(text)


@pytest.mark.parametrize("prior", ["Density(1/s)", "Density(exp(-(m/s)^2)/s)"])
def test_a_prior_given_another_unknown_may_lack_a_constant_that_is_constant(prior):
    assert Model(f"s ~ Exponential(1); m ~ {prior}; y ~ Normal(m, 1)").unknowns == ("s", "m")


def test_one_that_does_so_only_for_some_values_is_checked_at_each_call():
    model = Model(
        "m ~ Normal(0, 1); x ~ Density(Piecewise((1/c, abs(x - m) < c/2), (0, True)), m - 1/2, m + 1/2)"
    )
    assert model.posterior(x=0, c=0.5).mean() == pytest.approx(0, abs=1e-10)
    with pytest.raises(ModelError, match="totals 0.5"):
        model.posterior(x=0, c=2)


def test_a_typed_law_of_a_regression_must_total_one_too():
    text = "b ~ MultivariateNormal([0, 0], eye(2)); y[i] ~ Density(exp({} - y*exp(X[i] @ b)), 0, oo)"
    data = {"X": [[1, 0], [0, 1]], "y": [1, 1]}
    with pytest.raises(ModelError, match="must total one"):
        Model(text.format(0)).posterior(**data)
    # Each coefficient's log-density is b - exp(b) - b^2/2, which is level at zero.
    assert Model(text.format("X[i] @ b")).posterior(**data).mode() == pytest.approx([0, 0], abs=1e-8)
