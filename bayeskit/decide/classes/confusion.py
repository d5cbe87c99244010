"""How often a Bayes classifier makes each decision under each class."""

from functools import partial
from typing import Any

import numpy as np

from bayeskit.decide.classes import plane
from bayeskit.decide.classes.regions import Line
from bayeskit.decide.classes.scoring import Scoring
from bayeskit.decide.evaluation import Array, for_each
from bayeskit.decide.hypotheses.gaussians import Gaussian
from bayeskit.decide.hypotheses.vectors import GaussianPair, copies, gaussian
from bayeskit.decide.rules.cuts import Cut, log_threshold
from bayeskit.decide.rules.problem import Problem
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.values import Values, as_number


def confusion(scoring: Scoring, values: Values) -> Array:
    """P(decision | class), with a row for each class, after the axes of the batch."""
    count = len(scoring.stakes.labels)
    if count > 2:
        return for_each(partial(_of_several, scoring), values, (count, count))
    problem, cut = _as_test(scoring, values)
    return problem.table(cut)


def mean_cost(scoring: Scoring, values: Values, errors: bool = False) -> Any:
    """The expected cost or, with ``errors``, the probability of a wrong decision."""
    priors, costs = scoring.stakes.numbers(values)
    costs = 1 - np.eye(len(priors)) if errors else costs
    if len(priors) > 2:
        return as_number(np.einsum("t...,td...,...td->...", priors, costs, confusion(scoring, values)))
    problem, cut = _as_test(scoring, values)
    return problem.mean_cost(cut, priors, costs)


def _as_test(scoring: Scoring, values: Values) -> tuple[Problem, Cut]:
    """Two classes are a Bayes test, but for the side that a tie goes to."""
    problem = Problem(scoring.alternatives.pair(0, 1), values)
    return problem.bayes(log_threshold(*scoring.stakes.numbers(values)), tie=0.0)


def _of_several(scoring: Scoring, values: Values) -> Array:
    line = Line.of(scoring, values)
    table = line.confusion() if line else _of_vectors(scoring, values)
    if table is None:
        raise ConvergenceError(
            "with three classes or more, six digits need a scalar statistic, or normal vectors "
            "that differ in two dimensions at most. Use simulated_error, which gives its standard error."
        )
    return table


def _of_vectors(scoring: Scoring, values: Values) -> Array | None:
    alternatives, (priors, costs) = scoring.alternatives, scoring.stakes.numbers(values)
    if not all(isinstance(pair, GaussianPair) for pair in alternatives.against_first):
        return None
    laws = [law for each in alternatives.declarations if (law := gaussian(each, values))]
    count, regrets = copies(alternatives.declarations[0], values), costs - np.diag(costs)[:, None]
    # The boundaries are quadratic only if the cost of an error depends on the true class alone.
    worst = regrets.max(axis=1)
    if len(laws) < len(priors) or (regrets != worst[:, None] * (1 - np.eye(len(priors)))).any():
        return None
    if count > 1 and not all(np.array_equal(law.root, laws[0].root) for law in laws):
        return None
    with np.errstate(divide="ignore"):
        log_weights = np.log(priors * worst)
    return plane.confusion([Gaussian(law.mean, law.root / count**0.5) for law in laws], log_weights)
