"""The laws of vectors, against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

from bayeskit.families import Dirichlet, Multinomial, MultivariateNormal
from bayeskit.symbolic.parse import parse_expression

COV = [[2, 0.6], [0.6, 1]]
CASES = pytest.mark.parametrize(
    ("law", "reference", "point"),
    [
        (MultivariateNormal([1, -1], COV), stats.multivariate_normal([1, -1], COV), [0.3, 0.4]),
        (Multinomial(7, [0.25, 0.5, 0.25]), stats.multinomial(7, [0.25, 0.5, 0.25]), [1, 4, 2]),
        (Dirichlet([0.5, 2, 3]), stats.dirichlet([0.5, 2, 3]), [0.25, 0.25, 0.5]),
    ],
    ids=["normal", "multinomial", "dirichlet"],
)


def numbers(expr):
    return np.array(expr, dtype=float)


def moments(reference):
    return tuple(each() if callable(each) else each for each in (reference.mean, reference.cov))


@CASES
def test_density_and_moments_match_scipy(law, reference, point):
    column, (mean, cov) = parse_expression(point), moments(reference)
    expected = reference.logpmf(point) if law.lattice else reference.logpdf(point)
    assert law.contains(column)
    assert float(law.log_pdf(column).doit()) == pytest.approx(expected)
    assert numbers(law.mean())[:, 0] == pytest.approx(mean)
    assert numbers(law.var()) == pytest.approx(cov)


@CASES
def test_draws_have_the_right_moments(law, reference, point):
    draws, (mean, cov) = law.draw(np.random.default_rng(0), (100_000,), numbers), moments(reference)
    assert draws.mean(axis=0) == pytest.approx(mean, rel=0.02)
    assert np.cov(draws.T) == pytest.approx(cov, rel=0.05)


def test_counts_must_total_the_trials():
    assert not Multinomial(7, [0.5, 0.5]).contains(parse_expression([3, 3]))


def test_tiny_dirichlet_shapes_still_draw_proportions():
    draws = Dirichlet([1e-4, 1e-4]).draw(np.random.default_rng(0), (1000,), numbers)
    assert draws.sum(axis=-1) == pytest.approx(1)
