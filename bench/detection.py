"""Log ratios and fitted classifiers, against NumPy, numexpr, Numba, JAX and scikit-learn."""

from timing import HEADER, compare  # isort: skip

import math

import jax
import jax.numpy as jnp
import numba
import numexpr
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import bayeskit as bk
from bayeskit.sklearn import GaussianBayes

LEVEL = 0.5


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
    return compare(
        f"Log ratio, {noise.partition('(')[0]}, 200,000 × 64", lambda: test.log_ratio(x=x, A=LEVEL), peers, 2
    )


def log_ratios(rng):
    x = rng.standard_t(5, (200_000, 64))
    for noise, (term, formula) in NOISES.items():
        yield time_noise(noise, term, formula, x)
    test, ones = ratio_of("Normal({}, 1)"), np.ones(64)
    np.testing.assert_allclose(test.log_ratio(x=x, A=LEVEL), LEVEL * (x - LEVEL / 2).sum(axis=1), atol=1e-11)
    reads = {"one read": lambda: x @ ones, "one sum": x.sum}
    yield compare(
        "Log ratio, Normal, 200,000 × 64", lambda: test.log_ratio(x=x, A=LEVEL), reads, 1 / 1.5, within=None
    )


def time_classifier(covariance, name, peer, target, table, labels):
    ours, theirs = GaussianBayes(covariance).fit(table, labels), peer.fit(table, labels)
    if covariance == "full" and not np.allclose(theirs.covariance_, ours.covariances_, rtol=1e-9, atol=1e-12):
        ours = GaussianBayes(covariance, ddof=1).fit(table, labels)  # the divisor of earlier releases
    peers = {name: lambda: theirs.predict_proba(table)}
    return compare(
        f"predict_proba, {covariance}, 300,000 × 20", lambda: ours.predict_proba(table), peers, target
    )


def classifiers(rng):
    labels = rng.integers(5, size=300_000)
    table = (
        rng.normal(size=(5, 20))[labels] / 2
        + rng.normal(size=(300_000, 20)) * rng.uniform(1, 2, (5, 20))[labels]
    )
    yield time_classifier("diagonal", "GaussianNB", GaussianNB(var_smoothing=0), 3, table, labels)
    yield time_classifier(
        "full", "QDA", QuadraticDiscriminantAnalysis(store_covariance=True), 3, table, labels
    )
    yield time_classifier("pooled", "LDA", LinearDiscriminantAnalysis(solver="lsqr"), 2, table, labels)


def rows():
    rng = np.random.default_rng(0)
    yield from log_ratios(rng)
    yield from classifiers(rng)


if __name__ == "__main__":
    print(HEADER, *rows(), sep="\n")
