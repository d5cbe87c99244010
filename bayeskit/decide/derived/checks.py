"""Second routes to the numbers of derived formulas, which do not use a family's tail formulas."""

from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
from sympy import Expr, Symbol

from bayeskit.decide.derived.bounds import blends
from bayeskit.decide.evaluation import evaluate, require
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.composite import CompositePair
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.hypotheses.vectors import GaussianPair, copies
from bayeskit.decide.laws.law import StatisticLaw
from bayeskit.decide.rules.cuts import Cut, log_threshold, neyman_pearson_cut
from bayeskit.decide.rules.problem import Problem
from bayeskit.decide.stakes import Stakes
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.values import Values
from bayeskit.options import options
from bayeskit.verify.numeric import Reference

_SHARE = Symbol("the share", positive=True)


def log_ratio(alternatives: Alternatives, null: int, other: int, values: Values) -> Reference:
    """The log ratio as the plain sum over the observations, or by quadrature if there are priors."""
    from bayeskit.evaluate.exact import exact

    pair = alternatives.pair(null, other)
    if isinstance(pair, SimplePair):
        value = exact(pair.spelled_out, values)
        if value != value:
            raise ConvergenceError("the data are impossible under both hypotheses.")
        return Reference(value, 1e-9 * abs(value) + 1e-14)
    with options(route="quadrature" if isinstance(pair, CompositePair) else "auto"):
        value = alternatives.finished(pair.log_ratio(values), values)
    scale = abs(evaluate(pair.constant, values)) if isinstance(pair, CompositePair) else 0
    return Reference(value, 1e-8 * (1 + abs(value)) + 1e-12 * scale)


def exponential(number: Any, values: Values) -> Reference:
    """The exponential of another check."""
    found = number(values)
    value = mpmath.exp(found.value)
    return Reference(value, 2 * found.tolerance * value if mpmath.isfinite(value) else 0)


def statistic(alternatives: Alternatives, values: Values) -> Reference:
    """The statistic, which must give back the log ratio."""
    pair = alternatives.pair(0, 1)
    value, expected = float(pair.statistic(values)), log_ratio(alternatives, 0, 1, values)
    nearby = [pair.ratio_at(value * (1 + shift), values) for shift in (-1e-9, 0, 1e-9)]
    if not np.isfinite(nearby).all():
        raise ConvergenceError("the log ratio is infinite here.")
    fits = min(nearby) - expected.tolerance <= expected.value <= max(nearby) + expected.tolerance
    return Reference(value if fits else np.nan, 1e-8 * abs(value) + 1e-12)


def _tabulated(pair: Pair, which: int, values: Values) -> StatisticLaw:
    require("this", values, *pair.law_needs[which])
    return pair.tabulated(which, values)


def threshold(pair: Pair, size: Expr, values: Values) -> Reference:
    """The Neyman–Pearson threshold, from the tabulated law."""
    law, sign, pfa = _tabulated(pair, 0, values), pair.direction(values), float(evaluate(size, values))
    level, other = (float(neyman_pearson_cut(law, sign, each).level) for each in (pfa, pfa / 2))
    return Reference(sign * level, 1e-5 * abs(other - level) + law.tolerance)


def size(pair: Pair, level: Expr, values: Values) -> float:
    """The probability under H0 of passing a threshold, from the tabulated law."""
    law, sign = _tabulated(pair, 0, values), pair.direction(values)
    return float(
        Cut(sign, sign * evaluate(level, values), 0.0 if pair.smooth else law.tolerance).probability(law)
    )


def power(pair: Pair, pfa: Expr, values: Values) -> Any:
    """The Neyman–Pearson power. With a plain pair it comes from the tabulated laws of the log ratio."""
    problem = Problem(pair, values)
    return problem.chance(problem.neyman_pearson(evaluate(pfa, values)), 1, 1)


def bayes_threshold(pair: Pair, stakes: Stakes, values: Values) -> Reference:
    """The value of the statistic at which the log ratio meets a Bayes rule's threshold, by a root search."""
    from scipy.optimize.elementwise import bracket_root, find_root

    wanted = log_threshold(*stakes.numbers(values))
    excess = np.vectorize(lambda statistic: pair.ratio_at(statistic, values) - wanted)
    with np.errstate(all="ignore"):
        found = find_root(excess, bracket_root(excess, 1.0, maxiter=60).bracket)
    if not found.success:
        raise ConvergenceError("the log ratio does not reach the threshold.")
    return Reference(float(found.x), 1e-8 * abs(found.x) + 1e-10)


