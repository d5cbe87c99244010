"""Time a conjugate pair's posterior and mean against sympy.integrate on the hand-prepared integrals.

Each timing runs in a fresh process, after the imports, so that no cache helps either side.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable

import sympy
from sympy import exp, oo

import bayeskit as bk
import bayeskit.derived

LIMIT = 20  # seconds for sympy.integrate
REPEATS = 3

a, b, sigma, tau, positive = sympy.symbols("a b sigma tau t", positive=True)
m, x_mean, real = sympy.symbols("m x_mean t", real=True)
N, x_sum, x_sq_sum = sympy.symbols("N x_sum x_sq_sum", positive=True)

# The model, and the kernel that a person would hand to SymPy, with its variable and limits.
PAIRS = {
    "gamma-Poisson": (
        "t ~ Gamma(a, rate=b); x[i] ~ Poisson(t)",
        positive ** (a + x_sum - 1) * exp(-(b + N) * positive),
        (positive, 0, oo),
    ),
    "gamma-exponential": (
        "t ~ Gamma(a, rate=b); x[i] ~ Exponential(rate=t)",
        positive ** (a + N - 1) * exp(-(b + x_sum) * positive),
        (positive, 0, oo),
    ),
    "normal-normal": (
        "t ~ Normal(m, sd=tau); x[i] ~ Normal(t, sigma)",
        exp(-((real - m) ** 2) / (2 * tau**2) - N * (real - x_mean) ** 2 / (2 * sigma**2)),
        (real, -oo, oo),
    ),
    "inverse gamma-normal": (
        "t ~ InverseGamma(a, b); x[i] ~ Normal(0, var=t)",
        positive ** (-a - N / 2 - 1) * exp(-(b + x_sq_sum / 2) / positive),
        (positive, 0, oo),
    ),
    "beta-geometric": (
        "t ~ Beta(a, b); x[i] ~ Geometric(t, start=0)",
        positive ** (a + N - 1) * (1 - positive) ** (b + x_sum - 1),
        (positive, 0, 1),
    ),
}
POINT = {"a": 2.5, "b": 1.5, "sigma": 2, "tau": 3, "m": 1, "N": 4, "x_mean": 2.25, "x_sum": 9, "x_sq_sum": 7}


def ours(name: str) -> tuple[float, sympy.Expr]:
    start = time.perf_counter()
    derived = bk.Model(PAIRS[name][0]).derive()
    _, mean = derived.distribution, derived.mean()
    return time.perf_counter() - start, mean.expr


def theirs(name: str) -> tuple[float, sympy.Expr]:
    _, kernel, limits = PAIRS[name]
    start = time.perf_counter()
    mean = sympy.integrate(limits[0] * kernel, limits) / sympy.integrate(kernel, limits)
    return time.perf_counter() - start, mean


def timed(job: Callable[[str], tuple[float, sympy.Expr]], name: str) -> tuple[float, complex | None]:
    """The best time, and the mean at one point. There is no mean if the job ran out of time."""
    runs = []
    for _ in range(REPEATS):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                runs.append(pool.apply_async(job, (name,)).get(LIMIT))
            except multiprocessing.TimeoutError:
                return LIMIT, None
    mean = runs[0][1]
    value = mean.xreplace({s: sympy.Rational(POINT[s.name]) for s in mean.free_symbols}).evalf()
    return min(seconds for seconds, _ in runs), complex(value)


def row(name: str, our_time: float, their_time: float) -> str:
    return f"{name:24}{our_time * 1e3:9.0f} ms{their_time * 1e3:9.0f} ms{their_time / our_time:7.1f}x"


def main() -> int:
    print(f"{'posterior and mean':24}{'bayeskit':>12}{'integrate':>12}{'ratio':>8}")
    totals, agree = [0.0, 0.0], True
    for name in PAIRS:
        (our_time, our_mean), (their_time, their_mean) = timed(ours, name), timed(theirs, name)
        if their_mean is None:
            print(f"{name:24}{our_time * 1e3:9.0f} ms   no answer in {LIMIT} s")
            continue
        same = abs(our_mean - their_mean) <= 1e-9 * abs(their_mean)
        agree &= same
        totals = [totals[0] + our_time, totals[1] + their_time]
        note = "" if same else "  THE MEANS DIFFER"
        print(row(name, our_time, their_time) + note)
    print(row("all that both finished", *totals))
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
