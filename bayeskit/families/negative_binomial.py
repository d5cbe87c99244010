"""The negative binomial family."""

from sympy import Expr, Max, Piecewise, ceiling, exp, log, oo

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size
from bayeskit.families.logs import xlogy
from bayeskit.symbolic.domains import Chance, Positive
from bayeskit.symbolic.functions import beta_i, loggamma


class NegativeBinomial(Discrete):
    """The failures before the r-th success, where each trial succeeds with probability p.

    Examples
    --------
    >>> NegativeBinomial(3, 0.25).mean()
    9
    """

    r: Positive
    p: Chance

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        ways = loggamma(x + self.r) - loggamma(self.r) - loggamma(x + 1)
        return ways + self.r * log(self.p) + xlogy(x, 1 - self.p)

    def mean(self) -> Expr:
        return self.r * (1 - self.p) / self.p

    def var(self) -> Expr:
        return self.r * (1 - self.p) / self.p**2

    def mode(self) -> Expr:
        return Max(ceiling((self.r - 1) * (1 - self.p) / self.p) - 1, 0)

    def cdf(self, x: Expr) -> Expr:
        return beta_i(self.r, x + 1, self.p)

    def sf(self, x: Expr) -> Expr:
        return beta_i(x + 1, self.r, 1 - self.p)

    def mgf(self, t: Expr) -> Expr:
        ratio = (1 - self.p) * exp(t)
        return Piecewise(((self.p / (1 - ratio)) ** self.r, ratio < 1), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.negative_binomial(numbers(self.r), numbers(self.p), size)
