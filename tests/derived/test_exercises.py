"""Exercises beyond the standard ones. Each expected value is a hand derivation, or comes from mpmath."""

import pickle
from math import exp, log, pi, sqrt

import numpy as np
import pytest

import bayeskit as bk
from bayeskit.symbolic.parse import parse_expression

SQUARED = bk.Squared()
FADING = "t ~ InverseGamma(a, b); x[i] ~ Density(2*x/t*exp(-x^2/t), 0, oo)"
POWER = "t ~ Gamma(a, rate=b); x[i] ~ Density(t*x^(t - 1), 0, 1)"
DELAY = "t ~ Flat(); x[i] ~ Density(exp(t - x), t, oo)"
WAITING = "t ~ Beta(a, b); x[i] ~ Mass(t*(1 - t)^(x - 1), 1, oo)"
NOISY = "t ~ Normal(0, 1); y ~ Normal(t, 1)"
CEILING = "t ~ Uniform(0, c); x[i] ~ Uniform(0, t)"
TWO_STAGES = "t ~ Exponential(rate=a); y = t + w; w ~ Exponential(rate=b)"


def derive(text):
    with bk.options(time_limit=0):
        return bk.Model(text).derive()


CLOSED = {
    "next fading amplitude": (
        FADING,
        lambda d: d.predictive().pdf(),
        {"a": 3, "b": 2, "x": [1, 1], "x_new": 1},
        2 * 5 * 4**5 / 5**6,
    ),
    "risk of the fading power": (FADING, lambda d: d.risk_at(SQUARED, d.mle()), {"N": 4, "t": 3}, 9 / 4),
    "next value under a power law": (
        POWER,
        lambda d: d.predictive().pdf(),
        {"a": 2, "b": 1, "x": [exp(-1)], "x_new": exp(-2)},
        3 * 2**3 / 4**4 * exp(2),
    ),
    "bias of the likeliest power": (POWER, lambda d: d.bias(d.mle()), {"N": 5, "t": 2}, 1 / 2),
    "bias of the first arrival": (DELAY, lambda d: d.bias("min(x)"), {"N": 4, "t": 1}, 1 / 4),
    "risk of Pitman's estimator": (DELAY, lambda d: d.risk_at(SQUARED), {"N": 4, "t": 1}, 1 / 16),
    "next waiting time": (
        WAITING,
        lambda d: d.predictive().pdf(),
        {"a": 2, "b": 3, "x": [1, 4], "x_new": 2},
        4 / 10 * 6 / 11,
    ),
    "risk for a variance": (
        "v ~ InverseGamma(a, b); x[i] ~ Normal(0, var=v)",
        lambda d: d.risk(SQUARED),
        {"a": 3, "b": 2, "N": 3},
        4 / 7,
    ),
    "risk under a prior typed without its conditions": (
        "t ~ Density(t^(a - 1)*exp(-b*t), 0, oo); x[i] ~ Poisson(t)",
        lambda d: d.risk(SQUARED),
        {"a": 2, "b": 1, "N": 2},
        2 / 3,
    ),
    "chance of mistaking a range": (
        "t ~ Finite([1, 2], [1, 1]); x[i] ~ Uniform(0, t)",
        lambda d: d.risk(bk.ZeroOne()),
        {"N": 3},
        1 / 16,
    ),
    "randomised response": (
        "p ~ Uniform(0, 1); y ~ Binomial(n, 1/4 + p/2)",
        lambda d: d.mean(),
        {"n": 1, "y": 1},
        7 / 12,
    ),
    "mode of the log odds": (
        "u ~ Density(exp(a*u)/(1 + exp(u))^(a + b)); y ~ Binomial(n, logistic(u))",
        lambda d: d.mode(),
        {"a": 2, "b": 3, "n": 10, "y": 3},
        log(5 / 10),
    ),
    "rising truncated exponential": (
        "t ~ Exponential(rate=1); x[i] ~ Density(exp(t - x), t, oo)",
        lambda d: d.mean(),
        {"x": [1, 2]},
        1 / (exp(1) - 1),
    ),
    "typed linear loss": (
        NOISY,
        lambda d: d.estimator(bk.Loss("Piecewise((3*(t - d), t > d), (d - t, True))")),
        {"y": 2},
        1 + 0.6744897501960817 / sqrt(2),
    ),
    "bounded even loss": (NOISY, lambda d: d.estimator(bk.Loss("1 - exp(-(t - d)^2)")), {"y": 3}, 1.5),
    "relative absolute error": (
        "t ~ LogNormal(0, 1); y ~ LogNormal(log(t), 1)",
        lambda d: d.estimator(bk.Loss("Abs(d - t)/t")),
        {"y": exp(3)},
        exp(1),
    ),
    "window on a heavy tail": (
        "t ~ Flat(); y ~ Cauchy(t, 1)",
        lambda d: d.risk_at(bk.Window(1)),
        {"t": 3},
        0.5,
    ),
    "mode of a Rayleigh scale": ("t ~ Rayleigh(1); y ~ Rayleigh(t)", lambda d: d.mode(), {"y": sqrt(2)}, 1),
    "mode at either end": (
        "t ~ Uniform(0, 1); y ~ Density(2*y*t + 2*(1 - y)*(1 - t), 0, 1)",
        lambda d: d.mode(),
        {"y": [0.2, 0.5, 0.7]},
        [0, 0, 1],
    ),
    "rate below a reciprocal": (
        "t ~ Exponential(rate=1); y ~ Uniform(0, 1/t)",
        lambda d: d.mean(),
        {"y": 1},
        (2 * exp(1) - 5) / (exp(1) - 2),
    ),
    "likelier of two rates": (
        "t ~ Finite([a, b], [1, 1]); y ~ Exponential(rate=t)",
        lambda d: d.mode(),
        {"a": 3, "b": 1, "y": [0.5, 0.6]},
        [3, 1],
    ),
    "cdf of the next value under a power law": (
        "t ~ Gamma(a, rate=b); x[i] ~ Beta(t, 1)",
        lambda d: d.predictive().cdf(),
        {"a": 2, "b": 1, "x": [exp(-1)], "x_new": [-1, exp(-2), 2]},
        [0, 1 / 8, 1],
    ),
    "median lateness": ("t ~ Uniform(0, 1); y ~ Uniform(0, t)", lambda d: d.median(), {"y": 0.36}, 0.6),
    "mode of the first stage": (TWO_STAGES, lambda d: d.mode(), {"a": [1, 3], "b": 2, "y": 3}, [3, 0]),
    "Jeffreys' prior for a mean count": (
        "m ~ Jeffreys(); x[i] ~ NegativeBinomial(r, r/(r + m))",
        lambda d: d.mean(),
        {"r": 2, "x": [1, 4, 2]},
        2 * 7.5 / 5,
    ),
    "Jeffreys' prior for an allele": (
        "t ~ Jeffreys(); y ~ Multinomial(n, [t^2, 2*t*(1 - t), (1 - t)^2])",
        lambda d: d.mean(),
        {"n": 6, "y": [1, 2, 3]},
        4.5 / 13,
    ),
    "two typed costs": (
        "t ~ Exponential(rate=1)",
        lambda d: d.estimator(bk.Loss("Piecewise((u*(t - d), t > d), (v*(d - t), True))")),
        {"u": 3, "v": 1},
        log(4),
    ),
    "relative error": ("t ~ Gamma(2, rate=1)", lambda d: d.estimator(bk.Loss("abs(d/t - 1)")), {}, log(2)),
    "weighted risk of a rate": (
        "t ~ Gamma(a, rate=b); x[i] ~ Poisson(t)",
        lambda d: d.risk(bk.Loss("(t - d)^2/t")),
        {"a": 2, "b": 1, "N": 3},
        1 / 4,
    ),
    "risk of the median": (NOISY, lambda d: d.risk(bk.Pinball("q")), {"q": 0.5}, 1 / (2 * sqrt(pi))),
}


