"""Limits of formulas, such as that of many observations."""

from collections.abc import Sequence
from dataclasses import replace

import sympy
from sympy import (
    Abs,
    AccumBounds,
    And,
    Basic,
    Dummy,
    Eq,
    Expr,
    Heaviside,
    Limit,
    Max,
    Min,
    Mod,
    Ne,
    Or,
    Piecewise,
    S,
    Symbol,
    atan2,
    ceiling,
    erfinv,
    floor,
    sqrt,
    together,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.derive.integration import in_own_functions
from bayeskit.derive.joint import Joint
from bayeskit.derive.support import is_inequality
from bayeskit.notation.declaration import Statistic
from bayeskit.symbolic.functions import Phiinv, Special, beta_i_inv, gamma_p_inv, gamma_q_inv, to_sympy
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.tidy import size, tidy
from bayeskit.symbolic.worker import attempt

_LARGEST_CANCELLED = 100  # nodes
_ENDLESS = (S.Infinity, S.NegativeInfinity)
_UNDEFINED = (S.NaN, S.ComplexInfinity, AccumBounds, Limit)
_JUMPS = (floor, ceiling, sympy.sign, Heaviside, Mod, atan2)


class _NoLimit(Exception):
    """The limit of some part was not found."""


def limit_of(expr: Expr, symbol: Symbol, point: Expr, seconds: float) -> Expr | None:
    """The limit, taken from above at a finite point. None if it is not found in time."""
    step = Dummy(positive=True)
    path = sympy.sign(point) / step if point.is_infinite else point + step
    try:
        return tidy(_limit(_settled(expr.xreplace({symbol: path}), step), step, seconds))
    except _NoLimit:
        return None


def _settled(expr: Expr, step: Symbol) -> Expr:
    """The formula with the cases that it ends up in, as the step falls to zero."""
    return expr.xreplace({each: _in_the_end(each, step) for each in expr.atoms(Relational) if each.has(step)})


def _in_the_end(relation: Relational, step: Symbol) -> Boolean:
    """The lowest power of the step whose coefficient is not zero decides a comparison."""
    top, bottom = together(relation.lhs - relation.rhs).as_numer_denom()
    if not (gap := top * bottom).is_polynomial(step) or not is_modest(gap):
        raise _NoLimit
    holds = relation.func(0, 0)
    for c in gap.as_poly(step).all_coeffs():
        strictly, weakly = (And(relation.func(c, 0), Ne(c, 0)), Or(relation.func(c, 0), Eq(c, 0)))
        if is_inequality(relation):
            strictly, weakly = relation.strict.func(c, 0), relation.weak.func(c, 0)
        holds = weakly if holds is S.true else Or(strictly, And(Eq(c, 0), holds))
    return holds


def _limit(expr: Expr, step: Symbol, seconds: float) -> Expr:
    """From the limits of the parts where those settle it, and otherwise by SymPy."""
    if not expr.has(step):
        return expr
    if isinstance(expr, Piecewise):
        return Piecewise(*((_limit(value, step, seconds), case) for value, case in expr.args))
    if isinstance(expr, Max | Min | Abs):
        return expr.func(*(_limit(each, step, seconds) for each in expr.args))
    if expr.is_rational_function(step) and size(expr) <= _LARGEST_CANCELLED and is_modest(expr):
        top, bottom = sympy.cancel(expr).as_numer_denom()
        (order,), lowest = bottom.as_poly(step).terms()[-1]
        leading = top.xreplace({step: S.Zero}) / lowest
        if order == 0:
            return leading
        if leading.is_positive or leading.is_negative:
            return sympy.sign(leading) * S.Infinity
    elif (found := _from_parts(expr, step)) is not None:
        return found
    if (centred := _at_centres(expr, step)) != expr:
        return _limit(centred, step, seconds)
    plain = to_sympy(expr)
    # SymPy takes our functions for constants, and can pick the wrong case.
    if any(each.has(step) for each in plain.atoms(Special, Piecewise, Max, Min)):
        raise _NoLimit
    found = attempt(sympy.limit, plain, step, 0, seconds=seconds)
    if found is None or found.has(*_UNDEFINED, step):
        raise _NoLimit
    return in_own_functions(found).replace(erfinv, lambda u: Phiinv((u + 1) / 2) / sqrt(2))


def _from_parts(expr: Expr, step: Symbol) -> Expr | None:
    """The function of its arguments' limits, unless it jumps or an infinity within it may hide ``oo/oo``."""
    if isinstance(expr, _JUMPS):
        return None
    try:
        parts = [_limit(each, step, 0) for each in expr.args]
    except _NoLimit:
        return None
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow) and any(each in _ENDLESS for each in parts[:-1]):
        return None
    if expr.is_Pow and expr.exp.has(step) and (parts[0] in (0, *_ENDLESS) or parts[1] in _ENDLESS):
        return None
    there = expr.func(*parts)
    return None if there.has(*_UNDEFINED) or (there.has(*_ENDLESS) and there not in _ENDLESS) else there


def _at_centres(expr: Expr, step: Symbol) -> Expr:
    """A product with each quantile of a gamma or a beta law replaced by what it nears as the shapes grow."""

    def growth(shape: Expr) -> Expr:
        return (shape * step).expand().xreplace({step: S.Zero})

    def centre(part: Basic) -> Basic:
        if part.func not in (gamma_p_inv, gamma_q_inv, beta_i_inv) or part.args[-1].has(step):
            return part
        first, total = part.args[0], sympy.Add(*part.args[:-1])
        if growth(total) == 0 or growth(total).has(*_UNDEFINED):
            return part
        if part.func is not beta_i_inv:
            return total
        # With only its second shape growing, a beta law stays as skewed as a gamma law.
        return (gamma_p_inv(first, part.args[-1]) if growth(first) == 0 else first) / total

    factors = sympy.Mul.make_args(expr)
    return sympy.Mul(*(1 / centre(f.base) if f.is_Pow and f.exp == -1 else centre(f) for f in factors))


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
