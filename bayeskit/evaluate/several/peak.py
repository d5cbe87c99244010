"""Newton's method for the peak of a density of several unknowns."""

from typing import Any, NamedTuple

import numpy as np

from bayeskit.evaluate.several.surface import Surface

_MOST_STEPS = 200
_LENGTHS = np.array([1, *0.25 ** np.arange(1, 30)])[:, None]
_FLAT = 1e-13  # of the largest curvature, once the units are scaled away


class Peak(NamedTuple):
    """Where a climb ended.

    Attributes
    ----------
    precision
        Minus the Hessian there.
    sharp
        Whether the climb converged as Newton's does at a smooth, strict maximum. On a ridge that rises
        for ever the gradient also fades, but the curvature never settles.
    """

    point: Any
    height: float
    precision: Any
    sharp: bool

    @property
    def covariance(self) -> Any:
        """That of the Laplace approximation."""
        root = self.root
        return root @ root.T

    @property
    def root(self) -> Any:
        """A matrix ``S`` for which the covariance is ``S Sᵀ``. Curvatures are taken as positive."""
        units, curvatures, directions = _spectrum(self.precision)
        return units[:, None] * directions / np.sqrt(np.maximum(np.abs(curvatures), _FLAT))


def _spectrum(precision: Any) -> tuple[Any, Any, Any]:
    diagonal = np.abs(precision.diagonal())
    units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    return (units, *np.linalg.eigh(precision * units * units[:, None]))


def climb(surface: Surface, start: Any, free: Any = None) -> Peak:
    """Climb from a point, moving only the ``free`` unknowns if some are named."""
    point, before = np.array(start, float), None
    free = np.arange(len(point)) if free is None else free
    for _ in range(_MOST_STEPS):
        height, gradient, hessian = surface.derivatives(point)
        gradient, precision = gradient[free], -hessian[free][:, free]
        if not (np.isfinite(height) and np.isfinite(precision).all() and np.isfinite(gradient).all()):
            return Peak(point, height, np.eye(len(free)), False)
        units, curvatures, directions = _spectrum(precision)
        step = units * (
            directions @ (directions.T @ (units * gradient) / np.maximum(np.abs(curvatures), _FLAT))
        )
        gain, noise = gradient @ step, 1e-15 * abs(height)
        volume = np.log(np.abs(curvatures / units**2)).sum()
        if gain < 1e-9 + noise and before is not None:
            sharp = curvatures[0] > 10 * _FLAT and abs(volume - before) < 1e-2
            point[free] += step * sharp
            return Peak(point, height, precision, bool(sharp))
        trials, before = np.tile(point, (len(_LENGTHS), 1)), volume
        trials[:, free] += _LENGTHS * step
        heights = np.nan_to_num(surface.heights(trials), nan=-np.inf, neginf=-np.inf)
        is_close = gain < 1e-3 + noise and heights[0] >= height - 1e-12 - 10 * noise
        best = 0 if is_close else np.argmax(heights)
        if not (is_close or heights[best] > height):
            break
        point = trials[best]
    return Peak(point, height, precision, False)


def never_falls(surface: Surface, peak: Peak, start: Any) -> bool:
    """Whether a concave log-density stays level along the way it climbed, or its flattest direction."""
    units, _, directions = _spectrum(peak.precision)
    flattest = units * directions[:, 0]
    rays = np.array([peak.point - start, flattest, -flattest, *np.eye(len(start)), *-np.eye(len(start))])
    rays = rays[rays.any(axis=1)]
    reach = np.where(np.arange(len(rays)) < len(rays) - 2 * len(start), 1e6, 1e100)[:, None]
    return bool((surface.heights(peak.point + reach * rays) > peak.height - 1e-3).any())
