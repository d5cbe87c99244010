"""Forward differentiation of a graph."""

import math

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import TOTALS, ZERO, Node, apply, in_order, select, times

COMPARISONS = ("less", "less_equal", "equal")


def derivative(root: Node, variable: Node, step: Node) -> Node:
    """The derivative times `step`. A step of the variable's own size keeps far derivatives from overflowing.

    Where the root can jump, the result holds a "jump" node: zero at any point, but unbounded over an
    interval that holds the jump.
    """
    change: dict[Node, Node] = {}
    for node in in_order([root], stop=lambda node: variable.label not in node.inputs):
        if variable.label not in node.inputs:
            change[node] = ZERO
        else:
            change[node] = step if node is variable else chain(node, [change[arg] for arg in node.args])
    return change[root]


def chain(node: Node, changes: list[Node]) -> Node:
    """The change in a node that follows from small changes in its operands."""
    op, args = node.op, node.args
    if all(change is ZERO for change in changes) and op not in ("select", "jump", "floor"):
        return ZERO
    if op in ("add", "sub", "neg"):
        return apply(op, *changes)
    if op == "nonnegative":
        return changes[0]
    if op in TOTALS:
        return apply("total", changes[0], args[1])
    if op in FUNCTIONS:
        if any(change is not ZERO for change in changes[:-1]):
            return changes[0] * math.nan + math.nan
        return FUNCTIONS[op].chain(node, changes[-1], *args)
    a, b, da, db = args[0], args[-1], changes[0], changes[-1]
    match op:
        case "mul" | "mul0":
            return apply(op, da, b) + apply(op, a, db)
        case "div":
            return da / b - node * (db / b)
        case "square":
            return 2 * (a * da)
        case "pow":
            by_base = b * apply("pow", a, b - 1) * da if a.value is None else ZERO
            return by_base + times(node, apply("log", a)) * db
        case "logaddexp":
            return times(apply("logistic", a - b), da) + times(apply("logistic", b - a), db)
        case "abs":
            return select(a < 0, -da, da)
        case "min" | "fmin":
            return select(a < b, da, db)
        case "max":
            return select(a > b, da, db)
        case "select":
            return select(a, changes[1], db) + apply("jump", a)
        case "floor":
            return apply("jump", node)
        case "jump":
            return node
        case _ if op in COMPARISONS:
            return apply("jump", node)
    raise NotImplementedError(op)
