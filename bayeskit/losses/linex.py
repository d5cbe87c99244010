"""The linear-exponential loss."""

from typing import Annotated

from sympy import Expr, Ne, exp

from bayeskit.losses.loss import BaseLoss, Summaries
from bayeskit.symbolic.domains import Domain


class Linex(BaseLoss):
    """``exp(c e) - c e - 1`` for the error ``e = d - theta``. With c > 0, overshooting costs more.

    Examples
    --------
    >>> Linex(2).expr(0, 1)
    -3 + exp(2)
    """

    c: Annotated[Expr, Domain("other than 0", lambda c: Ne(c, 0), ("nonzero",))]

    convex = True

    def expr(self, theta: Expr, d: Expr) -> Expr:
        return exp(self.c * (d - theta)) - self.c * (d - theta) - 1

    def minimiser(self, posterior: Summaries) -> Expr | None:
        log_mgf = posterior.log_mgf(-self.c)
        return None if log_mgf is None else -log_mgf / self.c
