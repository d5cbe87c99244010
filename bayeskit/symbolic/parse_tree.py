"""Tokens to a syntax tree, by precedence climbing. Nothing is evaluated here."""

from collections.abc import Iterator
from typing import NamedTuple

from bayeskit.errors import ModelError
from bayeskit.symbolic.parse_tokens import MAX_NESTING, Token, located

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = {"or": 1, "and": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "@": 6}
_CHAINS = {1: "or", 2: "and", 4: "compare", 5: "sum", 6: "product"}
_NOT, _UNARY = 3, 7
# Words of other languages, which would otherwise be taken for a factor that lacks its *.
_FOREIGN = {
    "for": "Write a range as x[i] ~ ..., i = 1..n.",
    "if": "Write Piecewise((a, x > 0), (b, True)).",
    "iid": "Leave it out: x[i] ~ ... says that the observations are independent.",
}


class Node(NamedTuple):
    """A piece of syntax. In a chain such as ``a - b + c``, ``text`` holds the operators, apart by spaces."""

    kind: str
    text: str
    args: tuple["Node", ...]
    line: int | None

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    def error(self, message: str) -> ModelError:
        """An error at this node's line."""
        return located(self.line, message)


class Parser:
    """A cursor over tokens that reads expressions."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._depth = 0

    @property
    def next(self) -> Token:
        """The token that is not yet taken."""
        return self._tokens[-1]

    @property
    def finished(self) -> bool:
        """Whether only the closing end is left."""
        return len(self._tokens) == 1

    def take(self) -> Token:
        """Take the next token. The closing end is never used up."""
        return self.next if self.finished else self._tokens.pop()

    def accept(self, text: str) -> bool:
        """Take the next token if it reads ``text``."""
        return self.next.text == text and bool(self.take())

    def unexpected(self, wanted: str) -> ModelError:
        """The error for a next token that is not the one wanted."""
        found = "the end of the statement" if self.next.kind == "end" else repr(self.next.text)
        hints = {
            "=": " Write == to compare.",
            "or": " Write Abs(x) for |x|.",
            ",": " Write a decimal as 0.5.",
        }
        return located(
            self.next.line, f"expected {wanted}, but found {found}.{hints.get(self.next.text, '')}"
        )

    def expression(self, level: int = 1) -> Node:
        """An expression whose operators bind at least as tightly as ``level``."""
        self._depth += 1
        if self._depth > 3 * MAX_NESTING:
            raise located(self.next.line, f"the expression is nested more than {MAX_NESTING} deep.")
        node = self._operand()
        while (found := _LEVELS.get(self.next.text, 0)) >= level:
            operators, operands = [], [node]
            while _LEVELS.get(self.next.text) == found:
                operators.append(self.take().text)
                operands.append(self.expression(found + 1))
            node = Node(_CHAINS[found], " ".join(operators), tuple(operands), node.line)
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        token = self.next
        if self.accept("not"):
            return Node("not", "", (self.expression(_NOT),), token.line)
        if token.text in ("-", "+"):
            return Node("sign", self.take().text, (self.expression(_UNARY),), token.line)
        if self.accept("√"):
            return Node("call", "sqrt", (self.expression(_UNARY),), token.line)
        node = self._atom()
        if self.accept(".T"):
            node = Node("transpose", "", (node,), token.line)
        if self.accept("^{"):  # A superscript ends where it shows: x²^3 is not x^(2^3).
            node = Node("power", "", (node, self.expression()), token.line)
            if not self.accept("}"):
                raise self.unexpected("'}'")
        if self.accept("^"):
            return Node("power", "", (node, self.expression(_UNARY)), token.line)
        if self.next.kind in ("name", "number") or self.next.text in ("(", "√"):
            raise self._juxtaposed(node)
        return node

    def _juxtaposed(self, node: Node) -> ModelError:
        left = node.text if node.kind in ("name", "number") else "(...)"
        right = "(...)" if self.next.text == "(" else self.next.text
        for word in _FOREIGN.keys() & {left, right}:
            return node.error(f"{word} has no meaning here. {_FOREIGN[word]}")
        if node.kind == "call" and right in ("T", "I") and self._tokens[-2].text in ("[", "("):
            return node.error(
                f"{right} cannot follow {node.text}(...). Write Truncated(law, lo, hi), or a *."
            )
        if node.kind == "power" and node.args[0].kind == "name" and self.next.text == "(":
            return node.error(
                "a bracket follows a power. Write x^2*(...) for a product, sin(x)^2 for a function's power, "
                "and an inverse or a family by its name, such as Phiinv or ChiSquare."
            )
        call = f", or {left}({right}) for a function" * (node.kind == "name" and len(left) > 1)
        return node.error(f"{left} and {right} need an operator between them. Write {left}*{right}{call}.")

    def _atom(self) -> Node:
        line = self.next.line
        if self.next.kind == "number":
            return Node("number", self.take().text, (), line)
        if self.next.kind == "name":
            name = self.take().text
            if self.accept("("):
                return Node("call", name, self._items(")", line), line)
            if self.accept("["):
                return Node("index", name, self._items("]", line), line)
            return Node("name", name, (), line)
        if self.accept("["):
            return Node("list", "", self._items("]", line), line)
        if self.accept("("):
            items = self._items(")", line)
            return items[0] if len(items) == 1 else Node("tuple", "", items, line)
        raise self.unexpected("a number, a name or a bracket")

    def _items(self, closer: str, opened: int | None) -> tuple[Node, ...]:
        items = []
        while not self.accept(closer):
            if self.next.kind == "end" or self.next.text == "~":
                raise located(opened, f"a bracket is not closed. Add the missing {closer!r}.")
            item = self.expression()
            if item.kind == "name" and self.accept("="):
                item = Node("keyword", item.text, (self.expression(),), item.line)
            items.append(item)
            if not (self.accept(",") or self.next.kind == "end" or self.next.text in (closer, "~")):
                raise self.unexpected(f"a comma or {closer!r}")
        return tuple(items)
