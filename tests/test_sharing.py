"""Objects pickle, survive a fork, serve several threads, and take large batches in little memory."""

import multiprocessing
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import bayeskit as bk

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
LOGIT = "t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))"
NORMAL = "m ~ Normal(0, 1); v ~ InverseGamma(2, 2); x[i] ~ Normal(m, var=v)"
CAUCHY = ("x[i] ~ Cauchy(0, 1)", "x[i] ~ Cauchy(1, 1)")
PETS = {"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"}
Y = np.arange(2000) % 21
X = np.random.default_rng(0).normal(size=(50, 3))

# How to make each object, and how to get numbers from it.
USES = {
    "model": (lambda: bk.Model(LOGIT), lambda model: model.posterior(n=20, y=Y).median()),
    "closed posterior": (lambda: bk.Model(POLL).posterior(a=3, b=2, N=20, y=Y), lambda post: post.cdf(0.4)),
    "numeric posterior": (lambda: bk.Model(LOGIT).posterior(n=20, y=Y), lambda post: post.interval(0.9)),
    "pandas posterior": (lambda: bk.Model(LOGIT).posterior(n=20, y=pd.Series(Y)), lambda post: post.mean()),
    "joint posterior": (lambda: bk.Model(NORMAL).posterior(x=X[0]), lambda post: post.mean()),
    "formula": (lambda: bk.Model(POLL).derive().median(), lambda formula: formula(a=3, b=2, N=20, y=Y)),
    "derivation": (lambda: bk.Model(POLL).derive(), lambda derived: derived.var()(a=3, b=2, N=20, y=Y)),
    "test": (lambda: bk.LikelihoodRatioTest(*CAUCHY), lambda test: test.log_ratio(x=X)),
    "rule": (lambda: bk.LikelihoodRatioTest(*CAUCHY).bayes(N=3), lambda rule: rule.decide(x=X)),
    "classifier": (lambda: bk.BayesClassifier(PETS), lambda classifier: classifier.probabilities(y=X)),
}


@pytest.mark.parametrize("name", USES)
def test_a_pickled_copy_gives_the_same_numbers_whether_or_not_it_was_used(name):
    make, use = USES[name]
    original = make()
    fresh, expected = pickle.dumps(original), use(original)
    for copy in (fresh, pickle.dumps(original)):
        assert_array_equal(use(pickle.loads(copy)), expected)


def test_a_pickled_formula_can_still_be_checked_and_written_out():
    mean = bk.Model(POLL).derive().mean()
    copy = pickle.loads(pickle.dumps(mean))
    assert (copy, copy.verify().status, copy.latex("fragment")) == (mean, "proved", mean.latex("fragment"))


@pytest.mark.parametrize("name", USES)
def test_threads_that_share_an_object_get_the_same_numbers(name):
    make, use = USES[name]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(use, [make()] * 8))
    for result in results:
        assert_array_equal(result, use(make()))


def test_threads_can_be_the_first_to_use_the_package():
    script = f"""
import bayeskit as bk
from concurrent.futures import ThreadPoolExecutor
jobs = [
    lambda: bk.Model({POLL!r}).posterior(a=1, b=1, N=8, y=4).median(),
    lambda: bk.Model({POLL!r}).derive().mean()(a=1, b=1, N=8, y=4),
    lambda: bk.Model({LOGIT!r}).posterior(n=8, y=4).cdf(0),
    lambda: bk.BayesClassifier({PETS!r}).probabilities(y=0)[0],
]
print(*(round(float(x), 9) for x in ThreadPoolExecutor(4).map(lambda job: job(), jobs)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "0.5 0.5 0.5 0.5\n", result.stderr


def work_in_threads_and_in_the_worker():
    with bk.options(threads=2):
        numbers = [use(make()) for make, use in USES.values()]
    return numbers, bk.Model(POLL).derive().mean().verify().status


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parent_and_child_both_work_after_a_fork():
    expected, _ = work_in_threads_and_in_the_worker()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(work_in_threads_and_in_the_worker).get(120)
    for numbers, status in (child, work_in_threads_and_in_the_worker()):
        assert status == "proved"
        np.testing.assert_equal(list(map(np.asarray, numbers)), list(map(np.asarray, expected)))


@pytest.mark.parametrize("kind", ["strided", "int64", "float32"])
@pytest.mark.parametrize("door", ["std", "pdf", "log_evidence", "formula", "classifier"])
def test_a_large_batch_takes_less_spare_memory_than_one_copy_of_it(door, kind):
    model, pets = bk.Model(POLL), bk.BayesClassifier(PETS)
    size = 2_000_000
    y = (np.arange(2.0 * size) % 2)[::2] if kind == "strided" else (np.arange(size) % 2).astype(kind)
    job = {
        "formula": lambda y: model.derive().mean()(a=3, b=2, N=20, y=y),
        "classifier": lambda y: pets.probabilities(y=y),
        "pdf": lambda y: bk.Model("t ~ Normal(m, 1)").posterior(m=y).pdf(y),
    }.get(door, lambda y: getattr(model.posterior(a=3, b=2, N=20, y=y), door)())
    with bk.options(threads=1):
        expected = job(y[:2].astype(float))
        tracemalloc.start()
        try:
            result, (_, peak) = job(y), tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert_allclose(result[-2:], expected, 1e-12)
    assert peak - result.nbytes < 6 * size


def test_a_classifier_cuts_only_the_values_that_run_along_the_batch():
    classifier = bk.BayesClassifier({"on": "x[i] ~ Normal(A, 1)", "off": "x[i] ~ Normal(0, 1)"})
    x, level = np.random.default_rng(0).normal(size=(30_000, 1, 2)), np.array([0.5, 1, 2])
    assert_allclose(classifier.probabilities(x=x, A=level)[..., 0], expit(level * x.sum(axis=-1) - level**2))


def test_a_row_that_failed_has_no_error_bound():
    with bk.options(on_error="nan"):
        mean = bk.Model(LOGIT).posterior(n=20, y=[3, 21]).summary()["mean"]
    assert np.isnan(mean.error).tolist() == [False, True]
