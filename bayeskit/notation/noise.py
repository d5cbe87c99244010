"""Additive noise: ``x[i] = A + w[i]; w[i] ~ law`` becomes ``x[i] ~ law``, shifted by ``A``."""

import re
from collections import Counter

from bayeskit.notation.statements import Statement
from bayeskit.symbolic.parse_tree import Node

_NOISE_NAME = re.compile(r"(w|v|e|n|eps|epsilon|noise|err|error)_?\d*")


def without_noise(statements: list[Statement]) -> tuple[list[Statement], frozenset[str]]:
    """The statements with each noise merged into its sum, and the names that this observes."""
    uses = Counter(
        node.text
        for each in statements
        for part in each.parts
        for node in part.walk()
        if node.kind in ("name", "index") and each.kind != "observe" and node.text != each.target
    )
    laws = {each.target: each for each in statements if each.kind == "~" and uses[each.target] == 1}
    merged: dict[str, Statement | None] = {}
    for each in statements:
        if each.kind == "=" and not uses[each.target] and (split := _split(each, laws)):
            noise, shift = split
            merged[noise.target] = None
            body = _renamed(noise.body, noise.target, each.target)
            merged[each.target] = noise._replace(
                target=each.target, body=body, size=each.size or noise.size, shift=shift
            )
    kept = (merged.get(each.target, each) for each in statements)
    return [each for each in kept if each], frozenset(name for name in merged if merged[name])


def _renamed(node: Node, old: str, new: str) -> Node:
    """A typed law holds the name of its variable."""
    is_old = node.kind in ("name", "index") and node.text == old
    return node._replace(
        text=new if is_old else node.text, args=tuple(_renamed(arg, old, new) for arg in node.args)
    )


def _split(statement: Statement, laws: dict[str, Statement]) -> tuple[Statement, Node | None] | None:
    """The noise of a sum, and the rest of it."""
    body = statement.body
    terms, signs = (body.args, ["+", *body.text.split()]) if body.kind == "sum" else ((body,), ["+"])
    random = {node.text for node in body.walk() if node.kind in ("name", "index") and node.text in laws}
    random = {name for name in random if laws[name].letter == statement.letter}
    if len(random) > 1:
        named = {name for name in random if _NOISE_NAME.fullmatch(name)}
        if len(named) != 1:
            first, second = sorted(random)[:2]
            raise body.error(
                f"either {first} or {second} could be the noise. Call the noise w, or write the law of "
                f"{statement.target} directly, as in {statement.target} ~ Normal({first}, sd=1)."
            )
        random = named
    for name in random:
        places = [
            k for k, term in enumerate(terms) if term.text == name and term.kind != "call" and signs[k] == "+"
        ]
        if not places:
            raise body.error(
                f"noise can only be added, as in x = A + {name}. Put any scale or sign in its law."
            )
        rest = tuple(
            Node("sign", signs[k], (term,), body.line) for k, term in enumerate(terms) if k != places[0]
        )
        return laws[name], Node("sum", "+ " * (len(rest) - 1), rest, body.line) if rest else None
    return None
