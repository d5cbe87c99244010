"""Whether two expressions are identically equal, by algebra."""

from typing import NamedTuple

from sympy import Expr, S, count_ops, expand, expand_power_base, gammasimp, powsimp, simplify

from bayeskit.symbolic.functions import to_sympy
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.tidy import tidy
from bayeskit.symbolic.worker import attempt

_LARGEST_EXPANDED = 240  # operations
_LARGEST_SIMPLIFIED = 80


class Identity(NamedTuple):
    """Two expressions that are claimed to be equal.

    Attributes
    ----------
    at
        If the claim is for all values of a variable in some range: the variable, and one such value.
    """

    left: Expr
    right: Expr
    at: tuple[tuple[Expr, Expr], ...] = ()

    @property
    def instance(self) -> tuple[Expr, Expr]:
        """The two sides at that one value."""
        return self.left.xreplace(dict(self.at)), self.right.xreplace(dict(self.at))


def holds_evidently(identity: Identity) -> bool:
    """Whether rewriting that is sure to be quick shows it."""
    gap = identity.left - identity.right
    if gap == 0 or (identity.right == 1 and _is_one_product(identity.left)):
        return True
    if count_ops(gap) <= _LARGEST_EXPANDED and is_modest(top := gap.as_numer_denom()[0]) and expand(top) == 0:
        return True
    return tidy(gap) == 0


def _is_one_product(expr: Expr) -> bool:
    """Whether all cancels once each base has a single exponent."""
    return any(powsimp(expand_power_base(each(expr)), combine="exp") == 1 for each in (S, _in_gammas))


def holds_by_simplifying(identity: Identity) -> bool:
    """Whether SymPy's open-ended simplifiers show it within the time limit."""
    return bool(attempt(_simplifies, identity))


def _in_gammas(expr: Expr) -> Expr:
    return to_sympy(tidy(expr))


def _simplifies(identity: Identity) -> bool:
    left, right, _ = identity
    if right == 1 and gammasimp(left := powsimp(_in_gammas(left))) == 1:
        return True
    length = count_ops(left - right)
    if length <= _LARGEST_EXPANDED and expand((left - right).as_numer_denom()[0]) == 0:
        return True
    return length <= _LARGEST_SIMPLIFIED and simplify(to_sympy(left - right)) == 0
