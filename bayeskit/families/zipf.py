"""The Zipf family."""

import numpy as np
from sympy import Expr, Piecewise, S, log, oo, zeta

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size
from bayeskit.symbolic.domains import Condition, Positive


class Zipf(Discrete):
    """A power law on 1, 2, 3, …: the zeta distribution.

    Examples
    --------
    >>> Zipf(2).pdf(1)
    6/pi**2
    """

    exponent: Positive

    support = (1, oo)

    def constraints(self) -> tuple[Condition, ...]:
        return (self.require(self.exponent > 1, "exponent", "above 1"),)

    def log_pdf(self, x: Expr) -> Expr:
        return -self.exponent * log(x) - log(zeta(self.exponent))

    def mean(self) -> Expr:
        return Piecewise((zeta(self.exponent - 1) / zeta(self.exponent), self.exponent > 2), (oo, True))

    def var(self) -> Expr:
        s = self.exponent
        return Piecewise((zeta(s - 2) / zeta(s) - (zeta(s - 1) / zeta(s)) ** 2, s > 3), (oo, True))

    def mode(self) -> Expr:
        return S.One

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        # NumPy leaves out the values beyond 64 bits, which below this exponent have over 1e-6 of the mass.
        if np.any(numbers(self.exponent) < 1.32):
            raise OverflowError("its counts do not fit in 64 bits")
        return rng.zipf(numbers(self.exponent), size)
