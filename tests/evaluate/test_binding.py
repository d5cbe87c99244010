import tracemalloc

import numpy as np
import pytest
from scipy import stats

from bayeskit.errors import DataError
from bayeskit.evaluate.binding import bind
from bayeskit.model import Model
from bayeskit.options import options

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
LEVEL = "mu ~ Flat(); x[i] ~ Normal(mu, sigma)"
COUNTS = "r ~ Exponential(rate=lambda); x[i] ~ Poisson(r*t[i])"
CELLS = "t ~ Uniform(0, 1); c ~ Multinomial(n, [t/2, t/2, 1 - t])"


def bound(text, **values):
    return bind(Model(text).joint, values)


def test_the_last_axis_holds_the_observations():
    x = np.arange(24.0).reshape(2, 3, 4)
    values = bound(LEVEL, x=x, sigma=[1, 2, 3])
    assert (values.shape, values["N"]) == ((2, 3), 4)
    np.testing.assert_allclose(values["x_mean"], x.mean(axis=-1))
    np.testing.assert_allclose(values["x_ss"], 4 * x.var(axis=-1))


@pytest.mark.parametrize("shape", [(100_000,), (3, 50_000), (50_000, 3)])
def test_statistics_of_large_samples_are_centred(shape):
    noise = np.random.default_rng(0).integers(-9, 9, shape)
    spread = bound(LEVEL, x=1e9 + noise, sigma=1)["x_ss"]
    np.testing.assert_allclose(spread, shape[-1] * noise.var(axis=-1), rtol=1e-9, atol=1e-9)


def test_small_integer_types_do_not_overflow():
    assert bound(COUNTS, x=np.full(300, 200, "u1"), t=1, lambda_=1)["x_sum"] == 60_000


def test_statistics_stand_in_for_each_other():
    values = bound(LEVEL, x_sum=6, x_sq_sum=14, N=3, sigma=1)
    assert (values["x_mean"], values["x_ss"]) == (2, 2)
    assert bound(COUNTS, x_mean=0.7, N=10, t_sum=1, λ=1)["x_sum"] == 7


def test_what_the_statistics_do_not_determine_is_an_error_when_asked_for():
    values = bound(LEVEL, x_mean=2, N=3, sigma=1)
    with pytest.raises(DataError, match="needs x_ss"):
        values["x_ss"]


def test_a_vector_is_split_into_its_components():
    np.testing.assert_array_equal(bound(CELLS, c=[[1, 2, 3], [0, 0, 6]], n=6)["c_3"], [3, 6])


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        (POLL, {"a": 1, "b": 1, "N": 3, "y": 10}, "y = 10 is impossible under Binomial.* with N = 3"),
        (POLL, {"a": 1, "b": 1, "N": 10, "y": [1, 2.5, 12]}, r"y\[1\] = 2.5 .* whole number from 0 to N"),
        (POLL, {"a": [1, 1, -1], "b": 1, "N": 10, "y": [1, 12, 1]}, r"y\[1\] = 12"),
        (POLL, {"a": [[1], [0]], "b": 1, "N": 10, "y": [1, 2]}, r"a\[1, 0\] = 0 .* positive"),
        (POLL, {"a": 1, "b": np.inf, "N": 10, "y": 1}, "b = inf"),
        (POLL, {"a": 1, "N": 10, "y": 1}, "no value was given for b"),
        (POLL, {"a": 1, "b": 1, "n": 10, "y": 1}, "no symbol n. Did you mean N"),
        (POLL, {"a": 1, "b": 1, "N": 10, "y": 1, "p": 0.5}, "p is an unknown"),
        (POLL, {"a": "1", "b": 1, "N": 10, "y": 1}, "real number"),
        (POLL, {"a": 1j, "b": 1, "N": 10, "y": 1}, "real number"),
        (POLL, {"a": [1, None], "b": 1, "N": 10, "y": 1}, "real number"),
        (POLL, {"a": np.ma.array([1, 2], mask=[0, 1]), "b": 1, "N": 10, "y": 1}, "masked"),
        (POLL, {"a": [1, 2], "b": 1, "N": 10, "y": [1, 2, 3]}, "do not broadcast"),
        (LEVEL, {"x": [1, 2], "sigma": -1}, "sigma = -1"),
        (LEVEL, {"x": [[1, 2], [3, np.nan]], "sigma": 1}, r"x\[1, 1\] = nan"),
        (LEVEL, {"x": [[1], [2]], "sigma": 1}, "N=1"),
        (LEVEL, {"x": [[1, 2], [3]], "sigma": 1}, "rectangular"),
        (LEVEL, {"x": [], "sigma": 1}, "empty"),
        (LEVEL, {"x": [1, 2], "N": 3, "sigma": 1}, "N is 3"),
        (LEVEL, {"x": [1, 2], "x_mean": 3, "sigma": 1}, "other values give x_mean = 1.5"),
        (LEVEL, {"x_mean": 1, "x_ss": -1, "N": 3, "sigma": 1}, "x_ss = -1"),
        (LEVEL, {"x_mean": 1, "N": 2.5, "sigma": 1}, "N = 2.5"),
        (LEVEL, {"sigma": 1}, "x_mean"),
        (COUNTS, {"x": [1, 2], "t": [1, -1], "lambda_": 1}, r"t\[1\] = -1"),
        (COUNTS, {"x": [1, 2], "t": [1, 1, 1], "lambda_": 1}, "t has 3"),
        (CELLS, {"c": [1, 2, 3], "n": 7}, "impossible under Multinomial"),
        ("p ~ Beta(1, 1); x[i] ~ Bernoulli(p)", {"x_sum": 4, "N": 3}, "x_sum <= N"),
        ("t ~ Uniform(0, 10); x[i] ~ Uniform(0, t)", {"x": [1, 12]}, "x_max = 12"),
        ("p ~ Uniform(lo, hi); y ~ Bernoulli(p)", {"lo": 0, "hi": 2, "y": 1}, "hi = 2"),
        ("a ~ Flat(0, oo); x[i] ~ Gamma(a, rate=1)", {"x": [1, 0]}, "x_log_sum = -inf"),
        ("x ~ Normal(0, var=s^2)", {"s": -1}, "s = -1"),
    ],
)
def test_a_bad_value_is_named(text, values, message):
    with pytest.raises(DataError, match=message):
        bound(text, **values)


