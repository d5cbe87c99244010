"""Forms of a log-density whose large terms have cancelled before interval arithmetic bounds them."""

from sympy import Add, Expr, S, Sum, Symbol, expand_mul, log, together

from bayeskit.compile.logarithms import log1p, stirling
from bayeskit.symbolic.functions import beta, loggamma


def tightened(log_density: Expr, unknowns: tuple[Symbol, ...]) -> Expr:
    """The same function, without the ratios that only large and nearly equal logs can give.

    Examples
    --------
    >>> r, m = Symbol("r", positive=True), Symbol("m", positive=True)
    >>> tightened(r * log(r / (m + r)), (r, m))
    -r*log(m/r + 1)
    """
    log_density = log_density.xreplace({part: _log_of_share(part) for part in log_density.atoms(log)})
    return _with_gamma_ratios(log_density, unknowns) if log_density.has(beta, loggamma) else log_density


def _log_of_share(logarithm: Expr) -> Expr:
    """``log(a/(a + b))`` with one a."""
    part, whole = together(logarithm.args[0]).as_numer_denom()
    is_share = whole.is_Add and part in whole.args and part.is_positive and not part.is_number
    return -log(1 + (whole - part) / part) if is_share else logarithm


def _with_gamma_ratios(log_density: Expr, unknowns: tuple[Symbol, ...]) -> Expr:
    """Each ``loggamma(u + c)`` as ``loggamma(u)`` and a rise, if those ``loggamma(u)`` then cancel."""
    apart = log_density.replace(
        lambda part: isinstance(part, log) and isinstance(part.args[0], beta),
        lambda part: Add(*map(loggamma, part.args[0].args)) - loggamma(Add(*part.args[0].args)),
    )
    offsets = {part: part.args[0].as_independent(*unknowns, as_Add=True) for part in apart.atoms(loggamma)}
    changed = False
    for u in sorted({u for _, u in offsets.values() if u.is_positive}, key=str):
        alike, common = [part for part in offsets if offsets[part][1] == u], Symbol("common", real=True)
        if _slope(apart.xreplace(dict.fromkeys(alike, common)), common) == 0:
            apart, changed = apart.xreplace({part: _rise(u, offsets[part][0]) for part in alike}), True
    return apart if changed else log_density


def _slope(expr: Expr, x: Symbol) -> Expr:
    """The derivative, in which a sum of equal terms is their multiple."""
    slope = expr.diff(x).replace(
        lambda part: isinstance(part, Sum) and not part.function.has(*part.variables), Sum.doit
    )
    return expand_mul(slope)


def _rise(u: Expr, c: Expr) -> Expr:
    """``loggamma(u + c) - loggamma(u)``, by Stirling's formula."""
    return (u - S.Half) * log1p(c / u) + c * (log(u + c) - 1) + stirling(u + c) - stirling(u)
