"""Find all the mass of a density of two or three unknowns, by bounding it over boxes.

A box is dropped only when interval arithmetic shows its mass to be negligible. It is kept once its bound is
near the values seen in it, so that no peak can hide there. Any other box is halved, the highest bounds first.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayeskit.errors import ConvergenceError, DataError, ImproperPosteriorError
from bayeskit.evaluate.boxes import middles
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.surface import Surface

_NEGLIGIBLE = 28.0  # nats below the heaviest box
_WORTH_SEEING = 20.0
_SMOOTH = 4.0  # nats between a box's bound and its lowest value, near the top
_MOST_BOXES = 600_000
_MOST_WORK = 200_000_000  # boxes times observations
_BOXES_PER_PANEL = 12


class Survey(NamedTuple):
    """The boxes that hold the mass, in t, each with its log-mass and its highest point."""

    lows: Any
    highs: Any
    masses: Any
    heights: Any
    points: Any
    sways: Any

    def take(self, which: Any) -> "Survey":
        """Some of the boxes."""
        return Survey(*(field[which] for field in self))

    def placed(self, axis: Axis, k: int) -> tuple[Axis, Any]:
        """The axis of one unknown, stretched about its mass, and first panels that see every box."""
        order = np.argsort(self.lows[:, k] + self.highs[:, k])
        shares = np.cumsum(np.exp(self.masses[order] - self.masses.max()))
        left, middle, right = order[np.searchsorted(shares, shares[-1] * np.array([0.2, 0.5, 0.8]))]
        centre, width = (
            (self.lows[middle, k] + self.highs[middle, k]) / 2,
            self.highs[right, k] - self.lows[left, k],
        )
        axis = axis._replace(
            centre=centre, scale=max(width, self.highs[middle, k] - self.lows[middle, k]) / 2
        )
        lows, highs = axis.u_of_t(self.lows[:, k]), axis.u_of_t(self.highs[:, k])
        edges = np.linspace(lows.min(), highs.max(), 5)
        heavy = self.masses > self.masses.max() - _WORTH_SEEING
        lows, highs = lows[heavy], highs[heavy]
        # A box was narrower than it need be along a side on which the density hardly changes.
        widths = (highs - lows) / np.clip(np.nan_to_num(self.sways[heavy, k], nan=1), 1e-3, 1)
        for _ in range(200):
            finest = np.full(len(edges) - 1, np.inf)
            for ends in (lows, highs):
                np.minimum.at(finest, np.clip(np.searchsorted(edges, ends) - 1, 0, len(finest) - 1), widths)
            coarse = np.diff(edges) > _BOXES_PER_PANEL * np.maximum(finest, 1e-14)
            if not coarse.any():
                break
            edges = np.union1d(edges, (edges[:-1] + np.diff(edges) / 2)[coarse])
        return axis, edges

    def reaches_the_limits(self, axes: list[Axis]) -> bool:
        """Whether the density has not begun to fade where doubles end."""
        start, end = np.array([axis.reach for axis in axes]).T
        outermost = ((self.lows <= start) | (self.highs >= end)).any(axis=1)
        return bool((self.masses[outermost] > self.masses.max() - 3).any())


def survey(surface: Surface) -> Survey:
    """The boxes that together hold all but a negligible part of the mass."""
    axes, size = surface.axes, len(surface.axes)
    lows, highs = np.array([axis.reach for axis in axes]).T[:, None]
    kept, waiting, heaviest = [], np.empty((0, 2 * size + 1)), -np.inf
    budget = min(_MOST_BOXES, max(_MOST_WORK // surface.observations, _MOST_BOXES // 50))
    per_round = int(np.clip(_MOST_WORK // 10_000 // surface.observations, 16, 1024))
    while len(lows) and (budget := budget - len(lows)) > 0:
        boxes, bounds, lowest = _examined(surface, lows, highs)
        smooth = bounds - lowest < _SMOOTH
        heaviest = max(heaviest, np.max(lowest, where=smooth, initial=-np.inf))
        # Lighter boxes need less care.
        done = (
            smooth
            | (bounds - lowest < _SMOOTH + (heaviest - bounds) / 2)
            | ~_can_be_cut(axes, lows, highs).any(axis=1)
        )
        kept.append(
            boxes._replace(masses=np.fmin(boxes.masses, bounds)).take(
                done & (bounds > heaviest - _NEGLIGIBLE)
            )
        )
        waiting = np.vstack([waiting, np.column_stack([lows, highs, bounds])[~done]])
        waiting = waiting[waiting[:, -1] > heaviest - _NEGLIGIBLE]
        if len(waiting) > per_round:
            waiting = waiting[np.argpartition(-waiting[:, -1], per_round)]
        lows, highs = _halves(surface, waiting[:per_round, :size], waiting[:per_round, size:-1])
        waiting = waiting[per_round:]
    found = Survey(*map(np.concatenate, zip(*kept, strict=True)))
    found = found.take(found.masses > heaviest - _NEGLIGIBLE)
    if len(found.masses) and found.reaches_the_limits(axes):
        raise ImproperPosteriorError(
            f"the joint density of {_listed(surface)} does not fade towards the ends of its support, so its "
            f"integral is infinite. Use proper priors."
        )
    if budget <= 0:
        raise ConvergenceError(
            f"the mass of {_listed(surface)} could not be located: their density is improper, "
            f"unbounded, or lies along a very narrow ridge. Check the priors, or choose unknowns that are "
            f"less closely tied."
        )
    if not len(found.masses):
        raise DataError(f"the data are impossible for every value of {_listed(surface)}.")
    return found


def _listed(surface: Surface) -> str:
    return " and ".join(x.name for x in surface.integrand.unknowns)


def _in_x(axes: list[Axis], lows: Any, highs: Any) -> Any:
    """The low ends, the middles and the high ends of some boxes."""
    t = np.stack([lows, middles(lows, highs), highs])
    return np.stack([axis.x_of_t(t[..., k]) for k, axis in enumerate(axes)], axis=-1)


def _spans(axes: list[Axis], lows: Any, highs: Any) -> Any:
    """The sides in orders of magnitude."""
    return np.where(
        [np.isinf(axis[:2]).all() for axis in axes], np.arcsinh(highs) - np.arcsinh(lows), highs - lows
    )


def _can_be_cut(axes: list[Axis], lows: Any, highs: Any) -> Any:
    low, middle, high = _in_x(axes, lows, highs)
    return (low < middle) & (middle < high)


def _halves(surface: Surface, lows: Any, highs: Any) -> tuple[Any, Any]:
    """Each box cut across the side that does most to loosen its bound, or first across any very long side."""
    axes, size = surface.axes, lows.shape[1]
    if not len(lows):
        return lows, highs
    low, middle, high = _in_x(axes, lows, highs)
    flat = np.eye(size + 1, size, dtype=bool)[:, None]
    tops, sways = surface.bounds(*(np.where(flat, middle, end).reshape(-1, size) for end in (low, high)))
    tops, spans = tops.reshape(size + 1, -1), _spans(axes, lows, highs)
    looseness = np.abs(tops[-1] - tops[:-1]).T + np.minimum(
        np.nan_to_num(sways[-len(lows) :], nan=_SMOOTH), _SMOOTH
    )
    blind = (spans > 2).any(axis=1) | ~np.isfinite(looseness).all(axis=1)
    urge = np.where(_can_be_cut(axes, lows, highs), np.where(blind[:, None], spans, looseness + spans), -1)
    cut, centres = np.arange(size) == urge.argmax(axis=1)[:, None], middles(lows, highs)
    return np.vstack([lows, np.where(cut, centres, lows)]), np.vstack([np.where(cut, centres, highs), highs])


def _examined(surface: Surface, lows: Any, highs: Any) -> tuple[Survey, Any, Any]:
    """The boxes, the bound on each one's log-mass, and its log-mass at the lowest value seen in it."""
    axes, size = surface.axes, lows.shape[1]
    x, places = _in_x(axes, lows, highs), np.array([(1,) * size, *product((0, 2), repeat=size)])
    points = x[places, :, np.arange(size)].transpose(0, 2, 1)
    heights = surface.heights(points.reshape(-1, size)).reshape(points.shape[:2])
    heights = np.where(np.isnan(heights), -np.inf, heights)
    top, sways = surface.bounds(x[0], x[2])
    # A density of zero is the edge of the support only in a small box. In a large one it may be an overflow.
    is_small = (sways.sum(axis=1) < _SMOOTH) | (_spans(axes, lows, highs) < 0.02).all(axis=1)
    lowest = np.min(heights, axis=0, where=(heights > -np.inf) | ~is_small, initial=np.inf)
    # The density in t varies with the volume element too.
    stretch = sum(
        np.abs(axis.log_slope(highs[:, k]) - axis.log_slope(lows[:, k])) for k, axis in enumerate(axes)
    )
    log_volume = np.log(x[2] - x[0]).sum(axis=1)
    lowest = np.where(np.isfinite(lowest), lowest + log_volume - stretch, -np.inf)
    best = (heights.argmax(axis=0), np.arange(len(lows)))
    boxes = Survey(
        lows, highs, np.maximum(heights[0] + log_volume, lowest), heights[best], points[best], sways
    )
    return boxes, np.nan_to_num(top + log_volume, nan=-np.inf, posinf=np.inf, neginf=-np.inf), lowest
