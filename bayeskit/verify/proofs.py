"""Reduce a claim about a formula to identities. None of these reuses the matcher.

Each gives the identities that hold if and only if the claim does, or None if it knows of none.
"""

from collections.abc import Callable
from typing import TypeAlias

from sympy import Add, Dummy, Expr, Mul, Rational, S, cancel, degree, expand, expand_log, log
from sympy.logic.boolalg import Boolean

from bayeskit.derive.kernel import kernel_of
from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.families.law import Family, Scalar
from bayeskit.notation.declaration import plain
from bayeskit.symbolic import functions
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import cancelled, is_modest
from bayeskit.symbolic.tidy import exponential, tidy
from bayeskit.verify.identities import Identity

Identities: TypeAlias = list[Identity] | None
Proof: TypeAlias = Callable[[Expr], Identities]

_OFF_CENTRE = Rational(381_966, 10**6)  # unlikely to be a kink
_AREAS = {
    functions.beta_i_inv: functions.beta_i,
    functions.gamma_p_inv: functions.gamma_p,
    functions.gamma_q_inv: functions.gamma_q,
}


def _whole(measure: Measure) -> Piece:
    return Piece(measure.log_density, measure.lower, measure.upper)


def _interior(measure: Measure, given: tuple[Boolean, ...]) -> Facts:
    return Facts((*given, *_whole(measure).inside(measure.variable, measure.lattice)))


def _between(lower: Expr, upper: Expr) -> Expr:
    if lower.is_infinite:
        return _OFF_CENTRE if upper.is_infinite else upper - _OFF_CENTRE
    return lower + _OFF_CENTRE * (1 if upper.is_infinite else upper - lower)


def _margins(point: Expr, lower: Expr, upper: Expr) -> list[Expr]:
    """How far a point lies inside each finite limit."""
    return [side * (point - end) for side, end in ((1, lower), (-1, upper)) if not end.is_infinite]


def is_density(measure: Measure, law: Scalar, given: tuple[Boolean, ...], pdf: Expr) -> Identities:
    """The formula has the measure's support, a constant ratio to it, and a primitive that rises by one."""
    x, facts = measure.variable, _interior(measure, given)
    if measure.is_summed or not law.continuous or (cdf := law.cdf(x)) is None:
        return None
    limits = [facts.refine(end) for end in (measure.lower, measure.upper)]
    if limits != [facts.refine(end) for end in (law.lower, law.upper)]:
        return None
    # What holds of a whole family holds of its member, whose parameters SymPy may not see to be valid.
    whole = law.generic() if isinstance(law, Family) and not law.lower.free_symbols else law
    if [tidy(whole.cdf(x).xreplace({x: end})) for end in (whole.lower, whole.upper)] != [0, 1]:  # type: ignore[union-attr]
        return None
    pdf, at = facts.refine(pdf), ((x, _between(*limits)),)
    powers = (each.as_base_exp() for each in Mul.make_args(pdf) if each.has(x))
    score = Add(*(exponent * log(base) for base, exponent in powers)).diff(x)
    return [
        Identity(score, facts.refine(measure.log_density).diff(x), at),
        Identity(facts.refine(facts.refine(cdf).diff(x) / pdf), S.One, at),
    ]


def is_pdf(measure: Measure, law: Scalar, given: tuple[Boolean, ...], pdf: Expr) -> Identities:
    """The formula is the density between the measure's limits, and zero beyond them."""
    at = plain(measure.variable)
    beyond = (c for c in (at < measure.lower, at > measure.upper) if c is not S.false)
    if any(Facts((*given, c)).refine(pdf) != 0 for c in beyond):
        return None
    return is_density(measure, law, given, pdf.xreplace({at: measure.variable}))


def is_total(
    measure: Measure, law: Scalar, given: tuple[Boolean, ...], unit: Expr, total: Expr
) -> Identities:
    """Dividing by the formula makes ``unit`` times the measure a density."""
    if not measure.has_density:
        mass = unit * Add(*(exponential(mass) for _, mass in measure.atoms))
        return [Identity(Facts(given).refine(mass / total), S.One)]
    return is_density(measure, law, given, unit * exponential(measure.log_density) / total)


