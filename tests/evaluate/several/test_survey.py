"""Common models whose log-densities have terms that cancel or overflow far from the mass."""

import numpy as np
import pytest
from scipy import stats

import bayeskit as bk

LIVES = 3 * np.random.default_rng(0).weibull(1.5, 30)
COUNTS = np.round(LIVES)
VAGUE = stats.gamma(2, scale=10)


def means_on_a_grid(log_density, *lines):
    """By the trapezoidal rule, on lines that are evenly spaced."""
    grids = np.meshgrid(*lines, indexing="ij", sparse=True)
    logs = log_density(*grids)
    weights = np.exp(logs - logs.max())
    return lambda *functions: [
        (f(g) * weights).sum() / weights.sum() for f, g in zip(functions, grids, strict=True)
    ]


def test_a_negative_binomial_with_unknown_dispersion():
    def log_density(log_r, log_m):
        r, m = np.exp(log_r), np.exp(log_m)
        data = sum(stats.nbinom.logpmf(x, r, r / (r + m)) for x in COUNTS)
        return data + VAGUE.logpdf(r) + log_r + stats.norm.logpdf(log_m, 0, 2)

    expected = means_on_a_grid(log_density, np.linspace(-3, 6, 90), np.linspace(-1, 4, 120))(np.exp, np.exp)
    text = "r ~ Gamma(2, rate=0.1); m ~ LogNormal(0, sd=2); x[i] ~ NegativeBinomial(r, r/(r + m))"
    assert bk.Model(text).posterior(x=COUNTS).mean() == pytest.approx(expected, rel=1e-8)


def test_a_beta_binomial_with_both_shapes_unknown():
    def log_density(*logs):
        data = sum(stats.betabinom.logpmf(x, 20, *map(np.exp, logs)) for x in COUNTS)
        return data + sum(VAGUE.logpdf(np.exp(t)) + t for t in logs)

    expected = means_on_a_grid(log_density, np.linspace(-3, 5, 120), np.linspace(-2, 6, 120))(np.exp, np.exp)
    text = "a ~ Gamma(2, rate=0.1); b ~ Gamma(2, rate=0.1); x[i] ~ BetaBinomial(20, a, b)"
    assert bk.Model(text).posterior(x=COUNTS).mean() == pytest.approx(expected, rel=1e-8)


def test_a_weibull_in_the_logs_of_its_parameters():
    def log_density(a, b):
        data = sum(stats.weibull_min.logpdf(x, np.exp(a), 0, np.exp(b)) for x in LIVES)
        return data + stats.norm.logpdf(a) + stats.norm.logpdf(b, 0, 3)

    expected = means_on_a_grid(log_density, np.linspace(-2, 1.5, 80), np.linspace(-2, 4, 150))(
        np.real, np.real
    )
    text = "a ~ Normal(0, 1); b ~ Normal(0, sd=3); x[i] ~ Weibull(shape=exp(a), scale=exp(b))"
    assert bk.Model(text).posterior(x=LIVES).mean() == pytest.approx(expected, rel=1e-8)


def test_a_student_law_with_all_three_parameters_unknown():
    def log_density(m, log_s, log_n):
        s, n = np.exp(log_s), np.exp(log_n)
        data = stats.t.logpdf(0, n) * len(LIVES) - len(LIVES) * log_s
        data = data - (n + 1) / 2 * sum(np.log1p(((x - m) / s) ** 2 / n) for x in LIVES)
        priors = stats.norm.logpdf(m, 0, 10) + stats.halfcauchy.logpdf(s, 0, 5) + VAGUE.logpdf(n)
        return data + priors + log_s + log_n

    lines = np.linspace(-1, 7, 70), np.linspace(-1.5, 2.2, 60), np.linspace(-2, 6, 50)
    expected = means_on_a_grid(log_density, *lines)(np.real, np.exp, np.exp)
    text = "m ~ Normal(0, sd=10); s ~ HalfCauchy(5); n ~ Gamma(2, rate=0.1); x[i] ~ StudentT(n, m, s)"
    assert bk.Model(text).posterior(x=LIVES).mean() == pytest.approx(expected, rel=1e-8)


def test_a_lomax_law_with_both_parameters_unknown():
    def log_density(log_k, log_s):
        data = sum(stats.lomax.logpdf(x, np.exp(log_k), 0, np.exp(log_s)) for x in LIVES)
        return data + stats.gamma.logpdf(np.exp(log_k), 2) + log_k + stats.norm.logpdf(log_s)

    expected = means_on_a_grid(log_density, np.linspace(-3, 4, 100), np.linspace(-4, 5, 120))(np.exp, np.exp)
    text = "k ~ Gamma(2, rate=1); s ~ LogNormal(0, 1); x[i] ~ Lomax(shape=k, scale=s)"
    assert bk.Model(text).posterior(x=LIVES).mean() == pytest.approx(expected, rel=1e-8)
