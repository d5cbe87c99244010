"""Limits of formulas. Each expected value is a hand derivation."""

import pytest

import bayeskit as bk

COUNTS = "r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)"
FLIPS = "p ~ Beta(a, b); x[i] ~ Bernoulli(p)"
NOISE = "v ~ InverseGamma(a, b); x[i] ~ Normal(0, var=v)"
CEILING = "t ~ Pareto(shape=a, scale=b); x[i] ~ Uniform(0, t)"
SPIKE = "t ~ Mixture([1 - w, w], [PointMass(0), Normal(0, sd=s)]); y ~ Normal(t, 1)"


@pytest.mark.parametrize(
    ("source", "question", "limit", "values", "expected"),
    [
        (COUNTS, "median", ("N",), {"x": [1, 4]}, 2.5),
        (COUNTS, "mode", ("N",), {"x": [1, 4]}, 2.5),
        (FLIPS, "median", ("N",), {"x": [1, 0, 0, 0]}, 1 / 4),
        (FLIPS, "mode", ("a", 1), {"b": 2, "x": [1, 0, 0, 0]}, 1 / 5),
        (NOISE, "mean", ("N",), {"x": [1, 3]}, 5),
        (NOISE, "mean", ("a", 0), {"b": 1, "x": [1, 3, 0, 0]}, 6),
        (CEILING, "mean", ("b", 0), {"a": 1, "x": [1, 2]}, 3),
        (SPIKE, "mean", ("w", 0), {}, 0),
    ],
)
def test_a_limit_is_right_and_checked(source, question, limit, values, expected):
    with bk.options(time_limit=0):
        found = getattr(bk.Model(source).derive(), question)().limit(*limit)
    assert found(**values) == pytest.approx(expected, rel=1e-12)
    assert found.verify(), found.verify()


def test_a_beta_quantile_with_one_shape_fixed_tends_to_a_gamma_quantile():
    limit = bk.Model("m ~ Uniform(0, N); y ~ Binomial(N, m/N)").derive().median().limit("N")
    assert limit(y=[0, 2]) == pytest.approx([0.6931471805599453, 2.674060313723560], rel=1e-12)
