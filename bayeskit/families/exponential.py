"""The exponential family of waiting times."""

from sympy import Expr, Piecewise, S, exp, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, reciprocal, same
from bayeskit.symbolic.domains import Positive


class Exponential(Continuous):
    """The waiting time for the first Poisson event.

    Examples
    --------
    >>> Exponential(rate=2).median()
    log(2)/2
    """

    rate: Positive = keyword(rate=same, scale=reciprocal)

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return log(self.rate) - self.rate * x

    def mean(self) -> Expr:
        return 1 / self.rate

    def var(self) -> Expr:
        return 1 / self.rate**2

    def mode(self) -> Expr:
        return S.Zero

    def sf(self, x: Expr) -> Expr:
        return exp(-self.rate * x)

    def quantile(self, q: Expr) -> Expr:
        return -log(1 - q) / self.rate

    def upper_quantile(self, q: Expr) -> Expr:
        return -log(q) / self.rate

    def mgf(self, t: Expr) -> Expr:
        return Piecewise((self.rate / (self.rate - t), t < self.rate), (oo, True))

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr:
        cut = S.Zero if hi is oo else (hi - lo) / (exp(self.rate * (hi - lo)) - 1)
        return lo + self.mean() - cut

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr:
        growth = exp(self.rate * (hi - lo))
        return self.var() - (S.Zero if hi is oo else (hi - lo) ** 2 * growth / (growth - 1) ** 2)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.exponential(numbers(1 / self.rate), size)
