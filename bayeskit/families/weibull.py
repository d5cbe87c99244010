"""The Weibull family."""

from sympy import Expr, Piecewise, exp, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma


class Weibull(Continuous):
    """A lifetime whose hazard is a power of its age.

    Examples
    --------
    >>> Weibull(shape=2, scale=2).mean()
    sqrt(pi)
    """

    shape: Positive = keyword(shape=same)
    scale: Positive = keyword(scale=same)

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return (
            log(self.shape)
            - self.shape * log(self.scale)
            + (self.shape - 1) * log(x)
            - (x / self.scale) ** self.shape
        )

    def mean(self) -> Expr:
        return self.scale * gamma(1 + 1 / self.shape)

    def var(self) -> Expr:
        return self.scale**2 * gamma(1 + 2 / self.shape) - self.mean() ** 2

    def mode(self) -> Expr:
        return Piecewise((self.scale * (1 - 1 / self.shape) ** (1 / self.shape), self.shape > 1), (0, True))

    def sf(self, x: Expr) -> Expr:
        return exp(-((x / self.scale) ** self.shape))

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * (-log(q)) ** (1 / self.shape)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * rng.weibull(numbers(self.shape), size)