@pytest.mark.parametrize("name", CLOSED)
def test_an_exercise_has_its_closed_form(name):
    text, question, values, expected = CLOSED[name]
    formula = question(derive(text))
    assert formula.kind == "closed"
    assert formula(**values) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("text", "question", "printed"),
    [
        ("t ~ Density(t*exp(-t), 0, oo); y ~ Uniform(0, t)", "mean", "y + 1"),
        ("t ~ Density(t*exp(-t), 0, oo); y ~ Uniform(0, t)", "median", "y + log(2)"),
        ("t ~ Finite([-1, 1], [1, 1]); y ~ Normal(t, var=v)", "mean", "tanh(y/v)"),
        ("t ~ Gamma(2, rate=1); y ~ Uniform(0, t)", "mean", "y + 1"),
        ("t ~ Gamma(3, rate=1); y ~ Uniform(0, t)", "mean", "(y^2 + 2*y + 2)/(y + 1)"),
        (POWER, "mode", "(N + a - 1)/(b - x_log_sum)"),
        ("p ~ Uniform(0, 1); y ~ Binomial(n, p)", "evidence", "1/(n + 1)"),
    ],
)
def test_a_formula_is_printed_as_in_a_textbook(text, question, printed):
    assert str(getattr(derive(text), question)()) == printed


