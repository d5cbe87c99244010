"""The Student's t family."""

from sympy import Eq, Expr, Min, Piecewise, S, log, nan, oo, sign, sqrt

from bayeskit.families.law import Array, Generator, Numbers, Size, Symmetric
from bayeskit.symbolic.domains import Positive, Real
from bayeskit.symbolic.functions import beta, beta_i, beta_i_inv, beta_ic_inv


class StudentT(Symmetric):
    """A normal law whose variance is inverse gamma.

    Examples
    --------
    >>> StudentT(4, 0, 1).var()
    2
    """

    df: Positive
    loc: Real
    scale: Positive

    def log_pdf(self, x: Expr) -> Expr:
        kernel = -(self.df + 1) / 2 * log(1 + (x - self.loc) ** 2 / (self.df * self.scale**2))
        return kernel - log(self.scale) - log(self.df) / 2 - log(beta(self.df / 2, S.Half))

    def mean(self) -> Expr:
        return Piecewise((self.loc, self.df > 1), (nan, True))

    def var(self) -> Expr:
        return Piecewise(
            (self.scale**2 * self.df / (self.df - 2), self.df > 2), (oo, self.df > 1), (nan, True)
        )

    def sf(self, x: Expr) -> Expr:
        z = (x - self.loc) / self.scale
        tail = beta_i(self.df / 2, S.Half, self.df / (self.df + z**2)) / 2
        return Piecewise((tail, z >= 0), (1 - tail, True))

    def upper_quantile(self, q: Expr) -> Expr:
        both_tails = 2 * Min(q, 1 - q)
        odds = beta_ic_inv(S.Half, self.df / 2, both_tails) / beta_i_inv(self.df / 2, S.Half, both_tails)
        return self.loc + self.scale * sign(S.Half - q) * sqrt(self.df * odds)

    def mgf(self, t: Expr) -> Expr:
        return Piecewise((1, Eq(t, 0)), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.loc) + numbers(self.scale) * rng.standard_t(numbers(self.df), size)
