"""The Rice family."""

import numpy as np
from sympy import Expr, besseli, exp, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import NonNegative, Positive
from bayeskit.symbolic.functions import marcum_q


class Rice(Continuous):
    """The envelope of a sinusoid of amplitude nu in normal noise.

    Examples
    --------
    >>> Rice(20, 1).sf(30).evalf(6)
    9.34955e-24
    """

    nu: NonNegative
    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        power = self.scale**2
        return (
            log(x)
            - 2 * log(self.scale)
            - (x**2 + self.nu**2) / (2 * power)
            + log(besseli(0, x * self.nu / power))
        )

    def mean(self) -> Expr:
        k = self.nu**2 / (4 * self.scale**2)
        return self.scale * sqrt(pi / 2) * exp(-k) * ((1 + 2 * k) * besseli(0, k) + 2 * k * besseli(1, k))

    def var(self) -> Expr:
        return 2 * self.scale**2 + self.nu**2 - self.mean() ** 2

    def sf(self, x: Expr) -> Expr:
        return marcum_q(1, self.nu / self.scale, x / self.scale)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        scale = numbers(self.scale)
        return np.hypot(rng.normal(numbers(self.nu), scale, size), rng.normal(0, scale, size))
