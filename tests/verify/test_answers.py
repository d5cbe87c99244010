"""An answer that is wrong anywhere, or by any amount, must not pass."""

from dataclasses import replace
from functools import cache

import pytest
from sympy import Piecewise, Rational, symbols

import bayeskit as bk
from bayeskit.symbolic.parse import parse_expression

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
FLIPS = "p ~ Beta(a, b); x[i] ~ Bernoulli(p)"
GAUSSIAN = "mu ~ Normal(0, sd=t); x[i] ~ Normal(mu, 1)"
MEANS = {POLL: "(a + y)/(a + b + N)", FLIPS: "(a + x_sum)/(a + b + N)", GAUSSIAN: "N*t^2*x_mean/(1 + N*t^2)"}


@cache
def derive(source, time_limit=0):
    with bk.options(time_limit=time_limit):
        return bk.Model(source).derive()


def wrong_where(source, condition):
    return f"Piecewise((1/3, {condition}), ({MEANS[source]}, True))"


REGIONS = [
    (POLL, "y > 10^9", lambda y, **_: y > 1e9),
    (POLL, "y == 12345 and N == 54321", lambda y, N, **_: (y, N) == (12345, 54321)),
    (POLL, "a > 10^20 and b < 10^-20", lambda a, b, **_: a > 1e20 and b < 1e-20),
    (POLL, "Abs(a - 1234.5) < 10^-6", lambda a, **_: abs(a - 1234.5) < 1e-6),
    (POLL, "N - y == 777 or N < 0", lambda y, N, **_: N - y == 777),
    (FLIPS, "N > 5000", lambda x, **_: len(x) > 5000),
    (FLIPS, "sum(x) > 1000", lambda x, **_: sum(x) > 1000),
    (GAUSSIAN, "max(x) < -10^12", lambda x, **_: max(x) < -1e12),
    (GAUSSIAN, "17.1 < mean(x) < 17.2", lambda x, **_: 17.1 < sum(x) / len(x) < 17.2),
]


@pytest.mark.parametrize(("source", "condition", "holds"), REGIONS, ids=[each[1] for each in REGIONS])
def test_an_answer_that_is_wrong_in_one_branch_fails_at_values_in_it(source, condition, holds):
    verdict = derive(source).mean().check(wrong_where(source, condition))
    assert verdict.status == "failed"
    assert holds(**verdict.counterexample)


@pytest.mark.parametrize(
    "answer",
    [
        "(a + Min(y, 10^10))/(a + b + N)",
        "(Max(a, 10^-15) + y)/(a + b + N)",
        "(a + 10^9 - Abs(10^9 - y))/(a + b + N)",
        "(a + y + floor(y/10^12))/(a + b + N)",
        "(a + y)/(a + b + N + exp(y - 10^8))",
        "(a + y)/(a + b + N) + 1e-30",
        "(a + y)/(a + b + N) + exp(-5000)",
        "(a + y + 1e-300)/(a + b + N)",
        "(a + y)/(a + b + N)*pi/3.14159265358979323846264338327950288",
    ],
)
def test_an_answer_that_is_wrong_only_far_out_or_in_far_digits_fails(answer):
    verdict = derive(POLL).mean().check(answer)
    assert verdict.status == "failed"
    point = {symbols(name, real=True): Rational(str(v)) for name, v in verdict.counterexample.items()}
    assert parse_expression(f"{answer} - {MEANS[POLL]}").xreplace(point) != 0


def test_a_small_difference_is_stated():
    assert "off by 1.0e-30" in derive(POLL).mean().check(MEANS[POLL] + " + 1e-30").reason


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        (POLL, "Min(1, Max(0, (a + y)/(a + b + N)))"),
        (POLL, "(a + N - Abs(N - y))/(a + b + N)"),
        (POLL, wrong_where(POLL, "y > N")),
        (POLL, "Piecewise((a/(a + b + N), y == 0), (1 - (b + N - y)/(a + b + N), True))"),
        (POLL, "exp(log(a + y) - log(a + b + N))"),
        (FLIPS, "(a + N*mean(x))/(a + b + N)"),
        (GAUSSIAN, "sum(x)/(N + 1/t^2) + x_ss - sum(x^2) + N*x_mean^2"),
    ],
)
def test_a_right_answer_in_another_form_passes_without_algebra(source, answer):
    assert derive(source).mean().check(answer).status == "agreed"


def test_a_branch_that_cannot_be_tried_leaves_the_answer_undecided():
    verdict = derive(FLIPS).mean().check(wrong_where(FLIPS, "N > 10^12"))
    assert (verdict.status, "N > 1000000000000" in verdict.reason) == ("undecided", True)


def test_a_float_need_only_be_right_as_a_float_but_a_typed_decimal_is_exact():
    mean = bk.Model(POLL).derive(a=3, b=2, N=500, y=287).mean()
    assert mean.check(290 / 505)
    assert mean.check(repr(290 / 505)).status == "failed"


def test_a_formula_that_is_wrong_in_a_far_branch_fails_its_own_check():
    mean = derive(POLL).mean()
    y = bk.Model(POLL).joint.names["y"]
    verdict = replace(mean, expr=Piecewise((0, y > 10**8), (mean.expr, True))).verify()
    assert verdict.status == "failed"
    assert verdict.counterexample["y"] > 1e8


@pytest.mark.parametrize("result", ["mean", "var", "pdf", "evidence", "median"])
def test_a_formula_that_is_off_in_its_thirtieth_digit_fails_its_own_check(result):
    right = getattr(derive("r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)", time_limit=30), result)()
    assert right.verify().status == "proved"
    assert replace(right, expr=right.expr * (1 + Rational(1, 10**30))).verify().status == "failed"


def test_a_density_may_be_answered_with_its_support():
    pdf = derive("x ~ Rayleigh(1)").pdf()
    assert pdf.check("Piecewise((x*exp(-x^2/2), x > 0), (0, True))")
    assert pdf.check("x*exp(-x^2/2)").counterexample["x"] < 0


def test_a_mode_that_may_lie_at_a_limit_need_not_be_a_level_point():
    assert derive("m ~ Exponential(rate=c); y ~ Normal(m, sigma)", time_limit=30).mode().verify()


def test_a_density_far_below_the_range_of_doubles_is_judged_by_its_logarithm():
    assert derive("x ~ Weibull(shape=k, scale=s)").pdf().verify()


@pytest.mark.parametrize(("low", "high"), [("-c", "1.0001*c"), ("-0.9999999*c", "c")])
def test_a_threshold_that_is_slightly_off_fails(low, high):
    mode = derive("t ~ Uniform(-c, c); y ~ Normal(t, 1)").mode()
    assert mode.check(f"Piecewise((-c, y < {low}), (c, y > {high}), (y, True))").status == "failed"


def test_a_fault_in_an_exposure_is_found():
    mean = derive("r ~ Gamma(a, rate=b); y[i] ~ Poisson(r*e[i])").mean()
    assert mean.check("(a + sum(y))/(b + 2*sum(e))").status == "failed"
    assert mean.check("(a + 2*sum(y))/(b + sum(e))").status == "failed"
