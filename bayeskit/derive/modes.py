"""The highest point of a density, from the sign of its slope, with due regard to ends and kinks."""

from itertools import pairwise

from sympy import (
    Abs,
    Add,
    And,
    Expr,
    Max,
    Min,
    Mul,
    Piecewise,
    S,
    Sum,
    Symbol,
    exp,
    factor_terms,
    log,
    sign,
    sqrt,
    together,
)
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found
from bayeskit.derive.pieces import Piece, clipped, smooth_pieces
from bayeskit.derive.recognise import common_part
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import logistic
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.solving import as_linear, coefficients, isolate
from bayeskit.symbolic.tidy import exponential, size, tidy

_MOST_RIVALS = 3  # of a point mass, for each comparison to be written out


def mode_of(measure: Measure, facts: Facts) -> Found | None:
    """The mode, if the slope can be shown to change sign at most once. The measure need not be proper.

    Examples
    --------
    >>> x, y = Symbol("x", real=True), Symbol("y", real=True)
    >>> mode_of(Measure(x, -((x - y) ** 2) / 2 - Abs(x)), Facts()).expr
    sign(y)*Max(0, Abs(y) - 1)
    """
    if measure.atoms:
        return _heaviest_atom(measure, facts)
    x = measure.variable
    if any(total.has(x) for total in measure.log_density.atoms(Sum)):
        return None
    whole = Piece(*map(facts.refine, (measure.log_density, measure.lower, measure.upper)))
    pieces = smooth_pieces(whole, x, measure.lattice, facts)
    if not pieces or not all(_bends_down(left, right, x, facts) for left, right in pairwise(pieces)):
        return None
    peaks = [peak for piece in pieces if (peak := _peak(piece, x, facts)) is not None]
    if len(peaks) < len(pieces):
        return None
    conditions = tuple(condition for peak in peaks for condition in peak.conditions)
    tops = [peak.expr for peak in peaks]
    # Every piece but one peaks at a kink, so the kinks cancel and leave that one.
    mode = Add(*tops) - Add(*(piece.upper for piece in pieces[:-1]))
    if mode.has(S.Infinity, S.NegativeInfinity, S.NaN) or (measure.lattice and not mode.is_integer):
        return None
    return Found(_soft_threshold(tops, pieces[0].upper) or tidy(mode), conditions)


def slope_of(log_density: Expr, x: Symbol) -> Expr:
    """The derivative, with like terms gathered."""
    slope = Add(*(c * part.diff(x) for part, c in coefficients(log_density, x).items()))
    if any(each.has(x) for each in log_density.atoms(exp)):
        return slope.replace(logistic, lambda u: 1 / (1 + exp(-u)))
    # The slope of logistic(u) brings in logistic(-u).
    mirrored = {logistic(-each.args[0]): 1 - each for each in log_density.atoms(logistic)}
    return slope if mirrored.keys() & log_density.atoms(logistic) else slope.xreplace(mirrored)


def _heaviest_atom(measure: Measure, facts: Facts) -> Found | None:
    """A point mass beats any density."""
    points, masses = zip(*measure.atoms, strict=True)
    ranked = list(zip(points, common_part(masses)[1], strict=True))
    if len(points) == 1 or all(at.is_number for at in points):
        ranked.sort()
        cases = [
            (at, _outweighs(mass, [m for _, m in ranked[k + 1 :]])) for k, (at, mass) in enumerate(ranked)
        ]
    elif len(points) == 2:
        (first, mass), (second, rival) = ranked
        cases = [(first, mass > rival), (second, mass < rival), (Min(*points), S.true)]
    else:
        return None
    mode = Piecewise(*cases)
    factors = Mul.make_args(Add(*(exponential(mass) for _, mass in measure.atoms)))
    doubtful = Mul(*(each for each in factors if not facts.positive(each)))
    conditions = (doubtful > 0,) if measure.has_density and doubtful != 1 else ()
    return Found(mode, conditions)