def test_a_column_is_a_batch_if_the_count_says_so():
    assert bound(LEVEL, x=[[1], [2]], N=1, sigma=1).shape == (2,)


def test_bad_rows_are_masked_on_request_and_the_input_is_untouched():
    y = np.array([12, 1, np.nan, 3])
    with options(on_error="nan"):
        values = bound(POLL, a=1, b=1, N=10, y=y)
    np.testing.assert_array_equal(values.mask(values["y"]), [np.nan, 1, np.nan, 3])
    assert y[0] == 12 and values["y"][0] == 1


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_large_strided_input_is_not_copied(dtype):
    y, joint = np.ones(2_000_000, dtype)[::2], Model(POLL).joint
    tracemalloc.start()
    values = bind(joint, {"a": 1, "b": 1, "N": y, "y": y})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values["y"] is y and peak < 2_000_000


@pytest.mark.parametrize(
    ("likelihood", "values"),
    [
        ("y ~ Poisson(e*r)", {"e": 0, "y": 2}),
        ("y[i] ~ Poisson(e*r)", {"e": 0, "y_sum": 2, "N": 3}),
        ("y[i] ~ Bernoulli(e[i]*r)", {"e": [1, 0], "y": [0, 1]}),
        ("y ~ Mass(y*r^(y - 1)*(1 - r)^2, 0, oo)", {"y": 0}),
        ("y ~ Multinomial(3, [c*r, c*(1 - r), 1 - c])", {"c": 1, "y": [1, 1, 1]}),
        ("y ~ Finite([0, 1, 2], [c*r, c*(1 - r), 1 - c])", {"c": 0, "y": 1}),
    ],
)
def test_data_that_no_value_of_the_unknown_explains_are_refused(likelihood, values):
    with pytest.raises(DataError, match="zero whatever"):
        bound(f"r ~ Beta(1, 1); {likelihood}", **values)


def test_no_count_from_no_exposure_leaves_the_prior():
    assert Model("r ~ Gamma(3, rate=1); y ~ Poisson(e*r)").posterior(e=0, y=0).mean() == pytest.approx(3)


def test_a_recapture_count_limits_the_population():
    model = Model("M ~ DiscreteUniform(100, 5000); y ~ Hypergeometric(population=M, marked=100, draws=80)")
    sizes = np.arange(100, 5001)
    expected = np.average(sizes, weights=stats.hypergeom.pmf(3, sizes, 100, 80))
    assert model.posterior(y=3).mean() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("x", "message"),
    [([np.ma.array([1, 2, 3], mask=[0, 1, 0])], "masked"), (bytearray(b"123"), "real number")],
)
def test_what_numpy_would_misread_is_refused(x, message):
    with pytest.raises(DataError, match=message):
        Model("r ~ Gamma(2, rate=1); x[i] ~ Exponential(rate=r)").posterior(x=x)
