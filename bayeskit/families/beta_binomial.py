"""The beta-binomial family."""

from sympy import And, Expr, Piecewise, S, ceiling, log

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size, as_integers
from bayeskit.symbolic.domains import Count, Positive
from bayeskit.symbolic.functions import beta, binomial


class BetaBinomial(Discrete):
    """The successes in n trials that share a beta probability.

    Examples
    --------
    >>> BetaBinomial(10, 3, 2).mean()
    6
    """

    n: Count
    a: Positive
    b: Positive

    @property
    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.n

    def log_pdf(self, x: Expr) -> Expr:
        return (
            log(binomial(self.n, x)) + log(beta(self.a + x, self.b + self.n - x)) - log(beta(self.a, self.b))
        )

    def mean(self) -> Expr:
        return self.n * self.a / (self.a + self.b)

    def var(self) -> Expr:
        total = self.a + self.b
        return self.n * self.a * self.b * (total + self.n) / (total**2 * (total + 1))

    def mode(self) -> Expr:
        n, a, b = self.values
        peak = ceiling((n + 1) * (a - 1) / (a + b - 2)) - 1
        return Piecewise((peak, And(a > 1, b > 1)), (0, a <= b), (n, True))

    def truncated_mode(self, lo: Expr, hi: Expr) -> Expr | None:
        # With small shapes the mass is flat or has a dip.
        return super().truncated_mode(lo, hi) if (self.a + self.b > 2) is S.true else None

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.binomial(as_integers(numbers(self.n)), rng.beta(numbers(self.a), numbers(self.b), size))
