"""The log-logistic family."""

import numpy as np
from sympy import Expr, Piecewise, log, oo, pi, sin

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Positive


class LogLogistic(Continuous):
    """A lifetime whose log is logistic.

    Examples
    --------
    >>> LogLogistic(shape=5, scale=2).median()
    2
    """

    shape: Positive = keyword(shape=same)
    scale: Positive = keyword(scale=same)

    support = (0, oo)

    def _moment(self, k: int) -> Expr:
        angle = k * pi / self.shape
        return self.scale**k * angle / sin(angle)

    def log_pdf(self, x: Expr) -> Expr:
        kernel = (self.shape - 1) * log(x) - 2 * log(1 + (x / self.scale) ** self.shape)
        return kernel + log(self.shape) - self.shape * log(self.scale)

    def mean(self) -> Expr:
        return Piecewise((self._moment(1), self.shape > 1), (oo, True))

    def var(self) -> Expr:
        return Piecewise((self._moment(2) - self._moment(1) ** 2, self.shape > 2), (oo, True))

    def mode(self) -> Expr:
        return Piecewise(
            (self.scale * ((self.shape - 1) / (self.shape + 1)) ** (1 / self.shape), self.shape > 1),
            (0, True),
        )

    def cdf(self, x: Expr) -> Expr:
        return 1 / (1 + (self.scale / x) ** self.shape)

    def sf(self, x: Expr) -> Expr:
        return 1 / (1 + (x / self.scale) ** self.shape)

    def quantile(self, q: Expr) -> Expr:
        return self.scale * (q / (1 - q)) ** (1 / self.shape)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale * ((1 - q) / q) ** (1 / self.shape)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) * np.exp(rng.logistic(0, numbers(1 / self.shape), size))
