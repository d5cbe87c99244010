"""The binomial family."""

from sympy import Expr, Max, S, ceiling, exp, log

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size, as_integers
from bayeskit.families.logs import xlogy
from bayeskit.symbolic.domains import Count, Probability
from bayeskit.symbolic.functions import beta_i, binomial


class Binomial(Discrete):
    """The number of successes in n independent trials.

    Examples
    --------
    >>> Binomial(10, 0.3).mean()
    3
    """

    n: Count
    p: Probability

    @property
    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.n

    def log_pdf(self, x: Expr) -> Expr:
        return log(binomial(self.n, x)) + xlogy(x, self.p) + xlogy(self.n - x, 1 - self.p)

    def mean(self) -> Expr:
        return self.n * self.p

    def var(self) -> Expr:
        return self.n * self.p * (1 - self.p)

    def mode(self) -> Expr:
        return Max(ceiling((self.n + 1) * self.p) - 1, 0)

    def cdf(self, x: Expr) -> Expr:
        return beta_i(self.n - x, x + 1, 1 - self.p)

    def sf(self, x: Expr) -> Expr:
        return beta_i(x + 1, self.n - x, self.p)

    def mgf(self, t: Expr) -> Expr:
        return (1 - self.p + self.p * exp(t)) ** self.n

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.binomial(as_integers(numbers(self.n)), numbers(self.p), size)
