"""The multinomial family."""

from sympy import Add, And, Basic, Eq, Expr, diag

from bayeskit.families.law import Array, Generator, Numbers, Size, as_integers
from bayeskit.families.logs import xlogy
from bayeskit.families.vector import Cells, Vector, entries, probability_conditions, stacked
from bayeskit.symbolic.domains import Condition, Count, is_whole
from bayeskit.symbolic.functions import loggamma


class Multinomial(Vector):
    """The counts in each of several cells after n independent trials.

    Examples
    --------
    >>> list(Multinomial(10, [0.2, 0.8]).mean())
    [2, 8]
    """

    n: Count
    probabilities: Cells

    lattice = True

    def constraints(self) -> tuple[Condition, ...]:
        return probability_conditions(self, self.probabilities)

    @property
    def dimension(self) -> int:
        return self.probabilities.rows

    def contains(self, x: Expr) -> Basic:
        return And(*(And(count >= 0, is_whole(count)) for count in entries(x)), Eq(Add(*entries(x)), self.n))

    def log_pdf(self, x: Expr) -> Expr:
        cells = zip(entries(x), entries(self.probabilities), strict=True)
        return loggamma(self.n + 1) + Add(*(xlogy(count, p) - loggamma(count + 1) for count, p in cells))

    def mean(self) -> Expr:
        """The expected counts."""
        return self.n * self.probabilities

    def var(self) -> Expr:
        """The covariance matrix."""
        p = self.probabilities
        return self.n * (diag(*entries(p)).as_immutable() - p * p.T)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.multinomial(as_integers(numbers(self.n)), stacked(self.probabilities, size, numbers))
