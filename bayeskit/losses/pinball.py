"""The quantile loss."""

from typing import Annotated

from sympy import And, Expr, Piecewise

from bayeskit.losses.loss import BaseLoss, Summaries
from bayeskit.symbolic.domains import Domain


class Pinball(BaseLoss):
    """q for each unit too low and 1 - q for each unit too high. Its Bayes estimate is the q-quantile.

    Examples
    --------
    >>> Pinball(0.9).expr(3, 1)
    9/5
    """

    q: Annotated[Expr, Domain("between 0 and 1", lambda q: And(q > 0, q < 1), ("positive",))]

    convex = True

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return Piecewise(((1 - self.q) * (d - theta), d >= theta), (self.q * (theta - d), True))

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return posterior.quantile(self.q)
