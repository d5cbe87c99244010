"""Absolute error."""

from sympy import Abs, Expr

from bayeskit.losses.loss import BaseLoss, Summaries


class Absolute(BaseLoss):
    """The size of the error. Its Bayes estimate is the posterior median.

    Examples
    --------
    >>> Absolute().expr(4, 1)
    3
    """

    convex = True

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return Abs(d - theta)

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return posterior.median()
