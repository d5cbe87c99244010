"""pandas input keeps its labels, and Dask input gives lazy results."""

import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayeskit as bk

POLL = bk.Model("p ~ Beta(a, b); y ~ Binomial(N, p)")
LOGIT = bk.Model("t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))")
RATE = bk.Model("r ~ Gamma(2, rate=1); x[i] ~ Poisson(r)")
TWO = bk.Model("p ~ Beta(1, 1); q ~ Beta(1, 1); y ~ Binomial(30, p); z ~ Binomial(8, q)")
LINE = bk.Model("b ~ MultivariateNormal([0, 0], eye(2)); x ~ MultivariateNormal(H @ b, eye(3))")
TEST = bk.LikelihoodRatioTest("x[i] ~ Normal(0, 1)", "x[i] ~ Normal(A, 1); assume A > 0")
PETS = bk.BayesClassifier({"cat": "y ~ Normal(9, sd=4)", "dog": "y ~ Normal(14, sd=4)"})

INDEX = pd.Index(list("edcba"), name="district")
Y = np.array([3, 15, 0, 20, 9])
X = np.random.default_rng(0).poisson(3, (5, 3))
H = np.array([[1.0, 0], [1, 1], [1, 2]])


def poll(y):
    return POLL.posterior(a=3, b=2, N=20, y=y)


# Each door takes a value for each row, `y`, and three observations for each row, `x`.
DOORS = {
    "median": lambda y, x: poll(y).median(),
    "quadrature": lambda y, x: LOGIT.posterior(n=20, y=y).std(),
    "interval": lambda y, x: poll(y).interval(0.9)[1],
    "laplace": lambda y, x: LOGIT.posterior(n=20, y=y).laplace().var,
    "points for each row": lambda y, x: poll(y).cdf(y / 25),
    "points for one posterior": lambda y, x: poll(7).pdf(y / 25),
    "points for a plain batch": lambda y, x: poll(Y).sf(y / 25),
    "plain points": lambda y, x: poll(y).cdf([0.1, 0.2, 0.3, 0.4, 0.5]),
    "event": lambda y, x: poll(y).probability("p > c", c=y / 25),
    "loss": lambda y, x: poll(y).estimate(bk.Pinball(0.9)),
    "observations": lambda y, x: RATE.posterior(x=x).log_evidence(),
    "marginal": lambda y, x: TWO.posterior(y=y, z=3)["p"].mean(),
    "several unknowns": lambda y, x: TWO.posterior(y=y, z=3).mean(),
    "vector": lambda y, x: LINE.posterior(H=H, x=x).mean(),
    "formula": lambda y, x: POLL.derive().mean()(a=3, b=2, N=Y + 20, y=y),
    "formula of observations": lambda y, x: RATE.derive().median()(x=x),
    "vector formula": lambda y, x: LINE.derive().mean()(H=H, x=x),
    "log ratio": lambda y, x: TEST.log_ratio(x=x, A=y + 1),
    "rule": lambda y, x: TEST.neyman_pearson(1e-6, N=3).decide(x=x),
    "array of rules": lambda y, x: TEST.bayes(A=Y + 1, N=3).reject_probability(x=x),
    "class probabilities": lambda y, x: PETS.probabilities(y=y),
    "log odds": lambda y, x: PETS.log_odds("cat", y=y),
    "class": lambda y, x: PETS.decide(y=y),
}


def assert_same(found, expected):
    assert found.shape == expected.shape
    assert_allclose(found, expected, 1e-12) if expected.dtype == float else assert_array_equal(
        found, expected
    )


def refuse_to_compute(*_, **__):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("door", DOORS)
def test_pandas_rows_keep_their_index(door):
    found = DOORS[door](pd.Series(Y, INDEX), pd.DataFrame(X, INDEX))
    pd.testing.assert_index_equal(found.index, INDEX)
    assert_same(found.to_numpy(), DOORS[door](Y, X))


@pytest.mark.parametrize("door", DOORS)
def test_dask_rows_give_a_lazy_result_even_if_their_chunks_differ(door):
    with dask.config.set(scheduler=refuse_to_compute):
        found = DOORS[door](da.from_array(Y, 2), da.from_array(X, (3, 2)))
    expected = DOORS[door](Y, X)
    assert isinstance(found, da.Array)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_same(found.compute(scheduler="sync"), expected)


def test_classes_and_unknowns_name_the_columns():
    y = pd.Series(Y, INDEX)
    assert_allclose(PETS.probabilities(y=y)["dog"], special.expit(5 * (Y - 11.5) / 16))
    assert_allclose(TWO.posterior(y=y, z=3).mean()["p"], (Y + 1) / 32)


