"""The joint mode of one problem, which may lie on a kink or an edge."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several.peak import Peak, climb
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.options import options

_IDLE_CLIMBS = 8  # in a row that find no new peak, after which the boxes left are taken to lie on a ridge
_MOST_CLIMBS = 500
_MOST_SWEEPS = 200


def summit(terrain: Terrain) -> Peak:
    """The highest peak. Of tied ones it is the first, in the order of the unknowns."""
    if terrain.peak is not None:
        return _polished(terrain, terrain.peak)
    if any(space.lattice for space in terrain.integrand.spaces):
        raise ModelError(
            "the joint mode of discrete and continuous unknowns is not computed. Use the marginals."
        )
    boxes, peaks = terrain.survey, list[Peak]()
    left = np.flatnonzero(boxes.heights > boxes.heights.max() - 5)
    idle = 0
    while len(left) and idle < _IDLE_CLIMBS:
        if len(peaks) == _MOST_CLIMBS:
            raise ConvergenceError("the joint density has too many peaks to find the highest.")
        start = boxes.points[left[boxes.heights[left].argmax()]]
        peak = climb(terrain.surface, start)
        peaks.append(_polished(terrain, peak))
        is_known = any(np.allclose(each.point, peaks[-1].point, 1e-6) for each in peaks[:-1])
        idle = idle + 1 if is_known or not peak.sharp else 0
        # The boxes on this hill need no climb of their own.
        offsets = boxes.points[left] - peak.point
        expected = peak.height - np.einsum("ij,jk,ik->i", offsets, peak.precision, offsets) / 2
        left = left[(boxes.heights[left] > expected + 0.5) & (boxes.points[left] != start).any(axis=1)]
    if np.isnan([peak.height for peak in peaks]).any():
        raise ConvergenceError("the joint density has no value at its highest point, which lies on an edge.")
    top = max(peak.height for peak in peaks)
    return min((peak for peak in peaks if peak.height >= top - 1e-9), key=lambda peak: tuple(peak.point))


def _polished(terrain: Terrain, peak: Peak) -> Peak:
    """The top of the hill on which a climb ended."""
    if peak.sharp:
        return peak
    integrand = terrain.integrand
    edges = (list(filter(relation.has, integrand.unknowns)) for relation in integrand.support)
    if all(len(tied) < 2 for tied in (*terrain.surface.kinks, *edges)):
        return _along_the_axes(terrain, peak.point.copy())
    if len(integrand.unknowns) == 2:
        return _along_the_ridge(terrain, peak.point)
    raise _on_a_kink()


def _along_the_axes(terrain: Terrain, point: Any) -> Peak:
    """Maximise exactly along each unknown in turn, which copes with kinks and ends along the axes."""
    integrand, surface = terrain.integrand, terrain.surface
    for _ in range(_MOST_SWEEPS):
        moved = []
        for k, x in enumerate(integrand.unknowns):
            others = {y.name: value for y, value in zip(integrand.unknowns, point, strict=True) if y != x}
            line = Posterior(integrand.conditional(x)[0], terrain.values.with_(others))
            before, point[k] = point[k], line.mode()
            if abs(point[k] - before) > 1e-9 * np.subtract(*line.quantile([0.75, 0.25])):
                moved.append(k)
        if not moved:
            peak = climb(surface, point)
            return peak if peak.sharp else _blunt(point, surface.heights(point[None])[0])
        point = climb(surface, point, np.array(moved)).point
    raise _on_a_kink()


def _along_the_ridge(terrain: Terrain, point: Any) -> Peak:
    """For two unknowns: maximise exactly over the second, and close in on the best value of the first."""
    first, second = terrain.integrand.unknowns
    measure, axis, spread = (
        terrain.integrand.conditional(second)[0],
        terrain.axis(first),
        terrain.bulk(first)[1],
    )
    width = 4 * spread
    for _ in range(14):
        trials = np.clip(point[0] + width * np.linspace(-1, 1, 17), axis.lower, axis.upper)
        values = replace(terrain.values.with_({first.name: trials}), shape=trials.shape)
        with options(on_error="nan"):
            points = np.column_stack([trials, Posterior(measure, values).mode()])
        heights = np.fmax(terrain.surface.heights(points), -np.inf)
        point, best = points[heights.argmax()], heights.argmax()
        if 0 < best < len(trials) - 1 or point[0] in (axis.lower, axis.upper):
            width /= 8
    if not np.isfinite(heights[best]) or width > 1e-8 * spread:
        raise _on_a_kink()
    return _blunt(point, heights[best])


def _blunt(point: Any, height: float) -> Peak:
    return Peak(point, height, np.zeros((len(point), len(point))), False)


def _on_a_kink() -> ConvergenceError:
    return ConvergenceError(
        "the joint mode lies on a kink or an edge that ties the unknowns, and cannot be located."
    )
