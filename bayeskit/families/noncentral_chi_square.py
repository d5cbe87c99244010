"""The non-central chi-square family."""

from sympy import Expr, Piecewise, S, besseli, exp, log, oo, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import marcum_q


class NoncentralChiSquare(Continuous):
    """The sum of df squared unit normal variables, whose squared means total the noncentrality.

    Examples
    --------
    >>> NoncentralChiSquare(2, 400).mean()
    402
    """

    df: Positive
    noncentrality: Positive

    support = (0, oo)

    def log_pdf(self, x: Expr) -> Expr:
        order, shift = self.df / 2 - 1, self.noncentrality
        return (
            log(besseli(order, sqrt(shift * x)))
            + order * (log(x) - log(shift)) / 2
            - (x + shift) / 2
            - log(2)
        )

    def mean(self) -> Expr:
        return self.df + self.noncentrality

    def var(self) -> Expr:
        return 2 * self.df + 4 * self.noncentrality

    def sf(self, x: Expr) -> Expr:
        return marcum_q(self.df / 2, sqrt(self.noncentrality), sqrt(x))

    def mgf(self, t: Expr) -> Expr:
        finite = exp(self.noncentrality * t / (1 - 2 * t)) * (1 - 2 * t) ** (-self.df / 2)
        return Piecewise((finite, t < S.Half), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.noncentral_chisquare(numbers(self.df), numbers(self.noncentrality), size)
