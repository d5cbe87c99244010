"""Limits of formulas, such as that of many observations."""

from collections.abc import Sequence
from dataclasses import replace

import sympy
from sympy import AccumBounds, Dummy, Expr, Limit, S, Symbol, ceiling, floor

from bayeskit.derive.joint import Joint
from bayeskit.notation.declaration import Statistic
from bayeskit.symbolic.functions import from_sympy, to_sympy
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.tidy import size, tidy
from bayeskit.symbolic.worker import attempt

_LARGEST_CANCELLED = 100  # nodes


def limit_of(expr: Expr, symbol: Symbol, point: Expr, seconds: float) -> Expr | None:
    """The limit, taken from above at a finite point. None if it is not found in time."""
    moving = Dummy(positive=True)
    path = {symbol: sympy.sign(point) / moving if point.is_infinite else point + moving}
    plugged = (
        expr.xreplace({symbol: point})
        if point.is_infinite and not expr.has(floor, ceiling, sympy.sign)
        else S.NaN
    )
    if expr.is_rational_function(symbol) and size(expr) <= _LARGEST_CANCELLED and is_modest(expr):
        plugged = sympy.cancel(expr.xreplace(path)).xreplace({moving: S.Zero})
    if not plugged.has(S.NaN, S.Infinity, S.NegativeInfinity, S.ComplexInfinity, AccumBounds):
        return tidy(plugged)
    found = attempt(sympy.limit, to_sympy(expr.xreplace(path)), moving, 0, seconds=seconds)
    if found is None or found.has(Limit, AccumBounds, S.NaN, S.ComplexInfinity, moving):
        return None
    return tidy(from_sympy(found))


def in_averages(expr: Expr, count: Symbol, joints: Sequence[Joint]) -> tuple[Expr, tuple[Joint, ...]]:
    """Write each sum over ``count`` observations as ``count`` times a mean, which is what settles down."""
    widened = []
    for joint in joints:
        totals = [s for s in joint.statistics if s.reduction == "sum" and s.range.size == count]
        means = {
            total.symbol: Statistic.of(
                f"{total.name.removesuffix('_sum')}_mean", "mean", total.term, total.range
            )
            for total in totals
            if expr.has(total.symbol)
        }
        expr = expr.xreplace({total: count * mean.symbol for total, mean in means.items()})
        new = tuple(mean for mean in means.values() if mean.name not in joint.names)
        widened.append(replace(joint, statistics=joint.statistics + new))
    return expr, tuple(widened)
