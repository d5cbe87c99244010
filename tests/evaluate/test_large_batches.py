"""What only a large batch does: one rounding bound for all rows, derived means, and statistics by chunks."""

import tracemalloc

import numpy as np
import pytest
from scipy import special
from sympy import Abs, Max, cos, exp, log, sign, sqrt, symbols

import bayeskit as bk
from bayeskit.evaluate import values
from bayeskit.evaluate.expression import Evaluator

x, y = symbols("x y", real=True)
ROWS = 70_000


@pytest.mark.parametrize(
    "expr, exactly, trap",
    [
        ((exp(x) - 1 - x) / x**2, lambda t: 0.5 + t / 6, 1e-9),
        (sqrt(1 + x**2) - 1, lambda t: t * t / 2, 1e-9),
        (3 * x - 1, lambda t: -(2.0**-54), 1 / 3),
        (log(cos(x / 9)), lambda t: -t * t / 162, 1e-7),
        (sign(x) * Max(0, Abs(x) - sqrt(2)), lambda t: 2.0**-40 + 9.667293313452913e-17, 2**0.5 + 2.0**-40),
    ],
)
def test_the_one_row_that_cancels_keeps_its_digits(expr, exactly, trap):
    points = np.linspace(1.5, 9, ROWS)
    points[40_000] = trap
    found = Evaluator(expr)({"x": points})
    assert found[40_000] == pytest.approx(exactly(trap), rel=1e-10, abs=0)
    assert found[:50].tolist() == Evaluator(expr)({"x": points[:50]}).tolist()


def test_a_cancellation_between_two_columns_is_found():
    first, second = np.random.default_rng(0).uniform(1, 2, (2, ROWS))
    first[7], second[7] = 1.5, 1.5 + 2.0**-45
    found = Evaluator(exp(x) - exp(y))({"x": first, "y": second})
    assert found == pytest.approx(-np.exp(first) * np.expm1(second - first), rel=1e-10, abs=0)


def test_an_overflow_late_in_a_batch_is_recomputed():
    points = np.linspace(-3, 3, ROWS)
    points[-5000] = 30
    found = Evaluator(x * exp(x**2) / (1 + exp(x**2)))({"x": points})
    assert np.allclose(found, points * special.expit(points**2), rtol=1e-10, atol=0)


def test_a_formula_names_the_row_of_a_large_batch_in_which_it_does_not_exist():
    mean = bk.Model("t ~ StudentT(nu, m, 1)").derive().mean()
    with pytest.raises(bk.BayeskitError, match=r"\[60000\]"):
        mean(m=0, nu=np.where(np.arange(ROWS) == 60_000, 0.5, 3))


def test_means_of_functions_agree_with_their_closed_forms():
    counts = np.arange(3000) % 50
    post = bk.Model("r ~ Gamma(1/2, rate=2); y ~ Poisson(r)").posterior(y=counts)
    shape = counts + 0.5
    assert post.expect("log(r)") == pytest.approx(special.digamma(shape) - np.log(3), rel=1e-9)
    assert post.expect("exp(c*r)", c=2) == pytest.approx(3**shape, rel=1e-9)
    assert post.expect("1/r") == pytest.approx(np.where(counts, 3 / (shape - 1), np.inf), rel=1e-9)


@pytest.mark.parametrize("shape", [(600,), (20, 30)])
def test_statistics_by_chunks_give_the_same_numbers(monkeypatch, shape):
    model = bk.Model("v ~ InverseGamma(3, scale=2); x[i] ~ Normal(m, var=v)")
    data = {"x": np.random.default_rng(0).normal(size=(*shape, 4)), "m": np.linspace(0, 1, shape[-1])}
    mean = (2 + ((data["x"] - data["m"][:, None]) ** 2).sum(axis=-1) / 2) / 4
    monkeypatch.setattr(values, "_KEPT_ROWS", 100)
    assert model.derive().mean()(**data) == pytest.approx(mean, rel=1e-12)
    for route in ("closed", "quadrature"):
        with bk.options(route=route):
            post = model.posterior(**data)
        assert post.mean() == pytest.approx(mean, rel=1e-9)
        scales = np.array([1, 2]).reshape(2, *[1] * len(shape))
        assert post.expect("c*v", c=scales) == pytest.approx(scales * mean, rel=1e-9)
        assert "x_ss" not in post.values.known


def test_the_statistics_of_millions_of_samples_are_not_kept():
    samples = np.broadcast_to(np.float32([1, 2, 6]), (3_000_000, 3))
    model = bk.Model("t ~ Normal(0, sd=1); x[i] ~ Normal(t, sd=1)")
    model.posterior(x=samples[:9]).mean()
    tracemalloc.start()
    try:
        means = model.posterior(x=samples).mean()
        spare = tracemalloc.get_traced_memory()[1] - means.nbytes
    finally:
        tracemalloc.stop()
    assert spare < means.nbytes / 2 and means.min() == means.max() == 9 / 4


def test_decisions_and_curvatures_come_in_parts():
    y = np.linspace(-3, 3, 3_000_000, dtype=np.float32).reshape(3, -1)
    post = bk.Model("m ~ Normal(0, 1); y ~ Normal(m, 1)").posterior(y=y)
    for question, expected in (
        (lambda: post.estimate(bk.Linex("c"), c=2), y.astype(float) / 2 - 0.5),
        (lambda: post.expected_loss(bk.Squared(), y), y.astype(float) ** 2 / 4 + 0.5),
        (lambda: post.laplace().var, 0.5),
    ):
        tracemalloc.start()
        try:
            found = question()
            assert tracemalloc.get_traced_memory()[1] < 3.5 * found.nbytes
        finally:
            tracemalloc.stop()
        assert np.abs(found - expected).max() < 1e-9


def test_a_failure_in_a_later_part_names_its_own_row():
    rates = np.full((2, 150_000), 3.0)
    rates[1, 140_000] = 0.5
    with pytest.raises(bk.UndefinedError, match=r"at index \[1, 140000\]"):
        bk.Model("r ~ Gamma(2, rate=b)").posterior(b=rates).estimate(bk.Linex(-1))
