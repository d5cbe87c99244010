"""A check that cannot fail is no check: each of these faults must be found."""

from dataclasses import replace

import pytest
from sympy import Eq, Max, Piecewise, Rational, Symbol, exp

import bayeskit as bk
from bayeskit.derived import Derived
from bayeskit.symbolic.parse import parse_expression

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
COUNTS = "r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)"
GAUSSIAN = "mu ~ Normal(m, sd=t); x[i] ~ Normal(mu, sigma)"
LEVEL = "A ~ Uniform(-A0, A0); x[i] ~ Normal(A, sigma)"
LOGIT = "t ~ Normal(0, 1); y ~ Binomial(n, logistic(t))"

FAULTS = {
    "a flipped sign": (GAUSSIAN, "mean", "(N*t^2*x_mean - m*sigma^2)/(N*t^2 + sigma^2)"),
    "off by one": (POLL, "mean", "(a + y)/(a + b + N + 1)"),
    "off by one in a variance": (POLL, "var", "(a + y)*(b + N - y)/(a + b + N)^3"),
    "rate for scale": (COUNTS, "mean", "(a + x_sum)/(1/b + N)"),
    "a lost support in a mean": (LEVEL, "mean", "x_mean"),
    "a lost support in a mode": (LEVEL, "mode", "x_mean"),
    "a lost support in a density": (
        COUNTS,
        "pdf",
        "(N + b)^(a + x_sum)*Abs(r)^(a + x_sum - 1)*exp(-(N + b)*r)/gamma(a + x_sum)",
    ),
    "a lost constant": (POLL, "evidence", "beta(a + y, b + N - y)/beta(a, b)"),
    "the antimode": (POLL, "mode", "(a + y - 1)/(a + b + N - 2)"),
    "the mean for the median": (COUNTS, "median", "(a + x_sum)/(b + N)"),
    "one part in a hundred thousand": (COUNTS, "mean", "1.00001*(a + x_sum)/(b + N)"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_formula_fails_with_a_counterexample(name):
    source, result, wrong = FAULTS[name]
    model = bk.Model(source)
    right = getattr(model.derive(), result)()
    names = model.joint.names | {symbol.name: symbol for symbol in right.expr.free_symbols}
    verdict = replace(right, expr=parse_expression(wrong, names)).verify()
    assert verdict.status == "failed"
    assert verdict.counterexample
    assert not verdict


@pytest.mark.parametrize("floor", [Rational(1, 10**9), Rational(1, 10**30)])
def test_an_error_that_shows_only_in_a_tail_fails(floor):
    tail = bk.Model(GAUSSIAN).derive().probability("mu > c")
    assert tail.verify()
    assert replace(tail, expr=Max(tail.expr, floor)).verify().status == "failed"


def test_an_error_for_data_far_outside_the_prior_fails():
    mean = bk.Model(LEVEL).derive().mean()
    names = {symbol.name: symbol for symbol in mean.expr.free_symbols}
    far = names["x_mean"] > names["A0"] + 8 * names["sigma"]
    assert replace(mean, expr=Piecewise((names["A0"], far), (mean.expr, True))).verify().status == "failed"


def test_a_wrong_entry_in_a_family_fails(monkeypatch):
    monkeypatch.setattr(bk.Gamma, "var", lambda self: self.shape / self.rate)
    assert bk.Model(COUNTS).derive().var().verify().status == "failed"


def test_a_wrong_statistic_fails_although_the_quadrature_shares_it():
    joint = bk.Model(COUNTS).joint
    derived = Derived(replace(joint, log_kernel=joint.log_kernel - joint.prior.variable))
    assert "statistics" in derived.mean().verify().reason


def test_a_support_lost_by_both_routes_fails():
    joint = bk.Model("t ~ Pareto(shape=a, scale=b); x[i] ~ Uniform(0, t)").joint
    assert "rule out" in Derived(replace(joint, support=())).mean().verify().reason


def test_a_wrong_integral_and_a_wrong_equation_fail():
    with bk.options(time_limit=0):
        derived = bk.Model(LOGIT).derive()
    mean, median = derived.mean(), derived.median()
    assert (mean.verify().status, median.verify().status) == ("agreed", "agreed")
    assert replace(mean, expr=-mean.expr).verify().status == "failed"
    assert replace(median, expr=Eq(median.expr.lhs, Rational(51, 100))).verify().status == "failed"


def test_a_formula_with_no_second_route_is_undecided():
    assert bk.Formula(exp(Symbol("x", real=True))).verify().status == "undecided"
