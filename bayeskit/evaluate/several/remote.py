"""Show, by bounds over boxes, that a function has no weight where the quadrature of its mean did not go."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Abs, Add, Expr, Max, Piecewise, S, Symbol, log

from bayeskit.compile.logarithms import log_of
from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.several.surface import Surface
from bayeskit.evaluate.several.survey import Frontier, spans
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.evaluate.values import Values

_NEGLIGIBLE, _NOTICEABLE = 20.0, 17.0  # nats below the integral
_SMALL, _POINT = 0.25, 1e-9  # a box's longest side, in orders of magnitude
_MOST_BOXES = 500_000
_MOST_POLES = 500  # boxes; more than these lie along a curve
_ASKEW = np.array([0.8, 0.53, 0.28])


def far_off() -> ConvergenceError:
    """The refusal of a mean that the bulk does not settle."""
    return ConvergenceError("this mean depends on values far from the posterior's mass, and may be infinite.")


def require_nothing_beyond(
    terrain: Terrain,
    function: Expr,
    values: Values,
    covered: Mapping[Symbol, tuple[float, float]],
    log_size: float,
) -> None:
    """Raise unless the function's size times the density is negligible outside the ranges covered."""
    surface = Surface(_weighted(terrain.integrand, function), values, terrain.surface.axes)
    level = log_size - terrain.surface.constant
    is_polynomial = function.is_polynomial(*terrain.integrand.unknowns)
    frontier = Frontier(surface, *_outside(terrain, covered), _MOST_BOXES // (10 if is_polynomial else 1))
    for boxes, bounds, lowest in frontier:
        if (np.isfinite(lowest) & (lowest > level - _NOTICEABLE)).any():
            raise far_off()
        sides = spans(surface.axes, boxes.lows, boxes.highs).max(axis=1)
        poles = np.isposinf(bounds) & (sides < _SMALL)
        if _diverges_about(surface, boxes.points[poles & (sides < _POINT)]):
            raise far_off()
        # Whether a pole along a curve has an integral shows on any line across it, which the probes try.
        is_settled = poles if poles.sum() > _MOST_POLES else sides < _POINT
        frontier.refine(~is_settled, bounds, level - _NEGLIGIBLE)
    # Far along a heavy-tailed ridge no box is thin enough. A polynomial hides nothing there from the probes.
    if frontier.is_spent and not is_polynomial:
        raise ConvergenceError(
            "this mean could not be shown to be finite: its function cannot be bounded far from the mass."
        )


def require_fading(terrain: Terrain, function: Expr, values: Values, points: Any) -> None:
    """Raise if the function's size times the density rises again along a ray through any of the points."""
    with suppress(ModelError):  # The function may be one that cannot be compiled.
        surface = Surface(_weighted(terrain.integrand, function), values, terrain.surface.axes)
        middle, level = points.mean(axis=0), np.fmax.reduce(surface.heights(points))
        if any((surface.heights(middle + far * (points - middle)) > level).any() for far in (1e2, 1e4, 1e6)):
            raise far_off()


def _outside(terrain: Terrain, covered: Mapping[Symbol, tuple[float, float]]) -> tuple[Any, Any]:
    """The boxes, in t, that hold all that lies outside some ranges."""
    whole, boxes = np.array([axis.reach for axis in terrain.surface.axes]).T, []
    for x, ends in covered.items():
        k, gap = terrain.integrand.unknowns.index(x), terrain.axis(x).whole / 2
        below, above = whole.copy(), whole.copy()
        below[1, k], above[0, k] = terrain.axis(x).t_of_x(np.add(ends, [-gap, gap]))
        boxes += [box for box in (below, above) if box[1, k] - box[0, k] > 1e-9 * abs(box[0, k])]
        whole[:, k] = np.clip([below[1, k], above[0, k]], *whole[:, k])
    lows, highs = np.reshape(boxes, (-1, *whole.shape)).transpose(1, 0, 2)
    return lows, highs


def _diverges_about(surface: Surface, poles: Any) -> bool:
    """Whether the surface rises towards one of some points as fast as the volume about it shrinks."""
    size = poles.shape[1]
    if not len(poles):
        return False
    step = _ASKEW[:size] * np.maximum(np.abs(poles), 1)
    near, far = (surface.heights(poles + distance * step) for distance in (1e-6, 1e-5))
    return bool((near - far > (size - 0.05) * np.log(10)).any())


@lru_cache(maxsize=256)
def _weighted(integrand: Integrand, function: Expr) -> Integrand:
    varying = integrand.log_density.as_independent(*integrand.unknowns, as_Add=True)[1]
    return replace(integrand, log_density=varying + _log_size(function))


def _log_size(function: Expr) -> Expr:
    """A bound on the log of a function's size, which does not overflow where the function does."""
    if function.is_Add and not function.is_polynomial():
        return Max(*map(_log_size, function.args), evaluate=False) + log(len(function.args))
    if function.is_Mul:
        return Add(*map(_log_size, function.args))
    if function.is_Pow and function.exp.is_positive:
        return function.exp * _log_size(function.base)
    if isinstance(function, Piecewise):
        return Piecewise(*((_log_size(piece), where) for piece, where in function.args), evaluate=False)
    return S.NegativeInfinity if function == 0 else log_of(Abs(function))
