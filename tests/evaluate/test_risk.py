"""Bias and risk as numbers, against closed forms and mpmath's values."""

import numpy as np
import pytest
from scipy import special, stats

import bayeskit as bk
from bayeskit.derive.risk import DECISION, Estimator
from bayeskit.derive.vocabulary import read
from bayeskit.evaluate.binding import bind
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.risk import mean_over_both, mean_over_data
from bayeskit.losses import Absolute, Linex, Squared, ZeroOne
from bayeskit.model import Model

POLL = "p ~ Beta(a, b); y ~ Binomial(n, p)"
LEVEL = "A ~ Uniform(-1, 1); x[i] ~ Normal(A, 1)"
CLIPPED = "Max(-1, Min(1, mean(x)))"


def number(mean, model, loss, estimator=None, **keywords):
    """The mean loss by quadrature alone. With no loss, the mean error."""
    joint = Model(model).joint
    theta = joint.prior.variable
    if estimator is None:
        rule = Estimator(
            joint, None, numeric=lambda values: Posterior(joint.measure(), values).estimate(loss)
        )
    else:
        rule = Estimator(*read(estimator, joint, strict=False)[::-1])
    function = DECISION - theta if loss is None else loss.expr(theta, DECISION)
    return mean(rule, function, bind(rule.joint, keywords, (), extra=[theta.name]))


@pytest.mark.parametrize(
    ("model", "loss", "estimator", "values", "expected"),
    [
        (POLL, Squared(), None, {"a": 3, "b": 2, "n": 500}, 6 / (30 * 505)),
        (POLL, Squared(), "y/n", {"a": 3, "b": 2, "n": 500}, 0.0004),
        (POLL, Squared(), "(y + a - 1)/(n + a + b - 2)", {"a": 3, "b": 2, "n": 500}, 0.000396823828401361),
        (POLL, Squared(), "1/2", {"a": 3, "b": 2, "n": 500}, 0.05),
        (LEVEL, Squared(), "mean(x)", {"N": 4}, 0.25),
        (LEVEL, Squared(), CLIPPED, {"N": 4}, 0.183511325844184),
        (LEVEL, Squared(), None, {"N": 4}, 0.137802465113884),
        ("m ~ Normal(1e6, sd=3); y ~ Normal(m, sd=4)", Absolute(), None, {}, 2.4 * np.sqrt(2 / np.pi)),
        ("m ~ Normal(0, sd=3); y ~ Normal(m, sd=4)", Linex(0.5), None, {}, 0.125 * 2.4**2),
        ("r ~ Gamma(2, rate=3); x[i] ~ Poisson(r)", Squared(), None, {"N": 5}, 2 / (3 * 8)),
        ("t ~ Pareto(shape=5, scale=1); x[i] ~ Uniform(0, t)", Squared(), "max(x)", {"N": 3}, 5 / 3 / 10),
        ("t ~ Uniform(1, 2); y ~ Uniform(0, t)", Squared(), "2*y", {}, 7 / 9),
        ("s ~ Finite([-1, 1], [1, 1]); y ~ Normal(s, 1)", ZeroOne(), None, {}, special.ndtr(-1)),
        ("p ~ Uniform(0, 1); y ~ Finite([-1, 1], [1 - p, p])", Squared(), None, {}, 1 / 18),
        ("p ~ Density(p, 0, 1); y ~ Binomial(3, p)", Squared(), None, {}, 2 / (12 * 6)),
        ("m ~ Normal(0, 1); y ~ Cauchy(m, 1)", Squared(), "y", {}, np.inf),
    ],
    ids=str,
)
def test_bayes_risk(model, loss, estimator, values, expected):
    assert number(mean_over_both, model, loss, estimator=estimator, **values) == pytest.approx(
        expected, rel=1e-8
    )


def test_clipping_the_mean_trades_bias_for_a_smaller_error():
    setting = {"estimator": CLIPPED, "N": 4, "A": 0.8}
    bias, error = -0.115199862970953, 0.140736574655304
    assert number(mean_over_data, LEVEL, None, **setting) == pytest.approx(bias, rel=1e-9)
    assert number(mean_over_data, LEVEL, Squared(), **setting) == pytest.approx(error, rel=1e-9)


def test_the_risk_of_a_posterior_median_that_has_no_elementary_form():
    rates, totals = np.array([0.5, 2.5]), np.arange(200)[:, None]
    errors = np.abs(special.gammaincinv(totals + 1, 0.5) / 6 - rates)
    found = number(mean_over_data, "r ~ Exponential(1); x[i] ~ Poisson(r)", Absolute(), N=5, r=rates)
    assert found == pytest.approx((stats.poisson.pmf(totals, 5 * rates) * errors).sum(axis=0), rel=1e-8)


def test_the_risk_of_a_shrunken_estimate():
    found = number(mean_over_data, "m ~ Normal(0, 1); y ~ Normal(m, 1)", Squared(), m=3)
    assert found == pytest.approx(1 / 4 + 9 / 4, rel=1e-8)


def test_an_improper_prior_has_no_bayes_risk():
    with pytest.raises(bk.ImproperPosteriorError):
        number(mean_over_both, "m ~ Flat(); y ~ Normal(m, 1)", Squared())


def test_an_average_over_many_dimensions_is_refused():
    with pytest.raises(bk.ModelError, match="cannot be integrated"):
        number(mean_over_both, "m ~ Normal(0, 1); x[i] ~ Cauchy(m, 1)", Squared(), N=5)


def test_the_risk_of_a_formula_whose_terms_cancel_in_the_tails():
    derived = Model(LEVEL).derive()
    assert derived.risk(Squared())(N=4) == pytest.approx(0.137802465113884, rel=1e-8)
    expected = stats.norm(0.8, 0.5).expect(
        lambda mean: stats.truncnorm.mean(-2 - 2 * mean, 2 - 2 * mean, mean, 0.5) - 0.8, lb=-4, ub=6
    )
    assert derived.bias()(N=4, A=0.8) == pytest.approx(expected, rel=1e-8)