def test_the_index_labels_the_axis_of_the_batch_wherever_that_is():
    post = poll(pd.Series(Y, INDEX))
    assert post.sample(5, 0).columns.equals(INDEX)
    assert_allclose(post.quantile([[0.1], [0.9]])["d"], stats.beta(18, 7).ppf([0.1, 0.9]))
    assert post.summary()["mean"].value["d"] == pytest.approx(18 / 25)
    assert post.hdi()["d"] == poll(15).hdi()


def test_a_series_for_an_indexed_name_is_observations():
    x = pd.Series(Y, INDEX)
    assert isinstance(RATE.posterior(x=x), bk.Posterior)
    assert RATE.posterior(x=x).mean() == RATE.derive().mean()(x=x) == pytest.approx(49 / 6)
    assert TEST.log_ratio(x=x, A=pd.Series([1, 2], ["low", "high"])).to_dict() == {"low": 44.5, "high": 84}


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: POLL.posterior(a=1, b=1, N=a + 20, y=b),
        lambda a, b: POLL.derive().mean()(a=1, b=1, N=a + 20, y=b),
        lambda a, b: poll(a).cdf(b / 20),
        lambda a, b: poll(a).probability("p > c", c=b / 20),
        lambda a, b: bk.Model("s ~ Flat(); x[i] ~ Normal(s*t[i], 1)").posterior(x=a, t=b),
        lambda a, b: TEST.log_ratio(x=pd.DataFrame(X, a.index), A=b + 1),
        lambda a, b: TEST.neyman_pearson(0.1, A=a + 1, N=b + 1),
        lambda a, b: TEST.neyman_pearson(a / 50 + 0.1, N=b + 1),
        lambda a, b: TEST.bayes(A=a + 1, N=3).decide(x=pd.DataFrame(X, b.index)),
    ],
)
def test_series_whose_indexes_differ_are_not_paired(call):
    series = pd.Series(Y, INDEX)
    call(series, series)
    with pytest.raises(bk.DataError, match="different indexes"):
        call(series, series.sort_index())


def test_a_missing_entry_is_an_error_or_a_nan():
    y = pd.Series([3, None], ["a", "b"], "Int64")
    with pytest.raises(bk.DataError, match=r"y\[1\]"):
        poll(y)
    for given in (y, da.from_array(np.array([3, np.nan]), 1)):
        with bk.options(on_error="nan"):
            post = poll(given)
        assert_allclose(np.asarray(post.mean()), [6 / 25, np.nan])


def test_dask_arrays_broadcast():
    mean = POLL.posterior(a=da.arange(1, 5, chunks=3)[:, None], b=2, N=20, y=da.from_array(Y, 2)).mean()
    a = np.arange(1, 5)[:, None]
    assert mean.chunks == ((3, 1), (2, 2, 1))
    assert_allclose(mean.compute(), (a + Y) / (a + 22))
    assert RATE.posterior(x=da.from_array(Y, 2)).mean().compute() == pytest.approx(49 / 6)


def test_bad_keywords_fail_at_once_and_bad_rows_name_their_block():
    y = da.from_array(Y, 2)
    with pytest.raises(bk.DataError, match="no symbol n"):
        POLL.posterior(a=3, b=2, n=20, y=y)
    with pytest.raises(bk.DataError, match="do not broadcast"):
        POLL.posterior(a=3, b=[1, 2], N=20, y=y)
    with pytest.raises(bk.DataError, match="compute_chunk_sizes"):
        poll(y[y > 0])
    with pytest.raises(bk.DataError, match=r"block that starts at \[2\], y\[1\] = 20"):
        POLL.posterior(a=3, b=2, N=19, y=y).mean().compute()


def test_blocks_never_share_random_draws():
    with pytest.raises(bk.DataError, match="block by block"):
        poll(da.from_array(Y, 2)).sample(3, 0)
    rule = bk.LikelihoodRatioTest("y ~ Poisson(3)", "y ~ Poisson(5)").neyman_pearson(0.1)
    with pytest.raises(bk.DataError, match="same draws"):
        rule.decide(0, y=da.from_array(Y, 2))


def test_a_batch_runs_on_two_worker_processes():
    y, x = da.from_array(Y, 1), da.from_array(X, (1, 3))
    doors = [DOORS[name] for name in ("median", "quadrature", "formula", "log ratio", "class probabilities")]
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        for worker in client.nthreads():
            futures = client.compute([door(y, x) for door in doors], workers=[worker])
            for door, found in zip(doors, client.gather(futures), strict=True):
                assert_same(found, door(Y, X))
            client.cancel(futures)


def test_neither_library_is_imported_for_numpy_input():
    script = (
        "import sys, bayeskit as bk; bk.Model('p ~ Beta(a, 1)').posterior(a=[1, 2]).cdf(0.5);"
        "sys.exit('pandas' in sys.modules or 'dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
