"""The steps of a derivation as data, and the blackboard notation that they are written in.

A derivation records steps as it goes. How they look is decided later, by ``bayeskit.render``.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from sympy import Basic, Expr, ImmutableMatrix, MatrixBase, S, Symbol, Tuple, sympify
from sympy.core.symbol import Str

# A SymPy expression, a number, or a list of them. A ``str`` is always a label and is never parsed.
Term: TypeAlias = Any

# "iid" is "~" for repeated observations. "><" decides for H1 above a threshold and "<>" below it.
Relation: TypeAlias = Literal[
    "=",
    ":=",
    "propto",
    "~",
    "iid",
    "approx",
    "<",
    "<=",
    ">",
    ">=",
    "!=",
    "in",
    "->",
    "=>",
    "<=>",
    "><",
    "<>",
    ":",
]


class Form(Expr):
    """A piece of notation, such as p(x | θ), that can stand inside any expression. It only prints."""

    is_commutative = True
    is_number = False

    def __new__(cls, kind: str | Str, *parts: Term) -> "Form":
        return Expr.__new__(cls, Str(str(kind)), *map(as_term, parts))

    @property
    def notation(self) -> str:
        """Which piece of notation this is."""
        return self.args[0].name

    @property
    def parts(self) -> tuple[Basic, ...]:
        """What fills its places."""
        return self.args[1:]


def as_term(value: Term) -> Basic:
    """A value as SymPy holds it. An object with a ``_sympy_()`` method, such as a law, gives its own term."""
    if isinstance(value, str):
        return Str(value)
    if isinstance(value, list | tuple):
        return Tuple(*map(as_term, value))
    if isinstance(value, MatrixBase):
        return ImmutableMatrix(value)
    return sympify(value, strict=True)


def _several(terms: Term) -> Basic:
    return as_term(terms if isinstance(terms, list | tuple | Tuple) else (terms,))


def conditional(of: Term, given: Term = ()) -> Form:
    """``θ | x``. Either side is one term or several."""
    return Form("conditional", _several(of), _several(given))


def density(of: Term, given: Term = ()) -> Form:
    """``p(x | θ)``, for a density or a mass."""
    return Form("density", conditional(of, given))


def probability(event: Term, given: Term = ()) -> Form:
    """``P(event | x)``."""
    return Form("probability", conditional(event, given))


def expectation(of: Term, given: Term = ()) -> Form:
    """``E[θ | x]``."""
    return Form("expectation", conditional(of, given))


def variance(of: Term, given: Term = ()) -> Form:
    """``Var(θ | x)``."""
    return Form("variance", conditional(of, given))


def applied(name: Term, *arguments: Term, given: Term = ()) -> Form:
    """A named function, such as ``L(θ, d)``, ``Λ(x)`` or ``median(θ | x)``."""
    return Form("applied", Symbol(name) if isinstance(name, str) else name, conditional(arguments, given))


def law(name: str, /, *arguments: Term, **keywords: Term) -> Form:
    """A law or a loss as it is declared: ``law("Gamma", a, rate=b)``."""
    named = [Form("keyword", key, value) for key, value in keywords.items()]
    return Form("law", name, [*arguments, *named])


def sample(variable: Term) -> Form:
    """All the observations of a variable together: a bold ``x``."""
    return Form("sample", variable)


def hat(unknown: Term, tag: str = "") -> Form:
    """An estimator of an unknown, with an optional subscript such as ``MAP``."""
    return Form("tagged hat", unknown, tag) if tag else Form("hat", unknown)


def subscripted(base: Term, subscript: Term) -> Form:
    """A term with a subscript, which may be a label: ``g_cat``."""
    return Form("subscripted", base, subscript)


def label(words: str) -> Form:
    """Words inside mathematics, such as the name of a class."""
    return Form("label", words)


def indicator(condition: Term) -> Form:
    """One where the condition holds and zero elsewhere."""
    return Form("indicator", condition)


def extremum(which: Literal["argmin", "argmax", "min", "max"], of: Term, over: Term) -> Form:
    """``argmin``, ``argmax``, ``min`` or ``max`` of an expression over a variable."""
    return Form(which, of, over)


def counting(index: Term, last: Term, first: Term = 1) -> Form:
    """``i = 1, …, N``."""
    return Form("counting", index, first, last)


def product(*factors: Term) -> Form:
    """Factors side by side, in the order given and not merged: ``p(x | θ) p(θ)``."""
    return Form("product", factors)


def total(*terms: Term) -> Form:
    """Terms added in the order given and not merged."""
    return Form("total", terms)


def ratio(numerator: Term, denominator: Term) -> Form:
    """A fraction in which nothing cancels."""
    return Form("ratio", numerator, denominator)


@dataclass(frozen=True)
class Chain:
    """One displayed line, such as ``a = b ∝ c``, with any remarks that follow it, such as ``0 < p < 1``."""

    terms: tuple[Basic, ...]
    relations: tuple[Relation, ...] = ()
    where: tuple[Basic, ...] = ()


def chain(*items: Term, where: Term = ()) -> Chain:
    """Terms that alternate with relations. A term that only repeats the one before it is dropped.

    Examples
    --------
    >>> x = Symbol("x")
    >>> chain(density(x), "=", 2 * x, "=", 2 * x, "propto", x).relations
    ('=', 'propto')
    """
    terms, relations = [as_term(items[0])], []
    for relation, term in zip(items[1::2], map(as_term, items[2::2]), strict=True):
        if term != terms[-1] or relation not in ("=", "propto"):
            relations.append(relation)
            terms.append(term)
    return Chain(tuple(terms), tuple(relations), _stated(where))


def distributed(variable: Term, law: Term, given: Term = (), where: Term = (), iid: bool = False) -> Chain:
    """``θ | x ~ law``."""
    return chain(conditional(variable, given), "iid" if iid else "~", law, where=where)


def is_law(term: Basic | Chain) -> bool:
    """Whether a term is one that :func:`law` made."""
    return isinstance(term, Form) and term.notation == "law"


@dataclass(frozen=True, repr=False)
class Step:
    """A sentence, and the lines of mathematics that it introduces.

    Attributes
    ----------
    key
        What kind of step it is, such as "kernel". An instructor chooses the blanks by key.
    sentence
        Plain words, with ``{name}`` where each of the ``values`` goes.
    conditions
        What must hold for the lines to be true.
    brief
        Whether the brief solution has this step too.
    blankable
        Whether a handout leaves the lines for the student to fill in, unless the instructor chooses.
    """

    key: str
    sentence: str
    lines: tuple[Chain, ...] = ()
    values: tuple[tuple[str, Basic | Chain], ...] = ()
    conditions: tuple[Basic, ...] = ()
    brief: bool = True
    blankable: bool = True

    def __repr__(self) -> str:
        return f"<Step {self.key!r}>"


def step(
    key: str,
    sentence: str,
    /,
    *lines: Chain,
    conditions: Term = (),
    brief: bool = True,
    blankable: bool = True,
    **values: Term,
) -> Step:
    """Record a step. Each keyword fills a ``{name}``: a ``str`` as words, anything else as mathematics.

    Examples
    --------
    >>> p = Symbol("p")
    >>> step("kernel", "Keep what depends on {p}.", chain(density(p), "propto", p**2), p=p).values
    (('p', p),)
    """
    held = tuple((name, v if isinstance(v, Chain) else as_term(v)) for name, v in values.items())
    return Step(key, sentence, lines, held, _stated(conditions), brief, blankable)


def _stated(conditions: Term) -> tuple[Basic, ...]:
    return tuple(condition for condition in _several(conditions) if condition is not S.true)
