"""The Nakagami family."""

import numpy as np
from sympy import Expr, Piecewise, S, log, oo, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma, gamma_p, gamma_p_inv, gamma_q, gamma_q_inv, loggamma


class Nakagami(Continuous):
    """The root of a gamma variable with shape m and mean ``power``: a fading amplitude.

    Examples
    --------
    >>> Nakagami(1, 2).mode()
    1
    """

    m: Positive
    power: Positive

    support = (0, oo)

    @property
    def rate(self) -> Expr:
        """The rate of the gamma law of the square."""
        return self.m / self.power

    def log_pdf(self, x: Expr) -> Expr:
        return (
            self.m * log(self.rate) + (2 * self.m - 1) * log(x) - self.rate * x**2 + log(2) - loggamma(self.m)
        )

    def mean(self) -> Expr:
        return gamma(self.m + S.Half) / (gamma(self.m) * sqrt(self.rate))

    def var(self) -> Expr:
        return self.power - self.mean() ** 2

    def mode(self) -> Expr:
        return Piecewise((sqrt((self.m - S.Half) / self.rate), self.m >= S.Half), (0, True))

    def cdf(self, x: Expr) -> Expr:
        return gamma_p(self.m, self.rate * x**2)

    def sf(self, x: Expr) -> Expr:
        return gamma_q(self.m, self.rate * x**2)

    def quantile(self, q: Expr) -> Expr:
        return sqrt(gamma_p_inv(self.m, q) / self.rate)

    def upper_quantile(self, q: Expr) -> Expr:
        return sqrt(gamma_q_inv(self.m, q) / self.rate)

    def size_biased(self) -> Continuous:
        return Nakagami(self.m + S.Half, (self.m + S.Half) / self.rate)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return np.sqrt(rng.gamma(numbers(self.m), numbers(1 / self.rate), size))
