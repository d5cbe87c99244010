"""Interval arithmetic, as a graph: bounds on a node over a whole range of its inputs.

Rounding is not directed. Whoever uses the bounds adds the margin that rounding needs. NaN means no bound.
"""

import math
import sys
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import TOTALS, ZERO, Node, apply, in_order, select, times
from bayeskit.compile.rounding import STEEP, TINY


class Interval(NamedTuple):
    """The least and the greatest value."""

    low: Node
    high: Node

    @property
    def is_point(self) -> bool:
        return self.low is self.high

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def magnitude(self) -> "Interval":
        """Bounds on the absolute value."""
        return Interval(_max(self.low, -self.high, ZERO), _max(-self.low, self.high))


def enclosure(roots: Iterable[Node], ranges: Mapping[Node, tuple[Node, Node]]) -> list[Interval]:
    """Bounds on each root while some inputs range over intervals."""
    roots, names = list(roots), {node.label for node in ranges}
    bounds: dict[Node, Interval] = {}
    for node in in_order(roots, stop=lambda node: names.isdisjoint(node.inputs)):
        if node in ranges:
            bounds[node] = Interval(*ranges[node])
        elif names.isdisjoint(node.inputs):
            bounds[node] = Interval(node, node)
        else:
            bounds[node] = _bounds(node, [bounds[arg] for arg in node.args])
    return [bounds[root] for root in roots]


def _min(*nodes: Node) -> Node:
    return reduce(lambda a, b: apply("min", a, b), nodes)


def _max(*nodes: Node) -> Node:
    return reduce(lambda a, b: apply("max", a, b), nodes)


def _hull(*nodes: Node) -> Interval:
    return Interval(_min(*nodes), _max(*nodes))


def _bounds(node: Node, operands: list[Interval]) -> Interval:
    op, a, b = node.op, operands[0], operands[-1]
    match op:
        case "add" | "placed" | "min" | "max" | "logaddexp" | "floor":
            return Interval(apply(op, *(x.low for x in operands)), apply(op, *(x.high for x in operands)))
        case "nonnegative":
            return Interval(_max(a.low, ZERO), _max(a.high, ZERO))
        case "sub":
            return Interval(a.low - b.high, a.high - b.low)
        case "neg":
            return -a
        case "abs":
            return a.magnitude()
        case "square":
            size = a if node.args[0].nonnegative else a.magnitude()
            return Interval(size.low * size.low, size.high * size.high)
        case "mul" | "mul0":
            return _product(a, b, *(arg.nonnegative for arg in node.args))
        case "div":
            return _product(a, _reciprocal(b, node.args[1].nonnegative), *(x.nonnegative for x in node.args))
        case "pow":
            return _power(node, a, b)
        case "less" | "less_equal":
            return Interval(apply(op, a.high, b.low), apply(op, a.low, b.high))
        case "equal":
            always = apply("less_equal", _max(a.high, b.high), _min(a.low, b.low))
            return Interval(always, apply("less_equal", _max(a.low, b.low), _min(a.high, b.high)))
        case "select":
            then, either = operands[1], Interval(_min(operands[1].low, b.low), _max(operands[1].high, b.high))
            return Interval(*(select(a.low, then[i], select(a.high, either[i], b[i])) for i in (0, 1)))
        case "jump":
            height = select(apply("equal", a.low, a.high), 0, math.inf)
            return Interval(-height, height)
        case _ if op in TOTALS:
            return Interval(apply(op, a.low, b.low), apply(op, a.high, b.low))
    return _function(node, operands)


def _product(a: Interval, b: Interval, a_nonnegative: bool, b_nonnegative: bool) -> Interval:
    if b.is_point or (b_nonnegative and not a.is_point):
        a, b, a_nonnegative, b_nonnegative = b, a, b_nonnegative, a_nonnegative
    if a_nonnegative and (a.is_point or b_nonnegative):
        return Interval(times(a.low, b.low), times(a.high, b.high))
    if a.is_point and a.low.value is not None:
        return Interval(times(a.low, b.high), times(a.low, b.low))
    if a_nonnegative:
        return Interval(_min(*(times(x, b.low) for x in a)), _max(*(times(x, b.high) for x in a)))
    return _hull(*dict.fromkeys(times(x, y) for x in a for y in b))


def _reciprocal(a: Interval, nonnegative: bool) -> Interval:
    if a.is_point:
        return Interval(1 / a.low, 1 / a.low)
    if nonnegative:
        return Interval(1 / abs(a.high), 1 / abs(a.low))
    low = select(a.low < 0, select(a.high < 0, 1 / a.high, -math.inf), 1 / a.high)
    return Interval(low, select(a.high > 0, select(a.low > 0, 1 / a.low, math.inf), 1 / a.low))


def _power(node: Node, base: Interval, exponent: Interval) -> Interval:
    corners = _hull(
        *dict.fromkeys(apply("pow", x, e) for x in (_max(base.low, ZERO), base.high) for e in exponent)
    )
    if node.args[0].nonnegative or (exponent.low.value or 0) % 1:
        return corners
    return Interval(*(select(base.low < 0, math.nan, end) for end in corners))


def _function(node: Node, operands: list[Interval]) -> Interval:
    op, function, (low, high) = node.op, FUNCTIONS[node.op], operands[-1]
    if not all(parameter.is_point for parameter in operands[:-1]):
        return Interval(low * math.nan, high * math.nan)
    if function.least > -math.inf and not node.args[-1].nonnegative:
        low = apply("max", low, function.least)
    if op in ("log", "log1p"):
        # An argument that overflowed or underflowed was not truly infinite or zero.
        low = apply("min", low, sys.float_info.max)
        if op == "log" and any(below.op in STEEP for below in in_order(node.args)):
            high = apply("max", high, TINY)

    def at(u: Node) -> Node:
        return apply(op, *node.args[:-1], u)

    nearest = apply("min", apply("max", low, function.turn), high)
    match function.shape:
        case "rising" if op == "log1mexp":
            return Interval(at(low), apply("fmin", at(high), 0))
        case "rising":
            return Interval(at(low), at(high))
        case "falling":
            return Interval(at(high), at(low))
        case "valley":
            return Interval(at(nearest), _max(at(low), at(high)))
        case "peak":
            return Interval(_min(at(low), at(high)), at(nearest))
    ends = _hull(at(low), at(high))
    if op == "log_iv":
        return Interval(select(node.args[0] < 0, -math.inf, ends.low), ends.high)
    if op == "polygamma":
        return ends
    # The phases of the least and greatest values, their period, and the values themselves.
    trough, crest, period, extreme = {
        "sin": (-0.25, 0.25, 2 * math.pi, 1.0),
        "cos": (0.5, 0.0, 2 * math.pi, 1.0),
        "tan": (0.5, 0.5, math.pi, math.inf),
    }[op]

    def passes(phase: float) -> Node:
        turns = [apply("floor", end / period - phase) for end in (low, high)]
        return select(abs(low) + abs(high) < 1e12, turns[0] < turns[1], 1)

    return Interval(select(passes(trough), -extreme, ends.low), select(passes(crest), extreme, ends.high))
