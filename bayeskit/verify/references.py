"""Numbers to set a formula against, from quadrature of the density as it was declared."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Add, Expr, Rational, Sum, Symbol, sign

from bayeskit.derive.joint import Joint
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.expression import evaluator
from bayeskit.families.finite import indicator
from bayeskit.families.law import Scalar
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.symbolic.functions import Special
from bayeskit.symbolic.precision import mp
from bayeskit.verify.numeric import RTOL, UNDERFLOW, Discrepancy, Reference, shown

_LEVELS = (0, 0.025, 0.5, 0.975, 1)
_ROUNDING = 1e-12
_MODERATE = 10
_LOOSE = 1e-6  # A mode or a minimum is found less sharply than a mean, and a far tail than the centre.


def of_place(value: float, posterior: Any, sharp: bool = True) -> Reference:
    """A point on the unknown's own axis: right to a small part of the spread."""
    lower, low, middle, high, upper = posterior.quantile(_LEVELS).tolist()
    spread = max(high - low, abs(value - middle))
    tolerance = (RTOL if sharp else _LOOSE) * spread + _ROUNDING * abs(value) + UNDERFLOW
    return Reference(value, tolerance, any(abs(value - end) <= 100 * tolerance for end in (lower, upper)))


def of_mean(value: float, function: Expr, x: Symbol, posterior: Any, values: Mapping[str, Any]) -> Reference:
    """The mean of a function that may change sign: right to a small part of the function's usual size."""
    usual = max(abs(exact(function, _with(values, x, posterior.quantile(q)))) for q in (0.1, 0.5, 0.9))
    return Reference(value, RTOL * abs(value) + RTOL / 100 * float(usual) + UNDERFLOW)


def of_variance(value: float, posterior: Any) -> Reference:
    """A variance: right to a small part of itself, or to the square of the rounding in the mean."""
    return Reference(value, RTOL * abs(value) + (_ROUNDING / 1000 * posterior.quantile(0.5)) ** 2 + UNDERFLOW)


def of_chance(value: float) -> Reference:
    """A probability: right to a small part of itself, however far out the tail."""
    return Reference(value, _LOOSE * value + UNDERFLOW)


def of_logarithm(log_value: float) -> Reference:
    """A density or an evidence, which need not fit in a double."""
    if abs(log_value) == float("inf"):
        return Reference(mp.exp(log_value), UNDERFLOW)
    return Reference(value := mp.exp(log_value), value * mp.expm1(RTOL + _ROUNDING * abs(log_value)))


def far_along(expr: Expr, symbol: Symbol, point: Expr, values: Mapping[str, Any]) -> Reference:
    """A limit, from two values a long way towards it."""
    others = (np.abs(values[name]) for name in map(name_of, leaves(expr) - {symbol}))
    if any(((size > _MODERATE) | ((size > 0) & (size < 1 / _MODERATE))).any() for size in others):
        raise ConvergenceError("no values were found at which the limit can be approached.")
    # A tail area takes longer the larger its shapes are.
    is_slow = point.is_infinite and any(a.has(symbol) for f in expr.atoms(Special) for a in f.args[:-1])
    digits, settled = ((4, 6), 1e-2) if is_slow else ((15, 30), 1e-5)
    near, nearer = (exact(expr.xreplace({symbol: _toward(point, k)}), values) for k in digits)
    if abs(nearer) > 1e6 * max(abs(near), 1):
        return Reference(mp.sign(nearer) * mp.inf, 0)
    if not abs(nearer - near) <= settled * max(abs(near), 1):
        raise ConvergenceError("the formula settles too slowly to be checked.")
    return Reference(nearer, abs(nearer - near) + _ROUNDING * abs(nearer) + UNDERFLOW)


def _toward(point: Expr, digits: int) -> Expr:
    return sign(point) * 10**digits if point.is_infinite else point + Rational(1, 10**digits)


def audit(joint: Joint, posterior: Any, values: Mapping[str, Any]) -> None:
    """Check the statistics, which the formula and the quadrature share, against the raw observations."""
    observed, x = joint.declaration.observed, joint.prior.variable
    laws = [(v.law, v.symbol, v.range) for v in observed if isinstance(v.law, Scalar)]
    if joint.settled or len(laws) < len(observed) or not any(v.range for v in observed):
        return
    raw = Add(*(_over(law.log_pdf(y), over) for law, y, over in laws))
    outside = Add(*(_over(indicator(~law.contains(y)), over) for law, y, over in laws))
    measure = joint.measure()
    for level in (0.01, 0.99):
        point = _with(values, x, at := posterior.quantile(level))
        if not joint.prior.atoms and not float(exact(measure.lower, values)) < at < float(
            exact(measure.upper, values)
        ):
            continue
        declared, reduced = (
            evaluator(each, 1.0, _LOOSE / 100)(point) for each in (raw, joint.log_likelihood)
        )
        if evaluator(outside, 1.0)(point) > 0.5:
            raise Discrepancy(f"the posterior has mass at {x} = {shown(at)}, which the data rule out")
        if abs(declared - reduced) > _LOOSE * (1 + abs(declared)):
            raise Discrepancy(
                f"the statistics give the log-likelihood {shown(reduced)} but the data {shown(declared)}"
            )


def _over(term: Expr, over: Any) -> Expr:
    return Sum(term, over.limits) if over else term


def _with(values: Mapping[str, Any], x: Symbol, value: float) -> Mapping[str, Any]:
    return ChainMap({x.name: value}, values)  # type: ignore[arg-type]
