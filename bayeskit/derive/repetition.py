"""A model as a frequentist sees it: the unknown is held fixed, and the data are random."""

from dataclasses import replace
from typing import NamedTuple

from sympy import Add, Expr, MatrixBase, S, Sum
from sympy.logic.boolalg import Boolean

from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.recognise import named
from bayeskit.derive.separation import separated
from bayeskit.derive.statistics import spelled_out
from bayeskit.families.law import Scalar
from bayeskit.notation.declaration import Range, leaves, name_of, plain
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.tidy import tidy


class Source(NamedTuple):
    """An observed variable that is independent of the others: its law, and its range if it is repeated."""

    symbol: Expr
    law: Scalar
    range: Range | None


def fixed_unknown(joint: Joint) -> tuple[Boolean, ...]:
    """The values that the unknown can be held at: those for which the data have a law."""
    x = joint.prior.variable
    own = plain(x)
    # What was derived for a positive unknown holds at zero by continuity, if the data have a law there.
    assumed = [own >= 0] if x.is_nonnegative else []
    assumed += [is_whole(own)] if x.is_integer else []
    domain = [_oriented(each.relation) for each in joint.declaration.domain]
    assumed = [each for each in assumed if Facts(domain).decide(each) is not S.true]
    return tuple(dict.fromkeys((*assumed, *domain)))


def _oriented(relation: Boolean) -> Boolean:
    """``t > 0`` for ``0 < t`` and for ``t < 2 t``."""
    is_roundabout = (
        getattr(relation, "rel_op", "") == "<" and relation.lhs.free_symbols <= relation.rhs.free_symbols
    )
    return tidy(relation.rhs - relation.lhs > 0) if is_roundabout else relation


def held_fixed(joint: Joint) -> tuple[Boolean, ...]:
    """All that is known when the unknown is held fixed."""
    return (*joint.facts.conditions, *fixed_unknown(joint))


def with_random_data(joint: Joint) -> Joint:
    """The joint with any data that were fixed set free again, as an average over the data needs."""
    declaration, settled = joint.declaration, dict(joint.settled)
    if not settled:
        return joint
    declared = leaves(*(e for v in declaration.observed for e in (v.symbol, *v.law.free_symbols)))
    restored = [x for x in declared if name_of(x) in settled and x not in declaration.symbols]
    free = joint_of(
        replace(declaration, symbols=(*declaration.symbols, *sorted(restored, key=str)), definitions=())
    )
    names = {name_of(x): x for x in (*restored, *(s.symbol for s in free.statistics))}
    data = {name for name, x in names.items() if name in settled and data_in(free, x)}
    if not data:
        return joint
    kept = tuple((name, value) for name, value in declaration.definitions if name not in names)
    free = joint_of(replace(free.declaration, definitions=kept))
    free = free.fixed({name: value for name, value in settled.items() if name in names.keys() - data})
    return replace(free, settled=tuple((name, value) for name, value in settled.items() if name not in data))


def data_in(joint: Joint, *expressions: Expr) -> list[Expr]:
    """The observations, and the statistics of them, that the expressions hold."""
    symbols = [variable.symbol for variable in joint.declaration.observed]
    observed = [
        entry for symbol in symbols for entry in (symbol if isinstance(symbol, MatrixBase) else [symbol])
    ]
    random = [s.symbol for s in joint.statistics if spelled_out(s.term, joint.statistics).has(*observed)]
    return [each for each in (*observed, *random) if any(expr.has(each) for expr in expressions)]


def by_source(joint: Joint, *expressions: Expr) -> dict[Source, list[Expr]] | None:
    """The data in the expressions, by the variable that they come from. None unless those are independent."""
    observed = joint.declaration.observed
    given = tuple(condition for condition in held_fixed(joint) if not data_in(joint, condition))
    groups: dict[Source, list[Expr]] = {}
    for datum in data_in(joint, *expressions):
        statistic = next((each for each in joint.statistics if each.symbol == datum), None)
        term = datum if statistic is None else spelled_out(statistic.term, joint.statistics)
        variables = [variable for variable in observed if term.has(variable.symbol)]
        if len(variables) != 1 or not datum.is_Symbol or datum.is_Indexed:
            return None
        (variable,) = variables
        if not isinstance(variable.law, Scalar) or data_in(joint, *variable.law.free_symbols):
            return None
        source = Source(variable.symbol, named(variable.law, given), variable.range)
        groups.setdefault(source, []).append(datum)
    return groups


def in_statistics(expr: Expr, joint: Joint) -> Expr:
    """The expression with each sum for which the model has a name replaced by that name."""
    totals = {
        Sum(s.term, s.range.limits): s.symbol * (s.range.size if s.reduction == "mean" else 1)
        for s in joint.statistics
        if s.reduction in ("sum", "mean")
    }
    return expr.xreplace(totals)


def summed(term: Expr, over: Range | None, joint: Joint) -> Expr:
    """The sum over the observations of a term that holds covariates but no data."""
    if over is None:
        return term
    parts = separated(term, over.position)
    return in_statistics(Add(*(c * (over.size if g == 1 else Sum(g, over.limits)) for c, g in parts)), joint)
