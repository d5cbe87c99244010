"""Declaring a law: keywords, domains, conditions and messages."""

import re

import pytest
from sympy import Rational, S, Symbol, oo, symbols

from bayeskit.errors import ModelError
from bayeskit.families import LAWS, Beta, Binomial, Gamma, LogLogistic, Normal, Poisson, Uniform, VonMises

m, s, n, p = symbols("m s n p", real=True)


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "message"),
    [
        (
            "Gamma",
            (2, 3),
            {},
            "Gamma(2, 3) could mean rate 3 or scale 3. Write Gamma(2, rate=3) or Gamma(2, scale=3).",
        ),
        ("Normal", (0, 2), {}, "Write Normal(0, var=2) or Normal(0, sd=2) or Normal(0, precision=2)"),
        ("Normal", (0, "sigma2"), {}, "could mean"),
        ("Normal", (0, "sigma^2"), {}, "could mean"),
        ("LogNormal", (0, "tau"), {}, "could mean"),
        ("Exponential", (2,), {}, "could mean rate 2 or scale 2"),
        ("Pareto", (2, 3), {}, "Name them: Pareto(shape=2, scale=3)"),
        ("Geometric", (0.5,), {}, "With start=0 it counts the failures"),
        ("Normal", (0,), {"sd": 1, "var": 1}, "twice"),
        ("Normal", (0,), {"std": 1}, "Did you mean sd?"),
        ("Normal", (0,), {"sd": -2}, "the parameter sd of Normal is -2, but it must be positive."),
        ("Normal", (oo, 1), {}, "must be finite"),
        ("Normal", (float("nan"), 1), {}, "the parameter mean of Normal"),
        ("Normal", ([0, 1], 1), {}, "not a single real number"),
        ("Beta", (1,), {}, "Beta lacks its b. Write Beta(a, b)."),
        ("Beta", (1, 2, 3), {}, "too many"),
        ("Binomial", (2.5, 0.5), {}, "a whole number from 0"),
        ("Binomial", (3, 1.5), {}, "from 0 to 1"),
        ("Uniform", (2, 2), {}, "above lo, 2"),
        ("Hypergeometric", (), {"population": 5, "marked": 6, "draws": 1}, "at most the population"),
        ("Truncated", (Beta(1, 1), 2, 3), {}, "below the top of Beta(1, 1)"),
        ("Truncated", (Poisson(1), 0.2, 0.8), {}, "no probability"),
        ("Truncated", (3, 0, 1), {}, "not the law of a single number"),
        ("Finite", ([1, 2], [1]), {}, "1 weights for 2"),
        ("Finite", ([1, 2], [0, 0]), {}, "above 0 in total"),
        ("Finite", ([], []), {}, "not a list with something in it"),
        ("Mixture", ([1, -1], [Beta(1, 1), Beta(2, 2)]), {}, "0 or more"),
        ("Mixture", ([1, 1], [Beta(1, 1), Poisson(2)]), {}, "cannot join"),
        ("Mixture", ([1, 1], [Beta(1, 1), LAWS["Flat"]()]), {}, "no total of one"),
        ("Mass", ("1/k", 0.5, 3), {}, "a whole number"),
        ("Multinomial", (3, [0.5, 0.6]), {}, "1 in total"),
        ("Dirichlet", ([1, 0],), {}, "positive"),
        ("MultivariateNormal", ([0, 0], [[1, 2], [2, 1]]), {}, "positive definite"),
        ("MultivariateNormal", ([0, 0, 0], [[1, 0], [0, 1]]), {}, "length 3, but its cov is 2 by 2"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(name, arguments, keywords, message):
    with pytest.raises(ModelError, match=re.escape(message)):
        LAWS[name](*arguments, **keywords)


def test_spellings_of_one_law_are_equal_and_print_as_written():
    assert Normal(0, sd=2) == Normal(0, var=4) == Normal(mean=0, precision=0.25)
    assert Gamma(3, scale=2) == Gamma(3, rate=0.5)
    assert repr(Gamma(3, scale=2)) == "Gamma(3, scale=2)"


@pytest.mark.parametrize("name", ["sigma", "sigma_w", "sigma0", "sigma_2", "sd"])
def test_a_name_that_leaves_no_doubt_needs_no_keyword(name):
    assert Normal(0, Symbol(name)).var() == Symbol(name) ** 2


def test_conditions_are_on_the_arguments_as_written():
    (condition,) = Normal(m, sd=s).conditions()
    assert (condition.holds, condition.assumptions) == (s > 0, ("positive",))
    assert condition.complaint(-1.5) == "the parameter sd of Normal is s = -1.5, but it must be positive."
    assert [c.holds.subs({n: 2.5, p: 0.5}) for c in Binomial(n, p).conditions()] == [S.false, S.true]
    assert [c.holds for c in Uniform(m, s).conditions()] == [m < s]


def test_replacing_symbols_checks_the_new_values():
    assert Normal(m, sd=s).xreplace({s: 2}).var() == 4
    with pytest.raises(ModelError):
        Normal(m, sd=s).xreplace({s: -2})


def test_decimals_are_exact():
    assert Binomial(10, 0.1).p == Rational(1, 10)


def test_a_density_is_zero_outside_its_support():
    assert Beta(2, 3).pdf(2) == Gamma(3, scale=1).pdf(-2) == 0
    assert Beta(2, 3).pdf(m).subs(m, 2) == 0


def test_a_quantile_at_the_ends_is_the_support_and_beyond_them_is_refused():
    assert (Gamma(3, 1).quantile(0), Gamma(3, 1).quantile(1), Gamma(3, 1).upper_quantile(1)) == (0, oo, 0)
    with pytest.raises(ModelError, match="from 0 to 1"):
        Gamma(3, 1).quantile(1.5)


def test_a_certain_event_has_mass_one():
    assert Binomial(4, 0).pdf(0) == Binomial(4, 1).pdf(4) == Poisson(0).pdf(0) == 1
    assert Binomial(4, 0).pdf(1) == 0


def test_the_log_logistic_variance():
    assert float(LogLogistic(shape=5, scale=2).var()) == pytest.approx(0.71452938384252187, rel=1e-15)


@pytest.mark.parametrize(("a", "b", "mode"), [(0.5, 0.2, 1), (0.2, 0.5, 0), (0.5, 0.5, 0)])
def test_of_two_infinite_ends_the_mode_is_the_heavier(a, b, mode):
    assert Beta(a, b).mode() == mode


def test_the_mode_of_an_angle_is_wrapped_into_the_support():
    assert float(VonMises(4, 1).mode()) == pytest.approx(-2.2831853071795865)


def test_a_billion_trials_expand_no_factorial():
    mass = Binomial(10**9, 0.5).log_pdf(5 * 10**8)
    assert float(mass.evalf(20)) == pytest.approx(-10.587424271367933, rel=1e-13)  # -log(pi n/2)/2 - 1/(4n)
