"""Forms of a log-density whose large terms have cancelled before interval arithmetic bounds them."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from sympy import Add, Expr, Function, S, Sum, Symbol, expand_mul, log, together

from bayeskit.compile.fused import log1p, stirling
from bayeskit.derive.elimination import Integrand
from bayeskit.symbolic.functions import beta, loggamma
from bayeskit.symbolic.measure import Measure

_COMMON = Symbol("the common part", real=True)


@lru_cache(maxsize=256)
def conditional(integrand: Integrand, x: Symbol) -> tuple[Measure, Expr]:
    """:meth:`Integrand.conditional`, in the form for quadrature."""
    return replace(integrand, log_density=tightened(integrand.log_density, integrand.unknowns)).conditional(x)


def tightened(log_density: Expr, unknowns: tuple[Symbol, ...]) -> Expr:
    """The same function, without the ratios that only large and nearly equal logs can give.

    Examples
    --------
    >>> r, m = Symbol("r", positive=True), Symbol("m", positive=True)
    >>> tightened(r * log(r / (m + r)), (r, m))
    -r*log(m/r + 1)
    """
    log_density = log_density.xreplace({part: _log_of_share(part) for part in log_density.atoms(log)})
    apart = log_density.replace(
        lambda part: isinstance(part, log) and isinstance(part.args[0], beta),
        lambda part: Add(*map(loggamma, part.args[0].args)) - loggamma(expand_mul(Add(*part.args[0].args))),
    )
    found = _in_rises(_in_rises(apart, log, unknowns), loggamma, unknowns)
    return log_density if found == apart else found


def _log_of_share(logarithm: Expr) -> Expr:
    """``log(a/(a + b))`` with one a."""
    part, whole = together(logarithm.args[0]).as_numer_denom()
    is_share = whole.is_Add and part in whole.args and part.is_positive and not part.is_number
    return -log(1 + (whole - part) / part) if is_share else logarithm


def _in_rises(expr: Expr, function: type[Function], unknowns: tuple[Symbol, ...]) -> Expr:
    """Each ``f(u + c)`` as ``f(u)`` and a rise, where the fast-growing multiples of ``f(u)`` then cancel."""
    groups: dict[Expr, dict[Expr, Expr]] = defaultdict(dict)
    for part in sorted(expr.atoms(function), key=str):
        c, u = part.args[0].as_independent(*unknowns, as_Add=True)
        groups[u][part] = c
    for u, offsets in groups.items():
        if u == 0 or len(offsets) < 2 or not (u.is_positive or function(u) in offsets):
            continue
        same = dict.fromkeys(offsets, _COMMON)
        slopes = {term: _slope(term.xreplace(same)) for term in Add.make_args(expr) if term.has(*offsets)}
        slopes = {term: slope for term, slope in slopes.items() if not slope.has(_COMMON)}
        total, terms = Add(*slopes.values()), Add(*slopes)
        if function is log:
            cancels = not total.has(*unknowns) and any(slope.has(*unknowns) for slope in slopes.values())
        else:
            cancels = total == 0
        if cancels:
            rises = {part: _rise(function, u, c) for part, c in offsets.items()}
            expr += terms.xreplace(rises) + total * function(u) - terms
    return expr


def _slope(expr: Expr) -> Expr:
    """The coefficient of the common part, in which a sum of equal terms is their multiple."""
    slope = expr.diff(_COMMON).replace(
        lambda part: isinstance(part, Sum) and not part.function.has(*part.variables),
        lambda part: part.function * part.limits[0][2],
    )
    return expand_mul(slope)


def _rise(function: type[Function], u: Expr, c: Expr) -> Expr:
    """``f(u + c) - f(u)``: for loggamma, by Stirling's formula."""
    if c == 0:
        return S.Zero
    if function is log:
        return log1p(c / u)
    return (u - S.Half) * log1p(c / u) + c * (log(u + c) - 1) + stirling(u + c) - stirling(u)
