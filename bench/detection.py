"""Times log ratios and fitted classifiers beside their peers, on one thread, and checks that they agree."""

# ruff: noqa: E402 (the thread counts must be set before the libraries load)

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import math
import time

import jax
import jax.numpy as jnp
import numba
import numexpr
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import bayeskit as bk
from bayeskit.sklearn import GaussianBayes

jax.config.update("jax_enable_x64", True)

LEVEL = 0.5
ROUNDS = 7


def cauchy(xp):
    return lambda x: xp.log((1 + x * x) / (1 + (x - LEVEL) * (x - LEVEL)))


def student(xp):
    return lambda x: 3 * xp.log((5 + x * x) / (5 + (x - LEVEL) * (x - LEVEL)))


def logistic(xp):
    def term(x):
        decay = xp.exp(-x)
        return LEVEL + 2 * xp.log((1 + decay) / (1 + math.exp(LEVEL) * decay))

    return term


# Each peer takes one log for each sample, as a careful author would write it.
NOISES = {
    "Cauchy({}, 1)": (cauchy, "log((1 + x*x) / (1 + (x - A)*(x - A)))"),
    "StudentT(5, {}, 1)": (student, "3*log((5 + x*x) / (5 + (x - A)*(x - A)))"),
    "Logistic({}, 1)": (logistic, "A + 2*log((1 + exp(-x)) / (1 + exp(A - x)))"),
}


def race(jobs):
    """The least CPU time of each job in seconds, over interleaved rounds."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            best[name] = min(best[name], time.process_time() - start)
    return best


def compare(work, ours, peers, target, agree=True):
    """Print one row. The ratio is the fastest peer's time over ours."""
    answer = ours()
    for name, peer in peers.items():
        np.testing.assert_allclose(peer() if agree else answer, answer, rtol=1e-8, atol=1e-10, err_msg=name)
    times = race({"bayeskit": ours, **peers})
    fastest = min(peers, key=times.get)
    ratio = times[fastest] / times["bayeskit"]
    print(
        f"{work:<42}{times['bayeskit'] * 1e3:7.1f} ms   {fastest:<12}{times[fastest] * 1e3:7.1f} ms"
        f"{ratio:7.2f}x   target {target:.2f}x   {'met' if ratio >= target else 'MISSED'}"
    )


def by_numba(term):
    each = numba.njit(term, fastmath=True)

    @numba.njit(fastmath=True)
    def totals(x):
        result = np.empty(len(x))
        for row in range(len(x)):
            total = 0.0
            for column in range(x.shape[1]):
                total += each(x[row, column])
            result[row] = total
        return result

    return totals


def ratio_of(noise):
    with bk.options(threads=1):
        return bk.LikelihoodRatioTest(f"x[i] ~ {noise.format(0)}", f"x[i] ~ {noise.format('A')}")


def time_noise(noise, term, formula, x):
    test, compiled, resident = ratio_of(noise), by_numba(term(np)), jnp.asarray(x)
    traced = jax.jit(lambda x: term(jnp)(x).sum(axis=1))
    peers = {
        "NumPy": lambda: term(np)(x).sum(axis=1),
        "numexpr": lambda: numexpr.evaluate(formula, {"x": x, "A": LEVEL}).sum(axis=1),
        "Numba": lambda: compiled(x),
        "JAX": lambda: traced(resident).block_until_ready(),
    }
    compare(
        f"log ratio, {noise.partition('(')[0]}, 200,000 x 64", lambda: test.log_ratio(x=x, A=LEVEL), peers, 2
    )


def log_ratios(rng):
    x = rng.standard_t(5, (200_000, 64))
    for noise, (term, formula) in NOISES.items():
        time_noise(noise, term, formula, x)
    test, ones = ratio_of("Normal({}, 1)"), np.ones(64)
    np.testing.assert_allclose(test.log_ratio(x=x, A=LEVEL), LEVEL * (x - LEVEL / 2).sum(axis=1), atol=1e-11)
    reads = {"one read": lambda: x @ ones, "one sum": x.sum}
    compare(
        "log ratio, Normal, 200,000 x 64", lambda: test.log_ratio(x=x, A=LEVEL), reads, 1 / 1.5, agree=False
    )


def time_classifier(covariance, name, peer, target, rows, labels):
    ours, theirs = GaussianBayes(covariance).fit(rows, labels), peer.fit(rows, labels)
    if covariance == "full" and not np.allclose(theirs.covariance_, ours.covariances_, rtol=1e-9, atol=1e-12):
        ours = GaussianBayes(covariance, ddof=1).fit(rows, labels)  # the divisor of earlier releases
    peers = {name: lambda: theirs.predict_proba(rows)}
    compare(f"predict_proba, {covariance}, 300,000 x 20", lambda: ours.predict_proba(rows), peers, target)


def classifiers(rng):
    labels = rng.integers(5, size=300_000)
    rows = (
        rng.normal(size=(5, 20))[labels] / 2
        + rng.normal(size=(300_000, 20)) * rng.uniform(1, 2, (5, 20))[labels]
    )
    time_classifier("diagonal", "GaussianNB", GaussianNB(var_smoothing=0), 3, rows, labels)
    time_classifier("full", "QDA", QuadraticDiscriminantAnalysis(store_covariance=True), 3, rows, labels)
    time_classifier("pooled", "LDA", LinearDiscriminantAnalysis(solver="lsqr"), 2, rows, labels)


def main():
    rng = np.random.default_rng(0)
    log_ratios(rng)
    classifiers(rng)


if __name__ == "__main__":
    main()
