"""The right side of a ``~``: a call such as ``Gamma(2, rate=b)``, as a law."""

from collections.abc import Collection
from typing import Any

from sympy import S, Symbol, ZeroMatrix

from bayeskit.errors import ModelError
from bayeskit.families import LAWS, Law
from bayeskit.notation.shapes import Rank
from bayeskit.symbolic.parse import Builder, suggestion
from bayeskit.symbolic.parse_tree import Node

# The rank of the variable, and of each argument in order.
_RANKS: dict[str, tuple[Rank, dict[str, Rank]]] = {
    "MultivariateNormal": ("vector", {"mean": "vector", "cov": "matrix"}),
    "Multinomial": ("vector", {"n": "number", "probabilities": "vector"}),
    "Dirichlet": ("vector", {"alpha": "vector"}),
    "Categorical": ("number", {"probabilities": "vector"}),
}
_SHORT_NAMES = {
    "Normal": "n norm gaussian gauss dnorm",
    "Uniform": "u unif dunif",
    "Binomial": "b bin binom dbinom",
    "Bernoulli": "ber bern",
    "Poisson": "p po poi pois dpois",
    "Exponential": "exp expon dexp",
    "StudentT": "t student",
    "InverseGamma": "ig invgamma",
    "MultivariateNormal": "mvn mvnormal",
    "Dirichlet": "dir",
}


def _key(name: str) -> str:
    return name.lower().replace("_", "")


def _family(node: Node) -> type[Law]:
    for name, family in LAWS.items():
        if _key(name) == _key(node.text) and node.kind in ("call", "name"):
            if node.kind == "name":
                raise node.error(f"{name} needs brackets. Write {family.signature()}.")
            return family
    if node.kind != "call":
        raise node.error(
            "a law must follow the ~, as in Normal(0, sd=1). To add laws, use Mixture([weights], [laws])."
        )
    for name, short in _SHORT_NAMES.items():
        if _key(node.text) in short.split():
            raise node.error(f"there is no family {node.text}. Write {LAWS[name].signature()}.")
    raise node.error(
        f"there is no family {node.text}.{suggestion(node.text, LAWS) or ' Use Density(f, lo, hi).'}"
    )


def _takes_laws(family: type[Law], place: int, argument: Node) -> bool:
    names = [parameter.name for parameter in family.parameters]
    return (argument.text if argument.kind == "keyword" else "".join(names[place : place + 1])) in (
        "law",
        "laws",
    )


def _inner(argument: Node) -> Node:
    return argument.args[0] if argument.kind == "keyword" else argument


def argument_ranks(node: Node) -> tuple[Rank, list[tuple[Node, Rank]]]:
    """The rank of a law's variable, and the rank that each expression in the call must have."""
    family = _family(node)
    rank, wanted = _RANKS.get(family.__name__, ("number", {}))
    found: list[tuple[Node, Rank]] = []
    for place, argument in enumerate(node.args):
        inner = _inner(argument)
        if _takes_laws(family, place, argument):
            found += [
                pair
                for law in (inner.args if inner.kind == "list" else [inner])
                for pair in argument_ranks(law)[1]
            ]
        else:
            name = argument.text if argument.kind == "keyword" else "".join(list(wanted)[place : place + 1])
            found.append((inner, wanted.get(name, "number")))
    return rank, found


def read_law(node: Node, builder: Builder, shorthands: Collection[str]) -> Law:
    """The law of a call.

    A shorthand is passed by its name and replaced afterwards, so that ``Normal(0, sigma)`` is as clear after
    ``sigma = 2`` as it is without.
    """
    family, positional, keywords, held = _family(node), [], dict[str, Any](), {}
    for place, argument in enumerate(node.args):
        inner = _inner(argument)
        value: Any
        if _takes_laws(family, place, argument):
            laws = [
                read_law(law, builder, shorthands)
                for law in (inner.args if inner.kind == "list" else [inner])
            ]
            value = laws if inner.kind == "list" else laws[0]
        else:
            value = builder.build(inner)
            if argument.kind == "name" and argument.text in shorthands and not value.is_Matrix:
                symbol = Symbol(argument.text, real=True)
                held[symbol], value = value, symbol
        if argument.kind != "keyword" and keywords:
            raise node.error(f"in {family.__name__}, arguments without a keyword must come first.")
        if argument.kind == "keyword" and argument.text in keywords:
            raise node.error(f"{family.__name__} is given {argument.text} twice.")
        if argument.kind == "keyword":
            keywords[argument.text] = value
        else:
            positional.append(value)
    if _RANKS.get(family.__name__, ("", {}))[1].get("cov"):
        # A mean of 0 is the zero vector.
        sizes = [value.rows for value in (*positional, *keywords.values()) if value.is_Matrix]
        zero = {S.Zero: ZeroMatrix(sizes[0], 1)} if sizes else {}
        positional = [zero.get(value, value) for value in positional]
        keywords = {name: zero.get(value, value) for name, value in keywords.items()}
    try:
        law = family(*positional, **keywords)
        return law.xreplace(held) if held else law
    except ModelError as error:
        raise node.error(str(error)) from None
