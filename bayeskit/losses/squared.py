"""Squared error."""

from sympy import Expr

from bayeskit.losses.loss import BaseLoss, Summaries


class Squared(BaseLoss):
    """The square of the error. Its Bayes estimate is the posterior mean.

    Examples
    --------
    >>> Squared().expr(1, 4)
    9
    """

    convex = True

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return (d - theta) ** 2

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return posterior.mean()
