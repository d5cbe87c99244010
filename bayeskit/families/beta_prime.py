"""The beta prime family."""

import numpy as np
from sympy import Expr, Piecewise, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size, log_gamma_draws
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import beta, beta_i, beta_i_inv, beta_ic_inv


class BetaPrime(Continuous):
    """The odds ``p/(1 - p)`` of a beta variable.

    Examples
    --------
    >>> BetaPrime(4, 3).mean()
    2
    """

    a: Positive
    b: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return (self.a - 1) * log(x) - (self.a + self.b) * log(1 + x) - log(beta(self.a, self.b))

    def mean(self) -> Expr:
        return Piecewise((self.a / (self.b - 1), self.b > 1), (oo, True))

    def var(self) -> Expr:
        return Piecewise(
            (self.a * (self.a + self.b - 1) / ((self.b - 2) * (self.b - 1) ** 2), self.b > 2), (oo, True)
        )

    def mode(self) -> Expr:
        return Piecewise(((self.a - 1) / (self.b + 1), self.a >= 1), (0, True))

    def cdf(self, x: Expr) -> Expr:
        return beta_i(self.a, self.b, x / (1 + x))

    def sf(self, x: Expr) -> Expr:
        return beta_i(self.b, self.a, 1 / (1 + x))

    def quantile(self, q: Expr) -> Expr:
        return beta_i_inv(self.a, self.b, q) / beta_ic_inv(self.b, self.a, q)

    def upper_quantile(self, q: Expr) -> Expr:
        return beta_ic_inv(self.a, self.b, q) / beta_i_inv(self.b, self.a, q)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        above, below = (log_gamma_draws(rng, numbers(shape), size) for shape in self.values)
        with np.errstate(over="ignore"):
            return np.exp(above - below)
