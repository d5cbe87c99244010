import numpy as np
import pytest

import bayeskit as bk

WAVE = "t ~ Uniform(0, 2*pi); y ~ Bernoulli(0.6 + c*sin(t))"


@pytest.mark.parametrize(
    "text",
    [
        "t ~ Uniform(0, 6); y ~ Bernoulli(0.6 + 0.5*sin(t))",
        "t ~ Normal(0, 1); y ~ Poisson((t - 7)^2 - 1e-6)",
        "m ~ DiscreteUniform(0, 9); y ~ Poisson((m - 4)^2 - 0.5)",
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
