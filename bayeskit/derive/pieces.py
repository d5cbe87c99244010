"""Cut a range at the kinks and jumps that its formulas show."""

from typing import NamedTuple

from sympy import (
    Abs,
    Basic,
    Expr,
    Integral,
    Max,
    Min,
    S,
    Sum,
    Symbol,
    ceiling,
    exp,
    floor,
    log,
    postorder_traversal,
    sign,
    sqrt,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import logit
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.solving import as_linear, isolate

_MOST_PIECES = 16


class Piece(NamedTuple):
    """A formula that is smooth between two limits. With symbolic limits, the range may be empty."""

    formula: Basic
    lower: Expr
    upper: Expr

    def inside(self, x: Symbol, lattice: bool) -> tuple[Boolean, ...]:
        """The conditions that put ``x`` in the range. The ends of an interval carry no mass."""
        return (x >= self.lower, x <= self.upper) if lattice else (x > self.lower, x < self.upper)


def interior(measure: Measure) -> tuple[Boolean, ...]:
    """Conditions on the variable that hold with probability one."""
    whole = Piece(measure.log_density, measure.lower, measure.upper)
    return () if measure.atoms else whole.inside(measure.variable, measure.lattice)


def smooth_pieces(whole: Piece, x: Symbol, lattice: bool, facts: Facts) -> list[Piece] | None:
    """The pieces from left to right, or None if a kink cannot be located.

    Examples
    --------
    >>> x = Symbol("x", real=True)
    >>> [tuple(piece) for piece in smooth_pieces(Piece(Abs(x - 1), S(0), S(3)), x, False, Facts())]
    [(1 - x, 0, 1), (x - 1, 1, 3)]
    """
    if any(first_switch(part, x) is not None for part in whole.formula.atoms(Sum, Integral)):
        return None  # There is a kink at every observation.
    pending, done = [whole], []
    while pending:
        piece = pending.pop()
        if (switch := first_switch(piece.formula, x)) is None:
            done.append(piece)
        elif (sides := _cut(piece, switch, x, lattice, facts)) is None:
            return None
        else:
            pending += reversed(sides)
        if len(pending) + len(done) > _MOST_PIECES:
            return None
    return _merged(done)


def first_switch(formula: Basic, x: Symbol) -> Basic | None:
    """An innermost part whose form changes with ``x``."""
    kinds = (Abs, sign, Max, Min, Relational)
    if not formula.has(*kinds):
        return None
    return next((e for e in postorder_traversal(formula) if isinstance(e, kinds) and e.has(x)), None)


def clipped(value: Expr, lower: Expr, upper: Expr, facts: Facts) -> Expr:
    """The point of a range that is nearest to a value."""
    if upper is not S.Infinity and not facts.nonnegative(upper - value):
        value = upper if facts.nonnegative(value - upper) else Min(value, upper)
    if lower is not S.NegativeInfinity and not facts.nonnegative(value - lower):
        value = lower if facts.nonnegative(lower - value) else Max(value, lower)
    return value


def _cut(piece: Piece, switch: Basic, x: Symbol, lattice: bool, facts: Facts) -> list[Piece] | None:
    gap, forms = _forms(switch, x)
    line = as_linear(gap, x)
    if (
        isinstance(switch, Relational)
        and line
        and line[2] == x**2
        and not (x.is_nonnegative or facts.nonnegative(piece.lower))
    ):
        if not facts.positive(level := -line[0] / line[1]):
            return None
        unsquared = switch.func(line[1] * (Abs(x) - sqrt(level)), 0)
        return [piece._replace(formula=piece.formula.xreplace({switch: unsquared}))]
    crossing = _crossing(gap, x, piece.lower, facts)
    if crossing is None:
        return None
    at, direction = crossing
    left, middle, right = (piece.formula.xreplace({switch: form}) for form in forms[::direction])
    step = 1 if lattice else 0
    if not lattice:
        ends = [(left, at)]
    elif middle == right:
        ends = [(left, ceiling(at) - 1)]
    else:
        ends = [(left, ceiling(at) - 1), (middle, floor(at))] if middle != left else [(left, floor(at))]
    sides, start = [], piece.lower
    for formula, end in ends:
        end = clipped(end, start - step, piece.upper, facts)
        sides.append(Piece(formula, start, end))
        start = end + step
    sides.append(Piece(right, start, piece.upper))
    return [side for side in sides if not facts.nonnegative(side.lower - side.upper - step)]


def _forms(switch: Basic, x: Symbol) -> tuple[Expr, list[Basic]]:
    """The quantity whose sign decides, and the switch where that is negative, zero and positive."""
    if isinstance(switch, Relational):
        return switch.lhs - switch.rhs, [switch.func(side, 0) for side in (-1, 0, 1)]
    if isinstance(switch, sign):
        return switch.args[0], [S.NegativeOne, S.Zero, S.One]
    if isinstance(switch, Abs):
        return switch.args[0], [-switch.args[0], switch.args[0], switch.args[0]]
    moving = [argument for argument in switch.args if argument.has(x)]
    fixed = [argument for argument in switch.args if argument not in moving]
    first, second, *others = moving + [switch.func(*fixed)] * bool(fixed)
    below, above = (second, first) if isinstance(switch, Max) else (first, second)
    return first - second, [switch.func(winner, *others) for winner in (below, above, above)]


def _crossing(gap: Expr, x: Symbol, lower: Expr, facts: Facts) -> tuple[Expr, int] | None:
    """Where a monotone function is zero, and whether it rises (1) or falls (-1) there."""
    line = as_linear(gap, x)
    if line is None or not (direction := facts.sign(line[1])):
        return None
    constant, slope, part = line
    level = -constant / slope
    if part not in (x, log(x), logit(x)):
        base, power = part.as_base_exp()
        rises = 1 if part == exp(x) else facts.sign(power) if base == x and facts.nonnegative(lower) else None
        if not rises or not facts.positive(level):
            return None
        direction *= rises
    return isolate(part, x, level), direction


def _merged(pieces: list[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in pieces:
        if joined and joined[-1].formula == piece.formula:
            joined[-1] = joined[-1]._replace(upper=piece.upper)
        else:
            joined.append(piece)
    return joined
