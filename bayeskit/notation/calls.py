"""The right side of a ``~``: a call such as ``Gamma(2, rate=b)``, as a law."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sympy import S, Symbol, ZeroMatrix

from bayeskit.errors import ModelError
from bayeskit.families import LAWS, Law, MultivariateNormal
from bayeskit.families.vector import Vector
from bayeskit.notation.shapes import Rank
from bayeskit.symbolic.parse import Builder, suggestion
from bayeskit.symbolic.parse_tree import Node

_ARRAYS: dict[str, Rank] = {"a vector": "vector", "a square matrix": "matrix"}
_SHORT_NAMES = {
    "Normal": "n norm gaussian gauss stdnormal",
    "Uniform": "u unif",
    "Binomial": "b bin binom",
    "Bernoulli": "ber bern",
    "Poisson": "p po poi pois",
    "Exponential": "exp expon",
    "StudentT": "t student",
    "InverseGamma": "ig invgamma",
    "MultivariateNormal": "mvn mvnormal mvnorm mnorm multinormal",
    "Dirichlet": "dir dirch",
    "Laplace": "doubleexponential dexp",
    "LogNormal": "lnorm",
    "NegativeBinomial": "nb negbin nbinom negbinomial",
    "ChiSquare": "chi2 chisq chisqr",
    "Categorical": "cat",
}
# Families of Stan that take a parameter on another scale.
_LINKED = {
    "bernoullilogit": "Bernoulli(logistic(x))",
    "binomiallogit": "Binomial(n, logistic(x))",
    "poissonlog": "Poisson(exp(x))",
}


def _key(name: str) -> str:
    return name.lower().replace("_", "")


def _family(node: Node) -> type[Law]:
    for name, family in LAWS.items():
        if _key(name) == _key(node.text) and node.kind in ("call", "name"):
            if node.kind == "name":
                raise node.error(f"{name} needs brackets. Write {family.signature()}.")
            return family
    if node.kind == "call":
        raise node.error(f"there is no family {node.text}.{_likely_family(node.text)}")
    # Half-Normal(1) has been read as a difference, and U[0, 1] as an index.
    words = [part.text for part in node.args] if (node.kind, node.text) == ("sum", "-") else [node.text]
    if meant := _known_as("".join(words)):
        raise node.error(f"a family has a name of one word, and round brackets. Write {meant.signature()}.")
    raise node.error(
        "a law must follow the ~, as in Normal(0, sd=1). To add laws, use Mixture([weights], [laws])."
    )


def _known_as(word: str) -> type[Law] | None:
    spellings = {name: [_key(name), *_SHORT_NAMES.get(name, "").split()] for name in LAWS}
    return next((LAWS[name] for name in LAWS if _key(word) in spellings[name]), None)


def _likely_family(word: str) -> str:
    """The sentences that lead from a misspelt name, or one from R, BUGS or Stan, to ours."""
    if _key(word) in _LINKED:
        return f" Write {_LINKED[_key(word)]}."
    if word.startswith("d") and (family := _known_as(word[1:])):
        spread = " The second argument is the sd in R, but the precision in BUGS." * word.endswith("norm")
        return f" Write {family.signature()}, and mind the order.{spread}"
    if family := _known_as(word):
        return f" Write {family.signature()}."
    return suggestion(word, LAWS) or " Use Density(f, lo, hi)."


class _Argument(NamedTuple):
    """One argument of a call, with any keyword, and the words for what the family wants there."""

    keyword: str | None
    value: Node
    wanted: str

    @property
    def laws(self) -> Sequence[Node] | None:
        """The calls in it, if it is a law or a list of them."""
        if self.wanted not in ("a law", "a list of laws"):
            return None
        return self.value.args if self.value.kind == "list" else [self.value]


def _arguments(node: Node) -> Iterator[_Argument]:
    parameters = _family(node).parameters
    wanted = {key: p.domain.wanted for place, p in enumerate(parameters) for key in (place, *p.spellings)}
    for place, argument in enumerate(node.args):
        if argument.kind == "keyword":
            yield _Argument(argument.text, argument.args[0], wanted.get(argument.text, ""))
        else:
            yield _Argument(None, argument, wanted.get(place, ""))


def argument_ranks(node: Node) -> tuple[Rank, list[tuple[Node, Rank]]]:
    """The rank of a law's variable, and the rank that each expression in the call must have."""
    found: list[tuple[Node, Rank]] = []
    for argument in _arguments(node):
        if argument.laws is None:
            found.append((argument.value, _ARRAYS.get(argument.wanted, "number")))
        else:
            found += [pair for law in argument.laws for pair in argument_ranks(law)[1]]
    return "vector" if issubclass(_family(node), Vector) else "number", found


def read_law(node: Node, builder: Builder, shorthands: Collection[str]) -> Law:
    """The law of a call.

    A shorthand is passed by its name and replaced afterwards, so that ``Normal(0, sigma)`` is as clear after
    ``sigma = 2`` as it is without.
    """
    family, positional, keywords, held = _family(node), [], dict[str, Any](), {}
    for argument in _arguments(node):
        keyword, inner, _ = argument
        if argument.laws is None:
            value: Any = builder.build(inner)
            if not keyword and inner.kind == "name" and inner.text in shorthands and not value.is_Matrix:
                symbol = Symbol(inner.text, real=True)
                held[symbol], value = value, symbol
        else:
            laws = [read_law(law, builder, shorthands) for law in argument.laws]
            value = laws if inner.kind == "list" else laws[0]
        if keyword in keywords:
            raise node.error(f"{family.__name__} is given {keyword} twice.")
        if keyword:
            keywords[keyword] = value
        elif keywords:
            raise node.error(f"in {family.__name__}, arguments without a keyword must come first.")
        else:
            positional.append(value)
    if family is MultivariateNormal:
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