@pytest.mark.parametrize(
    ("text", "loss", "printed"),
    [
        (
            "t ~ Pareto(shape=a, scale=b); x[i] ~ Uniform(0, t)",
            bk.Absolute(),
            "a*b*(2^(1/(N + a)) - 1)/(a - 1)",
        ),
        ("t ~ Exponential(rate=l); x[i] ~ Exponential(rate=t)", SQUARED, "2/(l^2*(N + 2))"),
        ("t ~ InverseGamma(a, b); y ~ Exponential(scale=t)", bk.Loss("log(d/t)^2"), "polygamma(1, a + 1)"),
    ],
    ids=["absolute", "squared", "logarithmic"],
)
def test_a_risk_is_printed_as_in_a_textbook(text, loss, printed):
    assert str(derive(text).risk(loss)) == printed


def test_the_variance_of_a_mixture_is_shown_in_the_names_of_its_parts():
    var = derive("t ~ Mixture([w, 1 - w], [Normal(a, var=b), Normal(c, var=e)]); y ~ Normal(t, 1)").var()
    line = next(each for each in var.working if each.key == "result").lines[0]
    assert set(map(str, line.terms[-1].free_symbols)) == {"w_1", "w_2", "m_1", "m_2", "v_1", "v_2"}
    assert var(w=0.5, a=-1, b=1, c=1, e=1, y=0) == pytest.approx(1 / 2 + 1 / 4)


def test_data_that_every_listed_value_rules_out_have_no_mode():
    with pytest.raises(bk.DataError, match="no mass there"):
        derive("t ~ Finite([1, 2], [1, 1]); x[i] ~ Uniform(0, t)").mode()(x=[3])


def test_jeffreys_prior_of_a_high_power_is_not_multiplied_out():
    assert derive(
        "t ~ Jeffreys(); y ~ Binomial(n, 1 - (1 - t)^300); assume t > 0; assume t < 1"
    ).measure.log_density.has(300)


def test_the_largest_serial_number_is_biased_low():
    bias = derive("n ~ Mass(1/n, 1, oo); x[i] ~ DiscreteUniform(1, n)").bias("max(x)")
    assert bias(n=100, N=3) == pytest.approx(-sum((k / 100) ** 3 for k in range(100)))


def test_an_answer_may_name_statistics_as_a_handout_does():
    mean = derive("t ~ Gamma(a, rate=b); y[i] ~ Poisson(t)").mean()
    assert mean.check("(a + N*ybar)/(b + N)") and mean.check("(a + S_y)/(b + N)")
    assert mean.check("(a + SS_y)/(b + N)").status == "failed"


