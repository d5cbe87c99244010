"""The law of a sum of one function of independent observations."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

from sympy import Abs, Add, Dummy, Expr, Indexed, Lambda, S, Sum, Symbol, expand, oo
from sympy.logic.boolalg import Boolean

from bayeskit import families
from bayeskit.derive.recognise import normalise
from bayeskit.derive.separation import separated
from bayeskit.derive.transformed import Transformed
from bayeskit.families.law import Scalar
from bayeskit.families.logs import log_of
from bayeskit.notation.declaration import Range
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.solving import as_linear, isolate
from bayeskit.symbolic.tidy import tidy

Total = Callable[[Expr], Expr]


class _Line(NamedTuple):
    """The law of ``scale * X + offset``, where X has the given one."""

    law: Scalar
    scale: Expr = S.One
    offset: Expr = S.Zero


def _failures(law: Any, total: Total) -> Scalar:
    counted = families.NegativeBinomial(total(S.One), law.p)
    return counted if law.start == 0 else cast(Scalar, counted.shifted(total(law.start)))


# The families that are closed under sums. A parameter that is not totalled must be the same for every term.
_SUMS: dict[type, Callable[[Any, Total], Scalar]] = {
    families.Bernoulli: lambda law, total: families.Binomial(total(S.One), law.p),
    families.Binomial: lambda law, total: families.Binomial(total(law.n), law.p),
    families.ChiSquare: lambda law, total: families.ChiSquare(total(law.df)),
    families.Exponential: lambda law, total: families.Gamma(total(S.One), rate=law.rate),
    families.Gamma: lambda law, total: families.Gamma(total(law.shape), rate=law.rate),
    families.Geometric: _failures,
    families.NegativeBinomial: lambda law, total: families.NegativeBinomial(total(law.r), law.p),
    families.NoncentralChiSquare: lambda law, total: families.NoncentralChiSquare(*map(total, law.values)),
    families.Normal: lambda law, total: families.Normal(total(law.loc), var=total(law.variance)),
    families.Poisson: lambda law, total: families.Poisson(total(law.rate)),
}


def law_of_sum(
    law: Scalar, x: Expr, term: Expr, over: Range | None, given: Iterable[Boolean] = ()
) -> Scalar | None:
    """The law of ``Sum(term)`` where each ``x`` has the given law, or of the term alone if there is no range.

    Covariates may appear in the law and in the term, and leave a ``Sum`` in the result. None means that no
    closed form was found.

    Examples
    --------
    >>> from sympy import IndexedBase, symbols
    >>> i, N, v = symbols("i N v", positive=True, integer=True)
    >>> x = IndexedBase("x", real=True)[i]
    >>> law_of_sum(families.Normal(0, var=v), x, x**2, Range(i, N))
    Gamma(N/2, rate=1/(2*v))
    """
    plain = Dummy("x", real=True)
    term, facts = term.xreplace({x: plain}), Facts(given)
    offset, varying = term.as_independent(plain, as_Add=True)
    scale, part = varying.as_independent(plain, as_Add=False)
    if (line := as_linear(term, plain)) is not None and line[2] == plain:
        offset, scale, part = line

    def total(expr: Expr) -> Expr:
        if over is None:
            return expr
        pairs = separated(expr, over.position)
        return tidy(Add(*(c * (over.size if g == 1 else Sum(g, over.limits)) for c, g in pairs)))

    is_ready = part == plain and (over is None or type(law) in _SUMS)
    found = _Line(law) if is_ready else _law_of_part(law, plain, part, facts) if term.has(plain) else None
    if found is None:
        return None
    own: Scalar | None = found.law
    stretch, offset = scale * found.scale, offset + scale * found.offset
    if isinstance(own, families.Normal):
        own, stretch = _stretched(own, stretch, S.Zero, facts), S.One
    if over is not None:
        own = _SUMS[type(own)](own, total) if own is not None and type(own) in _SUMS else None
        if own is None or any(_varies(value, over) for value in (stretch, *_formulas(own))):
            return None
    return None if own is None else _stretched(own, stretch, total(offset), facts)


def _formulas(law: Scalar) -> list[Expr]:
    return [f for value in law.values for f in (_formulas(value) if isinstance(value, Scalar) else [value])]


def _varies(expr: Expr, over: Range) -> bool:
    return expr.xreplace(dict.fromkeys(expr.atoms(Sum), Dummy())).has(over.position, Indexed)


def _stretched(law: Scalar, scale: Expr, offset: Expr, facts: Facts) -> Scalar | None:
    """The law of ``scale * X + offset``."""
    if scale == 1:
        if offset == 0:
            return law
        return cast(Scalar, law.shifted(offset)) if law.continuous or offset.is_integer else None
    if isinstance(law, families.Normal):
        return families.Normal(tidy(scale * law.loc + offset), var=tidy(scale**2 * law.variance))
    direction = facts.sign(scale)
    if not direction or not law.continuous:
        return None
    if isinstance(law, families.Gamma) and direction > 0 and offset == 0:
        return families.Gamma(law.shape, rate=tidy(law.rate / scale))
    u = Symbol("u", real=True)
    ends = (direction * end if end.is_infinite else scale * end + offset for end in (law.lower, law.upper))
    return Transformed(law, Lambda(u, scale * u + offset), Lambda(u, (u - offset) / scale), *ends, direction)


def _law_of_part(law: Scalar, x: Symbol, part: Expr, facts: Facts) -> _Line | None:
    """The law of a function of x, in terms of a family that is closed under sums."""
    if not law.continuous:
        return None
    squared = part.is_Pow and part.exp == 2
    line = as_linear(part.args[0], x) if squared or isinstance(part, Abs) else None
    measure = law.measure(x)
    if line is not None and line[2] == x:
        centre, distance = -line[0] / line[1], Dummy(positive=True)
        if squared and isinstance(law, families.Normal) and tidy(law.loc - centre) != 0:
            shift = tidy((law.loc - centre) ** 2 / law.variance)
            return _Line(families.NoncentralChiSquare(1, shift), line[1] ** 2 * law.variance)
        right, left = (measure.log_density.xreplace({x: centre + side * distance}) for side in (1, -1))
        if (law.lower, law.upper) == (-oo, oo) and expand(right - left) == 0:
            measure, part = Measure(distance, right, S.Zero, oo), part.xreplace({x: centre + distance})
    for sign in (S.One, -S.One):
        found = _through(measure, sign * part, facts)
        if found is not None and type(found.law) in _SUMS:
            return _Line(found.law, sign, sign * found.offset)
    return None


def _through(measure: Measure, function: Expr, facts: Facts) -> _Line | None:
    """The law of a monotone function of the variable, if its rise from its least value is a known family."""
    x, lower, upper = measure.variable, measure.lower, measure.upper
    inside = facts.given(*([x > lower] * (lower is not -oo)), *([x < upper] * (upper is not oo)))
    function = inside.refine(function)
    direction = inside.sign(function.diff(x))
    values = [function.xreplace({x: end}) for end in (lower, upper)]
    # Powers are inverted by their positive root.
    is_invertible = inside.positive(x) or not function.diff(x).has(x)
    if not direction or not is_invertible or any(value.has(S.NaN) for value in values):
        return None
    pairs = zip(values[::direction], (-oo, oo), strict=True)
    start, end = (far if value.has(S.ComplexInfinity, oo, -oo) else value for value, far in pairs)
    least, u = (S.Zero, Dummy(real=True)) if start is -oo else (start, Dummy(positive=True))
    if (back := isolate(function, x, least + u)) is None:
        return None
    log_density = measure.log_density.xreplace({x: back}) + log_of(direction * back.diff(u))
    start, end = (each if each.is_infinite else each - least for each in (start, end))
    match = normalise(Measure(u, log_density, start, end), facts.conditions, families.Gamma)
    return None if match is None or match.conditions else _Line(match.law, offset=least)
