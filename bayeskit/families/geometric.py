"""The geometric family."""

import numpy as np
from sympy import Expr, Piecewise, exp, log, oo

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size, as_integers
from bayeskit.families.logs import xlogy
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Chance, Whole


class Geometric(Discrete):
    """The failures before the first success (``start=0``), or the trials up to it (``start=1``).

    Examples
    --------
    >>> Geometric(0.25, start=1).mean()
    4
    """

    p: Chance
    start: Whole = keyword(start=same)

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.start, oo

    advice = " With start=0 it counts the failures before the first success, and with start=1 the trials."
    locations = ("start",)

    def log_pdf(self, x: Expr) -> Expr:
        return log(self.p) + xlogy(x - self.start, 1 - self.p)

    def mean(self) -> Expr:
        return self.start - 1 + 1 / self.p

    def var(self) -> Expr:
        return (1 - self.p) / self.p**2

    def mode(self) -> Expr:
        return self.start

    def sf(self, x: Expr) -> Expr:
        return (1 - self.p) ** (x - self.start + 1)

    def mgf(self, t: Expr) -> Expr:
        ratio = (1 - self.p) * exp(t)
        return Piecewise((self.p * exp(t * self.start) / (1 - ratio), ratio < 1), (oo, True))

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        # NumPy's own sampler gives the largest integer for any count beyond it.
        failures = rng.standard_exponential(size) / -np.log1p(-np.minimum(numbers(self.p), 1 - 2.0**-53))
        return as_integers(np.floor(failures) + numbers(self.start))
