"""Posteriors with no closed form, against the same job written by hand."""

from timing import compare  # isort: skip

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np
from jax.scipy import special as jax_special
from scipy import integrate, optimize, special
from scipy.optimize import elementwise

import bayeskit as bk

COUNT = 100_000
FEW = 2_000  # problems given to SciPy
NEWTON_STEPS = 8

# Seven panels of 24 Gauss nodes, in units of the standard deviation at the mode.
_EDGES = np.array([-16, -8, -4, -1.3, 1.3, 4, 8, 16])
_x, _w = np.polynomial.legendre.leggauss(24)
NODES = (_EDGES[:-1, None] + np.diff(_EDGES)[:, None] * (_x + 1) / 2).ravel()
WEIGHTS = (np.diff(_EDGES)[:, None] * _w / 2).ravel()


class Problem(NamedTuple):
    """A model, and its log-density in a coordinate t, written for any library's functions."""

    name: str
    model: str
    data: dict
    log_density: object
    start: object
    in_logs: bool = False


class Numpy:
    exp, log, log_ndtr, loggamma = np.exp, np.log, special.log_ndtr, special.gammaln

    @staticmethod
    def softplus(t):
        return np.logaddexp(0, t)


class Jax:
    exp, log, loggamma = map(staticmethod, (jnp.exp, jnp.log, jax_special.gammaln))
    softplus = staticmethod(lambda t: jnp.log1p(jnp.exp(t)))
    log_ndtr = staticmethod(lambda t: jnp.log(jax_special.erfc(-t / math.sqrt(2)) / 2))


class Numba:
    exp, log, loggamma = math.exp, math.log, math.lgamma
    softplus = numba.njit(lambda t: math.log1p(math.exp(t)), fastmath=True)
    log_ndtr = numba.njit(lambda t: math.log(math.erfc(-t / math.sqrt(2)) / 2), fastmath=True)


def logit(f):
    softplus = f.softplus
    return lambda t, n, y: y * t - n * softplus(t) - t * t / 4.5


def probit(f):
    log_ndtr = f.log_ndtr
    return lambda t, n, y: y * log_ndtr(t) + (n - y) * log_ndtr(-t) - t * t / 2


def counts(f):
    exp = f.exp
    return lambda t, e, y: y * t - e * exp(t) - (t - 1) * (t - 1) / 2


def gamma_shape(f):
    exp, loggamma = f.exp, f.loggamma
    return lambda t, n, total: 2 * t + exp(t) * (total - 0.5) - n * loggamma(exp(t))


def volatility(f):
    exp = f.exp
    return lambda t, n, total: -n * t - total * exp(-2 * t) / 2 - t * t / 2


def problems(rng):
    n = rng.integers(20, 2001, COUNT).astype(float)
    y = rng.binomial(n.astype(int), special.expit(rng.normal(0, 1.5, COUNT))).astype(float)
    exposure = rng.uniform(1, 50, COUNT)
    events = rng.poisson(exposure * rng.lognormal(1, 1, COUNT)).astype(float)
    shape = rng.gamma(2, 2, COUNT) + 0.3
    logs = n * special.digamma(shape) + np.sqrt(n * special.polygamma(1, shape)) * rng.normal(size=COUNT)
    squares = rng.lognormal(0, 2, COUNT) * rng.chisquare(n)
    return [
        Problem(
            "binomial, logit-normal prior",
            "t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))",
            {"n": n, "y": y},
            logit,
            lambda n, y: np.log((y + 0.5) / (n - y + 0.5)),
        ),
        Problem(
            "binomial, probit-normal prior",
            "t ~ Normal(0, 1); y ~ Binomial(n, Phi(t))",
            {"n": n, "y": y},
            probit,
            lambda n, y: 0.55 * np.log((y + 0.5) / (n - y + 0.5)),
        ),
        Problem(
            "Poisson, log-normal prior",
            "r ~ LogNormal(1, 1); y ~ Poisson(e*r)",
            {"e": exposure, "y": events},
            counts,
            lambda e, y: np.log((y + 1) / e),
            in_logs=True,
        ),
        Problem(
            "gamma shape",
            "k ~ Gamma(2, rate=1/2); x[i] ~ Gamma(k, rate=1)",
            {"N": n, "x_log_sum": logs},
            gamma_shape,
            lambda n, total: np.log(np.exp(total / n) + 0.4),
            in_logs=True,
        ),
        Problem(
            "normal scale, log-normal prior",
            "s ~ LogNormal(0, 1); x[i] ~ Normal(0, sd=s)",
            {"N": n, "x_sq_sum": squares},
            volatility,
            lambda n, total: np.log(total / n) / 2,
            in_logs=True,
        ),
    ]


def peak_finder(log_density):
    """Newton's method on central differences, which every library can compile: the mode and its width."""

    def peak(t, a, b):
        curvature = t
        for _ in range(NEWTON_STEPS):
            left, middle, right = (
                log_density(t - 1e-3, a, b),
                log_density(t, a, b),
                log_density(t + 1e-3, a, b),
            )
            curvature = (2 * middle - left - right) / 1e-6
            t = t + (right - left) / 2e-3 / curvature
        return t, curvature**-0.5

    return peak


