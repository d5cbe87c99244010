"""Second routes to the numbers of derived formulas. None uses a family's tail formulas."""

from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
from sympy import Expr, Symbol

from bayeskit.decide.alternatives import Alternatives
from bayeskit.decide.composite import CompositePair
from bayeskit.decide.costs import Stakes
from bayeskit.decide.cuts import Cut, bayes_cuts, log_threshold, neyman_pearson_cut
from bayeskit.decide.laws import StatisticLaw
from bayeskit.decide.observations import evaluate, require
from bayeskit.decide.pairs import Pair
from bayeskit.decide.rule import Design, Problem
from bayeskit.decide.simple import SimplePair
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.values import Values
from bayeskit.options import options
from bayeskit.verify.numeric import Reference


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
    return Reference(
        value := mpmath.exp(found.value), 2 * found.tolerance * value if mpmath.isfinite(value) else 0
    )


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
    require("this", values, *pair.law_needs(which))
    return pair.tabulated(which, values) if isinstance(pair, SimplePair) else pair.law(which, values)


def threshold(pair: Pair, size: Expr, values: Values) -> Reference:
    """The Neyman–Pearson threshold, from the tabulated law."""
    law, sign, pfa = _tabulated(pair, 0, values), pair.direction(values), float(evaluate(size, values))
    level, other = (neyman_pearson_cut(law, sign, each).level for each in (pfa, pfa / 2))
    return Reference(sign * level, 1e-5 * abs(other - level) + law.tolerance)


def size(pair: Pair, level: Expr, values: Values) -> float:
    """The probability under H0 of passing a threshold, from the tabulated law."""
    law, sign = _tabulated(pair, 0, values), pair.direction(values)
    return Cut(sign, sign * float(evaluate(level, values)), 0.0 if pair.smooth else law.tolerance).rejection(
        law
    )


def power(pair: Pair, pfa: Expr, values: Values) -> float:
    """The Neyman–Pearson power, from the tabulated laws of the log ratio."""
    problem = Problem(pair.plain, values)
    return neyman_pearson_cut(problem.law(0), 1, float(evaluate(pfa, values))).rejection(problem.law(1))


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
    _, [(cut, _)] = bayes_cuts(pair.plain, [values], [(priors, costs)], tie)
    table = Design(Problem(pair.plain, values), cut).table()
    return float(priors @ (table * (costs if weights is None else weights)).sum(axis=1))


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
    return Reference(found.x, 1e-5)
