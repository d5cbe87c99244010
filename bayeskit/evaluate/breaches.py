"""Search a region for a point at which a formula is negative.

Boxes in which interval arithmetic shows that it is not are dropped. The rest are halved, the worst first.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sympy import Add, And, Expr

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE
from bayeskit.compile.lower import Lowering
from bayeskit.derive.elimination import Integrand
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.boxes import Bounds, middles
from bayeskit.evaluate.expression import evaluator

_FARTHEST = 1e100
_ROUNDING = 1e-12  # 0.6 + 0.4 may be above one in doubles
_UNDERFLOW = -745.0  # the log of the least density that doubles hold
_SLIVER = 1e-6  # the volume that may stay unsettled, as it does beside a point where a formula is 0/0
_ROUNDS = 70  # for each unknown
_MOST_BOXES = 1 << 15  # at a time
_ROWS, _FEW_ROWS = 1 << 10, 4  # searched together at first, and again if that leaves doubt

Columns = Mapping[str, Any]


class Findings(NamedTuple):
    """For each row, a point at which the formula is negative or else NaN, and whether doubt remains."""

    points: Any
    is_open: Any


class Search:
    """One formula, compiled to be searched wherever a density is not zero."""

    def __init__(self, gap: Expr, region: Integrand) -> None:
        self._gap, self._spaces, lowered = gap, region.spaces, Lowering()
        log_density = Add(region.log_density, *(space.log_density for space in region.spaces))
        nodes = list(map(lowered, (gap, log_density, And(*region.support))))
        slopes = [derivative(nodes[0], lowered(x), ONE) for x in region.unknowns]
        self._bounds, self._slopes = Bounds(nodes, region.unknowns), Bounds(slopes, region.unknowns)
        self._whole = np.array([space.lattice for space in region.spaces])

    def __call__(self, known: Columns, size: int) -> Findings:
        """Search each row of the other symbols' values."""
        points, is_open = np.empty((size, len(self._spaces))), np.empty(size, bool)

        def search(rows: Any) -> None:
            with np.errstate(all="ignore"):
                points[rows], is_open[rows] = self._search(_taken(known, rows), len(rows))

        for start in range(0, size, _ROWS):
            search(np.arange(start, min(start + _ROWS, size)))
        doubtful = np.flatnonzero(is_open & (size > _FEW_ROWS))
        for start in range(0, len(doubtful), _FEW_ROWS):
            search(rows := doubtful[start : start + _FEW_ROWS])
            if is_open[rows].any():
                break
        return Findings(points, is_open)

    def _search(self, known: Columns, size: int) -> Findings:
        ends = [
            [elementwise(end)(known) + np.zeros(size) for end in (s.lower, s.upper)] for s in self._spaces
        ]
        lows, highs = np.clip(ends, -_FARTHEST, _FARTHEST).transpose(1, 2, 0)
        row, points, unsettled = np.arange(size), np.full(lows.shape, np.nan), np.zeros(size)
        sides = np.arange(len(self._spaces))
        for turn in range(_ROUNDS * len(sides)):
            least, matters = self._least(_taken(known, row), lows, highs)
            live = np.flatnonzero((least < -_ROUNDING) & np.isnan(points[row, 0]))
            live = live[np.lexsort((least[live], ~matters[live], row[live]))]
            rank = np.arange(len(live)) - np.searchsorted(row[live], row[live])
            is_hopeful = matters[live] & (unsettled[row[live]] <= _SLIVER)
            has_room = rank < _MOST_BOXES // np.maximum(size, np.where(is_hopeful, _FEW_ROWS, _ROWS // 8))
            left = live[~has_room & matters[live]]
            np.add.at(unsettled, row[left], (highs[left] - lows[left] + self._whole).prod(axis=1))
            if not len(live := live[has_room]):
                break
            row, lows, highs = row[live], lows[live], highs[live]
            centres = np.where(self._whole, np.floor(middles(lows, highs)), middles(lows, highs))
            failing = self._fails(_taken(known, row), centres)
            points[row[failing]] = centres[failing]
            cut, row = sides == turn % len(sides), np.tile(row, 2)
            lows = np.vstack([lows, np.where(cut, centres + self._whole, lows)])
            highs = np.vstack([np.where(cut, centres, highs), highs])
        return Findings(points, (unsettled > _SLIVER) & np.isnan(points[:, 0]))

    def _least(self, known: Columns, lows: Any, highs: Any) -> tuple[Any, Any]:
        """A lower bound on the formula in each box, and whether a failure to settle that box would matter.

        It would not where the formula or the density leaves the range of doubles, nor on the region's edge.
        """
        (_, _, wholly_inside), (_, density, inside) = self._bounds(known, lows, highs)
        is_empty = (density == -np.inf) | (inside == 0) | (lows > highs).any(axis=1)
        gentlest, steepest = (slopes.T for slopes in self._slopes(known, lows, highs))
        # Along a side where it only rises or falls, it is least at an end.
        rising, falling = gentlest >= 0, (steepest <= 0) & ~(gentlest >= 0)
        lows, highs = np.where(falling, highs, lows), np.where(rising, lows, highs)
        sway = np.where(highs > lows, np.maximum(-gentlest, steepest) * (highs - lows) / 2, 0).sum(axis=1)
        at_centre = self._bounds(known, (lows + highs) / 2, (lows + highs) / 2)[0][0]
        least = np.fmax(np.fmax(self._bounds(known, lows, highs)[0][0], at_centre - sway), -np.inf)
        matters = np.isfinite(least) & ~(density < _UNDERFLOW) & (wholly_inside == 1)
        return np.where(is_empty, np.inf, least), matters

    def _fails(self, known: Columns, points: Any) -> Any:
        _, (gap, density, inside) = self._bounds(known, points, points)
        if (failing := (gap < -_ROUNDING) & (density > -np.inf) & (inside != 0)).any():
            # Those bounds take no account of rounding.
            at = {**known, **{s.variable.name: x for s, x in zip(self._spaces, points.T, strict=True)}}
            failing[failing] = evaluator(self._gap, 1.0)(_taken(at, failing)) < -_ROUNDING
        return failing


def _taken(columns: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in columns.items()}
