"""Thresholds, error probabilities and bounds as formulas. None means that there is no closed form."""

from collections.abc import Callable
from typing import Any

from sympy import (
    Add,
    Dummy,
    Expr,
    Max,
    Min,
    Piecewise,
    S,
    Sum,
    Symbol,
    Trace,
    ceiling,
    collect,
    exp,
    expand,
    factor,
    floor,
    log,
    oo,
)

from bayeskit.decide.closed import has_tails
from bayeskit.decide.observations import law_of, unindexed
from bayeskit.decide.pairs import Pair, joined_logs
from bayeskit.decide.simple import SimplePair
from bayeskit.derive.joint import value_at
from bayeskit.derive.recognise import normalise
from bayeskit.derive.statistics import Reducer
from bayeskit.notation.declaration import leaves
from bayeskit.symbolic.functions import Phi, Q
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.solving import coefficients, isolate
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
    taken = {name for joint in pair.joints for name in joint.names}
    return Symbol(
        next(name for name in ("k", "j", "k_0", "j_0") if name not in taken), integer=True, nonnegative=True
    )


def blends(pair: SimplePair, share: Expr) -> list[Measure] | None:
    """``f0^(1 - share) f1^share`` for one observation of each variable."""
    found = []
    for a, b in pair.variables:
        if a.symbol.is_Matrix or a.inputs & leaves(*(v.symbol for v, _ in pair.variables)):
            return None
        x = unindexed(a.symbol)
        null, other = (law_of(v).map(unindexed).bind(x).measure(x) for v in (a, b))
        if null.has_density != other.has_density:
            return None
        masses = dict(other.atoms)
        atoms = tuple(
            Atom(at, (1 - share) * mass + share * masses[at]) for at, mass in null.atoms if at in masses
        )
        log_density = (1 - share) * null.log_density + share * other.log_density if null.has_density else -oo
        lower, upper = map(pair.facts.refine, (Max(null.lower, other.lower), Min(null.upper, other.upper)))
        found.append(Measure(x, log_density, lower, upper, null.lattice, atoms))
    return found


def log_moment(pair: Pair, share: Expr, whole: bool) -> Expr | None:
    """``log ∫ f0^(1 - share) f1^share``, for the ``whole`` of the data or for one observation."""
    if not isinstance(pair, SimplePair):
        return pair.log_moment(share, whole)
    total, measures = S.Zero, blends(pair, share)
    if measures is None:
        return None
    for (variable, rival), blend in zip(pair.variables, measures, strict=True):
        if (each := _log_total(blend, share, pair)) is None:
            return None
        covariates = {unindexed(x): x for x in variable.inputs | rival.inputs if x.is_Indexed}
        each = each.xreplace(covariates)
        total += Reducer().total(each, variable.range, invent=False) if whole and variable.range else each
    return total


def _log_total(blend: Measure, share: Expr, pair: Pair) -> Expr | None:
    if blend.lattice and blend.upper - blend.lower == 1 and share.is_number:
        ends = (value_at(blend.log_density, {blend.variable: end}) for end in (blend.lower, blend.upper))
        return log(Add(*map(exponential, ends)))
    match = normalise(blend, (*pair.facts.conditions, *((share > 0, share < 1) if share.is_Symbol else ())))
    if match is None or not all(_evident(c, share, pair) for c in match.conditions):
        return None
    return match.log_total if match.log_total.has(exp) and share.is_Symbol else gathered(match.log_total)


def _evident(condition: Any, share: Expr, pair: Pair) -> bool:
    odds = Dummy(positive=True)
    condition = condition.xreplace({each: Dummy(positive=True) for each in condition.atoms(exp)})
    return (
        pair.facts.decide(condition.xreplace({share: odds / (1 + odds)} if share.is_Symbol else {})) is S.true
    )


def gathered(expr: Expr) -> Expr:
    """The rational part as one fraction, apart from the logs."""
    logs = [term for term in Add.make_args(expand(expr, power_exp=False, multinomial=False)) if term.has(log)]
    return tidy(expand(expr - Add(*logs), power_exp=False)) + tidy(Add(*logs))


def least(moment: Expr, share: Symbol) -> Expr | None:
    """The least value of a log moment, where its slope can be solved for zero."""
    if moment.has(Trace):
        middle = moment.xreplace({share: S.Half})
        return middle if not any(each.has(share) for each in moment.atoms(Trace)) else None
    slope = moment.diff(share)
    if not slope.has(share):
        return Min(*(moment.xreplace({share: end}) for end in (S.Zero, S.One)))
    if tidy(expand(slope.xreplace({share: S.Half}))) == 0:
        return tidy(moment.xreplace({share: S.Half}))
    # In a family with one parameter, the share enters through just one quantity: the blend's own parameter.
    moment = moment.replace(lambda e: e.is_Pow and e.exp.has(share), lambda e: exp(e.exp * log(e.base)))
    rates = {e: e.args[0].diff(share) for e in moment.atoms(exp) if e.has(share)}
    if len(set(map(expand, rates.values()))) == 1:
        rate, growth = expand(next(iter(rates.values()))), Dummy(positive=True)
        scaled = moment.xreplace({e: exp(e.args[0].xreplace({share: S.Zero})) * growth for e in rates})
        scaled = scaled.replace(log, lambda argument: log(factor(argument)))
        best = isolate(tidy(scaled.diff(share) + rate * growth * scaled.diff(growth)), growth, S.Zero)
        if best is None or best.has(share):
            return None
        best, rate = joined_logs(best), joined_logs(rate)
        rest, gain = scaled.xreplace({share: S.Zero}), joined_logs(scaled.diff(share))
        return (rest.xreplace({growth: best}) + gain * log(best) / rate).replace(log, lambda x: log(tidy(x)))
    best = isolate(slope, share, S.Zero) if len(coefficients(slope, share)) <= 3 else None
    return (
        None
        if best is None
        else joined_logs(tidy(joined_logs(collect(moment, share)).xreplace({share: joined_logs(best)})))
    )


def apart(expr: Expr, part: Expr) -> Expr:
    """An expression that is linear in a part, as two tidy terms."""
    if not part.free_symbols and not expr.free_symbols:
        return expr
    marker = Dummy()
    line = expr.xreplace({part: marker}) if part != 0 else expr
    return tidy(line.xreplace({marker: S.Zero})) + tidy(line.diff(marker)) * part


def mean_cost(pair: Pair, threshold: Expr, priors: Any, costs: Any, tie_to_h1: bool) -> Expr | None:
    """The mean of a table, indexed by the truth and the decision, for a threshold on the statistic."""
    cells = [(true, decided) for true in (0, 1) for decided in (0, 1) if costs[true, decided] != 0]
    chances = [decision(pair, *cell, threshold, tie_to_h1) for cell in cells]
    if None in chances:
        return None
    chances = [chance.replace(Phi, lambda z: Q(tidy(-z))) for chance in chances if chance is not None]
    return Add(*(priors[cell[0]] * costs[cell] * chance for cell, chance in zip(cells, chances, strict=True)))
