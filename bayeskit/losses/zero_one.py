"""The loss that counts mistakes."""

from sympy import Eq, Expr, Piecewise

from bayeskit.losses.loss import BaseLoss, Summaries


class ZeroOne(BaseLoss):
    """One for any error at all. Its Bayes estimate is the posterior mode.

    On a continuous unknown it means the limit of :class:`Window`, so a point mass beats any density.

    Examples
    --------
    >>> ZeroOne().expr(4, 1)
    1
    """

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return Piecewise((0, Eq(d, theta)), (1, True))

    def minimiser(self, posterior: Summaries) -> Expr | None:
        return posterior.mode()
