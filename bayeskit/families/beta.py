"""The beta family."""

from sympy import And, Expr, Or, Piecewise, S, log

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import beta, beta_i, beta_i_inv, beta_ic_inv


class Beta(Continuous):
    """A law for a proportion, and the conjugate prior of a binomial probability.

    Examples
    --------
    >>> Beta(3, 2).mean()
    3/5
    """

    a: Positive
    b: Positive

    support = (0, 1)

    def log_pdf(self, x: Expr) -> Expr:
        return (self.a - 1) * log(x) + (self.b - 1) * log(1 - x) - log(beta(self.a, self.b))

    def mean(self) -> Expr:
        return self.a / (self.a + self.b)

    def var(self) -> Expr:
        return self.a * self.b / ((self.a + self.b) ** 2 * (self.a + self.b + 1))

    def mode(self) -> Expr:
        a, b = self.a, self.b
        # Where both ends are infinite, the one with the smaller shape has more mass close to it.
        return Piecewise(((a - 1) / (a + b - 2), And(a > 1, b > 1)), (0, a <= b), (1, True))

    def cdf(self, x: Expr) -> Expr:
        return beta_i(self.a, self.b, x)

    def sf(self, x: Expr) -> Expr:
        return beta_i(self.b, self.a, 1 - x)

    def quantile(self, q: Expr) -> Expr:
        return beta_i_inv(self.a, self.b, q)

    def upper_quantile(self, q: Expr) -> Expr:
        return beta_ic_inv(self.a, self.b, q)

    def size_biased(self) -> Continuous:
        return Beta(self.a + 1, self.b)

    def truncated_mode(self, lo: Expr, hi: Expr) -> Expr | None:
        # With both shapes at most one, the density is flat or has a dip.
        return super().truncated_mode(lo, hi) if Or(self.a > 1, self.b > 1) is S.true else None

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.beta(numbers(self.a), numbers(self.b), size)
