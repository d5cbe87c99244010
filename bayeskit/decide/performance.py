"""How often a Bayes classifier makes each decision under each class."""

import numpy as np

from bayeskit.decide import plane
from bayeskit.decide.atoms import Array
from bayeskit.decide.cuts import bayes_cuts
from bayeskit.decide.gaussians import Gaussian
from bayeskit.decide.regions import Line
from bayeskit.decide.rule import Design, Problem
from bayeskit.decide.scoring import Scoring
from bayeskit.decide.vectors import GaussianPair, copies, gaussian
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.values import Values


def confusion(scoring: Scoring, values: Values) -> Array:
    """P(decision | class) for one problem, with a row for each class."""
    priors, costs = scoring.stakes.numbers(values)
    if len(priors) == 2:
        pair, [(cut, _)] = bayes_cuts(scoring.alternatives.pair(0, 1), [values], [(priors, costs)], tie=0.0)
        return Design(Problem(pair, values), cut).table()
    line = Line.of(scoring, values)
    table = line.confusion() if line else _of_vectors(scoring, values, priors, costs)
    if table is None:
        raise ConvergenceError(
            "with three classes or more, six digits need a scalar statistic, or normal vectors "
            "that differ in two dimensions at most. Use simulated_error, which gives its standard error."
        )
    return table


def mean_cost(scoring: Scoring, values: Values, errors: bool = False) -> float:
    """The expected cost for one problem or, with ``errors``, the probability of a wrong decision."""
    priors, costs = scoring.stakes.numbers(values)
    return float(
        priors @ (confusion(scoring, values) * (1 - np.eye(len(priors)) if errors else costs)).sum(axis=1)
    )


def _of_vectors(scoring: Scoring, values: Values, priors: Array, costs: Array) -> Array | None:
    alternatives = scoring.alternatives
    if not all(isinstance(alternatives.pair(0, k), GaussianPair) for k in range(1, len(priors))):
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
