"""Logs that cancel by many digits, against mpmath."""

import numpy as np
import pytest

import bayeskit as bk
from bayeskit.compile.graph import apply, leaf
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.expression import Evaluator
from bayeskit.evaluate.routine import Routine
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.precision import mp

ROWS = 60


def test_a_log_and_its_residue_hold_21_decimals():
    rng, x = np.random.default_rng(0), leaf("x")
    at = np.r_[10 ** rng.uniform(-300, 300, 300), rng.uniform(0.5, 3, 300), 1, 2**0.5, 2**-0.5, 1 + 2e-16]
    routine = Routine([apply("log", x), apply("log_residue", x, apply("log", x))])
    heads, tails = routine(Batch({"x": at}, "x"), slice(0, len(at)))
    with mp.workdps(50):
        assert max(abs(mp.log(v) - h - t) for v, h, t in zip(at, heads, tails, strict=True)) < 1e-21


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        (
            "log(binomial(n, y)) + y*log(p) + (n - y)*log(1 - p)",
            lambda n, y, p: mp.log(mp.binomial(n, y)) + y * mp.log(p) + (n - y) * mp.log(1 - p),
        ),
        (
            "binomial(n, y)*beta(y + p, n - y + 1/2)",
            lambda n, y, p: mp.binomial(n, y) * mp.beta(y + p, n - y + 0.5),
        ),
        (
            "log(binomial(n, y)) + y*logit(p) - n*log(1 + exp(logit(p)))",
            lambda n, y, p: mp.log(mp.binomial(n, y)) + y * mp.log(p) + (n - y) * mp.log(1 - p),
        ),
        (
            "binomial(n, y)*(beta(y + 2, n - y + 5) + 3*beta(y + p, n - y + 1))",
            lambda n, y, p: mp.binomial(n, y) * (mp.beta(y + 2, n - y + 5) + 3 * mp.beta(y + p, n - y + 1)),
        ),
        (
            "exp(-n*p)*(n*p)^y/factorial(y)",
            lambda n, y, p: mp.exp(-n * p) * (n * p) ** y / mp.factorial(y),
        ),
        (
            "y*log(y/(n*p)) + (n - y)*log((n - y)/(n*(1 - p))) + 1",
            lambda n, y, p: y * mp.log(y / (n * p)) + (n - y) * mp.log((n - y) / (n * (1 - p))) + 1,
        ),
    ],
)
def test_large_counts_stay_in_compiled_code_and_within_their_bounds(text, twin):
    rng = np.random.default_rng(1)
    n, p = np.round(10 ** rng.uniform(3, 8.5, ROWS)), rng.uniform(0.05, 0.95, ROWS)
    values = {"n": n, "y": rng.binomial(n.astype(int), p) * 1.0, "p": p}
    found, bounds = Evaluator(parse_expression(text)).vouched(Batch(values, values), slice(0, ROWS))
    with mp.workdps(50):
        for value, bound, *row in zip(found, bounds, *values.values(), strict=True):
            assert abs(value - twin(*map(mp.mpf, row))) <= bound <= 1e-10 * abs(value)


def test_the_evidence_of_a_flat_prior_is_the_same_for_every_count():
    n = 10.0 ** np.arange(1, 13)
    post = bk.Model("p ~ Beta(1, 1); y ~ Binomial(n, p)").posterior(n=n, y=np.round(n / 3))
    assert post.log_evidence() == pytest.approx(-np.log1p(n), abs=1e-10)


def test_close_digammas_and_underflows_stay_in_compiled_code():
    values = {"n": np.array([2000.0, 1e7])}
    for text, expected in (
        ("polygamma(0, n + 1) - polygamma(0, n)", 1 / values["n"]),
        ("(n + 1)/2^n", [0, 0]),
    ):
        found, _ = Evaluator(parse_expression(text)).vouched(Batch(values, values), slice(0, 2))
        assert found == pytest.approx(expected, rel=1e-10, abs=0)
