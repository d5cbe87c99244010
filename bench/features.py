"""Each question to a posterior, for ten conjugate models, beside the posterior written out in scipy.stats."""

from timing import compare  # isort: skip

from functools import partial

import numpy as np
from scipy import stats

import bayeskit as bk

ROWS = 100_000


def _truncated_normal(y):
    return stats.truncnorm(1 - y, np.inf, y - 1)


#: The model, its data for a number of problems, and its posterior.
MODELS = {
    "binomial": (
        "t ~ Beta(2, 3); y ~ Binomial(40, t)",
        lambda rng, n: rng.binomial(40, 0.6, n),
        lambda y: stats.beta(2 + y, 43 - y),
    ),
    "geometric": (
        "t ~ Beta(3, 2); y[i] ~ Geometric(t, start=1)",
        lambda rng, n: rng.geometric(0.6, (n, 6)),
        lambda y: stats.beta(9, y.sum(-1) - 4),
    ),
    "Poisson": (
        "t ~ Gamma(2, rate=3); y[i] ~ Poisson(t)",
        lambda rng, n: rng.poisson(0.6, (n, 8)),
        lambda y: stats.gamma(2 + y.sum(-1), scale=1 / 11),
    ),
    "exponential": (
        "t ~ Gamma(2, rate=3); y[i] ~ Exponential(rate=t)",
        lambda rng, n: rng.exponential(2, (n, 20)),
        lambda y: stats.gamma(22, scale=1 / (3 + y.sum(-1))),
    ),
    "normal mean": (
        "t ~ Normal(0, sd=2); y[i] ~ Normal(t, sd=1)",
        lambda rng, n: rng.normal(0.5, 1, (n, 8)),
        lambda y: stats.norm(y.sum(-1) / 8.25, 8.25**-0.5),
    ),
    "normal variance": (
        "t ~ InverseGamma(3, scale=2); y[i] ~ Normal(0, var=t)",
        lambda rng, n: rng.normal(0, 1, (n, 8)),
        lambda y: stats.invgamma(7, scale=2 + (y * y).sum(-1) / 2),
    ),
    "uniform limit": (
        "t ~ Pareto(shape=3, scale=1/10); y[i] ~ Uniform(0, t)",
        lambda rng, n: rng.uniform(0, 0.6, (n, 8)),
        lambda y: stats.pareto(11, scale=np.maximum(0.1, y.max(-1))),
    ),
    "Pareto shape": (
        "t ~ Gamma(2, rate=1); y[i] ~ Pareto(shape=t, scale=1)",
        lambda rng, n: 1 + rng.pareto(0.8, (n, 8)),
        lambda y: stats.gamma(10, scale=1 / (1 + np.log(y).sum(-1))),
    ),
    "log-normal scale": (
        "t ~ LogNormal(0, var=1); y ~ LogNormal(log(t), var=1)",
        lambda rng, n: rng.lognormal(0, 1, n),
        lambda y: stats.lognorm(0.5**0.5, scale=y**0.5),
    ),
    "positive signal": (
        "t ~ Exponential(rate=1); y ~ Normal(t, sd=1)",
        lambda rng, n: rng.normal(1, 1, n),
        _truncated_normal,
    ),
}

#: What we are asked, and what the peer is.
QUESTIONS = {
    "mean": (lambda post: post.mean(), lambda law: law.mean()),
    "var": (lambda post: post.var(), lambda law: law.var()),
    "median": (lambda post: post.median(), lambda law: law.median()),
    "interval": (lambda post: post.interval(0.9), lambda law: law.interval(0.9)),
    "pdf": (lambda post: post.pdf(0.6), lambda law: law.pdf(0.6)),
    "probability": (lambda post: post.probability("t > 0.6"), lambda law: law.sf(0.6)),
    "expect": (lambda post: post.expect("t^2"), lambda law: law.var() + law.mean() ** 2),
    "sample": (lambda post: post.sample(10, 0), lambda law: law.rvs((10, *np.shape(law.support()[0])), 0)),
}


def _asked(question, make, y):
    return question(make(y))


def _row(rng, model, question, size):
    (text, data, law), (ours, theirs) = MODELS[model], QUESTIONS[question]
    y, built = data(rng, size), bk.Model(text)
    y = y[0] if size == 1 else y
    # SciPy's moments of a truncated normal law loop in Python.
    few = 300 if size > 1 and law is _truncated_normal and question in ("mean", "var", "expect") else None
    return compare(
        f"`{question}`, {'one problem' if size == 1 else 'a batch'}: {model}",
        partial(_asked, ours, lambda y: built.posterior(y=y), y),
        {"`scipy.stats`": partial(_asked, theirs, law, y[:few] if few else y)},
        1,
        within=None if question == "sample" else 1e-8,
        count=size,
        peer_count=few,
        rounds=3 if size > 1 else 9,
    )


def rows():
    """For each question and size, the model on which we do worst."""
    rng = np.random.default_rng(1)
    for question in QUESTIONS:
        for size in (1, ROWS):
            yield min((_row(rng, model, question, size) for model in MODELS), key=lambda x: x.theirs / x.ours)