def is_moment(measure: Measure, given: tuple[Boolean, ...], order: int, claimed: Expr) -> Identities:
    """The formula is the mean (order 1) or the variance (order 2)."""
    facts = Facts(given)
    moments = _moments_by_parts(measure, facts, order) if measure.has_density else _moments_of_atoms(measure)
    return moments and [Identity(facts.refine(claimed), moments[order - 1])]


def _moments_of_atoms(measure: Measure) -> list[Expr]:
    masses = [(at, exponential(mass)) for at, mass in measure.atoms]
    total = Add(*(mass for _, mass in masses))
    mean = Add(*(at * mass for at, mass in masses)) / total
    return [mean, Add(*((at - mean) ** 2 * mass for at, mass in masses)) / total]


def _moments_by_parts(measure: Measure, facts: Facts, order: int) -> list[Expr] | None:
    """The mean and variance of a density of Pearson's system, if they are finite up to this order.

    If ``(s f)' = t f`` with ``s f`` zero at both ends, integration by parts gives ``E[t] = 0`` and
    ``E[x t + s] = 0``. For a linear ``t`` and a quadratic ``s`` these fix both moments, with no normaliser.
    """
    x = measure.variable
    if measure.is_summed or not kernel_of(measure.log_density, x)[0]:
        return None
    score = cancelled(measure.log_density.diff(x))
    if not is_modest(score) or not score.is_rational_function(x):
        return None
    ends = facts.refine(measure.lower), facts.refine(measure.upper)
    s = score.as_numer_denom()[1]
    for end in ends:
        if end.is_finite and expand(s.xreplace({x: end})) != 0:
            s *= x - end
    if not s.is_polynomial(x) or degree(s, x) > 2:
        return None
    t = cancel(s.diff(x) + s * score)
    if not t.is_polynomial(x) or degree(t, x) != 1:
        return None
    slope, curvature = t.diff(x), s.diff(x, 2) / 2
    # The boundary terms vanish if the moment is finite. Only with a quadratic s do tails fall like a power.
    has_heavy_tail = degree(s, x) == 2 and not all(end.is_finite for end in ends)
    if has_heavy_tail and not facts.positive(tidy(1 - order - slope / curvature)):
        return None
    mean = -t.xreplace({x: S.Zero}) / slope
    return [mean, -s.xreplace({x: mean}) / (slope + curvature)]


def is_quantile(
    measure: Measure, law: Scalar, given: tuple[Boolean, ...], level: Expr, claimed: Expr
) -> Identities:
    """A proved cdf reaches the level at the formula, which lies in the support."""
    x, facts = measure.variable, Facts(given)
    ranged = claimed.replace(lambda part: part.func in _AREAS, _any_value)
    if not all(map(facts.nonnegative, _margins(ranged, law.lower, law.upper))) or (cdf := law.cdf(x)) is None:
        return None
    density = is_density(measure, law, given, exponential(law.log_pdf(x)))
    reached = expand_log(cdf.xreplace({x: claimed})).replace(
        lambda part: part.func in _AREAS.values(), _undone
    )
    return density and [*density, Identity(reached, level)]


def _any_value(inverse: Expr) -> Expr:
    """An expression that takes every value that an inverse distribution function can."""
    odds = Dummy(positive=True)
    return odds / (1 + odds) if inverse.func is functions.beta_i_inv else odds


def _undone(area: Expr) -> Expr:
    """The level, if the area is taken up to its own inverse."""
    *shapes, point = map(tidy, area.args)
    undoes = _AREAS.get(point.func) is area.func and list(point.args[:-1]) == shapes
    return point.args[-1] if undoes else area


def is_mode(measure: Measure, given: tuple[Boolean, ...], claimed: Expr) -> Identities:
    """The log-density is strictly concave, and level at the formula, which lies in the support."""
    x, whole, facts = measure.variable, _whole(measure), _interior(measure, given)
    if measure.is_summed or claimed.is_Piecewise:
        return None
    score = measure.log_density.diff(x)
    is_inside = all(map(Facts(given).positive, _margins(claimed, measure.lower, measure.upper)))
    if is_inside and smooth_pieces(whole, x, False, facts) == [whole] and facts.positive(-score.diff(x)):
        return [Identity(score.xreplace({x: claimed}), S.Zero)]
    return None
