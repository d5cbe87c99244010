"""Maximum-likelihood estimates. Each expected value is a hand derivation."""

from math import sqrt

import pytest

import bayeskit as bk

CASES = {
    "the prior's sign is no limit": ("A ~ Uniform(0, 1); x[i] ~ Normal(A, 1)", {"x": [-1, -2]}, -1.5),
    "nor is it for a search": ("A ~ Exponential(1); x[i] ~ Laplace(A, 1)", {"x": [-1, -2, -5]}, -2),
    "the sign picks a root": ("A ~ Exponential(1); y ~ Poisson(A^2)", {"y": 9}, 3),
    "exposures": ("r ~ Exponential(1); y[i] ~ Poisson(r*e[i])", {"y": [1, 5], "e": [1, 3]}, 1.5),
    "pooled tests": ("p ~ Beta(1, 2); y ~ Binomial(n, 1 - (1 - p)^k)", {"n": 9, "y": 5, "k": 2}, 1 / 3),
    "pooled tests, closed": (
        "p ~ Beta(1, 2); y ~ Binomial(n, 1 - (1 - p)^k); assume k > 0",
        {"n": 9, "y": 5, "k": 2},
        1 / 3,
    ),
    "an allele": (
        "t ~ Beta(a, b); y ~ Multinomial(n, [t^2, 2*t*(1 - t), (1 - t)^2])",
        {"n": 6, "y": [1, 2, 3]},
        1 / 3,
    ),
    "an angle": ("m ~ VonMises(0, 1); x[i] ~ VonMises(m, 2)", {"x": [1, 2]}, 1.5),
    # The slope 0.8/(1 + 0.8 t) - 0.6/(1 - 0.6 t) is zero at 5/24.
    "a typed law": ("t ~ Uniform(0, 1); x[i] ~ Density(1 + t*(2*x - 1), 0, 1)", {"x": [0.9, 0.2]}, 5 / 24),
    "a likelihood with no integral": ("t ~ Exponential(1); x ~ Uniform(0, t)", {"x": 3}, 3),
    "and one that needs a search": ("t ~ Exponential(1); x ~ StudentT(3, 0, t)", {"x": sqrt(2)}, sqrt(2)),
    "a test that never misses": (
        "t ~ Bernoulli(p); y ~ Bernoulli(s*t + (1 - c)*(1 - t))",
        {"s": 1, "c": 0.995, "y": 1},
        1,
    ),
}


@pytest.mark.parametrize(("source", "values", "expected"), CASES.values(), ids=CASES)
def test_the_likeliest_value_is_right_and_checked(source, values, expected):
    with bk.options(time_limit=0):
        likeliest = bk.Model(source).derive().mle()
    assert likeliest(**values) == pytest.approx(expected, rel=1e-8)
    assert likeliest.verify(), likeliest.verify()
