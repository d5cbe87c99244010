"""The value of a formula as it is printed, integrals included, without the package's own quadrature."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from sympy import Basic, Expr, Integral, Sum, Symbol

from bayeskit.derive.integration import open_parts
from bayeskit.errors import ConvergenceError, UndefinedError
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.expression import evaluator
from bayeskit.symbolic.steps import Form
from bayeskit.verify.numeric import Reference, shown

_VARIABLE = Symbol("variable of integration", real=True)
_ACCURACY = 1e-9
_NEGLIGIBLE = 1e-15
_BLOCK = 32
_MOST_TERMS = 4096
_SHARES = (1e-9, 0.001, 0.2, 0.8, 0.999, 1 - 1e-9)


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
    """The value at one point: by mpmath, with each integral done by QUADPACK."""
    if expr.has(Form):
        raise ConvergenceError("the result has no formula to set against its numbers.")
    parts = open_parts(expr)
    if any(len(part.limits) > 1 or open_parts(part.function) for part in parts):
        raise ConvergenceError("there is no second route to an integral within an integral.")
    names = {part: Symbol(f"integral {k}", real=True) for k, part in enumerate(parts)}
    totals = {name.name: _total(part, values) for part, name in names.items()}
    return exact(expr.xreplace(names), ChainMap(totals, values))  # type: ignore[arg-type]


def _total(part: Integral | Sum, values: Mapping[str, Any]) -> float:
    variable, *limits = part.limits[0]
    lower, upper = (float(exact(limit, values)) for limit in limits)
    compiled = evaluator(part.function.xreplace({variable: _VARIABLE}))

    def function(at: Any) -> Any:
        return compiled(ChainMap({_VARIABLE.name: at}, values))  # type: ignore[arg-type]

    total, error, magnitude = (_series if isinstance(part, Sum) else _integral)(function, lower, upper)
    if not (error <= _ACCURACY * magnitude and 1e-250 < magnitude < 1e250):
        raise ConvergenceError("QUADPACK could not evaluate the integral that is shown.")
    return total


def _series(function: Callable[[Any], Any], lower: float, upper: float) -> tuple[float, float, float]:
    """Add blocks of terms until they are negligible."""
    if lower > upper:
        return 0.0, 0.0, 1.0
    total = magnitude = 0.0
    for start in np.arange(lower, lower + _MOST_TERMS, _BLOCK) if np.isfinite(lower) else ():
        index = np.arange(start, min(start + _BLOCK, upper + 1))
        terms = np.broadcast_to(function(index), index.shape)
        total, magnitude = total + terms.sum(), magnitude + np.abs(terms).sum()
        if start + _BLOCK > upper or np.abs(terms[-4:]).sum() < _NEGLIGIBLE * magnitude:
            return float(total), 0.0, float(magnitude)
    return float(total), np.inf, float(magnitude)


def _integral(function: Callable[[Any], Any], lower: float, upper: float) -> tuple[float, float, float]:
    """Split where a fine scan finds the mass, since a rule left to itself can miss a peak."""
    from scipy.integrate import quad

    if lower >= upper:
        return 0.0, 0.0, 1.0
    grid, masses = _scanned(function, lower, upper)
    reached = np.cumsum(masses)
    # QUADPACK extrapolates a divergent integral to a finite value, so the mass must thin out at each end.
    if any(side[1] > max(0.9 * side[12], _NEGLIGIBLE * reached[-1]) for side in (masses, masses[::-1])):
        return 0.0, np.inf, 1.0
    ends = [
        grid[k] if np.isinf(end) and masses[k] < _NEGLIGIBLE * reached[-1] else end
        for k, end in ((0, lower), (-1, upper))
    ]
    splits = np.unique([*ends, *grid[np.searchsorted(reached, np.multiply(_SHARES, reached[-1]))]])
    panels = [
        quad(function, start, end, epsabs=1e-12 * reached[-1], epsrel=1e-11, limit=100, full_output=True)[:2]
        for start, end in pairwise(splits)
    ]
    total, error = np.sum(panels, axis=0)
    return float(total), float(error), float(reached[-1])


def _scanned(function: Callable[[Any], Any], lower: float, upper: float) -> tuple[Any, Any]:
    """A grid that widens until its edges are negligible, and the mass about each of its points."""
    origins = {0.0, *(end for end in (lower, upper) if np.isfinite(end))}
    for reach in (16, 128, 1024):
        offsets = np.concatenate(
            [np.geomspace(1e-9, 1, 80) * min(1, upper - lower), np.geomspace(1, reach, 120)]
        )
        grid = np.unique([origin + side * offsets for origin in origins for side in (-1, 1)])
        grid = grid[(grid > lower) & (grid < upper)]
        heights = np.nan_to_num(np.abs(np.broadcast_to(function(grid), grid.shape)), posinf=0)
        masses = heights * np.gradient(grid)
        if masses[0] * np.isinf(lower) + masses[-1] * np.isinf(upper) < _NEGLIGIBLE * masses.sum():
            break
    return grid, masses
