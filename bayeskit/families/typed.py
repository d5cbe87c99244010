"""Laws typed as a formula in the variable that they describe."""

from collections.abc import Callable
from typing import Any, Self

from sympy import Basic, Dummy, Expr, Indexed, Symbol, oo

from bayeskit.errors import ModelError
from bayeskit.families.improper import Unnormalised
from bayeskit.families.law import Scalar
from bayeskit.families.logs import log_of
from bayeskit.symbolic.declaration import name_of
from bayeskit.symbolic.domains import Condition, Limit, is_whole
from bayeskit.symbolic.measure import Measure

_HIDDEN = Symbol("variable of the formula", real=True)


class Typed(Unnormalised, abstract=True):
    """A formula between two limits. Its variable is the one on the left of the ``~``: see :meth:`bind`."""

    formula: Limit
    lo: Limit = -oo
    hi: Limit = oo

    variable: Expr | None = None

    def bind(self, variable: Expr) -> Self:
        """The formula as a law of ``variable``, which stands for whatever in it has the same name."""
        name = name_of(variable if self.variable is None else self.variable)
        namesakes = {each: variable for each in self.formula.atoms(Symbol, Indexed) if name_of(each) == name}
        bound = type(self)(self.formula.xreplace(namesakes), self.lo, self.hi)
        vars(bound)["variable"] = variable
        return bound

    def map(self, change: Callable[[Any], Any]) -> Self:
        if self.variable is None:
            return super().map(change)
        changed = change(self.formula.xreplace({self.variable: _HIDDEN}))
        # A change may alter the assumptions of every symbol, so the variable is found again by its name.
        formula = changed.xreplace(
            {s: self.variable for s in changed.atoms(Symbol) if s.name == _HIDDEN.name}
        )
        return type(self)(formula, change(self.lo), change(self.hi)).bind(self.variable)

    @property
    def free_symbols(self) -> set[Basic]:
        hidden = Dummy()
        formula = self.formula if self.variable is None else self.formula.xreplace({self.variable: hidden})
        return (formula.free_symbols | self.lo.free_symbols | self.hi.free_symbols) - {hidden}

    def measure(self, x: Symbol) -> Measure:
        return Scalar.measure(self.bind(x), x)

    def log_pdf(self, x: Expr) -> Expr:
        if self.variable is not None:
            return self._log_formula().xreplace({self.variable: x})
        if name_of(x) is None:
            raise ModelError(f"{self} does not know its variable. Put it in a Model, or call bind(variable).")
        return self.bind(x).log_pdf(x)

    def _log_formula(self) -> Expr:
        return log_of(self.formula, self._is_nonnegative)

    def _is_nonnegative(self, factor: Expr) -> bool:
        """Whether a factor is seen to be nonnegative all over the support."""
        if factor.is_nonnegative or not factor.has(self.variable):
            return bool(factor.is_nonnegative)
        t = Dummy(positive=True)
        if self.lo is -oo:
            inside = Dummy(real=True) if self.hi is oo else self.hi - t
        else:
            inside = self.lo + t if self.hi is oo else (self.lo + self.hi * t) / (1 + t)
        return bool(factor.xreplace({self.variable: inside}).together().is_nonnegative)


class Density(Typed):
    """A density typed as a formula. As a prior it may lack its constant.

    Examples
    --------
    >>> from sympy import Symbol, exp, oo
    >>> x = Symbol("x", real=True)
    >>> Density(x * exp(-x), 0, oo).log_pdf(x)
    -x + log(x)
    """


class LogDensity(Typed):
    """The log of a density, typed as a formula.

    Examples
    --------
    >>> from sympy import Symbol
    >>> x = Symbol("x", real=True)
    >>> LogDensity(-(x**4)).bind(x).log_pdf(2)
    -16
    """

    def _log_formula(self) -> Expr:
        return self.formula


class Mass(Typed):
    """A mass on the integers from lo to hi, typed as a formula.

    Examples
    --------
    >>> from sympy import Symbol
    >>> k = Symbol("k", integer=True)
    >>> Mass(1 / k, 1, 100).log_pdf(k)
    -log(k)
    """

    lattice = True
    continuous = False

    def constraints(self) -> tuple[Condition, ...]:
        finite = [name for name in ("lo", "hi") if self.arguments[name] not in (-oo, oo)]
        whole = (self.require(is_whole(self.arguments[name]), name, "a whole number") for name in finite)
        return (*super().constraints(), *whole)
