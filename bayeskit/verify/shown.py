"""The value of a formula as it is printed, integrals included, without the package's own quadrature."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from sympy import Expr, Integral, Sum, Symbol

from bayeskit.derive.integration import open_parts
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.expression import evaluator
from bayeskit.symbolic.steps import Form

_VARIABLE = Symbol("variable of integration", real=True)
_ACCURACY = 1e-9
_MOST_TERMS = 4000
_SHARES = (1e-12, 1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6, 1 - 1e-12)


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
    first = max(lower, min(upper, _MOST_TERMS) - 2 * _MOST_TERMS)
    last = min(upper, first + 2 * _MOST_TERMS)
    index = np.arange(first, last + 1)
    terms = np.broadcast_to(function(index), index.shape)
    left_out = abs(terms[0]) * (first > lower) + abs(terms[-1]) * (last < upper)
    return float(terms.sum()), _MOST_TERMS * left_out, float(np.abs(terms).sum())


def _integral(function: Callable[[Any], Any], lower: float, upper: float) -> tuple[float, float, float]:
    """Split where a fine scan finds the mass, since a rule left to itself can miss a peak."""
    from scipy.integrate import quad

    offsets = np.geomspace(1e-6, 1e3, 700)
    ends = [end for end in (lower, upper) if np.isfinite(end)]
    grid = np.unique([origin + side * offsets for origin in (0.0, *ends) for side in (-1, 1)])
    grid = grid[(grid > lower) & (grid < upper)]
    heights = np.nan_to_num(np.abs(np.broadcast_to(function(grid), grid.shape)), posinf=0)
    reached = np.cumsum(heights * np.gradient(grid))
    splits = np.unique([lower, *grid[np.searchsorted(reached, np.multiply(_SHARES, reached[-1]))], upper])
    panels = [
        quad(function, start, end, epsabs=1e-12 * reached[-1], epsrel=1e-11, limit=100, full_output=True)[:2]
        for start, end in pairwise(splits)
    ]
    total, error = np.sum(panels, axis=0)
    return float(total), float(error), float(reached[-1])
