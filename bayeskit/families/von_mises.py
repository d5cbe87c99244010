"""The von Mises family."""

from sympy import Expr, atan2, besseli, cos, floor, log, pi

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.domains import Positive, Real


class VonMises(Continuous):
    """An angle from -pi to pi, gathered about loc with concentration kappa.

    Examples
    --------
    >>> VonMises(1, 4).mode()
    1
    """

    loc: Real
    kappa: Positive

    support = (-pi, pi)

    def log_pdf(self, x: Expr) -> Expr:
        return self.kappa * cos(x - self.loc) - log(besseli(0, self.kappa)) - log(2 * pi)

    def mode(self) -> Expr:
        if isinstance(self.loc, atan2):
            return self.loc
        return self.loc - 2 * pi * floor((self.loc + pi) / (2 * pi))

    def truncated_mode(self, lo: Expr, hi: Expr) -> Expr | None:
        # The density rises again across the cut at pi.
        return None

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.vonmises(numbers(self.loc), numbers(self.kappa), size)
