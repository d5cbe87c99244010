"""The Rayleigh family."""

from sympy import Expr, exp, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.families.maxwell import Maxwell
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import Phi


class Rayleigh(Continuous):
    """Length of a two-dimensional vector of independent centred normal components.

    Examples
    --------
    >>> Rayleigh(3).mode()
    3
    """

    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return log(x) - 2 * log(self.scale) - x**2 / (2 * self.scale**2)

    def mean(self) -> Expr:
        return self.scale * sqrt(pi / 2)

    def var(self) -> Expr:
        return (2 - pi / 2) * self.scale**2

    def mode(self) -> Expr:
        return self.scale

    def sf(self, x: Expr) -> Expr:
        return exp(-(x**2) / (2 * self.scale**2))

    def quantile(self, q: Expr) -> Expr:
        return self.scale * sqrt(-2 * log(1 - q))

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * sqrt(-2 * log(q))

    def mgf(self, t: Expr) -> Expr:
        s = self.scale * t
        return 1 + sqrt(2 * pi) * s * exp(s**2 / 2) * Phi(s)

    def size_biased(self) -> Continuous:
        return Maxwell(self.scale)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.rayleigh(numbers(self.scale), size)
