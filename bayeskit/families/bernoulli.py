"""The Bernoulli family."""

from sympy import Expr, Piecewise, exp

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size
from bayeskit.families.logs import xlogy
from bayeskit.symbolic.domains import Probability


class Bernoulli(Discrete):
    """One with probability p, and otherwise zero.

    Examples
    --------
    >>> Bernoulli(0.25).var()
    3/16
    """

    p: Probability

    support = (0, 1)

    def log_pdf(self, x: Expr) -> Expr:
        return xlogy(x, self.p) + xlogy(1 - x, 1 - self.p)

    def mean(self) -> Expr:
        return self.p

    def var(self) -> Expr:
        return self.p * (1 - self.p)

    def mode(self) -> Expr:
        return self.median()

    def cdf(self, x: Expr) -> Expr:
        return Piecewise((1 - self.p, x < 1), (1, True))

    def sf(self, x: Expr) -> Expr:
        return Piecewise((self.p, x < 1), (0, True))

    def quantile(self, q: Expr) -> Expr:
        return Piecewise((0, q <= 1 - self.p), (1, True))

    def upper_quantile(self, q: Expr) -> Expr:
        return Piecewise((0, self.p <= q), (1, True))

    def mgf(self, t: Expr) -> Expr:
        return 1 - self.p + self.p * exp(t)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.binomial(1, numbers(self.p), size)
