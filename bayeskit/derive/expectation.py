"""Integrals against a measure, by structure.

A factor such as ``x**k`` or ``exp(c x)`` joins the density, which is then recognised afresh. A factor that
cannot, such as ``log(x)``, comes from differentiating the total of the density tilted by it.
"""

from dataclasses import replace
from typing import NamedTuple

from sympy import Add, Derivative, Dummy, Expr, Mul, Piecewise, S, Subs, Symbol, log, oo
from sympy.logic.boolalg import Boolean

from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.derive.recognise import Match, components, normalise
from bayeskit.families.law import Scalar
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import from_sympy
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.solving import coefficients
from bayeskit.symbolic.tidy import exponential, tidy

_HIGHEST_POWER = 6
_NEAR_ZERO = S(10) ** -30


class Found(NamedTuple):
    """A value, and what must hold for it beyond the conditions that were given."""

    expr: Expr
    conditions: tuple[Boolean, ...] = ()


def expectation(
    function: Expr, measure: Measure, given: tuple[Boolean, ...] = (), prefer: type | None = None
) -> Found | None:
    """The mean of a function under a measure that has been scaled to total one.

    Examples
    --------
    >>> from sympy import Symbol, oo
    >>> x, a = Symbol("x", real=True), Symbol("a", positive=True)
    >>> expectation(log(x), Measure(x, (a - 1) * log(x) - x, S(0), oo)).expr
    polygamma(0, a)
    """
    x = measure.variable
    if not function.has(x):
        return Found(function)
    if isinstance(function, Piecewise) and not any(case.has(x) for _, case in function.args):
        return _case_by_case(function, measure, given, prefer)
    match = normalise(measure, given, prefer)
    if match is None:
        return None
    facts = Facts((*given, *match.conditions))
    terms, conditions = [], match.conditions
    for part, coefficient in coefficients(function, x).items():
        found = _moment(part, measure, match, facts) or _integral(part, measure, facts, match.log_total)
        if found is None:
            return None
        terms.append(coefficient * found.expr)
        conditions += found.conditions
    return Found(tidy(facts.refine(Add(*terms))), tuple(dict.fromkeys(conditions)))


def _case_by_case(
    function: Piecewise, measure: Measure, given: tuple[Boolean, ...], prefer: type | None
) -> Found | None:
    """The mean of a function whose cases do not depend on the variable."""
    branches, conditions = [], list[Boolean]()
    for value, case in function.args:
        if (found := expectation(value, measure, (*given, case), prefer)) is None:
            return None
        branches.append((found.expr, case))
        conditions += found.conditions
        given = (*given, ~case)
    return Found(Piecewise(*branches), tuple(dict.fromkeys(conditions)))


def mean_under(function: Expr, x: Symbol, law: Scalar, given: tuple[Boolean, ...]) -> Found | None:
    """The mean of a function of ``x`` under a law."""
    terms, mean = coefficients(function, x), law.mean()
    var = law.var() if x**2 in terms else S.Zero
    if set(terms) <= {1, x, x**2} and mean is not None and var is not None:
        value = Facts(given).refine(function.xreplace({x: mean}) + terms.get(x**2, 0) * var)
        return None if value.has(oo, -oo, S.NaN) else Found(value)
    return expectation(function, law.measure(x), given, type(law))


def integral(function: Expr, measure: Measure, given: tuple[Boolean, ...] = ()) -> Found | None:
    """The integral of a function against a measure as it stands."""
    found = _integral(function, measure, Facts(given), S.Zero)
    return None if found is None else Found(tidy(found.expr), found.conditions)


def _moment(part: Expr, measure: Measure, match: Match, facts: Facts) -> Found | None:
    """What the law already knows."""
    x, law = measure.variable, match.law
    if part == 1:
        return Found(S.One)
    if part not in (x, x**2) or (part != x and measure.atoms):
        return None
    mean, var = law.mean(), law.var() if part != x else S.Zero
    if mean is None or var is None:
        return None
    value = facts.refine(mean if part == x else var + mean**2)
    # Infinite moments cannot be added up term by term.
    return None if value.has(S.Infinity, S.NegativeInfinity, S.NaN) else Found(value)


