"""The uniform family."""

from sympy import Eq, Expr, Piecewise, exp, log

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Condition, Real


class Uniform(Continuous):
    """A constant density from lo to hi.

    Examples
    --------
    >>> Uniform(2, 10).median()
    6
    """

    lo: Real
    hi: Real

    locations = ("lo", "hi")

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.lo, self.hi

    def constraints(self) -> tuple[Condition, ...]:
        return (self.require(self.lo < self.hi, "hi", f"above lo, {self.lo}"),)

    def log_pdf(self, x: Expr) -> Expr:
        return -log(self.hi - self.lo)

    def mean(self) -> Expr:
        return (self.lo + self.hi) / 2

    def var(self) -> Expr:
        return (self.hi - self.lo) ** 2 / 12

    def mode(self) -> Expr:
        return self.lo

    def cdf(self, x: Expr) -> Expr:
        return (x - self.lo) / (self.hi - self.lo)

    def sf(self, x: Expr) -> Expr:
        return (self.hi - x) / (self.hi - self.lo)

    def quantile(self, q: Expr) -> Expr:
        return self.lo + q * (self.hi - self.lo)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.hi - q * (self.hi - self.lo)

    def mgf(self, t: Expr) -> Expr:
        return Piecewise(
            (1, Eq(t, 0)), ((exp(t * self.hi) - exp(t * self.lo)) / (t * (self.hi - self.lo)), True)
        )

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr:
        return Uniform(lo, hi).mean()

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr:
        return Uniform(lo, hi).var()

    def truncated_mgf(self, t: Expr, lo: Expr, hi: Expr) -> Expr:
        return Uniform(lo, hi).mgf(t)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.uniform(numbers(self.lo), numbers(self.hi), size)
