"""The discrete uniform family."""

from sympy import Eq, Expr, Piecewise, ceiling, exp, floor, log

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size, as_integers
from bayeskit.symbolic.domains import Condition, Whole


class DiscreteUniform(Discrete):
    """The same mass on each integer from lo to hi, both included.

    Examples
    --------
    >>> DiscreteUniform(1, 6).mean()
    7/2
    """

    lo: Whole
    hi: Whole

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.lo, self.hi

    locations = ("lo", "hi")

    @property
    def count(self) -> Expr:
        """How many values there are."""
        return self.hi - self.lo + 1

    def constraints(self) -> tuple[Condition, ...]:
        return (self.require(self.lo <= self.hi, "hi", f"at least lo, {self.lo}"),)

    def log_pdf(self, x: Expr) -> Expr:
        return -log(self.count)

    def mean(self) -> Expr:
        return (self.lo + self.hi) / 2

    def var(self) -> Expr:
        return (self.count**2 - 1) / 12

    def mode(self) -> Expr:
        return self.lo

    def cdf(self, x: Expr) -> Expr:
        return (x - self.lo + 1) / self.count

    def sf(self, x: Expr) -> Expr:
        return (self.hi - x) / self.count

    def quantile(self, q: Expr) -> Expr:
        return self.lo + ceiling(q * self.count) - 1

    def upper_quantile(self, q: Expr) -> Expr:
        return self.hi - floor(q * self.count)

    def mgf(self, t: Expr) -> Expr:
        return Piecewise(
            (1, Eq(t, 0)), (exp(t * self.lo) * (exp(t * self.count) - 1) / (self.count * (exp(t) - 1)), True)
        )

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr:
        return DiscreteUniform(lo, hi).mean()

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr:
        return DiscreteUniform(lo, hi).var()

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.integers(as_integers(numbers(self.lo)), as_integers(numbers(self.hi)), size, endpoint=True)
