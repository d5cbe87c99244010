"""The hit-or-miss loss."""

from sympy import Abs, Expr, Piecewise

from bayeskit.losses.loss import BaseLoss
from bayeskit.symbolic.domains import Positive


class Window(BaseLoss):
    """One if the error is larger than eps, and otherwise zero.

    Examples
    --------
    >>> Window(0.5).expr(1, 2)
    1
    """

    eps: Positive

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return Piecewise((1, Abs(d - theta) > self.eps), (0, True))
