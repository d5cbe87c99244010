"""The Gumbel family."""

from sympy import EulerGamma, Expr, Piecewise, exp, log, oo, pi

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive, Real
from bayeskit.symbolic.functions import gamma


class Gumbel(Continuous):
    """The limiting law of the largest of many light-tailed variables.

    Examples
    --------
    >>> Gumbel(0, 1).mean()
    EulerGamma
    """

    loc: Real
    scale: Positive

    locations = ("loc",)

    def log_pdf(self, x: Expr) -> Expr:
        z = (x - self.loc) / self.scale
        return -z - exp(-z) - log(self.scale)

    def mean(self) -> Expr:
        return self.loc + EulerGamma * self.scale

    def var(self) -> Expr:
        return (pi * self.scale) ** 2 / 6

    def mode(self) -> Expr:
        return self.loc

    def cdf(self, x: Expr) -> Expr:
        return exp(-exp((self.loc - x) / self.scale))

    def quantile(self, q: Expr) -> Expr:
        return self.loc - self.scale * log(-log(q))

    def mgf(self, t: Expr) -> Expr:
        return Piecewise((exp(self.loc * t) * gamma(1 - self.scale * t), self.scale * t < 1), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.gumbel(numbers(self.loc), numbers(self.scale), size)
