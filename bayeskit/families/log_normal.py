"""The log-normal family."""

from sympy import Expr, exp, log, oo, pi

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.families.normal import NormalArguments
from bayeskit.symbolic.functions import Phi, Phiinv, Q, Qinv


class LogNormal(NormalArguments):
    """The law of exp(Z) for a normal Z. It takes the arguments of Z's law.

    Examples
    --------
    >>> LogNormal(0, sd=2).median()
    1
    """

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        return -((log(x) - self.loc) ** 2) / (2 * self.variance) - log(x) - log(self.sd) - log(2 * pi) / 2

    def mean(self) -> Expr:
        return exp(self.loc + self.variance / 2)

    def var(self) -> Expr:
        return (exp(self.variance) - 1) * exp(2 * self.loc + self.variance)

    def mode(self) -> Expr:
        return exp(self.loc - self.variance)

    def cdf(self, x: Expr) -> Expr:
        return Phi((log(x) - self.loc) / self.sd)

    def sf(self, x: Expr) -> Expr:
        return Q((log(x) - self.loc) / self.sd)

    def quantile(self, q: Expr) -> Expr:
        return exp(self.loc + self.sd * Phiinv(q))

    def upper_quantile(self, q: Expr) -> Expr:
        return exp(self.loc + self.sd * Qinv(q))

    def size_biased(self) -> Continuous:
        return LogNormal(self.loc + self.variance, var=self.variance)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.lognormal(numbers(self.loc), numbers(self.sd), size)
