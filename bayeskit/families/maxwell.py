"""The Maxwell family."""

import numpy as np
from sympy import Expr, Rational, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.families.nakagami import Nakagami
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma_p, gamma_p_inv, gamma_q, gamma_q_inv


class Maxwell(Continuous):
    """Length of a three-dimensional vector of independent centred normal components.

    Examples
    --------
    >>> Maxwell(1).mode()
    sqrt(2)
    """

    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return 2 * log(x) - 3 * log(self.scale) - x**2 / (2 * self.scale**2) + log(2 / pi) / 2

    def mean(self) -> Expr:
        return 2 * self.scale * sqrt(2 / pi)

    def var(self) -> Expr:
        return (3 - 8 / pi) * self.scale**2

    def mode(self) -> Expr:
        return sqrt(2) * self.scale

    def cdf(self, x: Expr) -> Expr:
        return gamma_p(Rational(3, 2), x**2 / (2 * self.scale**2))

    def sf(self, x: Expr) -> Expr:
        return gamma_q(Rational(3, 2), x**2 / (2 * self.scale**2))

    def quantile(self, q: Expr) -> Expr:
        return self.scale * sqrt(2 * gamma_p_inv(Rational(3, 2), q))

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * sqrt(2 * gamma_q_inv(Rational(3, 2), q))

    def size_biased(self) -> Continuous:
        return Nakagami(2, 4 * self.scale**2)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * np.sqrt(rng.chisquare(3, size))
