"""Solve the easy equations at once, without the open-ended search of ``sympy.solve``."""

from sympy import Add, Expr, Mul, Pow, Symbol, exp, expand_mul, log, together

from bayeskit.symbolic.functions import Phi, Phiinv, Q, Qinv, logistic, logit

_MOST_TERMS = 1024
_INVERSES = {exp: log, log: exp, logistic: logit, logit: logistic, Phi: Phiinv, Phiinv: Phi, Q: Qinv, Qinv: Q}


def isolate(expr: Expr, unknown: Symbol, value: Expr) -> Expr | None:
    """The ``unknown`` at which ``expr`` equals ``value``, found by undoing one operation at a time.

    The root of a power is taken positive: the caller knows that it is, or checks the result.

    Examples
    --------
    >>> from sympy import symbols
    >>> x, y = symbols("x y", positive=True)
    >>> isolate(log(x / (1 + x)), x, y)
    exp(y)/(1 - exp(y))
    """
    if expr == unknown:
        return value
    holders = [argument for argument in expr.args if argument.has(unknown)]
    if len(holders) != 1:
        return _isolate_linear(expr - value, unknown) if holders else None
    (inner,) = holders
    if isinstance(expr, Add):
        return isolate(inner, unknown, value - (expr - inner))
    if isinstance(expr, Mul):
        return isolate(inner, unknown, value / expr.as_independent(unknown, as_Add=False)[0])
    if isinstance(expr, Pow):
        return isolate(
            inner, unknown, value ** (1 / expr.exp) if inner == expr.base else log(value) / log(expr.base)
        )
    return isolate(inner, unknown, _INVERSES[expr.func](value)) if expr.func in _INVERSES else None


def _isolate_linear(difference: Expr, unknown: Symbol) -> Expr | None:
    """Solve where, cleared of fractions, the equation is linear in one function of the unknown."""
    line = as_linear(together(difference).as_numer_denom()[0], unknown)
    if line is None:
        line = as_linear(_one_log(difference, unknown), unknown)
    if line is None or line[1] == 0:
        return None
    constant, slope, part = line
    constant, slope = (-constant, slope) if constant.could_extract_minus_sign() else (constant, -slope)
    return (
        isolate(part, unknown, constant / slope)
        if part.count(unknown) == 1 or part.func in _INVERSES
        else None
    )


def _one_log(expr: Expr, unknown: Symbol) -> Expr:
    """``c log(u) - c log(v)`` as ``c log(u/v)``."""
    terms = coefficients(expr, unknown)
    logs = [part for part in terms if isinstance(part, log)]
    if len(logs) == 2 and expand_mul(terms[logs[0]] + terms[logs[1]]) == 0:
        terms[log(logs[0].args[0] / logs[1].args[0])] = terms[logs[0]]
        del terms[logs[0]], terms[logs[1]]
    return Add(*(c * part for part, c in terms.items()))


def as_linear(expr: Expr, unknown: Symbol) -> tuple[Expr, Expr, Expr] | None:
    """``(a, b, u)`` with ``expr = a + b u``, where only ``u`` holds the unknown."""
    parts = coefficients(expr, unknown)
    constant = parts.pop(Mul(), Add())
    if len(parts) > 1:
        return None
    part, slope = parts.popitem() if parts else (unknown, Add())
    return constant, slope, part


def coefficients(expr: Expr, unknown: Symbol) -> dict[Expr, Expr]:
    """The coefficient of each distinct function of the unknown in a sum. That of 1 is the rest.

    Only what holds the unknown is multiplied out, so the coefficients keep their form.
    """
    found: dict[Expr, Expr] = {}
    for coefficient, part in _terms(expr, unknown):
        found[part] = found.get(part, 0) + coefficient
    return {part: c for part, c in found.items() if c != 0 and not (c.is_Add and expand_mul(c) == 0)}


def _terms(expr: Expr, unknown: Symbol) -> list[tuple[Expr, Expr]]:
    if not expr.has(unknown):
        return [(expr, Mul())]
    if isinstance(expr, Add):
        return [term for argument in expr.args for term in _terms(argument, unknown)]
    if isinstance(expr, Mul):
        factors = expr.args
    elif isinstance(expr, Pow) and expr.base.is_Add and expr.exp.is_Integer and 1 < expr.exp <= 8:
        factors = (expr.base,) * int(expr.exp)
    else:
        return [(Mul(), expr)]
    product = [(Mul(), Mul())]
    for factor in factors:
        terms = _terms(factor, unknown)
        if len(product) * len(terms) > _MOST_TERMS:
            return [expr.as_independent(unknown, as_Add=False)]
        product = [(a * b, u * v) for a, u in product for b, v in terms]
    return product
