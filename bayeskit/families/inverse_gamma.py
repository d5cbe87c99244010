"""The inverse gamma family."""

from sympy import Expr, Piecewise, S, log, oo

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import gamma_p, gamma_p_inv, gamma_q, gamma_q_inv, loggamma


class InverseGamma(Continuous):
    """The reciprocal of a gamma variable, and the conjugate prior of a normal variance.

    Examples
    --------
    >>> InverseGamma(3, 4).mean()
    2
    """

    shape: Positive
    scale: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return (
            self.shape * log(self.scale) - (self.shape + 1) * log(x) - self.scale / x - loggamma(self.shape)
        )

    def mean(self) -> Expr:
        return Piecewise((self.scale / (self.shape - 1), self.shape > 1), (oo, True))

    def var(self) -> Expr:
        return Piecewise(
            (self.scale**2 / ((self.shape - 1) ** 2 * (self.shape - 2)), self.shape > 2), (oo, True)
        )

    def mode(self) -> Expr:
        return self.scale / (self.shape + 1)

    def cdf(self, x: Expr) -> Expr:
        return gamma_q(self.shape, self.scale / x)

    def sf(self, x: Expr) -> Expr:
        return gamma_p(self.shape, self.scale / x)

    def quantile(self, q: Expr) -> Expr:
        return self.scale / gamma_q_inv(self.shape, q)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.scale / gamma_p_inv(self.shape, q)

    def size_biased(self) -> Continuous | None:
        return InverseGamma(self.shape - 1, self.scale) if (self.shape > 1) is S.true else None

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self.scale) / rng.gamma(numbers(self.shape), 1, size)
