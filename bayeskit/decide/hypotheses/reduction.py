"""Reduces a sum of log ratios to as few statistics as can be found."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sympy import Add, And, Basic, Dummy, Expr, Piecewise, S, Sum, besseli, expand_log, factor_terms, oo
from sympy.logic.boolalg import Boolean

from bayeskit.decide.evaluation import law_of
from bayeskit.decide.hypotheses.pair import VALUE, Link
from bayeskit.decide.hypotheses.tidying import joined_logs
from bayeskit.derive.joint import Joint
from bayeskit.derive.separation import separated
from bayeskit.derive.statistics import Reducer
from bayeskit.derive.support import is_inequality
from bayeskit.notation.declaration import Condition, Statistic, Variable
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.polynomials import cancelled
from bayeskit.symbolic.tidy import tidy


class Split(NamedTuple):
    """``offset + Σ coefficient * part``, where only the parts hold the observation."""

    offset: Expr
    parts: tuple[tuple[Expr, Expr], ...]


def split(term: Expr, x: Expr, index: Basic | None) -> Split:
    """One observation's log ratio, in as few functions of the observation as can be found."""
    found = []
    for keep_squares in (False, True):
        pairs = [
            (joined_logs(tidy(c)), g)
            for c, g in separated(term, x if index is None else index, keep_squares=keep_squares)
        ]
        parts = [(c, g) for c, g in pairs if g.has(x) and c != 0]
        if len(parts) > 1 and all(not (g / x).has(x) for _, g in parts):
            # Several known signals multiply the same observation: that is one correlator.
            scale = parts[0][0] if all((c / parts[0][0]).is_number for c, _ in parts) else S.One
            parts = [(scale, Add(*(c / scale * g / x for c, g in parts)) * x)]
        found.append(Split(Add(*(c * g for c, g in pairs if not g.has(x))), tuple(parts)))
    return min(found, key=lambda each: len(each.parts))


def own_support(joint: Joint, others: Iterable[Joint]) -> list[Condition]:
    """The limits that a hypothesis puts on the data and some other does not."""
    shared = set.intersection(*({c.relation for c in other.conditions} for other in others))
    return [c for c in joint.conditions if c.subject is not None and c.relation not in shared]


def possible(conditions: Sequence[Condition], joint: Joint, reducer: Reducer) -> Boolean | None:
    """That every observation meets the conditions, if the least and the greatest of them can say so."""
    parts = []
    for condition in conditions:
        relation = by_name(condition.relation, joint.names)
        over = condition.subject and condition.subject.range
        if over and relation.has(over.position):
            if not is_inequality(relation):
                return None
            gap = relation.gts - relation.lts
            if not gap.as_independent(over.position, as_Add=True)[1].as_coeff_Mul()[1].is_Indexed:
                return None
            least = reducer.extreme("min", gap, over)
            relation = least > 0 if relation.rel_op in "<>" else least >= 0
        parts.append(relation)
    return And(*parts)


def summed(term: Expr, found: Split, variable: Variable, reducer: Reducer) -> Expr:
    """A term summed over the observations: in statistics if they take all of it, or else in one pass."""
    over, x = variable.range, variable.symbol
    if over is None:
        constant, varying = term.as_independent(x, as_Add=True)
        return joined_logs(factor_terms(expand_log(constant))) + varying
    varying, fixed = Add(*(c * g for c, g in found.parts)), reducer.total(found.offset, over, invent=False)
    if varying.is_polynomial(x):
        return reducer.total(term, over, invent=False)
    if not (reduced := reducer.total(varying, over, invent=False)).has(Sum):
        return fixed + reduced
    sizes = {abs(c) for c, _ in found.parts}
    scale = tidy(sizes.pop()) if len(sizes) == 1 else S.One
    return fixed + scale * Sum(Add(*(cancelled(c / scale) * g for c, g in found.parts)), over.limits)


def linked(
    found: Split, variable: Variable, reducer: Reducer, facts: Facts
) -> tuple[Link | None, Expr | None]:
    """The statistic that one function of the observations gives, and what it adds up."""
    x, over = variable.symbol, variable.range
    is_single = len(found.parts) == 1
    slope, part = found.parts[0] if is_single else (S.One, Add(*(c * g for c, g in found.parts)))
    if over is None and (trend := _trend(part, variable, facts)):
        return Link(x, found.offset + slope * part.xreplace({x: VALUE}), slope * trend), x
    if not is_single:
        return None, None
    if over is None:
        return Link(part, found.offset + slope * VALUE, slope), part
    offset = tidy(reducer.total(found.offset, over, invent=False))
    if part == x and law_of(variable).continuous:
        reducer.statistic("mean", x, over)
    statistic = reducer.total(part, over, invent=False)
    if (statistic / over.size).is_Symbol:
        statistic, part, slope = statistic / over.size, part / over.size, slope * over.size
    return Link(statistic, offset + slope * VALUE, slope), part


def _trend(function: Expr, variable: Variable, facts: Facts) -> int | None:
    """1 or -1 if a smooth function is certain to rise or to fall over the support."""
    x, law = variable.symbol, law_of(variable)
    if function == x:
        return 1
    if function.has(Piecewise) or not function.has(x):
        return None
    inside = facts.given(
        *([x > law.lower] * (law.lower is not -oo)), *([x < law.upper] * (law.upper is not oo))
    )
    point = Dummy(positive=True) if x.is_nonnegative else x
    slope = function.xreplace({x: point}).diff(point)
    bessels = (
        f for f in slope.atoms(besseli) if facts.nonnegative(f.order + 1) and f.argument.is_nonnegative
    )
    return inside.sign(slope.xreplace({f: Dummy(positive=True) for f in bessels})) or None


def is_invented(statistic: Statistic) -> bool:
    """Whether it has a made-up name such as T1, which may mean something else in another hypothesis."""
    return statistic.name[1:].isdigit()
