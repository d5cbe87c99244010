"""What a model declares: its random variables, their laws, and the conditions on its symbols."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from sympy import Add, Basic, Expr, ImmutableMatrix, Indexed, MatrixSymbol, Max, Min, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.errors import ModelError
from bayeskit.symbolic.parse_tokens import located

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
    line: int | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """The name without any index."""
        return name_of(self.symbol)

    @property
    def inputs(self) -> set[Expr]:
        """The symbols that the law depends on."""
        return {symbol for symbol in leaves(*self.law.free_symbols) if name_of(symbol) != self.name}

    @property
    def arguments(self) -> list[Basic]:
        """Every expression in the law, and in any laws inside it."""
        found: list[Basic] = []

        def note(expr: Basic) -> Basic:
            found.append(expr)
            return expr

        self.law.map(note)
        return found

    def __str__(self) -> str:
        return f"{self.symbol} ~ {self.law}"

    def error(self, message: str) -> ModelError:
        """An error at this statement's line."""
        return located(self.line, message)


@dataclass(frozen=True)
class Condition:
    """A relation that values must satisfy. If it holds ``x[i]``, it must be true for every ``i``.

    Symbols carry assumptions, under which SymPy would turn ``sigma > 0`` into ``True``. The relation is
    therefore written in plain real symbols of the same names.

    Attributes
    ----------
    reason
        Words that say what is wanted, and by what.
    subject
        The observed variable whose support this is, if it is one.
    assumed
        Whether the user stated it.
    automatic
        Whether it holds by itself when the statistics are computed from possible data.
    """

    relation: Boolean
    reason: str = ""
    subject: Variable | None = None
    assumed: bool = False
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

    def reduce(self, terms: Sequence[Expr]) -> Expr:
        """Its exact value, from the value of the term at each observation."""
        total = {"min": Min, "max": Max}.get(self.reduction, Add)(*terms)
        return total / len(terms) if self.reduction == "mean" else total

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
    domain
        The same, for those that hold an unknown.
    definitions
        The constants and shorthands, for use in events, losses and estimators.
    statistics
        The statistics that the user named.
    rows
        The vectors of which there is one for each observation, such as ``X[i]``, with their range.
    arrays
        Vectors whose components ``x_1, x_2, ...`` are among the symbols. Each may be passed whole.
    """

    unknowns: tuple[Variable, ...]
    observed: tuple[Variable, ...]
    symbols: tuple[Expr, ...] = ()
    conditions: tuple[Condition, ...] = ()
    definitions: tuple[tuple[str, Basic], ...] = ()
    statistics: tuple[Statistic, ...] = ()
    ranges: tuple[Range, ...] = ()
    rows: tuple[tuple[str, Range], ...] = ()
    domain: tuple[Condition, ...] = ()
    arrays: tuple[ImmutableMatrix, ...] = ()

    def __str__(self) -> str:
        def statement(variable: Variable) -> str:
            over = variable.range
            name = f"{variable.name}[{over.position}]" if over else variable.name
            return f"{name} ~ {variable.law}" + (f", {over.position} = 1..{over.size}" if over else "")

        inputs = {name_of(x) for variable in self.variables for x in variable.inputs}
        lines = [statement(variable) for variable in self.variables]
        lines += [f"{s.name} = {s.reduction}({s.term})" for s in self.statistics]
        lines += [f"observe {variable.name}" for variable in self.observed if variable.name in inputs]
        return "\n".join(lines + [f"assume {c.relation}" for c in self.conditions + self.domain if c.assumed])

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The unknowns, then the data."""
        return self.unknowns + self.observed

    @property
    def has_arrays(self) -> bool:
        """Whether any name stands for a vector or a matrix that is not written out in components."""
        return any(
            isinstance(symbol, MatrixSymbol)
            for symbol in (*self.symbols, *(v.symbol for v in self.variables))
        )

    @property
    def names(self) -> dict[str, Basic]:
        """What each name means: the ``names`` argument of ``parse_expression``."""
        symbols = [*self.symbols, *(v.symbol for v in self.variables), *(s.symbol for s in self.statistics)]
        cells = [x for v in self.unknowns if isinstance(v.symbol, ImmutableMatrix) for x in v.symbol]
        named = {name_of(symbol): symbol for symbol in (*symbols, *self.arrays, *cells)}
        return named | dict(self.definitions)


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


def unindexed(expr: Basic) -> Basic:
    """The expression for one observation: each ``x[i]`` is a symbol ``x`` with the same assumptions."""
    return expr.xreplace({x: x.base.label for x in expr.atoms(Indexed)})
