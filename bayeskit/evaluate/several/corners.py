"""Where a formula's features begin, end or turn a corner, as one unknown moves.

Each separate part of an event has a first and a last value of the unknown. There its boundary is tangent to
the other axes, or meets another boundary. Such points are isolated, as is the top of a bump, so interval
arithmetic closes in on them quickly. With a panel's edge at each, nothing can lie between the nodes.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sympy import And, Basic, Expr, Symbol

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE, Node, added, times
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.boxes import Bounds
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.features import features_of

_FINEST = 1e-12  # in u
_MOST_BOXES, _MOST_IN_A_ROW = 4000, 100
_WIDEST_DOUBT = 1e-3  # in u

#: An unknown's axis, and a range of u.
Region = tuple[Axis, float, float]


class _System(NamedTuple):
    """Functions that are all zero at a corner. That of a jump must be found; a ridge need have none."""

    bounds: Bounds
    unknowns: tuple[Symbol, ...]
    is_of_jumps: bool


def corners(
    formula: Basic,
    support: tuple[Basic, ...],
    regions: Mapping[Symbol, Region],
    values: Mapping[str, Any],
    outer: Mapping[str, Any],
) -> Iterator[tuple[int, Any]]:
    """Rows, each with the places in u of some corners along the first unknown of ``regions``.

    ``outer`` has a value in each row for the unknowns that are held fixed.
    """
    try:
        systems = _systems(formula, support, tuple(regions))
    except NotCompilable as error:
        raise ConvergenceError(
            f"an event in several unknowns cannot hold the function {error.args[0]}."
        ) from None
    sides = {}
    for y, (axis, start, end) in regions.items():
        sides[f"start of {y}"], sides[f"end of {y}"] = axis.point(np.array([start, end]))[0]
    for system in systems:
        rows, spans = _zeros(system, regions, ChainMap(sides, values), outer)  # type: ignore[arg-type]
        for row in np.unique(rows):
            starts, ends = _merged(spans[rows == row])
            if system.is_of_jumps and (ends - starts > _WIDEST_DOUBT).any():
                raise ConvergenceError(
                    "the places where this formula jumps are too intricate to integrate over."
                )
            is_point, is_band = ends - starts < 1e3 * _FINEST, ends - starts <= _WIDEST_DOUBT
            yield (
                row,
                np.r_[(starts + ends)[is_band] / 2, starts[is_band & ~is_point], ends[is_band & ~is_point]],
            )


@lru_cache(maxsize=128)
def _systems(formula: Basic, support: tuple[Basic, ...], unknowns: tuple[Symbol, ...]) -> list[_System]:
    (x, *others), features, lowered = unknowns, features_of(formula, unknowns), Lowering()
    found = []
    for crest in (crest for crest in features.crests if crest.has(x)):
        held = tuple(filter(crest.has, unknowns))
        slopes = [derivative(lowered(crest), lowered(y), ONE) for y in held]
        found.append(_System(Bounds(slopes, held), held, False))
    own = features.jumps + features.bends
    # A lone jump or bend that is tied to no inner unknown needs an edge too, if only for speed.
    if features.cut_plainly(unknowns):
        own = tuple(cut for cut in features.bends if not cut.has(*others))
    limits = [y - Symbol(f"{end} of {y}", real=True) for y in others for end in ("start", "end")]
    for chosen in _choices(own, (*features_of(And(*support), unknowns).jumps, *limits), unknowns):
        held, nodes = (x, *(y for y in others if any(f.has(y) for f in chosen))), list(map(lowered, chosen))
        minors = [
            _determinant([[derivative(node, lowered(y), ONE) for y in columns] for node in nodes])
            for columns in combinations(held[1:], len(chosen))
        ]
        found.append(_System(Bounds(nodes + minors, held), held, set(chosen).isdisjoint(features.bends)))
    return found


def _choices(
    own: Sequence[Expr], more: Sequence[Expr], unknowns: Sequence[Symbol]
) -> Iterator[Sequence[Expr]]:
    """Sets of boundaries, one of them the formula's own, that can meet in a point along the first unknown."""
    every = list(dict.fromkeys((*own, *more)))
    for chosen in (each for size in range(len(unknowns)) for each in combinations(every, size + 1)):
        held = [y for y in unknowns if any(f.has(y) for f in chosen)]
        is_parallel = any(not (f - g).has(*unknowns) for f, g in combinations(chosen, 2))
        if chosen[0] in own and unknowns[0] in held and len(chosen) <= len(held) and not is_parallel:
            yield chosen


def _determinant(rows: Sequence[Sequence[Node]]) -> Node:
    if len(rows) == 1:
        return rows[0][0]
    return added([times(rows[0][0], rows[1][1]), -times(rows[0][1], rows[1][0])])


def _zeros(
    system: _System, regions: Mapping[Symbol, Region], values: Mapping[str, Any], outer: Mapping[str, Any]
) -> tuple[Any, Any]:
    """Spans of the first unknown outside which the functions are not all zero, and the row of each."""
    axes, starts, ends = zip(*(regions[y] for y in system.unknowns), strict=True)
    size, rows = len(axes), np.arange(max(map(len, outer.values()), default=1))
    boxes, most = np.tile([starts, ends], (len(rows), 1, 1)), _MOST_BOXES + _MOST_IN_A_ROW * len(rows)

    def may_vanish(rows: Any, boxes: Any) -> Any:
        x = np.stack([axis.point(boxes[..., k])[0] for k, axis in enumerate(axes)], axis=-1)
        x = x + 1e-15 * np.abs(x) * [[-1], [1]]
        known = ChainMap({name: column[rows] for name, column in outer.items()}, values)  # type: ignore[arg-type]
        low, high = system.bounds(known, x[:, 0], x[:, 1])
        return ~((low > 0) | (high < 0)).any(axis=0)

    done = []
    while 0 < len(boxes) < most:
        halves = np.tile(boxes, (size, 2, 1, 1, 1))
        for k in range(size):
            halves[k, 0, :, 1, k] = halves[k, 1, :, 0, k] = boxes[..., k].mean(axis=1)
        live = may_vanish(np.tile(rows, 2 * size), halves.reshape(-1, 2, size)).reshape(size, 2, -1)
        # The cut that leaves the fewest halves, and of those the one across the longest side.
        widths, each = (boxes[:, 1] - boxes[:, 0]).T, np.arange(len(boxes))
        best = np.where(widths > _FINEST, live.sum(axis=1) - widths / (2 * widths.max(axis=0)), 3).argmin(0)
        kept = live[best, :, each]
        rows, boxes = rows[np.nonzero(kept)[0]], halves[best, :, each][kept]
        thin = boxes[:, 1, 0] - boxes[:, 0, 0] <= _FINEST
        done.append((rows[thin], boxes[thin]))
        rows, boxes = rows[~thin], boxes[~thin]
    rows, boxes = map(np.concatenate, zip(*done, (rows, boxes), strict=True))
    return rows, boxes[..., 0]


def _merged(spans: Any) -> tuple[Any, Any]:
    """The union of some intervals, with gaps that are no wider than their neighbours closed."""
    starts, ends = spans[np.argsort(spans[:, 0])].T
    widths, ends = ends - starts, np.maximum.accumulate(ends)
    is_last = np.append(starts[1:] - ends[:-1] > 8 * np.minimum(widths[1:], widths[:-1]), True)
    return starts[np.roll(is_last, 1)], ends[is_last]
