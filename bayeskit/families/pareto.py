"""The Pareto family."""

from sympy import Expr, Piecewise, S, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Positive


class Pareto(Continuous):
    """A power law from ``scale`` upward, and the conjugate prior of a uniform law's upper end.

    Examples
    --------
    >>> Pareto(shape=3, scale=2).mean()
    3
    """

    shape: Positive = keyword(shape=same)
    scale: Positive = keyword(scale=same)

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.scale, oo

    def log_pdf(self, x: Expr) -> Expr:
        return log(self.shape) + self.shape * log(self.scale) - (self.shape + 1) * log(x)

    def mean(self) -> Expr:
        return Piecewise((self.shape * self.scale / (self.shape - 1), self.shape > 1), (oo, True))

    def var(self) -> Expr:
        return Piecewise(
            (self.shape * self.scale**2 / ((self.shape - 1) ** 2 * (self.shape - 2)), self.shape > 2),
            (oo, True),
        )

    def mode(self) -> Expr:
        return self.scale

    def sf(self, x: Expr) -> Expr:
        return (self.scale / x) ** self.shape

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * q ** (-1 / self.shape)

    def size_biased(self) -> Continuous | None:
        return Pareto.of(self.shape - 1, self.scale) if (self.shape > 1) is S.true else None

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * (1 + rng.pareto(numbers(self.shape), size))
