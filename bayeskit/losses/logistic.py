"""The logistic loss."""

from sympy import Expr, exp, log

from bayeskit.losses.loss import BaseLoss, Summaries


class LogisticLoss(BaseLoss):
    """``log(1 + exp(-theta d))`` for a label of -1 or 1. Its Bayes estimate is the log odds of 1.

    Examples
    --------
    >>> LogisticLoss().expr(1, 0)
    log(2)
    """

    convex = True
    labels = (-1, 1)

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return log(1 + exp(-theta * d))

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return posterior.log_pdf(1) - posterior.log_pdf(-1)