def _integral(function: Expr, measure: Measure, facts: Facts, log_unit: Expr) -> Found | None:
    """The integral in units of ``exp(log_unit)``, which cancels in logs."""
    x = measure.variable
    terms = [function.xreplace({x: at}) * exponential(mass - log_unit) for at, mass in measure.atoms]
    conditions: tuple[Boolean, ...] = ()
    whole = Piece(function, facts.refine(measure.lower), facts.refine(measure.upper))
    pieces = smooth_pieces(whole, x, measure.lattice, facts) if measure.has_density else []
    if pieces is None:
        return None
    for piece in pieces:
        inside = replace(measure, lower=piece.lower, upper=piece.upper, atoms=())
        for part, coefficient in coefficients(piece.formula, x).items():
            if (found := _smooth_integral(part, inside, facts, log_unit)) is None:
                return None
            terms.append(coefficient * found.expr)
            conditions += found.conditions
    return Found(Add(*terms), tuple(dict.fromkeys(conditions)))


def _smooth_integral(part: Expr, measure: Measure, facts: Facts, log_unit: Expr) -> Found | None:
    x = measure.variable
    if measure.lattice and measure.lower == measure.upper:
        return Found((part * exponential(measure.log_density - log_unit)).xreplace({x: measure.lower}))
    inside = facts.given(*Piece(part, measure.lower, measure.upper).inside(x, measure.lattice))
    powers = [each.as_base_exp() for each in Mul.make_args(part) if each != 1]
    below = [(base, n) for base, n in powers if n.is_Integer and n < 0 and inside.positive(-base)]
    powers = [(-base if (base, n) in below else base, n) for base, n in powers]
    joining = [
        (base, n) for base, n in powers if base is S.Exp1 or (not base.has(log) and inside.positive(base))
    ]
    needed = [(base, n) for base, n in joining if not (base == x and n.is_Integer and n > 0)]
    for joined in dict.fromkeys((tuple(joining), tuple(needed))):
        tilted = measure.weighted(Add(*(n * log(base) for base, n in joined)))
        found = _by_derivatives([power for power in powers if power not in joined], tilted, facts, log_unit)
        if found is not None:
            return found._replace(expr=found.expr * Mul(*((-1) ** n for _, n in below)))
    return _polynomial_integral(part, measure, log_unit)


def _by_derivatives(
    powers: list[tuple[Expr, Expr]], measure: Measure, facts: Facts, log_unit: Expr
) -> Found | None:
    """The integral of ``T(x)**k f(x)`` is the k-th derivative at zero of that of ``exp(t T(x)) f(x)``."""
    if not all(n.is_Integer and 0 < n <= _HIGHEST_POWER for _, n in powers):
        return None
    tilts = {Dummy(real=True): power for power in powers}
    small = (limit for t in tilts for limit in (t > -_NEAR_ZERO, t < _NEAR_ZERO))
    parts = components(
        measure.weighted(Add(*(t * base for t, (base, _) in tilts.items()))), facts.given(*small)
    )
    if parts is None:
        return None
    at_zero = dict.fromkeys(tilts, S.Zero)
    terms, conditions = [], []
    for part in parts:
        factor: Expr = part.kept
        for t, (_, order) in tilts.items():
            for _ in range(order):
                factor = factor * part.log_scale.diff(t) + factor.diff(t)
        if factor.has(Derivative, Subs):
            return None
        conditions += [facts.decide(condition.xreplace(at_zero)) for condition in part.conditions]
        if S.false in conditions:
            return None
        scale = exponential(part.log_scale.xreplace(at_zero) - log_unit)
        terms.append(tidy(scale) * from_sympy(factor.xreplace(at_zero)))
    if Add(*terms).has(S.NaN, S.ComplexInfinity):
        return None
    return Found(Add(*terms), tuple(condition for condition in conditions if condition is not S.true))


def _polynomial_integral(part: Expr, measure: Measure, log_unit: Expr) -> Found | None:
    x = measure.variable
    if (
        measure.lattice
        or measure.log_density.has(x)
        or measure.lower.is_infinite
        or measure.upper.is_infinite
    ):
        return None
    if not part.is_polynomial(x) or not is_modest(part):
        return None
    primitive = part.as_poly(x).integrate().as_expr()
    rise = primitive.xreplace({x: measure.upper}) - primitive.xreplace({x: measure.lower})
    return Found(rise * exponential(measure.log_density - log_unit))
