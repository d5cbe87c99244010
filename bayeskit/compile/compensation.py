"""A graph with the rounding errors of its arithmetic and its logs added back, which gains about five digits.

The log evidence of a million trials is a sum of terms of size 1e7 that cancel to about 10. Here each value is
a head, which is whatever double was computed, and a tail, which is the rest. The tails are ordinary nodes, so
`rounding` bounds the result like any other.
"""

import math
from typing import NamedTuple

from bayeskit.compile.derivative import COMPARISONS
from bayeskit.compile.graph import ONE, ZERO, Node, apply, constant, in_order, select, times
from bayeskit.compile.rounding import Error, rounding_error

_LOGS = ("log", "log1p", "softplus", "loggamma", "polygamma")


class _Pair(NamedTuple):
    head: Node
    tail: Node = ZERO

    def rounded(self) -> Node:
        return self.head + self.tail


def compensated(root: Node) -> Node | None:
    """The same value, or None if it has no logs, whose cancellation is what repays the cost."""
    ops = {node.op for node in in_order([root])}
    if "series" in ops or ops.isdisjoint(_LOGS):
        return None
    pairs: dict[Node, _Pair] = {}
    for node in in_order([root]):
        if not node.args and rounding_error(node) == Error():
            pairs[node] = _Pair(node)
        elif not node.args or node.op in (*COMPARISONS, "floor"):  # Each case must be decided as it was.
            pairs[node] = _whole(node)
        else:
            pairs[node] = _of_operation(node.op, *(pairs[arg] for arg in node.args))
    return pairs[root].rounded()


def _whole(node: Node) -> _Pair:
    """A value whose own rounding is not made good. Its tail is zero, but carries the bound on that."""
    return _Pair(head := apply("exact", node), node - head)


def _of_operation(op: str, *operands: _Pair) -> _Pair:
    a, b = operands[0], operands[-1]
    match op:
        case "neg":
            return _Pair(-a.head, -a.tail)
        case "add":
            return _sum(a, b)
        case "sub":
            return _sum(a, _of_operation("neg", b))
        case "mul" | "mul0" | "square":
            return _product(a, b)
        case "div":
            head = apply("exact", a.head / b.head)
            left = _sum(a, _product(_Pair(-head), b))
            return _Pair(head, left.rounded() / b.rounded())
        case "log":
            head = apply("exact", apply("log", a.head))
            return _Pair(head, apply("log_residue", a.head, head) + apply("log1p", a.tail / a.head))
        case "log1p":
            return _of_operation("log", _sum(a, _Pair(ONE)))
        case "exp":
            head = apply("exact", apply("exp", a.rounded()))
            missed = _of_operation("sub", a, _of_operation("log", _Pair(head)))
            return _Pair(head, head * apply("expm1", missed.rounded()))
        case "softplus":
            return _of_operation("log1p", _of_operation("exp", a))
        case "logaddexp":
            first = _Pair(a.head > b.head)
            high, low = (_of_operation("select", first, *order) for order in ((a, b), (b, a)))
            # The floor keeps the smaller term from underflowing, and is far below the bound's slack.
            gap = apply("max", _of_operation("sub", low, high).rounded(), -100)
            return _sum(high, _whole(apply("logaddexp", 0, gap)))
        case "loggamma":
            leading = _product(_sum(a, _Pair(constant(-0.5))), _of_operation("log", a))
            rest = apply("stirling", a.rounded()) + math.log(2 * math.pi) / 2
            return _sum(_of_operation("sub", leading, a), _whole(rest))
        case "polygamma" if a.head is ZERO:
            rest = apply("stirling_slope", b.rounded()) - 0.5 / b.rounded()
            return _sum(_of_operation("log", b), _whole(rest))
        case "select":
            return _Pair(*(select(a.head, *parts) for parts in zip(operands[1], b, strict=True)))
    return _whole(apply(op, *(operand.rounded() for operand in operands)))


def _sum(a: _Pair, b: _Pair) -> _Pair:
    return _Pair(apply("exact", a.head + b.head), apply("sum_residue", a.head, b.head) + a.tail + b.tail)


def _product(a: _Pair, b: _Pair) -> _Pair:
    tail = apply("product_residue", a.head, b.head) + times(a.head, b.tail) + times(a.tail, b.rounded())
    return _Pair(apply("exact", a.head * b.head), tail)
