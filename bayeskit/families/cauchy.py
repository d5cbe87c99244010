"""The Cauchy family."""

from sympy import Eq, Expr, Piecewise, S, atan, cos, log, nan, oo, pi, sin

from bayeskit.families.law import Array, Generator, Numbers, Size, Symmetric
from bayeskit.symbolic.domains import Positive, Real


class Cauchy(Symmetric):
    """The ratio of two centred normal variables. It has no mean.

    Examples
    --------
    >>> Cauchy(0, 1).cdf(1)
    3/4
    """

    loc: Real
    scale: Positive

    def log_pdf(self, x: Expr) -> Expr:
        return -log(1 + (x - self.loc) ** 2 / self.scale**2) - log(self.scale) - log(pi)

    def mean(self) -> Expr:
        return nan

    def var(self) -> Expr:
        return nan

    def sf(self, x: Expr) -> Expr:
        z = (x - self.loc) / self.scale
        return Piecewise((atan(1 / z) / pi, z > 1), (S.Half - atan(z) / pi, True))

    def upper_quantile(self, q: Expr) -> Expr:
        return self.loc + self.scale * cos(pi * q) / sin(pi * q)

    def mgf(self, t: Expr) -> Expr:
        return Piecewise((1, Eq(t, 0)), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.loc) + numbers(self.scale) * rng.standard_cauchy(size)