def test_the_maximum_of_an_expected_loss_is_not_an_estimator():
    with pytest.raises(bk.UndefinedError, match="no decision is best"):
        derive(NOISY).estimator(bk.Loss("-(t - d)^2"))


def test_a_quadratic_loss_has_an_estimator_only_where_it_opens_upward():
    shrunk = derive(NOISY).estimator(bk.Loss("(t - d)^2 + k*d^2"))
    assert shrunk(y=2, k=1) == pytest.approx(0.5)
    with pytest.raises(bk.DataError, match="k > -1"):
        shrunk(y=2, k=-3)


def test_a_stationary_point_is_not_given_where_it_is_a_maximum():
    quartic = derive(NOISY).estimator(bk.Loss("k*(t - d)^4"))
    assert quartic(y=2, k=1) == pytest.approx(1)
    with pytest.raises(bk.UndefinedError):
        quartic(y=2, k=-1)


def test_a_truncated_formula_gives_numbers_beyond_its_conditions():
    mean = pickle.loads(pickle.dumps(derive(CEILING).mean()))
    # The density is proportional to t^-N from 2 to 3.
    expected = [1 / log(1.5), 6 * log(1.5), 12 / 5]
    assert mean(c=3, x_max=2, N=[1, 2, 3]) == pytest.approx(expected, rel=1e-9)
    assert derive(TWO_STAGES).mode()(a=1, b=2, y=3) == pytest.approx(3)


def test_beyond_its_conditions_a_formula_still_refuses_impossible_data():
    with pytest.raises(bk.DataError):
        derive(CEILING).mean()(c=3, x=[4])
    with bk.options(on_error="nan"):
        means = derive(TWO_STAGES).mean()(a=[1, -1], b=1, y=3)
    assert means[0] == pytest.approx(1.5) and np.isnan(means[1])


def test_a_truncated_median_survives_a_level_that_underflows():
    assert derive("r ~ Uniform(0, c); y ~ Poisson(r)").median()(c=2, y=400) == pytest.approx(1.99652865271311)


def test_the_mode_between_two_poles_is_checked():
    mode = derive("p ~ Beta(a, 1/2); assume a < 1").mode()
    assert mode(a=[0.2, 0.8]).tolist() == [0, 1]
    assert mode.verify().status == "agreed"


@pytest.mark.parametrize(
    "density",
    [
        "sqrt(x)/(exp((x - 5)/0.001) + 1)",
        "1/cosh(x - 1000)",
        "1/(2^(1000*x) + 3^(-700*x))",
        "1/(1 + (1 + x)^999)",
        "exp(-(((x + a)^8 + b)^8 + c)^8)",
    ],
)
def test_a_density_of_high_degree_is_left_as_it_is(density):
    assert isinstance(derive(f"x ~ Density({density}, 0, oo)").distribution, bk.LogDensity)


def test_a_logistic_density_far_from_zero_is_recognised():
    assert derive("x ~ Density(1/cosh(x - 1000)^2)").distribution == bk.Logistic(
        1000, parse_expression("1/2")
    )


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("t ~ Laplace(0, b); y ~ Laplace(t, c)", "mean"),
        ("t ~ Uniform(4, 10); x[i] ~ Uniform(t - 1, t + 1)", "mean"),
        ("t ~ Finite([a, b], [p, 1 - p]); x[i] ~ Poisson(t)", "var"),
    ],
)
def test_values_are_found_at_which_to_check(text, question):
    assert getattr(derive(text), question)().verify()


def test_a_hypergeometric_integral_is_not_sent_to_sympy(monkeypatch):
    monkeypatch.setattr("bayeskit.derive.integration.attempt", lambda *_, **__: pytest.fail("it was sent"))
    assert bk.Model("p ~ Uniform(0, 1); y ~ Binomial(n, 1 - (1 - p)^5)").derive().mean().kind == "integral"


def test_the_log_cosh_loss_has_the_centre_of_a_symmetric_posterior():
    assert derive(NOISY).estimator(bk.Loss("log(cosh(t - d))"))(y=3) == pytest.approx(1.5)
