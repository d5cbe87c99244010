"""The beta negative binomial family."""

from sympy import Expr, Max, Piecewise, ceiling, log, oo

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import beta, loggamma


class BetaNegativeBinomial(Discrete):
    """The failures before the r-th success, in trials that share a beta probability.

    Examples
    --------
    >>> BetaNegativeBinomial(2, 4, 3).mean()
    2
    """

    r: Positive
    a: Positive
    b: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        ways = loggamma(x + self.r) - loggamma(self.r) - loggamma(x + 1)
        return ways + log(beta(self.a + self.r, self.b + x)) - log(beta(self.a, self.b))

    def mean(self) -> Expr:
        return Piecewise((self.r * self.b / (self.a - 1), self.a > 1), (oo, True))

    def var(self) -> Expr:
        r, a, b = self.values
        return Piecewise((r * b * (r + a - 1) * (b + a - 1) / ((a - 2) * (a - 1) ** 2), a > 2), (oo, True))

    def mode(self) -> Expr:
        r, a, b = self.values
        return Max(ceiling((r * b - a - r - b) / (a + 1)), 0)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.negative_binomial(numbers(self.r), rng.beta(numbers(self.a), numbers(self.b), size))
