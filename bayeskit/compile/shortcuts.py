"""Quicker forms that are right only while nothing overflows or underflows, which the interpreter reports."""

from collections import Counter
from math import prod

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import ONE, Node, apply, in_order, rewritten


def with_shared_exponentials(root: Node) -> Node:
    """Each sum of log(1 + exp(a + x)) in terms of exp(a)*exp(x), which sums that differ in a can share."""

    def rule(node: Node, args: list[Node]) -> Node | None:
        if node.op != "loose_total" or args[0].op != "softplus":
            return None
        return apply(node.op, apply("log1p", _exp_of(args[0].args[0])), args[1])

    return rewritten([root], rule)[0]


def _exp_of(u: Node) -> Node:
    if u.op in ("add", "sub") and not all(arg.series for arg in u.args):
        return _exp_of(u.args[0]) * _exp_of(u.args[1] if u.op == "add" else -u.args[1])
    return apply("exp", u)


def with_gathered_factors(root: Node, data: frozenset[str]) -> Node:
    """Each product with its factors that are free of the data made into one, which a batch computes once.

    A rational function is left alone, since 4*3/5 is 2.4 in doubles but (4/5)*3 is not.
    """
    nodes = [node for node in in_order([root]) if node.inputs & data]
    if not any(node.op in FUNCTIONS for node in nodes):
        return root
    uses = Counter(arg for node in nodes for arg in node.args)
    sides: dict[Node, tuple[list[Node], list[Node]]] = {}

    def rule(node: Node, args: list[Node]) -> Node | None:
        is_product = node.op in ("mul", "div") or (node.op == "mul0" and node.args[1].op == "exp")
        if not (is_product and node.inputs & data):
            return None
        left, right = (
            sides[old] if old in sides and uses[old] == 1 else ([new], [])
            for old, new in zip(node.args, args, strict=True)
        )
        right = right[::-1] if node.op == "div" else right
        above, below = sides[node] = (left[0] + right[0], left[1] + right[1])
        fixed = _part(above, data, False) / _part(below, data, False)
        return fixed * _part(above, data, True) / _part(below, data, True)

    return rewritten([root], rule)[0]


def _part(factors: list[Node], data: frozenset[str], varying: bool) -> Node:
    return prod((factor for factor in factors if bool(factor.inputs & data) == varying), start=ONE)
