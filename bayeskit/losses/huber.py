"""Huber's loss."""

from sympy import Abs, Expr, Max, Min, Piecewise

from bayeskit.losses.loss import BaseLoss
from bayeskit.symbolic.domains import Positive


class Huber(BaseLoss):
    """Half the squared error up to delta, and growing in a straight line beyond.

    Examples
    --------
    >>> Huber(1).expr(0, 3)
    5/2
    """

    delta: Positive

    convex = True

    def expr(self, theta: Expr, d: Expr) -> Expr:
        size = Abs(d - theta)
        return Piecewise(
            ((d - theta) ** 2 / 2, size <= self.delta), (self.delta * (size - self.delta / 2), True)
        )

    def slope(self, theta: Expr, d: Expr) -> Expr:
        return Max(-self.delta, Min(self.delta, d - theta))
