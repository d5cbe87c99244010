"""The values that a parameter may take, and the conditions that follow from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from sympy import And, Basic, Eq, Expr, Rational, S, Symbol, floor, oo

from bayeskit.errors import ModelError
from bayeskit.symbolic.functions import from_sympy
from bayeskit.symbolic.parse import parse_expression


def as_exact(value: Any) -> Basic:
    """A number, list, text or SymPy object, with each decimal as the fraction that it prints as."""
    if isinstance(value, Symbol | Rational):
        return value
    return from_sympy(parse_expression(value))


def as_scalar(value: Any) -> Expr:
    """:func:`as_exact`, for a single real value."""
    expr = as_exact(value)
    if not isinstance(expr, Expr) or expr.is_Matrix or expr is S.NaN or expr.is_extended_real is False:
        raise ModelError(f"{value} is not a single real number.")
    return expr


@dataclass(frozen=True)
class Condition:
    """Something that must hold of a parameter.

    Attributes
    ----------
    holds
        The condition, as a SymPy boolean.
    parameter, value
        The parameter's name as the user spelt it, and the expression given for it.
    wanted
        Words that complete "it must be".
    assumptions
        What SymPy may assume of ``value``, such as ``("positive",)``.
    """

    holds: Basic
    owner: str
    parameter: str
    value: Expr
    wanted: str
    assumptions: tuple[str, ...] = ()

    def complaint(self, found: object = None) -> str:
        """The message for a failure, given the number that ``value`` came to."""
        shown = self.value if found is None or self.value.is_number else f"{self.value} = {found}"
        return f"the parameter {self.parameter} of {self.owner} is {shown}, but it must be {self.wanted}."


@dataclass(frozen=True)
class Domain:
    """A set of values: how to read one, how to test it and how to describe it."""

    wanted: str
    test: Callable[[Any], Basic] = lambda value: S.true
    assumptions: tuple[str, ...] = ()
    read: Callable[[Any], Any] = as_scalar
    bounded: bool = True

    def condition(self, owner: str, parameter: str, value: Any) -> Condition:
        """The condition that ``value`` lies in this set."""
        infinite = self.bounded and isinstance(value, Expr) and value in (oo, -oo)
        holds, wanted = (S.false, "finite") if infinite else (self.test(value), self.wanted)
        return Condition(holds, owner, parameter, value, wanted, self.assumptions)

    @property
    def facts(self) -> Mapping[str, bool]:
        """Keywords for a ``Symbol`` that ranges over this set."""
        return dict.fromkeys(("real", *self.assumptions), True)


def is_whole(value: Expr) -> Basic:
    """The condition that a value is an integer."""
    if value.is_symbol and value.is_integer is None:  # SymPy would take long to find nothing to simplify.
        return Eq(floor(value, evaluate=False), value, evaluate=False)
    return Eq(floor(value), value)


def in_order(lo: Expr, hi: Expr, may_meet: bool) -> Basic:
    """The condition that two limits enclose something."""
    if lo is oo or hi is -oo:
        return S.false
    return S.true if lo is -oo or hi is oo else lo <= hi if may_meet else lo < hi


Real = Annotated[Expr, Domain("a real number")]
Limit = Annotated[Expr, Domain("a real number, or infinite", bounded=False)]
Positive = Annotated[Expr, Domain("positive", lambda x: x > 0, ("positive",))]
NonNegative = Annotated[Expr, Domain("0 or more", lambda x: x >= 0, ("nonnegative",))]
Probability = Annotated[Expr, Domain("from 0 to 1", lambda p: And(p >= 0, p <= 1), ("nonnegative",))]
Chance = Annotated[Expr, Domain("above 0 and at most 1", lambda p: And(p > 0, p <= 1), ("positive",))]
Whole = Annotated[Expr, Domain("a whole number", is_whole, ("integer",))]
Count = Annotated[
    Expr, Domain("a whole number from 0", lambda n: And(n >= 0, is_whole(n)), ("integer", "nonnegative"))
]
