"""Which names are vectors or matrices, and which of their sizes are equal. Both follow from their use."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Literal

from sympy import Basic, Expr, Inverse, MatAdd, MatMul, S, Symbol, preorder_traversal

from bayeskit.errors import ModelError
from bayeskit.symbolic.parse_tree import Node

Rank = Literal["number", "vector", "matrix"]

_ARGUMENT_RANKS: dict[str, Rank] = {"diag": "vector", "inv": "matrix", "det": "matrix", "trace": "matrix"}
_SIZE_PREFIXES = ("dim_", "cols_")


class Ranks:
    """Finds the rank of each name by passing down the rank that an expression must have.

    Parameters
    ----------
    bodies
        The expression of each shorthand.
    scalars
        Variables with a scalar law. One is a vector of independent components only next to an ``@``.
    """

    def __init__(self, bodies: Mapping[str, Node], scalars: Iterable[str]) -> None:
        self.found: dict[str, Rank] = {}
        self._bodies = bodies
        self._scalars = frozenset(scalars)

    def expect(self, node: Node, rank: Rank) -> None:
        """Note what follows from the node having this rank."""
        if node.kind in ("name", "index"):
            numbered = node.kind == "index" and node.args[0:1] and node.args[0].kind == "number"
            self._note(node, "vector" if numbered else rank)
        elif node.kind == "product":
            for factor, its_rank in zip(node.args, self._factor_ranks(node, rank), strict=True):
                self.expect(factor, its_rank)
        elif node.kind in ("sum", "sign", "transpose"):
            for arg in node.args:
                self.expect(arg, rank)
        else:
            first = rank if node.kind == "power" else "number"
            if node.kind == "call" and len(node.args) == 1:
                first = _ARGUMENT_RANKS.get(node.text, "number")
            for place, arg in enumerate(node.args):
                self.expect(arg, "number" if place else first)

    def _note(self, node: Node, rank: Rank) -> None:
        known = self.found.get(node.text)
        if known is None:
            self.found[node.text] = rank
            if node.text in self._bodies:
                self.expect(self._bodies[node.text], rank)
        elif known != rank and node.text not in self._bodies:
            raise node.error(f"{node.text} is used as a {known} and as a {rank}.")

    def _factor_ranks(self, node: Node, rank: Rank) -> list[Rank]:
        operators = ["*", *node.text.split(), "*"]
        ranks: list[Rank] = ["number"] * len(node.args)
        chain = [k for k in range(len(ranks)) if "@" in operators[k : k + 2]]
        for k in chain:
            last, first = operators[k + 1] != "@", operators[k] != "@"
            ranks[k] = "vector" if (last and rank != "matrix") or (first and rank == "number") else "matrix"
        if not chain and rank != "number":
            able = [k for k, arg in enumerate(node.args) if operators[k] != "/" and self._may_be_array(arg)]
            evident = [k for k in able if self._is_array(node.args[k])] or able
            if len(evident) > 1:
                a, b = (node.args[k].text for k in evident[:2])
                raise node.error(
                    f"in {a}*{b}, either could be the {rank}. If it is {b}, write {a}*eye(n) @ {b}."
                )
            for k in evident:
                ranks[k] = rank
        return ranks

    def _may_be_array(self, node: Node) -> bool:
        if node.kind in ("name", "index"):
            return node.text not in self._scalars and self.found.get(node.text) != "number"
        return self._is_array(node) or (
            node.kind in ("sum", "sign") and all(map(self._may_be_array, node.args))
        )

    def _is_array(self, node: Node) -> bool:
        node = self._bodies.get(node.text, node) if node.kind == "name" else node
        return any(
            part.kind in ("list", "transpose")
            or (part.kind == "call" and part.text in ("diag", "eye", "inv"))
            or (part.kind == "name" and self.found.get(part.text, "number") != "number")
            for part in node.walk()
        )


def size_symbols(name: str) -> tuple[Symbol, Symbol]:
    """Symbols for the numbers of rows and columns of an array, until its use shows more."""
    rows, columns = (Symbol(prefix + name, integer=True, positive=True) for prefix in _SIZE_PREFIXES)
    return rows, columns


def equal_sizes(expressions: Iterable[Basic], pairs: Iterable[tuple[Expr, Expr]]) -> dict[Expr, Expr]:
    """One size for each group that must be equal: a number if it has one, or else a name of the user's."""
    same: dict[Expr, Expr] = {}
    for pair in [*pairs, *(pair for expr in expressions for pair in _matched_sizes(expr))]:
        kept, dropped = sorted((same.get(size, size) for size in pair), key=_preference)
        if kept != dropped:
            if not dropped.is_Symbol:
                raise ModelError(
                    f"the sizes of the vectors and matrices do not match: {kept} against {dropped}."
                )
            same = {size: kept if to == dropped else to for size, to in same.items()} | {dropped: kept}
    return same


def _preference(size: Expr) -> tuple[bool, ...]:
    return (size.is_Symbol, *(str(size).startswith(prefix) for prefix in reversed(_SIZE_PREFIXES)))


def _matched_sizes(expr: Basic) -> Iterable[tuple[Expr, Expr]]:
    for node in preorder_traversal(expr):
        shapes = [tuple(map(S, arg.shape)) for arg in node.args if arg.is_Matrix]
        for left, right in pairwise(shapes):
            if isinstance(node, MatAdd):
                yield from zip(left, right, strict=True)
            elif isinstance(node, MatMul):
                yield left[1], right[0]
        if isinstance(node, Inverse):
            yield shapes[0]
