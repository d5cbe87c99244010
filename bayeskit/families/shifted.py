"""A law moved along the line."""

from typing import Self

from sympy import Basic, Expr, Symbol, exp, oo

from bayeskit.errors import ModelError
from bayeskit.families.inner import WithInner
from bayeskit.families.law import Array, Generator, Numbers, Size
from bayeskit.symbolic.declaration import name_of
from bayeskit.symbolic.domains import Condition, Real, is_whole


class Shifted(WithInner):
    """The law of a variable plus an offset: that of ``x`` in ``x = offset + w``.

    Examples
    --------
    >>> from bayeskit.families import Exponential
    >>> Shifted(Exponential(rate=1), 5).mean()
    6
    """

    offset: Real

    def constraints(self) -> tuple[Condition, ...]:
        if not self.law.continuous and not self.law.lattice:
            raise ModelError(f"Shifted cannot move the atoms of {self.law}. Add the offset to their values.")
        whole = self.require(is_whole(self.offset), "offset", "a whole number, as the law is on the integers")
        return (whole,) if self.lattice else ()

    def _moved(self, place: Expr | None) -> Expr | None:
        return place if place in (None, -oo, oo) else place + self.offset

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self._moved(self.law.lower), self._moved(self.law.upper)

    def bind(self, variable: Expr) -> Self:
        """A typed formula describes the variable before it is moved, which need not have its sign."""
        return type(self)(self.law.bind(Symbol(name_of(variable), real=True)), self.offset)

    def shifted(self, offset: Expr) -> Self:
        return type(self)(self.law, self.offset + offset)

    def contains(self, x: Expr) -> Basic:
        return self.law.contains(x - self.offset)

    def log_pdf(self, x: Expr) -> Expr:
        return self.law.log_pdf(x - self.offset)

    def mean(self) -> Expr | None:
        return self._moved(self.law.mean())

    def var(self) -> Expr | None:
        return self.law.var()

    def mode(self) -> Expr | None:
        return self._moved(self.law.mode())

    def cdf(self, x: Expr) -> Expr | None:
        return self.law.cdf(x - self.offset)

    def sf(self, x: Expr) -> Expr | None:
        return self.law.sf(x - self.offset)

    def quantile(self, q: Expr) -> Expr | None:
        return self._moved(self.law.quantile(q))

    def upper_quantile(self, q: Expr) -> Expr | None:
        return self._moved(self.law.upper_quantile(q))

    def mgf(self, t: Expr) -> Expr | None:
        return None if (mgf := self.law.mgf(t)) is None else exp(t * self.offset) * mgf

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array | None:
        values = self.law.draw(rng, size, numbers)
        return None if values is None else values + numbers(self.offset)
