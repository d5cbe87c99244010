"""Properties that hold whatever the numbers. The examples are the same in every run."""

from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import bayeskit as bk

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25, phases=[Phase.generate])
model = cache(bk.Model)

shapes = st.floats(-0.3, 2.5).map(lambda power: 10**power)
scales = st.floats(-2, 2).map(lambda power: 10**power)
places = st.floats(-20, 20).map(lambda x: round(x, 6))
levels = st.floats(1e-6, 1 - 1e-6)
counts = st.integers(0, 60)


def samples(each):
    return st.lists(each, min_size=1, max_size=6)


# Each has the model, its prior's values, one observation, and the prior's values after some observations.
CONJUGATE = {
    "beta": (
        "t ~ Beta(a, b); x[i] ~ Binomial(60, t)",
        {"a": shapes, "b": shapes},
        counts,
        lambda mean, var: {
            "a": mean * (mean * (1 - mean) / var - 1),
            "b": (1 - mean) * (mean * (1 - mean) / var - 1),
        },
    ),
    "gamma": (
        "t ~ Gamma(a, rate=b); x[i] ~ Poisson(t)",
        {"a": shapes, "b": scales},
        counts,
        lambda mean, var: {"a": mean**2 / var, "b": mean / var},
    ),
    "normal": (
        "t ~ Normal(m, var=v); x[i] ~ Normal(t, sd=3)",
        {"m": places, "v": scales},
        places,
        lambda mean, var: {"m": mean, "v": var},
    ),
}
CLOSED = {text: prior | {"x": samples(each)} for text, prior, each, _ in CONJUGATE.values()} | {
    "t ~ Uniform(-c, c); x[i] ~ Normal(t, sd=3)": {"c": scales, "x": samples(places)},
    "t ~ Pareto(shape=a + 3, scale=c); x[i] ~ Uniform(0, t)": {
        "a": shapes,
        "c": scales,
        "x": samples(scales),
    },
}
MODELS = CLOSED | {
    "t ~ Normal(m, sd=s); y ~ Binomial(60, logistic(t))": {"m": places, "s": scales, "y": counts},
    "t ~ Normal(0, sd=s); x[i] ~ Cauchy(t, 1)": {"s": scales, "x": samples(places)},
    "t ~ Laplace(0, s); y ~ Normal(t, 1)": {"s": scales, "y": places},
}


def posterior(text, data):
    return model(text).posterior(**data.draw(st.fixed_dictionaries(MODELS[text])))


def places_of(post):
    return np.array([post.mean(), post.std(), post.median(), *post.interval(0.99)])


@pytest.mark.parametrize("text", MODELS)
@seeded
@given(data=st.data(), level=levels)
def test_a_quantile_inverts_the_cdf(text, data, level):
    post = posterior(text, data)
    for quantile, tail, sign in ((post.quantile, post.cdf, 1), (post.upper_quantile, post.sf, -1)):
        x = quantile(level)
        slack = sign * (1e-9 * post.std() + 8 * np.spacing(abs(x)))
        assert tail(x - slack) <= level * (1 + 1e-9) and level * (1 - 1e-9) <= tail(x + slack)


@pytest.mark.parametrize("route", ["closed", "quadrature"])
@pytest.mark.parametrize("family", CONJUGATE)
@seeded
@given(data=st.data())
def test_updating_in_two_steps_equals_updating_in_one(family, route, data):
    text, priors, each, with_moments = CONJUGATE[family]
    prior, early, late = data.draw(st.tuples(st.fixed_dictionaries(priors), samples(each), samples(each)))
    with bk.options(route=route):
        first = model(text).posterior(x=early, **prior)
        second = model(text).posterior(x=late, **with_moments(first.mean(), first.var()))
        whole = model(text).posterior(x=early + late, **prior)
    assert_allclose(places_of(second), places_of(whole), 0, 1e-7 * whole.std())
    assert first.log_evidence() + second.log_evidence() == approx(whole.log_evidence(), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("noise", ["Normal(t, sd=u)", "Cauchy(t, u)", "Laplace(t, u)", "Logistic(t, u)"])
@seeded
@given(x=samples(places), spread=scales, power=st.integers(-30, 30), origin=places)
def test_a_change_of_units_changes_nothing(noise, x, spread, power, origin):
    text, unit = f"t ~ Normal(m, sd=s); x[i] ~ {noise}", 10.0**power
    plain = model(text).posterior(m=0, s=spread, u=1, x=x)
    other = model(text).posterior(m=origin * unit, s=spread * unit, u=unit, x=np.add(x, origin) * unit)
    assert other.mean() / unit - origin == approx(plain.mean(), rel=0, abs=1e-9 * plain.std())
    assert other.std() / unit == approx(plain.std(), rel=1e-9)
    assert other.cdf((plain.mean() + origin) * unit) == approx(plain.cdf(plain.mean()), abs=1e-9)
    assert other.log_evidence() + len(x) * np.log(unit) == approx(plain.log_evidence(), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("text", CLOSED)
@seeded
@given(data=st.data())
def test_the_closed_form_and_quadrature_agree(text, data):
    values = data.draw(st.fixed_dictionaries(CLOSED[text]))
    with bk.options(route="closed"):
        closed = model(text).posterior(**values)
    with bk.options(route="quadrature"):
        numeric = model(text).posterior(**values)
    assert_allclose(places_of(numeric), places_of(closed), 1e-14, 1e-9 * closed.std())
    assert numeric.log_evidence() == approx(closed.log_evidence(), rel=1e-10, abs=1e-9)


@pytest.mark.parametrize("text", MODELS)
@settings(seeded, max_examples=8)
@given(data=st.data())
def test_a_batch_equals_its_rows(text, data):
    rows = data.draw(st.lists(st.fixed_dictionaries(MODELS[text]), min_size=2, max_size=5))
    rows = [row | {"x": np.resize(row["x"], 4)} if "x" in row else row for row in rows]
    batch = places_of(model(text).posterior(**{name: [row[name] for row in rows] for name in rows[0]}))
    for together, row in zip(batch.T, rows, strict=True):
        alone = model(text).posterior(**row)
        assert_allclose(together, places_of(alone), 1e-14, 2e-10 * alone.std())


@pytest.mark.parametrize(
    "loss",
    [bk.Squared(), bk.Absolute(), bk.Pinball(0.9), bk.Linex(0.5), bk.Huber(0.3), bk.Window(0.2)],
    ids=str,
)
@pytest.mark.parametrize("text", [CONJUGATE["beta"][0], "t ~ Normal(0, sd=s); x[i] ~ Cauchy(t, 1)"])
@settings(seeded, max_examples=5)
@given(data=st.data())
def test_no_nearby_decision_beats_the_bayes_estimate(text, loss, data):
    post = posterior(text, data)
    best = post.estimate(loss)
    nearby = best + post.std() * np.array([-1, -0.1, -0.001, 0.001, 0.1, 1])
    assert post.expected_loss(loss, best) <= post.expected_loss(loss, nearby).min() * (1 + 1e-9)
