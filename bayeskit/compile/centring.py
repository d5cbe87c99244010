"""A graph's change from a reference point, computed without forming the two values.

With a billion observations a log-density is of size 1e9, and doubles hold it to 1e-7. Its change across the
posterior is of size one, and the terms of that change are of size 3e4.
"""

from collections.abc import Mapping

import numpy as np

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import ONE, TOTALS, ZERO, Node, added, apply, in_order, select, substituted, times

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
#: Over this fraction of a function's scale, four nodes integrate its derivative to the last bit.
_NEAR = 0.03


def change_from(root: Node, reference: Mapping[Node, Node]) -> Node:
    """The root, less its value when some inputs take their reference values."""
    names = {node.label for node in reference}
    nodes = list(in_order([root], stop=lambda node: names.isdisjoint(node.inputs)))
    before = dict(zip(nodes, substituted(nodes, dict(reference)), strict=True))
    change: dict[Node, Node] = {}
    for node in nodes:
        plain = node - before[node]
        if names.isdisjoint(node.inputs):
            change[node] = ZERO
        elif node in reference:
            change[node] = apply("placed", plain)
        else:
            change[node] = _change(
                node, plain, [before[x] for x in node.args], [change[x] for x in node.args]
            )
    return change[root]


def _change(node: Node, plain: Node, before: list[Node], changes: list[Node]) -> Node:
    op, (a, b), (a0, b0), (da, db) = node.op, *((x[0], x[-1]) for x in (node.args, before, changes))
    match op:
        case "add" | "sub" | "neg":
            return apply(op, *changes)
        case "nonnegative":
            return da
        case "mul" | "mul0":
            return apply(op, da, b0) + apply(op, a, db)
        case "square":
            return da * (a0 + a)
        case "div":
            return (da - a0 / b0 * db) / b
        case "abs":
            return select(a * a0 > 0, select(a > 0, da, -da), plain)
        case "select":
            return select(apply("equal", a, a0), select(a, changes[1], db), plain)
        case "pow":
            growth = apply("expm1", b * apply("log1p", da / a0) + db * apply("log", a0))
            return select(abs(da) < _NEAR * abs(a0), apply("pow", a0, b0) * growth, plain)
        case "logaddexp":
            shares = [apply("exp", x - apply("logaddexp", a0, b0)) for x in (a0, b0)]
            growth = times(shares[0], apply("expm1", da)) + times(shares[1], apply("expm1", db))
            finite = (a0 > -np.inf) * (b0 > -np.inf) * (a > -np.inf) * (b > -np.inf)
            return select(finite, select(abs(da) + abs(db) < 1, apply("log1p", growth), plain), plain)
        case _ if op in TOTALS:
            return apply("total", da, b)
        case _ if op in FUNCTIONS and all(each is ZERO for each in changes[:-1]):
            return _of_function(op, plain, before, db)
    return plain


def _of_function(op: str, plain: Node, before: list[Node], step: Node) -> Node:
    function, start = FUNCTIONS[op], before[-1]
    if op in ("log", "log1p"):
        relative = step / (start if op == "log" else 1 + start)
        return select(abs(relative) < 0.5, apply("log1p", relative), plain)
    if op in ("exp", "expm1"):
        return select(abs(step) < 1, times(apply("exp", start), apply("expm1", step)), plain)
    if op == "tan":
        return apply("sin", step) / (apply("cos", start) * apply("cos", start + step))
    if op.startswith(("gamma_", "beta_", "erf", "asin", "acos", "ndtri")):
        return plain  # these can change faster than their stated scale
    points = [(*before[:-1], start + step * float(0.5 + node / 2)) for node in _NODES]
    slopes = (
        function.chain(apply(op, *at), ONE, *at) * float(w / 2)
        for at, w in zip(points, _WEIGHTS, strict=True)
    )
    scale = {"one": ONE, "argument": abs(start), "larger": apply("max", -start, 1)}[function.scale]
    return select(abs(step) < _NEAR * scale, added(slopes) * step, plain)
