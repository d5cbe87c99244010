"""Thresholds and error probabilities as formulas. None means that there is no closed form."""

from collections.abc import Callable
from typing import Any

from sympy import Add, Basic, Eq, Expr, Max, Min, Ne, Piecewise, Sum, Symbol, ceiling, floor, log, oo

from bayeskit.decide.hypotheses.narrative import threshold_symbol
from bayeskit.decide.hypotheses.pair import Pair, log_ratio_symbol
from bayeskit.decide.hypotheses.tidying import apart
from bayeskit.decide.laws.family import has_tails
from bayeskit.decide.stakes import Stakes
from bayeskit.errors import ModelError
from bayeskit.notation.declaration import plain
from bayeskit.symbolic.functions import Phi, Q
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential, tidy


def by_direction(pair: Pair, formula: Callable[[int], Expr | None]) -> Expr | None:
    """A formula for whichever side favours H1, or for each side if the conditions do not say."""
    if pair.known_direction is not None:
        found = formula(pair.known_direction or 1)
        return None if found is None else tidy(pair.facts.refine(found))
    rising, falling = formula(1), formula(-1)
    if rising is None or falling is None:
        return None
    return Piecewise((tidy(rising), pair.sides[0]), (tidy(falling), True))


def beyond(law: Any, direction: int, threshold: Expr, ties: bool) -> Expr:
    """P(T > threshold) or, in the other direction, P(T < threshold), with or without the ties."""
    if law.lattice:
        threshold = floor(threshold) if (direction > 0) != ties else ceiling(threshold) - 1
    return (law.sf_anywhere if direction > 0 else law.cdf_anywhere)(threshold)


def decision(pair: Pair, true: int, decided: int, threshold: Expr, tie_to_h1: bool = False) -> Expr | None:
    """The probability of a decision, for a threshold on the statistic."""
    law = pair.closed_laws[true]
    if not has_tails(law):
        return None
    side = 1 if decided else -1
    return by_direction(pair, lambda way: beyond(law, way * side, threshold, tie_to_h1 == bool(decided)))


def _quantile(pair: Pair, direction: int, size: Expr) -> Expr | None:
    null = pair.closed_laws[0]
    return null.upper_quantile(size) if direction > 0 else null.quantile(size)


def threshold(pair: Pair, size: Expr) -> Expr | None:
    """The Neyman–Pearson threshold. On a lattice it is a series that counts the values below it."""
    null, k = pair.closed_laws[0], _index(pair)
    if not has_tails(null):
        return None
    if null.continuous:
        return by_direction(pair, lambda way: _quantile(pair, way, size))
    if null.lower is -oo:
        return None
    count = by_direction(
        pair, lambda way: Piecewise((1, null.sf(k) > size if way > 0 else null.cdf(k) < size), (0, True))
    )
    return null.lower + Sum(count, (k, null.lower, null.upper))


def power(pair: Pair, size: Expr) -> Expr | None:
    """The Neyman–Pearson power. On a lattice it is a series, whose weights hold the randomization."""
    (null, other), k = pair.closed_laws, _index(pair)
    if not has_tails(null) or not has_tails(other):
        return None
    if null.continuous:

        def at_quantile(way: int) -> Expr | None:
            level = _quantile(pair, way, size)
            return None if level is None else (other.sf if way > 0 else other.cdf)(level)

        return by_direction(pair, at_quantile)
    mass = exponential(null.log_pdf(k))

    def weight(way: int) -> Expr:
        return Max(0, Min(1, (size - null.sf(k)) / mass if way > 0 else 1 + (size - null.cdf(k)) / mass))

    chance = (
        weight(pair.known_direction)
        if pair.known_direction
        else Piecewise((weight(1), pair.sides[0]), (weight(-1), True))
    )
    return Sum(exponential(other.log_pdf(k)) * chance, (k, null.lower, null.upper))


def _index(pair: Pair) -> Symbol:
    return Symbol(pair.unused("k", "j", "k_0", "j_0"), integer=True, nonnegative=True)


def mean_cost(pair: Pair, threshold: Expr | None, priors: Any, costs: Any, tie_to_h1: bool) -> Expr | None:
    """The mean of a table, indexed by the truth and the decision, for a threshold on the statistic."""
    if threshold is None:
        return None
    cells = [(true, decided) for true in (0, 1) for decided in (0, 1) if costs[true, decided] != 0]
    chances = [decision(pair, *cell, threshold, tie_to_h1) for cell in cells]
    if None in chances:
        return None
    chances = [chance.replace(Phi, lambda z: Q(tidy(-z))) for chance in chances if chance is not None]
    return Add(*(priors[cell[0]] * costs[cell] * chance for cell, chance in zip(cells, chances, strict=True)))


def bayes_level(pair: Pair, stakes: Stakes) -> tuple[Expr | None, Step, tuple[Basic, ...]]:
    """A Bayes rule's threshold on the statistic, the step that finds it, and its conditions."""
    (first, second), costs = stakes.priors, stakes.costs
    factors = (costs[0, 1] - costs[0, 0], first, costs[1, 0] - costs[1, 1], second)
    odds = log(factors[0] * factors[1] / (factors[2] * factors[3]))
    if any(factor.is_positive is False for factor in factors):
        raise ModelError(
            "a threshold needs priors above zero, and errors that cost more than right decisions."
        )
    level = pair.link.inverse(odds)
    level = None if level is None else apart(level, odds)
    lines = [chain(log_ratio_symbol(pair.joints[0]), "><", odds)]
    if level not in (None, odds):
        lines.append(chain(threshold_symbol(pair), "=", level))
    conditions = [plain(factor) > 0 for factor in factors if not factor.is_number]
    if not (first + second).is_number:
        conditions.append(Eq(plain(first + second), 1))
    if pair.known_direction is None:
        conditions.append(Ne(plain(pair.link.slope), 0))
    sentence = "The cheaper decision changes where the ratio meets the odds of the two errors' costs:"
    return level, step("threshold", sentence, *lines), tuple(conditions)
