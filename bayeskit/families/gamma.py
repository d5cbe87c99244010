"""The gamma family."""

from sympy import Expr, Piecewise, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import keyword, reciprocal, same
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma_p, gamma_p_inv, gamma_q, gamma_q_inv, loggamma


class Gamma(Continuous):
    """The waiting time for several Poisson events. A whole shape gives the Erlang law.

    Examples
    --------
    >>> Gamma(3, scale=2).mean()
    6
    """

    shape: Positive
    rate: Positive = keyword(rate=same, scale=reciprocal)

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return self.shape * log(self.rate) + (self.shape - 1) * log(x) - self.rate * x - loggamma(self.shape)

    def mean(self) -> Expr:
        return self.shape / self.rate

    def var(self) -> Expr:
        return self.shape / self.rate**2

    def mode(self) -> Expr:
        return Piecewise(((self.shape - 1) / self.rate, self.shape >= 1), (0, True))

    def cdf(self, x: Expr) -> Expr:
        return gamma_p(self.shape, self.rate * x)

    def sf(self, x: Expr) -> Expr:
        return gamma_q(self.shape, self.rate * x)

    def quantile(self, q: Expr) -> Expr:
        return gamma_p_inv(self.shape, q) / self.rate

    def upper_quantile(self, q: Expr) -> Expr:
        return gamma_q_inv(self.shape, q) / self.rate

    def mgf(self, t: Expr) -> Expr:
        return Piecewise(((1 - t / self.rate) ** -self.shape, t < self.rate), (oo, True))

    def size_biased(self) -> Continuous:
        return Gamma(self.shape + 1, rate=self.rate)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.gamma(numbers(self.shape), numbers(1 / self.rate), size)
