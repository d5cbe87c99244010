"""The exponential loss."""

from sympy import Expr, exp

from bayeskit.losses.loss import BaseLoss, Summaries


class ExponentialLoss(BaseLoss):
    """``exp(-theta d)`` for a label of -1 or 1. Its Bayes estimate is half the log odds of 1.

    Examples
    --------
    >>> ExponentialLoss().expr(-1, 2)
    exp(2)
    """

    convex = True
    labels = (-1, 1)

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return exp(-theta * d)

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return (posterior.log_pdf(1) - posterior.log_pdf(-1)) / 2
