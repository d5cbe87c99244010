"""The F family."""

from sympy import Expr, Piecewise, log, oo

from bayeskit.families.beta_prime import BetaPrime
from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive
from bayeskit.symbolic.functions import beta


class F(Continuous):
    """The ratio of two chi-square variables, each over its degrees of freedom.

    Examples
    --------
    >>> F(3, 6).mean()
    3/2
    """

    df1: Positive
    df2: Positive

    support = (0, oo)

    @property
    def _odds(self) -> BetaPrime:
        """The law of this variable over ``_unit``."""
        return BetaPrime(self.df1 / 2, self.df2 / 2)

    @property
    def _unit(self) -> Expr:
        return self.df2 / self.df1

    def log_pdf(self, x: Expr) -> Expr:
        a, b = self.df1 / 2, self.df2 / 2
        return (a - 1) * log(x) - (a + b) * log(1 + x / self._unit) - a * log(self._unit) - log(beta(a, b))

    def mean(self) -> Expr:
        return Piecewise((self.df2 / (self.df2 - 2), self.df2 > 2), (oo, True))

    def var(self) -> Expr:
        return self._unit**2 * self._odds.var()

    def mode(self) -> Expr:
        return self._unit * self._odds.mode()

    def cdf(self, x: Expr) -> Expr:
        return self._odds.cdf(x / self._unit)

    def sf(self, x: Expr) -> Expr:
        return self._odds.sf(x / self._unit)

    def quantile(self, q: Expr) -> Expr:
        return self._unit * self._odds.quantile(q)

    def upper_quantile(self, q: Expr) -> Expr:
        return self._unit * self._odds.upper_quantile(q)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return numbers(self._unit) * self._odds.draw(rng, size, numbers)
