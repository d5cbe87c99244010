"""Bias and risk of any estimator. Each expected value is a hand derivation, or comes from SciPy."""

import pickle
from dataclasses import replace
from math import pi, sqrt

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeskit as bk

SQUARED = bk.Squared()
MIDRANGE = "t ~ Flat(); x[i] ~ Uniform(t - 1/2, t + 1/2)"
COUNTS = "r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)"
LEVEL = "t ~ Normal(0, sd=s); x[i] ~ Normal(t, 1)"
TAIL = "t ~ Gamma(a, rate=b); x[i] ~ Pareto(shape=t, scale=c)"
SENSORS = "t ~ Normal(0, 1); y1 ~ Normal(t, var=a); y2 ~ Normal(t, var=b)"
ROBUST = "t ~ Cauchy(0, 1); y ~ Normal(t, 1)"


def derive(text):
    with bk.options(time_limit=0):
        return bk.Model(text).derive()


CLOSED = {
    "the midrange": (MIDRANGE, lambda d: d.risk_at(SQUARED), {"N": 3, "t": 7}, 1 / 40),
    "the sample variance of counts": (
        COUNTS,
        lambda d: d.risk_at(SQUARED, "x_ss/(N - 1)"),
        {"N": 5, "r": 3},
        3 / 5 + 2 * 9 / 4,
    ),
    "a mean times a spread": (
        LEVEL,
        lambda d: d.bias("x_mean*sqrt(x_ss)"),
        {"N": 2, "t": 1},
        sqrt(2 / pi) - 1,
    ),
    "the likeliest Pareto shape": (TAIL, lambda d: d.bias(d.mle()), {"N": 5, "t": 2, "c": 3}, 1 / 2),
    "the posterior mean of a Pareto shape": (TAIL, lambda d: d.risk(SQUARED), {"N": 2, "a": 3, "b": 1}, 2),
    "a precision about a known mean": (
        "t ~ Gamma(a, rate=b); x[i] ~ Normal(m, precision=t)",
        lambda d: d.bias(d.mle()),
        {"N": 6, "t": 3, "m": 1},
        3 / 2,
    ),
    "the average of two sensors": (
        SENSORS,
        lambda d: d.risk(bk.Absolute(), "(y1 + y2)/2"),
        {"a": 1, "b": 3},
        sqrt(2 / pi),
    ),
    "another prior's estimator": (
        LEVEL,
        lambda d: d.risk(SQUARED, derive("t ~ Normal(m, 1); x[i] ~ Normal(t, 1)").mean()),
        {"N": 1, "m": 2, "s": 3},
        (1 + 4 + 9) / 4,
    ),
    "the law of a decision": (
        "t ~ Flat(); y ~ Normal(t, 1)",
        lambda d: d.law_of("sign(y)").pdf(1),
        {"t": 2},
        special.ndtr(2),
    ),
    "a Weibull rate": (
        "t ~ Gamma(a, rate=b); x[i] ~ Weibull(shape=k, scale=t^(-1/k))",
        lambda d: d.risk(SQUARED),
        {"N": 2, "a": 3, "b": 1, "k": 1.7},
        2,
    ),
}


@pytest.mark.parametrize("name", CLOSED)
def test_an_average_over_the_data_has_its_closed_form(name):
    text, question, values, expected = CLOSED[name]
    formula = question(derive(text))
    assert formula.kind == "closed"
    assert formula(**values) == pytest.approx(expected, rel=1e-10)


def test_a_risk_in_two_statistics_is_a_double_integral():
    error = derive(MIDRANGE).risk_at(bk.Absolute())
    assert error(N=3, t=2) == pytest.approx(1 / 8, rel=1e-8)
    with pytest.raises(bk.DataError, match="N > 1"):
        error(N=1, t=2)


def test_the_largest_count_has_a_risk_that_is_a_series():
    counts = np.arange(5)
    masses = np.diff(stats.binom.cdf(counts, 4, 0.3) ** 3, prepend=0)
    found = derive("p ~ Beta(1, 1); x[i] ~ Binomial(4, p)").risk_at(bk.Absolute(), "max(x)/4")(p=0.3, N=3)
    assert found == pytest.approx(masses @ np.abs(counts / 4 - 0.3), rel=1e-8)


def test_an_estimator_with_no_closed_form_has_a_bias_and_a_law():
    def estimate(y):
        """Tweedie's formula, with the Voigt profile as the marginal."""
        w = special.wofz((y + 1j) / sqrt(2))
        return y - ((y + 1j) * w).real / w.real

    derived = derive(ROBUST)
    bias = pickle.loads(pickle.dumps(derived.bias()))
    assert bias.kind == "integral"
    assert bias(t=1) == pytest.approx(stats.norm(1).expect(estimate, lb=-9, ub=11) - 1, rel=1e-7)
    assert derived.law_of().cdf("c")(t=1, c=estimate(2)) == pytest.approx(special.ndtr(1), rel=1e-7)


def test_a_posterior_that_needs_the_mean_and_the_spread_is_averaged_over_both():
    def estimate(squares):
        """The posterior mean from two observations, given to the law as numbers alone."""
        weights = [t**-1.0 * np.exp(-squares / (2 * t) - t) for t in (1, 2)]
        return (weights[0] + 2 * weights[1]) / sum(weights)

    derived = derive("t ~ Finite([1, 2], [1, 1]); x[i] ~ Normal(t, var=t)")
    rule = derived.law_of().rule._replace(
        expr=None, numeric=lambda values: estimate(values["x_ss"] + 2 * values["x_mean"] ** 2)
    )
    found = replace(derived.law_of(), rule=rule).mean()(t=1, N=2)
    expected = integrate.quad(lambda s: estimate(s) * stats.ncx2.pdf(s, 2, 2), 0, 150)[0]
    assert found == pytest.approx(expected, rel=1e-7)


def test_a_simulation_checks_a_risk_whose_statistic_has_no_known_law():
    risk = derive(MIDRANGE).risk_at(SQUARED, "mean(x)")
    assert risk.verify().status == "agreed" and "simulation" in risk.verify().reason
    assert replace(risk, expr=risk.expr * 21 / 20).verify().status == "failed"


def test_a_weight_with_poles_leaves_the_ends_as_estimates():
    derived, loss = derive("p ~ Uniform(0, 1); y ~ Binomial(n, p)"), bk.Loss("(p - d)^2/(p*(1 - p))")
    assert derived.estimator(loss)(n=5, y=[0, 2, 5]) == pytest.approx([0, 0.4, 1])
    assert derived.risk(loss)(n=5) == pytest.approx(1 / 5, rel=1e-8)


def test_there_is_no_bias_where_the_data_may_have_no_posterior():
    derived = derive("t ~ Uniform(0, b); x[i] ~ Uniform(0, t)")
    bias = derived.bias(derived.median())
    # With two observations the median is the harmonic mean of the largest and b.
    assert bias(t=1, b=1, N=2) == pytest.approx(4 * (np.log(2) - 1 / 2) - 1)
    with pytest.raises(bk.DataError, match="t <= b"):
        bias(t=5, b=4, N=2)


def test_a_function_of_the_unknown_is_no_estimator():
    with pytest.raises(bk.ModelError, match="data alone"):
        derive(LEVEL).risk(SQUARED, derive(LEVEL).pdf())


def test_a_triple_integral_of_special_functions_is_refused():
    risk = derive("t ~ Normal(0, 1); x[i] ~ Uniform(t - 1/2, t + 1/2)").risk(SQUARED)
    with pytest.raises(bk.ModelError, match="triple integral"):
        risk(N=3)
