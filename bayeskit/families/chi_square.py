"""The chi-square family."""

from sympy import Expr, Max, Piecewise, S, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma_p, gamma_p_inv, gamma_q, gamma_q_inv, loggamma


class ChiSquare(Continuous):
    """The sum of df squared standard normal variables.

    Examples
    --------
    >>> ChiSquare(4).var()
    8
    """

    df: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return (self.df / 2 - 1) * log(x) - x / 2 - self.df * log(2) / 2 - loggamma(self.df / 2)

    def mean(self) -> Expr:
        return self.df

    def var(self) -> Expr:
        return 2 * self.df

    def mode(self) -> Expr:
        return Max(self.df - 2, 0)

    def cdf(self, x: Expr) -> Expr:
        return gamma_p(self.df / 2, x / 2)

    def sf(self, x: Expr) -> Expr:
        return gamma_q(self.df / 2, x / 2)

    def quantile(self, q: Expr) -> Expr:
        return 2 * gamma_p_inv(self.df / 2, q)

    def upper_quantile(self, q: Expr) -> Expr:
        return 2 * gamma_q_inv(self.df / 2, q)

    def mgf(self, t: Expr) -> Expr:
        return Piecewise(((1 - 2 * t) ** (-self.df / 2), t < S.Half), (oo, True))

    def size_biased(self) -> Continuous:
        return ChiSquare(self.df + 2)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.chisquare(numbers(self.df), size)
