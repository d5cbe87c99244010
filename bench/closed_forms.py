"""Closed forms through each door: a batch, one scalar problem and a Formula."""

from timing import compare  # isort: skip

import numexpr
import numpy as np
import sympy
from numpy._core._multiarray_umath import __cpu_features__
from scipy import special, stats

import bayeskit as bk

MILLION = 1_000_000
POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"


def medians(rng):
    beta, gamma = bk.Model("p ~ Beta(a, b)"), bk.Model("r ~ Gamma(a, rate=1)")
    for name, (a, b), target in (
        ("1 to 500", rng.uniform(1, 500, (2, 100_000)), 3),
        ("1 to 500, even in their logs", 500 ** rng.random((2, 100_000)), 3),
        ("0.05 to 1", rng.uniform(0.05, 1, (2, 100_000)), 1),
    ):
        yield compare(
            f"Beta medians, shapes {name}",
            lambda a=a, b=b: beta.posterior(a=a, b=b).median(),
            {"`betaincinv`": lambda a=a, b=b: special.betaincinv(a, b, 0.5)},
            target,
            within=1e-12,
            count=len(a),
        )
        yield compare(
            f"Gamma medians, shapes {name}",
            lambda a=a: gamma.posterior(a=a).median(),
            {"`gammaincinv`": lambda a=a: special.gammaincinv(a, 0.5)},
            target,
            within=1e-12,
            count=len(a),
        )


def truncated_normal(rng):
    y = rng.normal(0, 1, 100_000)
    model = bk.Model("A ~ Uniform(-1, 1); y ~ Normal(A, sd=1/2)")
    peer = {
        "`truncnorm.mean`": lambda: stats.truncnorm.mean(2 * (-1 - y[:500]), 2 * (1 - y[:500]), y[:500], 0.5)
    }
    yield compare(
        "Truncated-normal means", lambda: model.posterior(y=y).mean(), peer, 300, count=len(y), peer_count=500
    )


def one_at_a_time(rng):
    model, counts = bk.Model(POLL), rng.integers(0, 500, 200).tolist()
    yield compare(
        "One posterior and its median",
        lambda: [model.posterior(a=3, b=2, N=500, y=y).median() for y in counts],
        {"`beta(a, b).median()`": lambda: [stats.beta(3 + y, 502 - y).median() for y in counts]},
        10,
        count=len(counts),
    )


def formulas(rng):
    """The target of 2 is for a formula that takes exp or log, where NumPy has no AVX-512 to take it with."""
    y, counts = rng.normal(0, 2, MILLION), rng.binomial(500, 0.5, MILLION)
    poll, steep = {"a": 3.0, "b": 2.0, "N": 500.0}, 1 if __cpu_features__["AVX512_SKX"] else 2
    normal, spreads = "t ~ Normal(m, sd=s); y ~ Normal(t, sd=v)", {"m": 0.3, "s": 2.0, "v": 1.1, "y": y}
    slab = "t ~ Mixture([1 - w, w], [PointMass(0), Normal(0, sd=tau)]); y ~ Normal(t, sd=sigma)"
    lifetime = "r ~ Gamma(a, rate=b); y ~ Exponential(rate=r)"
    for name, model, question, values, target in (
        ("the poll's mean, of integers", POLL, "mean", poll | {"y": counts}, 1),
        ("the poll's mean, of doubles", POLL, "mean", poll | {"y": counts * 1.0}, 1),
        ("the poll's variance", POLL, "var", poll | {"y": counts}, 1),
        ("the normal mean", normal, "mean", spreads, 1),
        ("the normal evidence", normal, "evidence", spreads, steep),
        ("a lifetime's evidence", lifetime, "evidence", {"a": 2.5, "b": 1.2, "y": abs(y)}, steep),
        ("the spike-and-slab mean", slab, "mean", {"w": 0.2, "tau": 2.0, "sigma": 0.8, "y": y}, steep),
    ):
        formula = getattr(bk.Model(model).derive(), question)()
        by_name = {symbol.name: symbol for symbol in formula.expr.free_symbols}
        plain = sympy.lambdify([by_name[key] for key in values], formula.expr, "numpy", cse=True)
        peers = {
            "`lambdify`": lambda plain=plain, values=values: plain(*values.values()),
            "numexpr": lambda formula=formula, values=values: numexpr.evaluate(
                str(formula.expr), values | {"pi": np.pi}
            ),
        }
        yield compare(f"Formula: {name}", lambda f=formula, v=values: f(**v), peers, target, count=MILLION)


def rows():
    rng = np.random.default_rng(0)
    for work in (medians, truncated_normal, one_at_a_time, formulas):
        yield from work(rng)
