"""The half-normal family."""

import numpy as np
from sympy import Expr, S, erf, erfinv, exp, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.families.rayleigh import Rayleigh
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import Phi, Q, Qinv


class HalfNormal(Continuous):
    """The absolute value of a centred normal variable with standard deviation ``scale``.

    Examples
    --------
    >>> HalfNormal(1).var()
    1 - 2/pi
    """

    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return -(x**2) / (2 * self.scale**2) - log(self.scale) + log(2 / pi) / 2

    def mean(self) -> Expr:
        return self.scale * sqrt(2 / pi)

    def var(self) -> Expr:
        return (1 - 2 / pi) * self.scale**2

    def mode(self) -> Expr:
        return S.Zero

    def cdf(self, x: Expr) -> Expr:
        return erf(x / (sqrt(2) * self.scale))

    def sf(self, x: Expr) -> Expr:
        return 2 * Q(x / self.scale)

    def quantile(self, q: Expr) -> Expr:
        return sqrt(2) * self.scale * erfinv(q)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * Qinv(q / 2)

    def mgf(self, t: Expr) -> Expr:
        return 2 * exp((self.scale * t) ** 2 / 2) * Phi(self.scale * t)

    def size_biased(self) -> Continuous:
        return Rayleigh(self.scale)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return np.abs(rng.normal(0, numbers(self.scale), size))
