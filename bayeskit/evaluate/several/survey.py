"""Find all the mass of a density of two or three unknowns, by bounding it over boxes.

A box is dropped only when interval arithmetic shows its mass to be negligible. It is kept once its bound is
near the values seen in it, so that no peak can hide there. Any other box is halved, the highest bounds first.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayeskit.errors import ConvergenceError, DataError, ImproperPosteriorError
from bayeskit.evaluate.boxes import middles
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.surface import Surface

_NEGLIGIBLE = 28.0  # nats below the heaviest box
_WORTH_SEEING = 20.0
SMOOTH = 4.0  # nats between a box's bound and its lowest value, near the top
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
        low, high = self.lows[middle, k], self.highs[middle, k]
        width = max(self.highs[right, k] - self.lows[left, k], high - low)
        axis = axis._replace(centre=(low + high) / 2, scale=width / 2)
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

    def reaches_the_limits(self, axes: Sequence[Axis]) -> bool:
        """Whether the density has not begun to fade where doubles end."""
        start, end = np.array([axis.reach for axis in axes]).T
        is_open = np.array([np.isinf(axis[:2]) | (not axis.whole) for axis in axes]).T
        outermost = (((self.lows <= start) & is_open[0]) | ((self.highs >= end) & is_open[1])).any(axis=1)
        return bool((self.masses[outermost] > self.masses.max() - 3).any())


class Frontier:
    """The boxes that are still to be examined. Going through it gives them in rounds, highest bounds first.

    A round is the boxes, the bound on each one's log-mass, and its log-mass at the lowest value seen in it.
    """

    def __init__(self, surface: Surface, lows: Any, highs: Any, most: int = _MOST_BOXES) -> None:
        self._surface, self._lows, self._highs = surface, lows, highs
        self._waiting = np.empty((0, 2 * lows.shape[1] + 1))
        self._budget = min(most, max(_MOST_WORK // surface.observations, _MOST_BOXES // 50))
        self._per_round = int(np.clip(_MOST_WORK // 10_000 // surface.observations, 16, 1024))

    def __iter__(self) -> Iterator[tuple[Survey, Any, Any]]:
        while len(self._lows) and not self.is_spent:
            self._budget -= len(self._lows)
            yield _examined(self._surface, self._lows, self._highs)

    @property
    def is_spent(self) -> bool:
        """Whether the boxes that are left are more than the budget allows."""
        return len(self._lows) > self._budget

    def refine(self, chosen: Any, bounds: Any, negligible: float) -> None:
        """Have some boxes of this round halved. Any box with a negligible bound is dropped."""
        chosen = chosen & _can_be_cut(self._surface.axes, self._lows, self._highs).any(axis=1)
        waiting = np.vstack([self._waiting, np.column_stack([self._lows, self._highs, bounds])[chosen]])
        waiting = waiting[waiting[:, -1] > negligible]
        count = max(self._per_round, len(waiting) // 16)
        if len(waiting) > count:
            waiting = waiting[np.argpartition(-waiting[:, -1], count)]
        self._lows, self._highs = _halves(self._surface, *np.hsplit(waiting[:count, :-1], 2))
        self._waiting = waiting[count:]


def survey(surface: Surface) -> Survey:
    """The boxes that together hold all but a negligible part of the mass."""
    axes, kept, heaviest = surface.axes, [], -np.inf
    frontier = Frontier(surface, *np.array([axis.reach for axis in axes]).T[:, None])
    for boxes, bounds, lowest in frontier:
        smooth = bounds - lowest < SMOOTH
        heaviest = max(heaviest, np.max(lowest, where=smooth, initial=-np.inf))
        # Lighter boxes need less care.
        done = smooth | (bounds - lowest < SMOOTH + (heaviest - bounds) / 2)
        done |= ~_can_be_cut(axes, boxes.lows, boxes.highs).any(axis=1)
        boxes = boxes._replace(masses=np.fmin(boxes.masses, bounds))
        kept.append(boxes.take(done & (bounds > heaviest - _NEGLIGIBLE)))
        frontier.refine(~done, bounds, heaviest - _NEGLIGIBLE)
    found = Survey(*map(np.concatenate, zip(*kept, strict=True)))
    found = found.take(found.masses > heaviest - _NEGLIGIBLE)
    if len(found.masses) and found.reaches_the_limits(axes):
        raise ImproperPosteriorError(
            f"the joint density of {_listed(surface)} does not fade towards the ends of its support, so its "
            f"integral is infinite. Use proper priors."
        )
    if frontier.is_spent:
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


def _in_x(axes: Sequence[Axis], lows: Any, highs: Any) -> Any:
    """The low ends, the middles and the high ends of some boxes."""
    t = np.stack([lows, middles(lows, highs), highs])
    x = np.stack([axis.x_of_t(t[..., k]) for k, axis in enumerate(axes)], axis=-1)
    for k in np.flatnonzero(_whole(axes)).tolist():
        low, high = np.ceil(x[0, :, k]), np.floor(x[2, :, k])
        x[..., k] = low, np.maximum(np.minimum(np.floor(x[1, :, k]), high - 1), low), high
    return x


def _whole(axes: Sequence[Axis]) -> Any:
    return np.array([axis.whole for axis in axes])


def spans(axes: Sequence[Axis], lows: Any, highs: Any) -> Any:
    """The sides in orders of magnitude."""
    return np.where([axis.is_line for axis in axes], np.arcsinh(highs) - np.arcsinh(lows), highs - lows)


def _can_be_cut(axes: Sequence[Axis], lows: Any, highs: Any) -> Any:
    low, middle, high = _in_x(axes, lows, highs)
    return (low < middle + _whole(axes) / 2) & (middle + _whole(axes) / 2 < high)


def _halves(surface: Surface, lows: Any, highs: Any) -> tuple[Any, Any]:
    """Each box cut across the side that does most to loosen its bound. A very long side counts for more."""
    axes, size = surface.axes, lows.shape[1]
    if not len(lows):
        return lows, highs
    low, middle, high = _in_x(axes, lows, highs)
    flat = np.eye(size + 1, size, dtype=bool)[:, None]
    tops, sways = surface.bounds(*(np.where(flat, middle, end).reshape(-1, size) for end in (low, high)))
    tops, sides = tops.reshape(size + 1, -1), spans(axes, lows, highs)
    sways = np.fmin(sways[-len(lows) :], SMOOTH)
    looseness = np.abs(tops[-1] - tops[:-1]).T + sways
    shares = looseness / looseness.max(axis=1, keepdims=True)
    urge = sides + np.where((sides > 2).any(axis=1, keepdims=True), 100 * sides * shares, looseness)
    urge = np.where(np.isfinite(urge).all(axis=1, keepdims=True), urge, sides)
    urge = np.where(_can_be_cut(axes, lows, highs), urge, -1)
    cut, centres = np.arange(size) == urge.argmax(axis=1)[:, None], middles(lows, highs)
    for k in np.flatnonzero(_whole(axes)).tolist():
        centres[:, k] = axes[k].t_of_x(middle[:, k] + 0.5)
    return np.vstack([lows, np.where(cut, centres, lows)]), np.vstack([np.where(cut, centres, highs), highs])


def _examined(surface: Surface, lows: Any, highs: Any) -> tuple[Survey, Any, Any]:
    axes, size = surface.axes, lows.shape[1]
    x, places = _in_x(axes, lows, highs), np.array([(1,) * size, *product((0, 2), repeat=size)])
    points = x[places, :, np.arange(size)].transpose(0, 2, 1)
    heights = surface.heights(points.reshape(-1, size)).reshape(points.shape[:2])
    heights = np.fmax(heights, -np.inf)
    top, sways = surface.bounds(x[0], x[2])
    # A density of zero is the edge of the support only in a small box. In a large one it may be an overflow.
    is_small = (sways.sum(axis=1) < SMOOTH) | (spans(axes, lows, highs) < 0.02).all(axis=1)
    lowest = np.min(heights, axis=0, where=(heights > -np.inf) | ~is_small, initial=np.inf)
    # The density in t varies with the volume element too.
    stretch = sum(
        np.abs(axis.log_slope(highs[:, k]) - axis.log_slope(lows[:, k]))
        for k, axis in enumerate(axes)
        if not axis.whole
    )
    log_volume = np.log(x[2] - x[0] + _whole(axes)).sum(axis=1)
    lowest = np.where(np.isfinite(lowest), lowest + log_volume - stretch, -np.inf)
    best = (heights.argmax(axis=0), np.arange(len(lows)))
    boxes = Survey(
        lows, highs, np.maximum(heights[0] + log_volume, lowest), heights[best], points[best], sways
    )
    return boxes, np.nan_to_num(top + log_volume, nan=-np.inf, posinf=np.inf, neginf=-np.inf), lowest
