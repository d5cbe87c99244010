"""Bhattacharyya's and Chernoff's bounds as formulas. None means that there is no closed form."""

from typing import Any

from sympy import Add, Dummy, Expr, Max, Min, S, Symbol, Trace, collect, exp, expand, log, oo

from bayeskit.decide.evaluation import law_of
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.hypotheses.tidying import gathered, joined_logs
from bayeskit.decide.hypotheses.vectors import GaussianPair
from bayeskit.derive.joint import value_at
from bayeskit.derive.recognise import normalise
from bayeskit.derive.statistics import Reducer
from bayeskit.notation.declaration import leaves, unindexed
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.polynomials import factored
from bayeskit.symbolic.solving import coefficients, isolate
from bayeskit.symbolic.tidy import exponential, tidy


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
        return pair.log_moment(share, whole) if isinstance(pair, GaussianPair) else None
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
        scaled = scaled.replace(log, lambda argument: log(factored(argument)))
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
