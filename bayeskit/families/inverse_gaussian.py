"""The inverse Gaussian family."""

from sympy import Expr, Piecewise, exp, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import spelt
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import Phi, Q


class InverseGaussian(Continuous):
    """The time at which a Brownian motion with drift first reaches a level.

    Examples
    --------
    >>> InverseGaussian(2, 4).var()
    2
    """

    mu: Positive = spelt("mean")
    shape: Positive

    support = (0, oo)

    def _reflected(self, x: Expr) -> Expr:
        """The chance of having reached the level and fallen back below it."""
        return exp(2 * self.shape / self.mu) * Q(sqrt(self.shape / x) * (x / self.mu + 1))

    def log_pdf(self, x: Expr) -> Expr:
        return (
            log(self.shape) - 3 * log(x) - log(2 * pi) - self.shape * (x - self.mu) ** 2 / (self.mu**2 * x)
        ) / 2

    def mean(self) -> Expr:
        return self.mu

    def var(self) -> Expr:
        return self.mu**3 / self.shape

    def mode(self) -> Expr:
        skew = 3 * self.mu / (2 * self.shape)
        return self.mu / (sqrt(1 + skew**2) + skew)

    def cdf(self, x: Expr) -> Expr:
        return Phi(sqrt(self.shape / x) * (x / self.mu - 1)) + self._reflected(x)

    def sf(self, x: Expr) -> Expr:
        return Q(sqrt(self.shape / x) * (x / self.mu - 1)) - self._reflected(x)

    def mgf(self, t: Expr) -> Expr:
        room = 1 - 2 * self.mu**2 * t / self.shape
        return Piecewise((exp(self.shape / self.mu * (1 - sqrt(room))), room >= 0), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.wald(numbers(self.mu), numbers(self.shape), size)
