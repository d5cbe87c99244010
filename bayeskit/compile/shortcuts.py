"""Quicker forms that are right only while nothing overflows or underflows, which the interpreter reports."""

from bayeskit.compile.graph import Node, apply, rewritten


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
