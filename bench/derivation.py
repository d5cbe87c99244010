"""Time a conjugate pair's posterior and mean against sympy.integrate on the hand-prepared integrals.

Each timing runs in a fresh process, after the imports, so that no cache helps either side.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator

import sympy
from sympy import exp, oo
from timing import HEADER, Row

import bayeskit as bk
import bayeskit.derived
import bayeskit.model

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
    start = time.process_time()
    derived = bk.Model(PAIRS[name][0]).derive()
    _, mean = derived.distribution, derived.mean()
    return time.process_time() - start, mean.expr


def theirs(name: str) -> tuple[float, sympy.Expr]:
    _, kernel, limits = PAIRS[name]
    start = time.process_time()
    mean = sympy.integrate(limits[0] * kernel, limits) / sympy.integrate(kernel, limits)
    return time.process_time() - start, mean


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


def rows() -> Iterator[Row]:
    """A row for each pair. Where SymPy has no answer in time, the limit stands for its time."""
    for name in PAIRS:
        (our_time, our_mean), (their_time, their_mean) = timed(ours, name), timed(theirs, name)
        if their_mean is not None and not abs(our_mean - their_mean) <= 1e-9 * abs(their_mean):
            raise AssertionError(f"{name}: bayeskit's mean is {our_mean} but SymPy's is {their_mean}")
        peer = "sympy.integrate" + " (stopped)" * (their_mean is None)
        yield Row(f"Posterior and mean, {name}", peer, our_time, their_time, 10)


if __name__ == "__main__":
    print(HEADER, *rows(), sep="\n")
