"""The law of a monotone function of a variable whose law is known."""

from typing import Annotated

from sympy import Basic, Expr, Lambda, log

from bayeskit.families.inner import WithInner
from bayeskit.symbolic.domains import Domain, Limit
from bayeskit.symbolic.printing import text
from bayeskit.symbolic.steps import as_term

Map = Annotated[Lambda, Domain("a function", read=lambda function: function)]


class Transformed(WithInner, abstract=True):
    """The law of ``forward(U)``. On the integers, only a shift is allowed.

    Attributes
    ----------
    law
        The law of ``U``.
    start, end
        The values at the lower and the upper end of the support of ``U``.
    direction
        1 if the function rises and -1 if it falls.
    """

    forward: Map
    backward: Map
    start: Limit
    end: Limit
    direction: Limit

    @property
    def support(self) -> tuple[Expr, Expr]:
        return (self.start, self.end) if self.direction > 0 else (self.end, self.start)

    @property
    def _slope(self) -> Expr | None:
        """The slope of the function, if that is constant."""
        slope = self.forward.expr.diff(*self.forward.variables)
        return None if slope.has(*self.forward.variables) else slope

    def log_pdf(self, x: Expr) -> Expr:
        stretch = self.direction * self.backward.expr.diff(*self.backward.variables).together()
        return self.law.log_pdf(self.backward(x)) + log(Lambda(self.backward.variables, stretch)(x))

    def mean(self) -> Expr | None:
        return None if self._slope is None else self._carried(self.law.mean())

    def var(self) -> Expr | None:
        return None if self._slope is None or (var := self.law.var()) is None else self._slope**2 * var

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr | None:
        return None if self._slope is None else self._carried(self.law.truncated_mean(*self._inner(lo, hi)))

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr | None:
        if self._slope is None or (var := self.law.truncated_var(*self._inner(lo, hi))) is None:
            return None
        return self._slope**2 * var

    def _inner(self, lo: Expr, hi: Expr) -> list[Expr]:
        """The limits of ``U`` that match these."""
        ends = {self.start: self.law.lower, self.end: self.law.upper}
        return [ends[x] if x in ends else self.backward(x) for x in (lo, hi)][:: int(self.direction)]

    def mode(self) -> Expr | None:
        return None if self._slope is None or self.direction < 0 else self._carried(self.law.mode())

    def cdf(self, x: Expr) -> Expr | None:
        return (self.law.cdf if self.direction > 0 else self.law.sf)(self.backward(x))

    def sf(self, x: Expr) -> Expr | None:
        return (self.law.sf if self.direction > 0 else self.law.cdf)(self.backward(x))

    def quantile(self, q: Expr) -> Expr | None:
        return self._carried((self.law.quantile if self.direction > 0 else self.law.upper_quantile)(q))

    def upper_quantile(self, q: Expr) -> Expr | None:
        return self._carried((self.law.upper_quantile if self.direction > 0 else self.law.quantile)(q))

    def _carried(self, value: Expr | None) -> Expr | None:
        return None if value is None else self.forward(value)

    def _sympy_(self) -> Basic:
        return self.forward(as_term(self.law))

    def __repr__(self) -> str:
        return text(self)
