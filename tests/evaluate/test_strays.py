import numpy as np
import pytest

import bayeskit as bk

WAVE = "t ~ Uniform(0, 2*pi); y ~ Bernoulli(0.6 + c*sin(t))"


@pytest.mark.parametrize(
    "text",
    [
        "t ~ Uniform(0, 6); y ~ Bernoulli(0.6 + 0.5*sin(t))",
        "t ~ Normal(0, 1); y ~ Poisson((t - 7)^2 - 1e-6)",
        "t ~ Uniform(0, 1000); y ~ Poisson(sin(t)^2 + cos(t)^2 - 0.999 - 0.002*exp(-1e6*(t - 777.7)^2))",
        "m ~ DiscreteUniform(0, 9); y ~ Poisson((m - 4)^2 - 0.5)",
        "k ~ Finite([2, 3], [1, 1]); t ~ Uniform(0, 9); y ~ Poisson((t - k)^2 - 0.01)",
        "a ~ Uniform(0, 6); b ~ Uniform(0, 0.5); y ~ Bernoulli(0.6 + b*sin(a))",
    ],
)
def test_a_prior_that_strays_between_its_ends_is_refused(text):
    with pytest.raises(bk.ModelError, match="reaches"):
        bk.Model(text)


def test_a_prior_may_touch_the_edge():
    assert bk.Model("t ~ Beta(1, 1); y ~ Bernoulli(4*t*(1 - t))").posterior(y=1).mean() == pytest.approx(0.5)


def test_values_that_make_it_stray_are_named_or_masked():
    with pytest.raises(bk.DataError, match=r"c\[1\] = 0.4001"):
        bk.Model(WAVE).posterior(c=[0.4, 0.4001], y=1)
    with bk.options(on_error="nan"):
        means = bk.Model(WAVE).posterior(c=[0.4, 0.4001], y=1).mean()
    np.testing.assert_allclose(means, [np.pi - 0.4 / 0.6, np.nan])


def test_each_covariate_is_searched():
    model = bk.Model("w ~ Normal(0, 1); y[i] ~ Poisson(1 + c[i]*cos(w))")
    with pytest.raises(bk.DataError, match=r"c\[2\] = 1.1"):
        model.posterior(c=[0.5, 1, 1.1], y=[1, 0, 2])


def test_a_condition_that_the_search_cannot_settle_is_refused_with_a_way_out():
    with pytest.raises(bk.ModelError, match="could not be shown .* Min and Max"):
        bk.Model("t ~ Cauchy(0, 1); y ~ Bernoulli(0.5 + 0.3*sin(t) + 0.3*cos(t))")


def test_a_limit_that_is_reached_as_zero_over_zero_is_allowed():
    post = bk.Model("t ~ Exponential(1); y ~ Bernoulli((1 - exp(-t))/t)").posterior(y=1)
    assert post.log_evidence() == pytest.approx(np.log(np.log(2)))


@pytest.mark.parametrize(
    "text",
    [
        "x ~ Density(exp(-x)*(50 - x), 0, oo)",
        "x ~ Density(50*exp(-x) - x*exp(-x), 0, oo)",
        "x ~ Density(exp(-x)*sqrt(50 - x), 0, oo)",
        "x ~ LogDensity(log(50 - x) - x, 0, oo)",
        "x ~ Mass(exp(-x)*(500 - x), 0, oo)",
        "x ~ Density(Piecewise((1, x < 1), (exp(-x)*(80 - x), True)), 0, oo)",
        "t ~ Uniform(-1, 1.1); x ~ Density((1 + t*x)/2, -1, 1)",
    ],
)
def test_a_typed_law_that_turns_negative_anywhere_is_refused(text):
    with pytest.raises(bk.ModelError, match="law of x is negative"):
        bk.Model(text)


def test_values_that_turn_a_typed_law_negative_are_named():
    model = bk.Model("x ~ Density(exp(-x)*(c - x), 0, 60)")
    with pytest.raises(bk.DataError, match=r"c\[1\] = 50, the law of x is negative"):
        model.posterior(c=[60, 50])


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("x ~ Density(exp(-x) - exp(-2*x), 0, oo)", 1.5),
        ("x ~ Density(Piecewise((x, x < 1), (2 - x, True)), 0, 2)", 1),
        ("x ~ Truncated(Density(50 - x, 0, oo), 0, 10)", 130 / 27),
    ],
)
def test_a_formula_may_be_negative_where_it_does_not_apply(text, mean):
    assert bk.Model(text).posterior().mean() == pytest.approx(mean)
