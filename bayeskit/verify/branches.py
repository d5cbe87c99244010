"""The regions in which a formula takes one form or another. Values drawn at random can miss any of them."""

from collections.abc import Iterator
from typing import TypeAlias

from sympy import Abs, And, Basic, Eq, Function, Indexed, Max, Min, Or, Piecewise, Pow, S, sign
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from bayeskit.symbolic.facts import Facts

#: Conditions that hold together.
Region: TypeAlias = tuple[Boolean, ...]


def branches(expr: Basic, within: Region = ()) -> Iterator[Region]:
    """Where each case of a Piecewise, Min, Max, Abs or sign applies, within the cases that hold it.

    Examples
    --------
    >>> from sympy.abc import x
    >>> list(branches(1 + Piecewise((Abs(x), x < 5), (0, True))))
    [(x < 5,), (x < 5, x > 0), (x < 5, x < 0), (x >= 5,)]
    """
    if isinstance(expr, ExprWithLimits | Indexed):
        return
    if isinstance(expr, Piecewise):
        for value, condition in expr.args:
            yield from (_joined(within, way) for way in Or.make_args(condition))
            yield from branches(value, _joined(within, condition))
            within = _joined(within, ~condition)
        return
    yield from (_joined(within, case) for case in _cases(expr))
    for argument in expr.args:
        yield from branches(argument, within)


def _cases(expr: Basic) -> list[Boolean]:
    if isinstance(expr, Max | Min):
        beats = (lambda a, b: a > b) if isinstance(expr, Max) else (lambda a, b: a < b)
        return [And(*(beats(each, other) for other in expr.args if other != each)) for each in expr.args]
    if isinstance(expr, Abs | sign):
        (inner,) = expr.args
        return [inner > 0, inner < 0]
    return []


def _joined(region: Region, condition: Boolean) -> Region:
    return (*region, *(part for part in And.make_args(condition) if part is not S.true))


def turns(expr: Basic, beyond: Basic) -> Iterator[Region]:
    """Either side of zero, for the arguments of each function that ``beyond`` lacks.

    That is where the likes of ``floor(y/10^9)`` and ``exp(y - 5000)`` start to count.
    """
    for part in sorted(expr.atoms(Function, Pow) - beyond.atoms(Function, Pow), key=str):
        if not isinstance(part, Piecewise) and not (part.is_Pow and part.exp.is_Integer):
            for argument in (each for each in part.args if each.free_symbols and each.is_extended_real):
                yield from ((argument > 1,), (argument < -1,))


def is_empty(region: Region, facts: Facts) -> bool:
    """Whether the conditions are sure to contradict each other or the facts."""
    weakened = [part for each in region for part in _as_inequalities(each)]
    return any(
        facts.given(*(other for other in weakened if other != each)).decide(facts.refine(each)) is S.false
        for each in (*region, *weakened)
    )


def _as_inequalities(condition: Boolean) -> Region:
    if isinstance(condition, Eq):
        return (condition.lhs <= condition.rhs, condition.lhs >= condition.rhs)
    return (condition,)
