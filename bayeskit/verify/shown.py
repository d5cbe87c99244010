"""The value of a formula as it is printed, integrals included, without the quadrature kernels."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sympy import Basic, Expr, Integral, Sum, Symbol

from bayeskit.derive.integration import is_nested, open_parts
from bayeskit.errors import ConvergenceError, UndefinedError
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.line import integrate
from bayeskit.symbolic.steps import Form
from bayeskit.verify.numeric import Reference, shown

_VARIABLE = Symbol("variable of integration", real=True)
_ACCURACY = 1e-9
_ROUNDING = 1e-7  # the worst-case bound that a value of the integrand may have
_BLOCKS = 2 ** np.arange(5, 18)  # the lengths of the runs in which a series is added
_SCAN = np.linspace(-30, 30, 601)  # on a log scale beside a finite end
_FIRST_PANELS = 20
_MOST_EXACT = 300


def difference(expr: Basic, root: Symbol | None, reference: Any, values: Mapping[str, Any]) -> str | None:
    """How a formula, or the ``root`` of an equation, differs from its value by another route, if it does."""
    expected = Reference.of(reference)
    if root is None:
        if expected.admits(value := shown_value(expr, values)):
            return None
        return f"the formula gives {shown(value)} but the check gives {shown(expected.value)}"
    if expected.at_limit:
        raise UndefinedError("the result lies at a limit, where its equation need not hold.")
    sides = (expected.value + side * 100 * expected.tolerance for side in (-1, 1))
    below, above = (shown_value(expr.lhs - expr.rhs, ChainMap({root.name: at}, values)) for at in sides)  # type: ignore[arg-type]
    return None if below * above <= 0 else f"the equation has no root at {shown(expected.value)}"


def shown_value(expr: Expr, values: Mapping[str, Any]) -> Any:
    """The value at one point: by mpmath, with each integral or series done in doubles."""
    if expr.has(Form):
        raise ConvergenceError("the result has no formula to set against its numbers.")
    if is_nested(expr):
        raise ConvergenceError("there is no second route to an integral within an integral.")
    names = {part: Symbol(f"integral {k}", real=True) for k, part in enumerate(open_parts(expr))}
    totals = {name.name: _total(part, values) for part, name in names.items()}
    return exact(expr.xreplace(names), ChainMap(totals, values))  # type: ignore[arg-type]


def _total(part: Integral | Sum, values: Mapping[str, Any]) -> float:
    variable, *limits = part.limits[0]
    lower, upper = (float(exact(limit, values)) for limit in limits)
    if lower > upper or (lower == upper and isinstance(part, Integral)):
        return 0.0
    compiled = evaluator(part.function.xreplace({variable: _VARIABLE}), 0.0, _ROUNDING)

    spare = _MOST_EXACT

    def function(at: Any, exactly: bool = True) -> Any:
        """The integrand. Where doubles do not determine it, a few values come from mpmath, and then NaN."""
        nonlocal spare
        batch = Batch(ChainMap({_VARIABLE.name: at}, values), compiled.names, compiled.series, at.shape)  # type: ignore[arg-type]
        found = compiled.vouched(batch, slice(0, batch.size))[0]
        gaps = np.flatnonzero(np.isnan(found))
        if exactly and 0 < gaps.size <= spare:
            spare -= gaps.size
            found[gaps] = compiled.rows(batch, gaps)
        return found

    with np.errstate(all="ignore"):
        total, error, magnitude = (_series if isinstance(part, Sum) else _integral)(function, lower, upper)
    if not (error <= _ACCURACY * magnitude and 1e-250 < magnitude < 1e250):
        raise ConvergenceError(f"the {type(part).__name__.lower()} could not be evaluated as it is shown.")
    return float(total)


def _series(function: Callable[[Any], Any], lower: float, upper: float) -> tuple[float, float, float]:
    """The total, its error and that of the terms' sizes, from ever longer runs until one is negligible."""
    total = magnitude = 0.0
    for length in _BLOCKS if np.isfinite(lower) else ():
        terms = function(np.arange(lower, min(lower + length, upper + 1)))
        if np.isnan(terms).any():
            break
        total, magnitude, lower = total + terms.sum(), magnitude + np.abs(terms).sum(), lower + length
        if lower > upper or length * np.abs(terms[-4:]).max() < _ACCURACY / 100 * magnitude:
            return total, 0.0, magnitude
    return total, np.inf, magnitude


def _integral(function: Callable[..., Any], lower: float, upper: float) -> tuple[float, float, float]:
    """The same for an integral, from panels about the place where a scan finds the most mass."""
    axis = Axis(lower, upper)
    masses = np.nan_to_num(
        np.abs(function(axis.x_of_t(_SCAN), exactly=False)) * np.exp(axis.log_slope(_SCAN)), posinf=0
    )
    axis = axis._replace(centre=_SCAN[masses.argmax()])
    bulk = _SCAN[masses >= _ACCURACY * masses.max()]
    edges = np.linspace(axis.u_of_t(bulk[0] - 0.1), axis.u_of_t(bulk[-1] + 0.1), _FIRST_PANELS + 1)

    def size_and_sign(rows: Any, points: Any) -> tuple[Any, Any]:
        found = function(points)
        return np.log(np.abs(found)), np.sign(found)[:, None]

    found = integrate(size_and_sign, axis, [edges], np.zeros(1), _ACCURACY / 100)
    magnitude = np.exp(found.log_total[0])
    return magnitude * found.means[0, 0], magnitude * found.errors[0].max(), magnitude
