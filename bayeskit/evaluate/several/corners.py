"""Where an event begins, ends or turns a corner, as one unknown moves.

Each separate part of an event has a first and a last value of the unknown. There its boundary is tangent to
the other axes, or meets another boundary. Such points are isolated, so interval arithmetic closes in on them
quickly, and with a panel's edge at each, no part can lie between the nodes.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from sympy import Basic, Expr, Mul, Symbol, together
from sympy.core.relational import Relational

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE, Node, added, times
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.derive.linear import is_linear
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.boxes import Bounds
from bayeskit.evaluate.several.axis import Axis

_FINEST = 1e-12  # in u
_MOST_BOXES = 4000
_WIDEST_DOUBT = 1e-3  # in u


def is_plain(function: Basic, unknowns: Sequence[Symbol]) -> bool:
    """Whether the function's comparisons cut out only boxes, or one half-space."""
    relations = function.atoms(Relational)
    tied = [r for r in relations if sum(r.has(x) for x in unknowns) > 1]
    return all(is_linear(r.lhs - r.rhs, unknowns) for r in relations) and (not tied or len(relations) == 1)


def _boundaries(parts: Sequence[Basic], unknowns: Sequence[Symbol]) -> list[Expr]:
    """Functions that are zero wherever a comparison can turn over."""
    gaps = (r.lhs - r.rhs for part in parts for r in part.atoms(Relational))
    factors = (factor for gap in gaps for factor in Mul.make_args(together(gap)))
    sides = {f.base if f.is_Pow and f.exp.is_number else f for f in factors if f.has(*unknowns)}
    return sorted({-side if side.could_extract_minus_sign() else side for side in sides}, key=str)


def _determinant(rows: Sequence[Sequence[Node]]) -> Node:
    if len(rows) == 1:
        return rows[0][0]
    return added([times(rows[0][0], rows[1][1]), -times(rows[0][1], rows[1][0])])


@lru_cache(maxsize=128)
def _systems(
    function: Basic, support: tuple[Basic, ...], unknowns: tuple[Symbol, ...], x: Symbol
) -> list[tuple[Bounds, list[int]]]:
    """Sets of functions that are all zero at a corner, each with the places of its unknowns, x first."""
    own, lowered, found = _boundaries([function], unknowns), Lowering(), []
    sides = [y - Symbol(f"{end} of {y}", real=True) for y in unknowns if y != x for end in ("start", "end")]
    for chosen in _choices(own, [*_boundaries(support, unknowns), *sides], len(unknowns)):
        others = [y for y in unknowns if y != x and any(f.has(y) for f in chosen)]
        parallel = any(not (f - g).has(*unknowns) for f, g in combinations(chosen, 2))
        if parallel or len(chosen) > len(others) + 1 or not any(f.has(x) for f in chosen):
            continue
        nodes = [lowered(f) for f in chosen]
        minors = [
            _determinant([[derivative(node, lowered(y), ONE) for y in columns] for node in nodes])
            for columns in combinations(others, len(chosen))
        ]
        found.append((Bounds(nodes + minors, [x, *others]), [unknowns.index(y) for y in (x, *others)]))
    return found


def _choices(own: list[Expr], more: list[Expr], most: int) -> Iterator[tuple[Expr, ...]]:
    every = list(dict.fromkeys(own + more))
    return (c for size in range(most) for c in combinations(every, size + 1) if c[0] in own)


def corners(
    function: Basic,
    support: tuple[Basic, ...],
    regions: Mapping[Symbol, tuple[Axis, float, float]],
    x: Symbol,
    values: Mapping[str, Any],
) -> Any:
    """The corners' places along x, in u. ``regions`` has each unknown's axis, and a range of u."""
    axes, starts, ends = zip(*regions.values(), strict=True)
    known, found = dict(values), [np.empty(0)]
    for y, (axis, start, end) in regions.items():
        known[f"start of {y}"], known[f"end of {y}"] = axis.point(np.array([start, end]))[0]
    try:
        systems = _systems(function, support, tuple(regions), x)
    except NotCompilable as error:
        raise ConvergenceError(f"an event in several unknowns cannot hold the function {error}.") from None
    for bounds, places in systems:
        box = np.array([starts, ends])[None, :, places]
        spans = _merged(_zeros(bounds, [axes[k] for k in places], box, known)[..., 0])
        if (np.diff(spans) > _WIDEST_DOUBT).any():
            raise ConvergenceError("the boundary of this event is too intricate to integrate over.")
        found += [np.where(np.diff(spans) < 1e3 * _FINEST, spans.mean(axis=1, keepdims=True), spans).ravel()]
    return np.concatenate(found)


def _zeros(bounds: Bounds, axes: Sequence[Axis], boxes: Any, values: Mapping[str, Any]) -> Any:
    """Boxes, thin along the first axis, outside which the functions are not all zero."""

    def may_vanish(boxes: Any) -> Any:
        x = np.stack([axis.point(boxes[..., k])[0] for k, axis in enumerate(axes)], axis=-1)
        x = x + 1e-15 * np.abs(x) * [[-1], [1]]
        low, high = bounds(values, x[:, 0], x[:, 1])
        return ~((low > 0) | (high < 0)).any(axis=0)

    done, size = [boxes[:0]], len(axes)
    while 0 < len(boxes) < _MOST_BOXES:
        halves = np.tile(boxes, (size, 2, 1, 1, 1))
        for k in range(size):
            halves[k, 0, :, 1, k] = halves[k, 1, :, 0, k] = boxes[..., k].mean(axis=1)
        live = may_vanish(halves.reshape(-1, 2, size)).reshape(size, 2, -1)
        # The cut that leaves the fewest halves, and of those the one across the longest side.
        widths, each = (boxes[:, 1] - boxes[:, 0]).T, np.arange(len(boxes))
        best = np.where(widths > _FINEST, live.sum(axis=1) - widths / (2 * widths.max(axis=0)), 3).argmin(0)
        boxes = halves[best, :, each][live[best, :, each]]
        thin = boxes[:, 1, 0] - boxes[:, 0, 0] <= _FINEST
        done, boxes = [*done, boxes[thin]], boxes[~thin]
    return np.concatenate([*done, boxes])


def _merged(spans: Any) -> Any:
    """The union of some intervals, with gaps that are no wider than their neighbours closed."""
    if not len(spans):
        return spans
    starts, ends = spans[np.argsort(spans[:, 0])].T
    widths, ends = ends - starts, np.maximum.accumulate(ends)
    is_last = np.append(starts[1:] - ends[:-1] > 8 * np.minimum(widths[1:], widths[:-1]), True)
    return np.column_stack([starts[np.roll(is_last, 1)], ends[is_last]])
