"""The half-Cauchy family."""

import numpy as np
from sympy import Expr, S, atan, log, oo, pi, tan

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive


class HalfCauchy(Continuous):
    """The absolute value of a centred Cauchy variable: a weak prior for a scale.

    Examples
    --------
    >>> HalfCauchy(5).median()
    5
    """

    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return -log(1 + x**2 / self.scale**2) - log(self.scale) + log(2 / pi)

    def mean(self) -> Expr:
        return oo

    def var(self) -> Expr:
        return oo

    def mode(self) -> Expr:
        return S.Zero

    def cdf(self, x: Expr) -> Expr:
        return 2 * atan(x / self.scale) / pi

    def sf(self, x: Expr) -> Expr:
        return 2 * atan(self.scale / x) / pi

    def quantile(self, q: Expr) -> Expr:
        return self.scale * tan(pi * q / 2)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale / tan(pi * q / 2)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * np.abs(rng.standard_cauchy(size))
