"""What a model declares: its random variables, their laws, and the conditions on its symbols."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from sympy import Basic, Expr, Indexed, Symbol
from sympy.logic.boolalg import Boolean

if TYPE_CHECKING:
    from bayeskit.families import Law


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
    """

    relation: Boolean
    reason: str = ""


@dataclass(frozen=True)
class Statistic:
    """A named reduction of ``term`` over the observations. The term may hold other statistics."""

    symbol: Symbol
    reduction: Literal["sum", "mean", "min", "max"]
    term: Expr
    range: Range

    @property
    def name(self) -> str:
        """The keyword under which it can be passed."""
        return self.symbol.name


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
    """

    unknowns: tuple[Variable, ...]
    observed: tuple[Variable, ...]
    symbols: tuple[Expr, ...] = ()
    conditions: tuple[Condition, ...] = ()
    definitions: tuple[tuple[str, Basic], ...] = ()
    statistics: tuple[Statistic, ...] = ()
    ranges: tuple[Range, ...] = ()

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
    """The name of ``x`` or of ``x[i]``."""
    return str(symbol.base.label.name if isinstance(symbol, Indexed) else symbol.name)
