"""What a formula shows of the places where it changes abruptly. Each is where some functions are zero."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from sympy import (
    Abs,
    Basic,
    Expr,
    Function,
    Heaviside,
    Indexed,
    Max,
    Min,
    Mod,
    Mul,
    Piecewise,
    Symbol,
    atan,
    ceiling,
    erf,
    erfc,
    floor,
    log,
    pi,
    preorder_traversal,
    sign,
    sin,
    tanh,
    together,
)
from sympy.core.relational import Relational

from bayeskit.derive.linear import is_linear
from bayeskit.symbolic.functions import Phi, Q, logistic

_STEPS = (sign, Heaviside, floor, ceiling)
_BENDS = (Abs, logistic, tanh, atan, erf, erfc, Phi, Q)


class Features(NamedTuple):
    """Functions of the unknowns.

    Attributes
    ----------
    jumps
        The formula may jump where one of these is zero.
    bends
        It may have a kink, or a steep smooth step, where one of these is.
    crests
        It may have a narrow bump where one of these is stationary.
    """

    jumps: tuple[Expr, ...]
    bends: tuple[Expr, ...]
    crests: tuple[Expr, ...]

    def cut_plainly(self, unknowns: Sequence[Symbol]) -> bool:
        """Whether the jumps and the bends cut out only boxes, or one half-space."""
        cuts = self.jumps + self.bends
        is_upright = not self.bends and all(sum(map(cut.has, unknowns)) == 1 for cut in cuts)
        return all(is_linear(cut, unknowns) for cut in cuts) and (is_upright or len(cuts) == 1)


@lru_cache(maxsize=512)
def features_of(formula: Basic, unknowns: tuple[Symbol, ...]) -> Features:
    """The features of a formula, but for those that there is one of for each observation.

    Examples
    --------
    >>> a, b = Symbol("a", real=True), Symbol("b", real=True)
    >>> features_of(sign(a - b) + Abs(a) + 1 / (1 + b**2), (a, b))
    Features(jumps=(a - b,), bends=(a,), crests=(b**2 + 1,))
    """
    parts = [part for part in preorder_traversal(formula) if part.has(*unknowns) and not part.has(Indexed)]
    compared = [part for part in parts if isinstance(part, (Relational, *_STEPS))]
    outside = [part for part in parts if not any(each.has(part) for each in compared)]
    jumps = _factors([gap for part in parts for gap in _jump(part)], unknowns)
    bends = _factors([gap for part in outside for gap in _bend(part)], unknowns)
    crests = {inner for part in outside for inner in _bump(part) if not is_linear(inner, unknowns)}
    return Features(jumps, tuple(gap for gap in bends if gap not in jumps), tuple(sorted(crests, key=str)))


def _jump(part: Basic) -> Iterator[Expr]:
    if isinstance(part, Relational):
        yield part.lhs - part.rhs
    elif isinstance(part, sign | Heaviside):
        yield part.args[0]
    elif isinstance(part, floor | ceiling | Mod):
        yield sin(
            pi * (part.args[0] / part.args[1] if isinstance(part, Mod) else part.args[0]), evaluate=False
        )


def _bend(part: Basic) -> Iterator[Expr]:
    if isinstance(part, _BENDS):
        yield part.args[0]
    elif isinstance(part, Max | Min):
        yield from (a - b for a, b in combinations(part.args, 2))


def _bump(part: Basic) -> Iterator[Expr]:
    """A log makes no bump of limited height, and a polynomial no narrow one."""
    if part.is_Pow and not (part.exp.is_Integer and part.exp > 0):
        yield from part.args
    elif isinstance(part, Function) and not isinstance(part, log | Piecewise | Abs) and part.is_commutative:
        yield from (argument for argument in part.args if isinstance(argument, Expr))


def _factors(gaps: Sequence[Expr], unknowns: Sequence[Symbol]) -> tuple[Expr, ...]:
    """The factors that can change sign. One that moves only in steps does so where those steps are."""
    factors = (factor for gap in gaps for factor in Mul.make_args(together(gap)))
    bases = {factor.base if factor.is_Pow and factor.exp.is_number else factor for factor in factors}
    moving = (
        base
        for base in bases
        if base.xreplace(dict.fromkeys(base.atoms(*_STEPS), Symbol("step"))).has(*unknowns)
    )
    return tuple(sorted({-base if base.could_extract_minus_sign() else base for base in moving}, key=str))
