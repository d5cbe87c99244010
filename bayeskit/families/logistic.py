"""The logistic family."""

from sympy import Abs, Expr, Piecewise, exp, log, oo, pi

from bayeskit.families.law import Array, Generator, Numbers, Size, Symmetric
from bayeskit.symbolic.domains import Positive, Real
from bayeskit.symbolic.functions import gamma, logistic, logit


class Logistic(Symmetric):
    """The law whose cdf is the logistic function.

    Examples
    --------
    >>> Logistic(0, 1).var()
    pi**2/3
    """

    loc: Real
    scale: Positive

    def log_pdf(self, x: Expr) -> Expr:
        z = (x - self.loc) / self.scale
        return -z - 2 * log(1 + exp(-z)) - log(self.scale)

    def mean(self) -> Expr:
        return self.loc

    def var(self) -> Expr:
        return (pi * self.scale) ** 2 / 3

    def sf(self, x: Expr) -> Expr:
        return logistic((self.loc - x) / self.scale)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.loc - self.scale * logit(q)

    def mgf(self, t: Expr) -> Expr:
        s = self.scale * t
        return Piecewise((exp(self.loc * t) * gamma(1 - s) * gamma(1 + s), Abs(s) < 1), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.logistic(numbers(self.loc), numbers(self.scale), size)
