"""The Poisson family."""

from sympy import Expr, Max, ceiling, exp, oo

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size
from bayeskit.families.logs import xlogy
from bayeskit.symbolic.domains import NonNegative
from bayeskit.symbolic.functions import gamma_p, gamma_q, loggamma


class Poisson(Discrete):
    """The number of events that occur independently at a steady rate.

    Examples
    --------
    >>> Poisson(3).mode()
    2
    """

    rate: NonNegative

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return xlogy(x, self.rate) - self.rate - loggamma(x + 1)

    def mean(self) -> Expr:
        return self.rate

    def var(self) -> Expr:
        return self.rate

    def mode(self) -> Expr:
        return Max(ceiling(self.rate) - 1, 0)

    def cdf(self, x: Expr) -> Expr:
        return gamma_q(x + 1, self.rate)

    def sf(self, x: Expr) -> Expr:
        return gamma_p(x + 1, self.rate)

    def mgf(self, t: Expr) -> Expr:
        return exp(self.rate * (exp(t) - 1))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.poisson(numbers(self.rate), size)
