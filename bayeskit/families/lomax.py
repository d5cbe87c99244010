"""The Lomax family."""

from sympy import Expr, Piecewise, S, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Positive


class Lomax(Continuous):
    """A Pareto law moved to start at zero: an exponential variable whose rate is gamma.

    Examples
    --------
    >>> Lomax(shape=3, scale=2).mean()
    1
    """

    shape: Positive = keyword(shape=same)
    scale: Positive = keyword(scale=same)

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return log(self.shape) + self.shape * log(self.scale) - (self.shape + 1) * log(self.scale + x)

    def mean(self) -> Expr:
        return Piecewise((self.scale / (self.shape - 1), self.shape > 1), (oo, True))

    def var(self) -> Expr:
        return Piecewise(
            (self.shape * self.scale**2 / ((self.shape - 1) ** 2 * (self.shape - 2)), self.shape > 2),
            (oo, True),
        )

    def mode(self) -> Expr:
        return S.Zero

    def sf(self, x: Expr) -> Expr:
        return (1 + x / self.scale) ** -self.shape

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * (q ** (-1 / self.shape) - 1)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * rng.pareto(numbers(self.shape), size)