def by_numba(problem):
    log_density = numba.njit(problem.log_density(Numba), fastmath=True)
    peak, in_logs = numba.njit(peak_finder(log_density), fastmath=True), problem.in_logs

    @numba.njit(fastmath=True)
    def means(start, a, b):
        result = np.empty_like(start)
        for row in range(len(start)):
            mode, width = peak(start[row], a[row], b[row])
            top, total, first = log_density(mode, a[row], b[row]), 0.0, 0.0
            for k in range(len(NODES)):
                t = mode + width * NODES[k]
                share = WEIGHTS[k] * math.exp(log_density(t, a[row], b[row]) - top)
                total += share
                first += share * (math.exp(t) if in_logs else t)
            result[row] = first / total
        return result

    return lambda: means(problem.start(*problem.data.values()), *problem.data.values())


def by_jax(problem):
    log_density = problem.log_density(Jax)

    def mean(arguments):
        start, a, b = arguments
        mode, width = peak_finder(log_density)(start, a, b)
        t = mode + width * NODES
        shares = WEIGHTS * jnp.exp(log_density(t, a, b) - log_density(mode, a, b))
        return jnp.sum(shares * (jnp.exp(t) if problem.in_logs else t)) / jnp.sum(shares)

    # Blocks that fit in the cache are faster than one map over the batch.
    means = jax.jit(lambda *arguments: jax.lax.map(mean, arguments, batch_size=250))
    return lambda: np.asarray(means(problem.start(*problem.data.values()), *problem.data.values()))


def by_scipy(problem):
    log_density, (a, b) = problem.log_density(Numpy), (x[:FEW] for x in problem.data.values())
    value = np.exp if problem.in_logs else np.positive

    def density(z, mode, width, top, a, b):
        return np.exp(log_density(mode + width * z, a, b) - top)

    def mass(end, *args):
        return integrate.tanhsinh(density, -16, end, args=args, rtol=1e-10, minlevel=4).integral

    def mean_and_median():
        mode, width = peak_finder(log_density)(problem.start(a, b), a, b)
        args = (mode, width, log_density(mode, a, b), a, b)
        total = mass(16, *args)
        first = integrate.tanhsinh(
            lambda z, *args: value(args[0] + args[1] * z) * density(z, *args),
            -16,
            16,
            args=args,
            rtol=1e-10,
            minlevel=4,
        ).integral
        root = elementwise.find_root(
            lambda z, total, *args: mass(z, *args) / total - 0.5,
            (-1, 1),
            args=(total, *args),
            tolerances={"xatol": 1e-10},
        )
        return first / total, value(mode + width * root.x)

    return mean_and_median


def mean_and_median(model, data):
    post = model.posterior(**data)
    return post.mean(), post.median()


def batches(rng):
    for problem in problems(rng):
        model, data = bk.Model(problem.model), problem.data
        for name, peer in (("Numba", by_numba), ("JAX", by_jax)):
            ours = lambda model=model, data=data: model.posterior(**data).mean()  # noqa: E731
            yield compare(
                f"Mean: {problem.name}", ours, {name: peer(problem)}, 2, within=1e-7, count=COUNT, rounds=3
            )
        yield compare(
            f"Mean and median: {problem.name}",
            lambda model=model, data=data: mean_and_median(model, data),
            {"`tanhsinh`, `find_root`": by_scipy(problem)},
            100,
            within=1e-7,
            count=COUNT,
            peer_count=FEW,
            rounds=3,
        )


def cauchy_location(rng):
    samples = rng.standard_cauchy((2000, 10))
    model = bk.Model("m ~ Normal(0, sd=10); x[i] ~ Cauchy(m, 1)")

    def one(x):
        def mass(end, power=0):
            def integrand(m):
                return m**power * math.exp(-m * m / 200) / np.prod(1 + (x - m) ** 2)

            return integrate.quad(
                integrand, -80, end, points=x[(x > -80) & (x < end)], epsabs=0, epsrel=1e-10, limit=200
            )[0]

        total = mass(80)
        return mass(80, 1) / total, optimize.brentq(lambda m: mass(m) / total - 0.5, -20, 20, xtol=1e-10)

    peer = {"`quad`, `brentq`": lambda: np.transpose([one(x) for x in samples[:30]])}
    ours = lambda: mean_and_median(model, {"x": samples})  # noqa: E731
    yield compare(
        "Mean and median: Cauchy location", ours, peer, 20, within=1e-8, count=2000, peer_count=30, rounds=3
    )


def long_series(rng):
    x = rng.logistic(0.3, 1, 100_000)
    model = bk.Model("m ~ Normal(0, sd=10); x[i] ~ Logistic(m, 1)")
    peak, width = model.posterior(x=x).mode(), math.sqrt(3 / len(x))

    def log_density(m):
        return -m * m / 200 - np.sum(x - m + 2 * np.log1p(np.exp(m - x)))

    def by_quad():
        top, ends = log_density(peak), (peak - 10 * width, peak + 10 * width)
        total, first = (
            integrate.quad(
                lambda m, k=k: m**k * math.exp(log_density(m) - top), *ends, epsabs=0, epsrel=1e-10
            )[0]
            for k in (0, 1)
        )
        return first / total

    yield compare(
        "Mean from 100,000 observations",
        lambda: model.posterior(x=x).mean(),
        {"`quad`": by_quad},
        10,
        rounds=3,
    )


def rows():
    rng = np.random.default_rng(0)
    for work in (batches, cauchy_location, long_series):
        yield from work(rng)
