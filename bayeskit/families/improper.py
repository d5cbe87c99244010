"""Priors that need not total one."""

from sympy import Expr, S, oo

from bayeskit.errors import ModelError
from bayeskit.families.law import Scalar
from bayeskit.symbolic.domains import Condition, Limit, in_order


class Unnormalised(Scalar, abstract=True):
    """A density or a mass between two limits, whose total is not known."""

    lo: Expr
    hi: Expr

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.lo, self.hi

    @property
    def normalised(self) -> bool:
        return False

    def constraints(self) -> tuple[Condition, ...]:
        return (self.require(in_order(self.lo, self.hi, self.lattice), "hi", f"above lo, {self.lo}"),)


class Flat(Unnormalised):
    """A constant density of one, by default on the whole line.

    Examples
    --------
    >>> from sympy import oo
    >>> Flat(0, oo).pdf(3)
    1
    """

    lo: Limit = -oo
    hi: Limit = oo

    def log_pdf(self, x: Expr) -> Expr:
        return S.Zero


class Jeffreys(Scalar):
    """The root of the Fisher information, which the model derives from its likelihood.

    Examples
    --------
    >>> Jeffreys()
    Jeffreys()
    """

    @property
    def normalised(self) -> bool:
        return False

    def log_pdf(self, x: Expr) -> Expr:
        raise ModelError(
            "Jeffreys() has no density until a likelihood is given. Use it as a prior in a Model."
        )
