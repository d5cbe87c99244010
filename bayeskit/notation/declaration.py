"""What a model declares: its random variables, their laws, and the conditions on its symbols."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from sympy import Basic, Expr, ImmutableMatrix, Indexed, MatrixSymbol, Symbol
from sympy.logic.boolalg import Boolean

if TYPE_CHECKING:
    from bayeskit.families import Law

Reduction = Literal["sum", "mean", "min", "max"]


class Range(NamedTuple):
    """``i = 1..N``."""

    position: Symbol
    size: Expr

    @property
    def limits(self) -> tuple[Symbol, int, Expr]:
        """The limits of a ``Sum`` over the range."""
        return (self.position, 1, self.size)


@dataclass(frozen=True)
class Variable:
    """One statement ``symbol ~ law``. For repeated observations the symbol is ``x[i]`` and has a range."""

    symbol: Expr
    law: Law
    range: Range | None = None
    line: int | None = None

    @property
    def name(self) -> str:
        """The name without any index."""
        return name_of(self.symbol)


@dataclass(frozen=True)
class Condition:
    """A relation that values must satisfy. If it holds ``x[i]``, it must be true for every ``i``.

    Symbols carry assumptions, under which SymPy would turn ``sigma > 0`` into ``True``. The relation is
    therefore written in plain real symbols of the same names.

    Attributes
    ----------
    source
        The statement that asks for it, as text.
    subject
        The name of the observed variable whose support this is, if it is one.
    automatic
        Whether it holds by itself when the statistics are computed from possible data.
    """

    relation: Boolean
    source: str = ""
    subject: str | None = None
    automatic: bool = False


@dataclass(frozen=True)
class Statistic:
    """A named reduction of ``term`` over the observations. The term may hold other statistics."""

    symbol: Symbol
    reduction: Reduction
    term: Expr
    range: Range

    @property
    def name(self) -> str:
        """The keyword under which it can be passed."""
        return self.symbol.name

    @classmethod
    def of(cls, name: str, reduction: Reduction, term: Expr, over: Range) -> Statistic:
        """The statistic, with a symbol that carries what is known of the term."""
        facts = ["positive", "nonnegative"] + ["integer"] * (reduction != "mean")
        known = {fact: True for fact in facts if getattr(term, f"is_{fact}")}
        return cls(Symbol(name, real=True, **known), reduction, term, over)


@dataclass(frozen=True)
class Declaration:
    """A checked model, hypothesis or class, with constants and shorthands already substituted.

    Attributes
    ----------
    unknowns
        The variables with a prior. One may depend on those before it.
    observed
        The data. Empty for a model of one statement, which is its own posterior.
    symbols
        Every name that takes a value, sorted: parameters, counts, data and covariates (as ``x[i]``).
    conditions
        Those assumed, and those that the families imply. None holds an unknown.
    definitions
        The constants and shorthands, for use in events, losses and estimators.
    statistics
        The statistics that the user named.
    rows
        The vectors of which there is one for each observation, such as ``X[i]``, with their range.
    """

    unknowns: tuple[Variable, ...]
    observed: tuple[Variable, ...]
    symbols: tuple[Expr, ...] = ()
    conditions: tuple[Condition, ...] = ()
    definitions: tuple[tuple[str, Basic], ...] = ()
    statistics: tuple[Statistic, ...] = ()
    ranges: tuple[Range, ...] = ()
    rows: tuple[tuple[str, Range], ...] = ()

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The unknowns, then the data."""
        return self.unknowns + self.observed

    @property
    def names(self) -> dict[str, Basic]:
        """What each name means: the ``names`` argument of ``parse_expression``."""
        symbols = [*self.symbols, *(v.symbol for v in self.variables), *(s.symbol for s in self.statistics)]
        return {name_of(symbol): symbol for symbol in symbols} | dict(self.definitions)


def name_of(symbol: Basic) -> str:
    """The name of ``x``, of ``x[i]``, or of the vector with the components ``x_1, x_2, ...``."""
    if isinstance(symbol, ImmutableMatrix):
        return name_of(symbol[0]).rpartition("_")[0]
    return str(symbol.base.label.name if isinstance(symbol, Indexed) else symbol.name)


def leaves(*expressions: Basic) -> set[Expr]:
    """The symbols, matrix symbols and ``x[i]`` that the expressions hold, without indices and sizes."""
    free = {symbol for expr in expressions for symbol in expr.free_symbols}
    indexed = {x for expr in expressions for x in expr.atoms(Indexed)}
    parts = {part for x in indexed for part in (x.base.label, *x.indices)}
    return indexed | {symbol for symbol in free - parts if isinstance(symbol, Symbol | MatrixSymbol)}


def plain(expr: Basic) -> Basic:
    """The expression in symbols that are real and nothing more. Indices stay integers."""
    indices = {index for x in expr.atoms(Indexed) for index in x.indices}
    return expr.xreplace({s: Symbol(s.name, real=True) for s in expr.atoms(Symbol) - indices})
