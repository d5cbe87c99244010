"""A model's text as a list of statements, each still only syntax."""

from typing import Literal, NamedTuple

from bayeskit.errors import ModelError
from bayeskit.families import LAWS
from bayeskit.symbolic.parse import CONSTANTS, suggestion
from bayeskit.symbolic.parse_tokens import Token, canonical_name, located, tokenize
from bayeskit.symbolic.parse_tree import Node, Parser

MAX_STATEMENTS = 200

_BELOW_COMPARISONS = 5


class Statement(NamedTuple):
    """``target ~ body``, ``target = body``, ``assume body`` or ``observe body``.

    ``letter`` is the index in ``x[i]``, and ``size`` the ``n`` of a closing ``i = 1..n``. A ``shift``
    is added to the law: it is the ``A`` of ``x = A + w``.
    """

    kind: Literal["~", "=", "assume", "observe"]
    body: Node
    target: str = ""
    letter: str | None = None
    size: Node | None = None
    shift: Node | None = None

    @property
    def parts(self) -> list[Node]:
        """Every tree in the statement."""
        return [node for node in (self.body, self.size, self.shift) if node]


def read_statements(text: str) -> list[Statement]:
    """The statements of a model, in order."""
    tokens = tokenize(text, numbered=True)
    parser, statements = Parser(tokens), []
    while not parser.finished:
        if parser.next.kind != "end":
            statements += _statements(parser)
        if parser.next.kind != "end":
            raise parser.unexpected("the end of the statement")
        if len(statements) > MAX_STATEMENTS:
            raise ModelError(f"the model has more than {MAX_STATEMENTS} statements.")
        parser.take()
    _refuse_products_as_names(tokens, statements)
    return statements


def _refuse_products_as_names(tokens: list[Token], statements: list[Statement]) -> None:
    """``βt`` is one name. If β has a law and no other use, it would quietly become data."""
    uses = [{node.text for part in each.parts for node in part.walk()} for each in statements]
    targets = {each.target for each in statements}
    idle = {each.target for each in statements if each.kind == "~"}.difference(*uses)
    own = {each.target: used for each, used in zip(statements, uses, strict=True)}
    for token in (token for token in tokens if token.written.isalpha() and token.text not in targets):
        for letter in (letter for letter in token.written if not letter.isascii()):
            if (name := canonical_name(letter)) in idle and token.text not in own[name]:
                raise located(
                    token.line,
                    f"{token.written} is read as one name, so nothing depends on {letter}. "
                    f"Write {'*'.join(token.written)} for a product, or choose another name.",
                )


def _statements(parser: Parser) -> list[Statement]:
    for word in ("assume", "observe"):
        if parser.accept(word):
            bodies = [parser.expression()]
            while parser.accept(","):
                bodies.append(parser.expression())
            return [Statement(word, body) for body in bodies]
    first = parser.next
    try:
        target = parser.expression(_BELOW_COMPARISONS)
    except ModelError:
        if hint := suggestion(first.text, ("assume", "observe")):
            raise located(first.line, f"no statement starts with {first.text}.{hint}") from None
        raise
    if parser.next.text == "or":
        raise target.error("leave out the bar and what follows it. The law shows what a variable depends on.")
    if parser.next.text not in ("~", "=") or target.kind not in ("name", "index"):
        raise target.error(_misshapen(target, parser))
    if target.text in CONSTANTS:
        raise target.error(f"{target.text} is a constant. Choose another name, such as {target.text}_0.")
    if target.args and (len(target.args) > 1 or target.args[0].kind != "name"):
        raise target.error(f"repeated observations have one index letter, as in {target.text}[i].")
    index = target.args[0].text if target.args else None
    kind: Literal["~", "="] = "~" if parser.take().text == "~" else "="
    body = parser.expression()
    if kind == "=" and body.kind == "call" and body.text in LAWS:
        raise body.error(f"a law follows ~, and not =. Write {target.text} ~ {body.text}(...).")
    return [Statement(kind, body, target.text, index, _size(parser, index) if parser.accept(",") else None)]


def _misshapen(target: Node, parser: Parser) -> str:
    """What is wrong with a statement that starts with ``target``, and has no ~ or = after a name."""
    if parser.accept("<") and parser.next.text == "-":
        return "write = in place of <-, with one name on its left."
    if target.kind == "power" and parser.next.text == "~":
        return "only a name can have a law. For a variance, write v ~ ... and then Normal(m, var=v)."
    if target.kind == "call" and parser.next.text in ("~", "="):
        return "only a name can stand on the left. Invert the function, as in p = logistic(a) or m = exp(a)."
    if parser.accept(","):
        return "a statement declares one name. Write x[i] ~ ... for repeated observations."
    return "a statement is name ~ Family(...), name = expression, assume ... or observe name."


def _size(parser: Parser, index: str | None) -> Node:
    """The ``n`` of ``i = 1..n`` or of ``i = 1, ..., n``."""
    if index and parser.accept(index) and parser.accept("=") and parser.accept("1"):
        parser.accept(",")
        if parser.accept(".."):
            parser.accept(",")
            return parser.expression()
    letter = index or "i"
    example = f"x[{letter}] ~ ..., {letter} = 1..{'N' if letter == 'n' else 'n'}"
    raise located(
        parser.next.line,
        f"only a range may follow a comma: {example}. A statement ends at a ; or a new line.",
    )
