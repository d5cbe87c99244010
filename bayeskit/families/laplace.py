"""The Laplace family."""

from sympy import Abs, Expr, Piecewise, S, exp, log, oo

from bayeskit.families.law import Array, Generator, Numbers, Size, Symmetric
from bayeskit.symbolic.domains import Positive, Real


class Laplace(Symmetric):
    """The double exponential law.

    Examples
    --------
    >>> Laplace(0, 3).var()
    18
    """

    loc: Real
    scale: Positive

    def log_pdf(self, x: Expr) -> Expr:
        return -Abs(x - self.loc) / self.scale - log(2 * self.scale)

    def mean(self) -> Expr:
        return self.loc

    def var(self) -> Expr:
        return 2 * self.scale**2

    def sf(self, x: Expr) -> Expr:
        z = (x - self.loc) / self.scale
        return Piecewise((exp(-z) / 2, z >= 0), (1 - exp(z) / 2, True))

    def upper_quantile(self, q: Expr) -> Expr:
        return self.loc + self.scale * Piecewise((-log(2 * q), q <= S.Half), (log(2 - 2 * q), True))

    def mgf(self, t: Expr) -> Expr:
        return Piecewise(
            (exp(self.loc * t) / (1 - (self.scale * t) ** 2), Abs(t) * self.scale < 1), (oo, True)
        )

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.laplace(numbers(self.loc), numbers(self.scale), size)