def _outweighs(mass: Expr, rivals: list[Expr]) -> Boolean:
    if len(rivals) > _MOST_RIVALS or not all(each.is_finite for each in (mass, *rivals)):
        return mass >= Max(*rivals) if rivals else S.true
    return And(*(min(mass >= rival, tidy(mass - rival >= 0), key=size) for rival in rivals))


def _bends_down(left: Piece, right: Piece, x: Symbol, facts: Facts) -> bool:
    """Whether two pieces meet, and the slope does not rise there."""
    gap = left.formula - right.formula
    return tidy(gap.xreplace({x: left.upper})) == 0 and facts.nonnegative(
        tidy(gap.diff(x).xreplace({x: left.upper}))
    )


def _peak(piece: Piece, x: Symbol, facts: Facts) -> Found | None:
    """The point of a piece before which the formula rises and after which it falls."""
    inside = facts.given(*piece.inside(x, lattice=False))
    logged = {together(each.args[0]).as_content_primitive()[1] for each in piece.formula.atoms(log)}
    slope = S.One
    for each in Mul.make_args(factor_terms(together(slope_of(piece.formula, x)))):
        slope *= 1 if each.has(x) and 1 / each in logged else inside.sign(each) or each
    if not slope.has(x):
        ends = Piecewise((piece.upper, tidy(slope > 0)), (piece.lower, True))
        return Found(ends) if slope.is_number or (piece.upper - piece.lower).is_finite else None
    if (line := as_linear(slope, x)) is None:
        return _quadratic_peak(coefficients(slope, x), piece, x, facts)
    constant, coefficient, part = line
    rises = inside.sign(part.diff(x))
    if not rises or not facts.nonnegative(-rises * coefficient):
        return None
    conditions = () if facts.positive(-rises * coefficient) else (tidy(-rises * coefficient) > 0,)
    level = tidy(-constant / coefficient)
    if part == logistic(x):
        conditions += tuple(c for c in map(facts.decide, (level > 0, level < 1)) if c is not S.true)
    elif part not in (x, log(x)):
        base = part.as_base_exp()[0]
        if base.diff(x).has(x) or not inside.positive(base):
            return None
        conditions += () if facts.given(*conditions).nonnegative(level) else (level > 0,)
    root = isolate(part, x, level)
    if root is None or S.false in conditions:
        return None
    above = part == x and piece.lower == 0 and facts.nonnegative(constant)
    lower = S.NegativeInfinity if above else piece.lower
    return Found(clipped(tidy(root), lower, piece.upper, facts.given(*conditions)), conditions)


def _quadratic_peak(terms: dict[Expr, Expr], piece: Piece, x: Symbol, facts: Facts) -> Found | None:
    """The root at which a quadratic falls, provided that the other root is beyond an end of the piece."""
    if set(terms) == {S.One, x**2, x**4} and piece.lower == 0:
        squared = {S.One: terms[S.One], x: terms[x**2], x**2: terms[x**4]}
        found = _quadratic_peak(squared, piece._replace(upper=piece.upper**2), x, facts)
        return found and Found(sqrt(found.expr))
    if not set(terms) <= {S.One, x, x**2}:
        return None
    a, b, c = (terms.get(part, S.Zero) for part in (x**2, x, S.One))
    opens = facts.sign(a)
    end = piece.upper if opens == 1 else piece.lower
    if not opens or end.is_infinite or not facts.nonnegative(-opens * (a * end**2 + b * end + c)):
        return None
    lower, upper = (piece.lower, S.Infinity) if opens == 1 else (S.NegativeInfinity, piece.upper)
    return Found(clipped(tidy((-b - sqrt(b**2 - 4 * a * c)) / (2 * a)), lower, upper, facts))


def _soft_threshold(tops: list[Expr], kink: Expr) -> Expr | None:
    """The usual way to write ``Min(kink, c + t) + Max(kink, c - t) - kink``."""
    if [type(top) for top in tops] != [Min, Max] or any(
        len(top.args) > 2 or kink not in top.args for top in tops
    ):
        return None
    left, right = (Add(*top.args) - kink for top in tops)
    centre, threshold = tidy((left + right) / 2 - kink), tidy((left - right) / 2)
    return kink + sign(centre) * Max(Abs(centre) - threshold, 0)
