"""Expressions as a graph of operations on doubles, in which equal subexpressions are one node."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from weakref import WeakValueDictionary

Label = float | str | None

_NEVER_NEGATIVE = frozenset(
    [
        "abs",
        "square",
        "sqrt",
        "exp",
        "erfc",
        "softplus",
        "logistic",
        "mills",
        "stirling",
        "stirling_curvature",
        "less",
        "less_equal",
        "equal",
        "gamma_p",
        "gamma_q",
        "beta_i",
        "beta_ic",
        "logistic_slope",
        "nonnegative",
    ]
)
_KEEP_POSITIVITY = frozenset(
    [
        "add",
        "mul",
        "mul0",
        "div",
        "min",
        "fmin",
        "log1p",
        "expm1",
        "total",
        "loose_total",
        "sum",
        "sum_log1p",
        "floor",
    ]
)
_ON_CONSTANTS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mul0": lambda a, b: a * b if a and b else 0.0,
    "neg": operator.neg,
    "abs": abs,
    "square": lambda a: a * a,
}
TOTALS = ("total", "loose_total")
SUMS = ("sum", "sum_log1p", "sum_log1p_square")  # what totals become in the kernels


class Node:
    """One operation. Build nodes with :func:`apply` or with operators, never directly.

    The leaves are "constant", "input" (a value for each lane) and "series" (observations). A "total" sums its
    first argument over the observations, which its second counts; a "loose_total" may also err by a rounding
    unit for each of them.

    Attributes
    ----------
    inputs
        The names of the inputs and series below this node.
    series
        The names of the series below it that no total has summed yet.
    nonnegative
        Whether it is known never to be negative.
    """

    __slots__ = ("__weakref__", "args", "inputs", "label", "nonnegative", "op", "series")

    def __init__(self, op: str, args: tuple["Node", ...], label: Label, nonnegative: bool) -> None:
        self.op, self.args, self.label, self.nonnegative = op, args, label, nonnegative
        own = frozenset([label]) if isinstance(label, str) else frozenset()
        self.inputs: frozenset[str] = own.union(*(arg.inputs for arg in args))
        below = () if op in (*TOTALS, *SUMS) else (arg.series for arg in args)
        self.series: frozenset[str] = own if op == "series" else frozenset().union(*below)

    @property
    def value(self) -> float | None:
        """The number, if this is a constant."""
        return self.label if isinstance(self.label, float) else None

    def __add__(self, other: "Operand") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return apply("sub", self, other)

    def __mul__(self, other: "Operand") -> "Node":
        return apply("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("div", self, other)

    def __rsub__(self, other: "Operand") -> "Node":
        return apply("sub", other, self)

    def __rtruediv__(self, other: "Operand") -> "Node":
        return apply("div", other, self)

    def __neg__(self) -> "Node":
        return apply("neg", self)

    def __abs__(self) -> "Node":
        return apply("abs", self)

    def __lt__(self, other: "Operand") -> "Node":
        return apply("less", self, other)

    def __gt__(self, other: "Operand") -> "Node":
        return apply("less", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})" if self.args else str(self.label)


Operand = Node | float

_nodes: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()
# Leaves are known by their identity, so they are kept in a plain dict, whose setdefault is atomic.
_leaves: dict[tuple[str, str, bool], Node] = {}


def _node(op: str, args: tuple[Node, ...], label: Label, nonnegative: bool) -> Node:
    key = (op, args, repr(label), nonnegative)
    # Two threads may each make the same node. That only loses some sharing.
    return _nodes.get(key) or _nodes.setdefault(key, Node(op, args, label, nonnegative))


def constant(value: Operand) -> Node:
    """A number as a node."""
    return value if isinstance(value, Node) else _node("constant", (), float(value) + 0.0, value >= 0)


def leaf(name: str, *, series: bool = False, nonnegative: bool = False) -> Node:
    """An input, or a series of observations."""
    op = "series" if series else "input"
    return _leaves.setdefault((op, name, nonnegative), Node(op, (), name, nonnegative))


ZERO, ONE = constant(0), constant(1)


def apply(op: str, *operands: Operand) -> Node:
    """The node of an operation, simplified where that changes no finite result."""
    args = tuple(map(constant, operands))
    numbers = [arg.value for arg in args]
    if op in _ON_CONSTANTS and None not in numbers:
        return constant(_ON_CONSTANTS[op](*numbers))
    if op in ("add", "mul", "mul0") and numbers[1] is not None:
        args = args[::-1]
    return _simplified(op, *args) or _node(op, args, None, _is_nonnegative(op, args))


def _is_nonnegative(op: str, args: tuple[Node, ...]) -> bool:
    if op in _KEEP_POSITIVITY:
        return all(arg.nonnegative for arg in args)
    if op == "select":
        return args[1].nonnegative and args[2].nonnegative
    if op == "max":
        return any(arg.nonnegative for arg in args)
    return op in _NEVER_NEGATIVE or (op == "pow" and args[0].nonnegative)


def _simplified(op: str, a: Node, b: Node = ZERO, c: Node = ZERO) -> Node | None:
    match op:
        case "add" if a is ZERO:
            return b
        case "add" if b.op == "neg":
            return a - b.args[0]
        case "add" if a.op == "neg":
            return b - a.args[0]
        case "sub" if b is ZERO:
            return a
        case "sub" if a is ZERO or b.op == "neg":
            return a + -b
        case "total" | "loose_total" if not a.series:
            return times(a, b)
        case "mul" | "mul0" if a is ZERO:
            return ZERO
        case "mul" | "mul0" if a.value in (1, -1):
            return b if a is ONE else -b
        case "mul" | "mul0" if a is b:
            return apply("square", a)
        case "mul0" if a.value is not None and math.isfinite(a.value):
            return a * b
        case "mul" | "mul0" | "div" if a.op == "neg":
            return -apply(op, a.args[0], b)
        case "mul" | "mul0" | "div" if b.op == "neg":
            return apply(op, -a, b.args[0])
        case "div" if a is ZERO or b is ONE:
            return a
        case "neg" if a.op == "neg":
            return a.args[0]
        case "abs" | "square" if a.op in ("neg", "abs"):
            return apply(op, a.args[0])
        case "placed" if a is ZERO:
            return a
        case "abs" | "nonnegative" if a.nonnegative:
            return a
        case "min" | "max" | "fmin" if a is b:
            return a
        case "max" if b is ZERO and a.nonnegative:
            return a
        case "select" if a.value in (0, 1) or b is c:
            return c if a is ZERO else b
    return None


def select(condition: Node, then: Operand, otherwise: Operand) -> Node:
    """One of two values, by a condition that is 0 or 1."""
    return apply("select", condition, then, otherwise)


def times(a: Operand, b: Operand) -> Node:
    """A product that is zero if either factor is, even where the other is infinite."""
    return apply("mul0", a, b)


def added(terms: Iterable[Operand]) -> Node:
    """A sum, in pairs, so that a long one is neither deep nor inexact."""
    level = [constant(term) for term in terms] or [ZERO]
    while len(level) > 1:
        level = [sum(level[i + 1 : i + 2], level[i]) for i in range(0, len(level), 2)]
    return level[0]


def in_order(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Each node at or below the roots once, after its arguments. Nothing below a `stop` node is visited."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if not stop(node):
                stack.extend((arg, False) for arg in reversed(node.args))


def rewritten(roots: Iterable[Node], rule: Callable[[Node, list[Node]], Node | None]) -> list[Node]:
    """The roots, rebuilt from the leaves up. The rule gets a node and its new arguments, and may decline."""
    roots = list(roots)
    new: dict[Node, Node] = {}
    for node in in_order(roots):
        args = [new[arg] for arg in node.args]
        same = all(a is b for a, b in zip(args, node.args, strict=True))
        new[node] = rule(node, args) or (node if same else apply(node.op, *args))
    return [new[root] for root in roots]


def substituted(roots: Iterable[Node], replacements: dict[Node, Node]) -> list[Node]:
    """The roots with some nodes replaced."""
    return rewritten(roots, lambda node, _: replacements.get(node))
