"""The triangular family."""

from sympy import And, Basic, Expr, Or, Piecewise, log, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Condition, Real


class Triangular(Continuous):
    """A density that rises straight from lo to the peak, and falls straight to hi.

    Examples
    --------
    >>> Triangular(0, peak=1, hi=5).mean()
    2
    """

    lo: Real
    peak: Real = keyword(peak=same)
    hi: Real = keyword(hi=same)

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.lo, self.hi

    locations = ("lo", "peak", "hi")

    @property
    def _sides(self) -> tuple[Expr, Expr]:
        """The width times the length of each side. A tail's area is its squared length over one of these."""
        return (self.hi - self.lo) * (self.peak - self.lo), (self.hi - self.lo) * (self.hi - self.peak)

    def _rising(self, x: Expr) -> Basic:
        return Or(x < self.peak, self.peak >= self.hi)

    def _split(self, below: Expr, above: Expr) -> Expr:
        left, right = self._sides
        rising = below * (self.hi - self.lo) <= self.peak - self.lo
        return Piecewise((self.lo + sqrt(below * left), rising), (self.hi - sqrt(above * right), True))

    def constraints(self) -> tuple[Condition, ...]:
        return (
            self.require(self.lo < self.hi, "hi", f"above lo, {self.lo}"),
            self.require(
                And(self.lo <= self.peak, self.peak <= self.hi), "peak", f"from {self.lo} to {self.hi}"
            ),
        )

    def log_pdf(self, x: Expr) -> Expr:
        left, right = self._sides
        return log(Piecewise((2 * (x - self.lo) / left, self._rising(x)), (2 * (self.hi - x) / right, True)))

    def mean(self) -> Expr:
        return (self.lo + self.peak + self.hi) / 3

    def var(self) -> Expr:
        return ((self.hi - self.lo) ** 2 - (self.peak - self.lo) * (self.hi - self.peak)) / 18

    def mode(self) -> Expr:
        return self.peak

    def cdf(self, x: Expr) -> Expr:
        left, right = self._sides
        return Piecewise(((x - self.lo) ** 2 / left, self._rising(x)), (1 - (self.hi - x) ** 2 / right, True))

    def sf(self, x: Expr) -> Expr:
        left, right = self._sides
        return Piecewise((1 - (x - self.lo) ** 2 / left, self._rising(x)), ((self.hi - x) ** 2 / right, True))

    def quantile(self, q: Expr) -> Expr:
        return self._split(q, 1 - q)

    def upper_quantile(self, q: Expr) -> Expr:
        return self._split(1 - q, q)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.triangular(numbers(self.lo), numbers(self.peak), numbers(self.hi), size)
