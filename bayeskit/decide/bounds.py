"""The numbers of Bhattacharyya's and Chernoff's bounds, by quadrature."""

import numpy as np
from sympy import Symbol

from bayeskit.decide.closed_forms import blends
from bayeskit.decide.observations import evaluate
from bayeskit.decide.pairs import Pair
from bayeskit.decide.simple import SimplePair
from bayeskit.decide.vectors import GaussianPair, copies
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.verify.numeric import Reference

_SHARE = Symbol("the share", positive=True)


def log_moment(pair: Pair, share: float, values: Values, whole: bool) -> float:
    """``log ∫ f0^(1 - share) f1^share``, for the ``whole`` of the data or for one observation."""
    from bayeskit.evaluate.posterior import Posterior

    if isinstance(pair, GaussianPair):
        a, b, c = pair.squares(0, values)
        each = share * c + np.sum((share * b) ** 2 / (2 - 4 * share * a) - np.log1p(-2 * share * a) / 2)
        return float(each * (copies(pair.declarations[0], values) if whole else 1))
    measures = blends(pair, _SHARE) if isinstance(pair, SimplePair) else None
    if measures is None or not isinstance(pair, SimplePair):
        raise ModelError("these bounds need independent observations, and hypotheses without priors.")
    total = 0.0
    for (variable, _), measure in zip(pair.variables, measures, strict=True):
        # Covariates make a batch, with one integral for each observation.
        each = np.mean(Posterior(measure, {**values.known, _SHARE.name: share}).log_normalizer())
        total += each * (evaluate(variable.range.size, values) if whole and variable.range else 1)
    return float(total)


def bhattacharyya_bound(pair: Pair, values: Values) -> float:
    """The bound on the probability of error, with equal priors."""
    return float(np.exp(log_moment(pair, 0.5, values, whole=True)) / 2)


def chernoff_information(pair: Pair, values: Values) -> Reference:
    """The best exponent of the error, per observation."""
    from scipy.optimize import minimize_scalar

    def moment(share: float) -> float:
        return log_moment(pair, share, values, whole=False)

    inside = minimize_scalar(moment, bounds=(0, 1), method="bounded", options={"xatol": 1e-7}).fun
    # If the supports differ, the least value can lie at either end.
    information = -min(inside, moment(1e-13), moment(1 - 1e-13))
    return Reference(information, 1e-6 * abs(information) + 1e-10)