def risk(pair: Pair, stakes: Stakes, weights: Any, tie: float, values: Values) -> float:
    """The mean of a table under a Bayes rule, from the tabulated laws of the log ratio."""
    priors, costs = stakes.numbers(values)
    problem, cut = Problem(pair.plain, values).bayes(log_threshold(priors, costs), tie)
    return problem.mean_cost(cut, priors, costs if weights is None else weights)


def shifted(ratio: Any, offset: Expr, values: Values) -> Reference:
    """Another check, plus a constant."""
    found = ratio(values)
    return Reference(found.value + evaluate(offset, values), found.tolerance + 1e-9)


def probability(odds: Sequence[Any], values: Values) -> Reference:
    """A class's probability, from checks of its log odds against each other class."""
    found = [each(values) for each in odds]
    value = 1 / (1 + sum(mpmath.exp(-each.value) for each in found))
    return Reference(value, 2 * value * sum(each.tolerance for each in found if mpmath.isfinite(each.value)))


def on_boundary(boundary: Expr, name: str, root: Expr, values: Values) -> Reference:
    """The root, if the boundary's function changes sign there."""
    value = float(evaluate(root, values))
    width = 1e-8 * abs(value) + 1e-12
    below, above = (evaluate(boundary, values.with_({name: value + side})) for side in (-width, width))
    return Reference(value if below * above <= 0 else np.nan, width)


def best_score(log_odds: Any, costs: Sequence[Expr], d: Symbol, values: Values) -> Reference:
    """The score with the least expected loss, by a numeric search."""
    from scipy.optimize import minimize_scalar

    logit = float(log_odds(values).value)
    if abs(logit) > 12:
        raise ConvergenceError("the expected loss is too flat here to be minimised numerically.")
    expected = np.exp(logit) * costs[0] + costs[1]
    found = minimize_scalar(
        lambda score: float(expected.xreplace({d: score})),
        bounds=(-15, 15),
        method="bounded",
        options={"xatol": 1e-9},
    )
    if not found.success or abs(found.x) > 14.9:
        raise ConvergenceError("no least expected loss was found among moderate scores.")
    return Reference(found.x, 1e-5)


def _log_moment(pair: Pair, share: float, values: Values, whole: bool) -> float:
    """``log ∫ f0^(1 - share) f1^share``, for the ``whole`` of the data or for one observation."""
    from bayeskit.evaluate.posterior import Posterior

    if isinstance(pair, GaussianPair):
        a, b, c = pair.squares(0, values)
        each = share * c + np.sum((share * b) ** 2 / (2 - 4 * share * a) - np.log1p(-2 * share * a) / 2)
        return float(each * (copies(pair.declarations[0], values) if whole else 1))
    if not isinstance(pair, SimplePair) or (measures := blends(pair, _SHARE)) is None:
        raise ModelError("these bounds need independent observations, and hypotheses without priors.")
    total = 0.0
    for (variable, _), measure in zip(pair.variables, measures, strict=True):
        # Covariates make a batch, with one integral for each observation.
        each = np.mean(Posterior(measure, {**values.known, _SHARE.name: share}).log_normalizer())
        total += each * (evaluate(variable.range.size, values) if whole and variable.range else 1)
    return float(total)


def bhattacharyya_bound(pair: Pair, values: Values) -> float:
    """The bound on the probability of error, with equal priors."""
    return float(np.exp(_log_moment(pair, 0.5, values, whole=True)) / 2)


def chernoff_information(pair: Pair, values: Values) -> Reference:
    """The best exponent of the error, per observation."""
    from scipy.optimize import minimize_scalar

    def moment(share: float) -> float:
        return _log_moment(pair, share, values, whole=False)

    inside = minimize_scalar(moment, bounds=(0, 1), method="bounded", options={"xatol": 1e-7}).fun
    # If the supports differ, the least value can lie at either end.
    information = -min(inside, moment(1e-13), moment(1 - 1e-13))
    return Reference(information, 1e-6 * abs(information) + 1e-10)
