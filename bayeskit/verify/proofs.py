"""Proofs by algebra. Each returns True only when it has shown its claim, and none reuses the matcher."""

from sympy import (
    Add,
    Expr,
    Mul,
    S,
    cancel,
    count_ops,
    degree,
    expand,
    expand_log,
    gammasimp,
    powsimp,
    simplify,
)
from sympy.logic.boolalg import Boolean

from bayeskit.derive.kernel import kernel_of
from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.families.law import Family, Scalar
from bayeskit.notation.declaration import plain
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import to_sympy
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.tidy import exponential, tidy

_LARGEST_SIMPLIFIED = 80  # operations


def vanishes(expr: Expr) -> bool:
    """Whether an expression is identically zero. Open-ended: call it through the worker."""
    if expr == 0 or tidy(expr) == 0:
        return True
    length = count_ops(expr)
    if length <= 3 * _LARGEST_SIMPLIFIED and expand(expr.as_numer_denom()[0]) == 0:
        return True
    return length <= _LARGEST_SIMPLIFIED and simplify(to_sympy(expr)) == 0


def _is_one(expr: Expr, facts: Facts) -> bool:
    """Like ``vanishes(expr - 1)``, for a product of powers and gammas."""
    expr = powsimp(to_sympy(tidy(facts.refine(expr))))
    return expr == 1 or gammasimp(expr) == 1 or vanishes(expr - 1)


def _interior(measure: Measure, given: tuple[Boolean, ...]) -> Facts:
    whole = Piece(measure.log_density, measure.lower, measure.upper)
    return Facts((*given, *whole.inside(measure.variable, measure.lattice)))


def is_density(measure: Measure, law: Scalar, given: tuple[Boolean, ...], pdf: Expr) -> bool:
    """The formula has the measure's support, a constant ratio to it, and a primitive that rises by one."""
    x, facts = measure.variable, _interior(measure, given)
    if measure.atoms or measure.lattice or not law.continuous:
        return False
    same_support = all(
        facts.refine(a) == facts.refine(b)
        for a, b in zip((law.lower, law.upper), (measure.lower, measure.upper), strict=True)
    )
    pdf, cdf = facts.refine(pdf), law.cdf(x)
    if (
        not same_support
        or cdf is None
        or not vanishes(
            Add(*(each.diff(x) / each for each in Mul.make_args(pdf)))
            - facts.refine(measure.log_density).diff(x)
        )
    ):
        return False
    # What holds of a whole family holds of its member, whose parameters SymPy may not see to be valid.
    whole = law.generic() if isinstance(law, Family) and not law.lower.free_symbols else law
    ends = [tidy(whole.cdf(x).xreplace({x: end})) for end in (whole.lower, whole.upper)]  # type: ignore[union-attr]
    return ends == [0, 1] and _is_one(facts.refine(cdf).diff(x) / pdf, facts)


def is_pdf(measure: Measure, law: Scalar, given: tuple[Boolean, ...], pdf: Expr) -> bool:
    """The formula is the density between the measure's limits, and zero beyond them."""
    x, facts = measure.variable, Facts(given)
    at = plain(x)
    beyond = (c for c in (at < measure.lower, at > measure.upper) if c is not S.false)
    return all(facts.given(c).refine(pdf) == 0 for c in beyond) and is_density(
        measure, law, given, pdf.xreplace({at: x})
    )


def is_total(measure: Measure, law: Scalar, given: tuple[Boolean, ...], unit: Expr, total: Expr) -> bool:
    """Dividing by the formula makes ``unit`` times the measure a density."""
    if not measure.has_density:
        return _is_one(unit * Add(*(exponential(mass) for _, mass in measure.atoms)) / total, Facts(given))
    return is_density(measure, law, given, unit * exponential(measure.log_density) / total)


def is_moment(measure: Measure, given: tuple[Boolean, ...], order: int, claimed: Expr) -> bool:
    """The formula is the mean (order 1) or the variance (order 2).

    If ``(s f)' = t f`` with ``s f`` zero at both ends, integration by parts gives ``E[t] = 0`` and
    ``E[x t + s] = 0``. For a linear ``t`` and a quadratic ``s`` these fix both moments, with no normaliser.
    """
    x, facts = measure.variable, Facts(given)
    if not measure.has_density:
        masses = [(at, exponential(mass)) for at, mass in measure.atoms]
        total = Add(*(mass for _, mass in masses))
        mean = Add(*(at * mass for at, mass in masses)) / total
        spread = Add(*((at - mean) ** 2 * mass for at, mass in masses)) / total
        return vanishes(claimed - (mean if order == 1 else spread))
    if measure.atoms or measure.lattice or not set(kernel_of(measure.log_density, x)[0]):
        return False
    score = cancel(measure.log_density.diff(x))
    lower, upper = facts.refine(measure.lower), facts.refine(measure.upper)
    s = score.as_numer_denom()[1]
    for end in (lower, upper):
        if end.is_finite and expand(s.xreplace({x: end})) != 0:
            s *= x - end
    if not score.is_rational_function(x) or not s.is_polynomial(x) or degree(s, x) > 2:
        return False
    t = cancel(s.diff(x) + s * score)
    if not t.is_polynomial(x) or degree(t, x) != 1:
        return False
    # The boundary terms vanish because the density is proper and the moment is finite.
    slope, curvature = t.diff(x), s.diff(x, 2) / 2
    mean = -t.xreplace({x: S.Zero}) / slope
    if not _is_finite_moment(s, slope, order, (lower, upper), x, facts):
        return False
    return vanishes(
        facts.refine(claimed) - (mean if order == 1 else -s.xreplace({x: mean}) / (slope + curvature))
    )


def _is_finite_moment(
    s: Expr, slope: Expr, order: int, ends: tuple[Expr, Expr], x: Expr, facts: Facts
) -> bool:
    """With a quadratic ``s`` the tails fall like a power, and otherwise faster than any."""
    if degree(s, x) < 2 or all(end.is_finite for end in ends):
        return True
    return facts.positive(tidy(1 - order - 2 * slope / s.diff(x, 2)))


def is_quantile(
    measure: Measure, law: Scalar, given: tuple[Boolean, ...], level: Expr, claimed: Expr
) -> bool:
    """A proved cdf reaches the level at the formula."""
    x = measure.variable
    if not is_density(measure, law, given, exponential(law.log_pdf(x))):
        return False
    facts, cdf = Facts(given), law.cdf(x)
    inside = all(
        end.is_infinite or facts.nonnegative(side * (claimed - end))
        for side, end in zip((1, -1), (law.lower, law.upper), strict=True)
    )
    return cdf is not None and inside and vanishes(expand_log(cdf.xreplace({x: claimed})) - level)


def is_mode(measure: Measure, given: tuple[Boolean, ...], claimed: Expr) -> bool:
    """The log-density is strictly concave, and level at the formula, which lies in the support."""
    x, facts = measure.variable, _interior(measure, given)
    whole = Piece(measure.log_density, measure.lower, measure.upper)
    if measure.atoms or measure.lattice or smooth_pieces(whole, x, False, facts) != [whole]:
        return False
    inside = all(Facts(given).decide(c.xreplace({x: claimed})) is S.true for c in whole.inside(x, False))
    score = measure.log_density.diff(x)
    return inside and facts.positive(-score.diff(x)) and vanishes(score.xreplace({x: claimed}))
