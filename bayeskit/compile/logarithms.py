"""Logarithms taken apart, so that nothing underflows or cancels before the log is taken."""

from collections.abc import Callable
from functools import reduce

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    Gt,
    Lt,
    Max,
    Mul,
    Piecewise,
    S,
    erfc,
    exp,
    log,
    pi,
    sin,
    sqrt,
    together,
)

from bayeskit.compile.fused import (
    log1mexp,
    log_iv,
    log_ndtr,
    log_normal_mass,
    log_zeta,
    logaddexp,
    softplus,
    stirling,
)
from bayeskit.symbolic.functions import Phi, Q, gamma_p, gamma_q, loggamma, logistic

_HIGH_POWER = 30

_LOGS: dict[str, Callable[..., Expr]] = {
    "exp": lambda u: u,
    "gamma": loggamma,
    "factorial": lambda n: loggamma(n + 1),
    "binomial": lambda n, k: loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1),
    "beta": lambda a, b: loggamma(a) + loggamma(b) - loggamma(a + b),
    "Phi": log_ndtr,
    "Q": lambda u: log_ndtr(-u),
    "erfc": lambda u: log(2) + log_ndtr(-sqrt(2) * u),
    "logistic": lambda u: -softplus(-u),
    "cosh": lambda u: logaddexp(u, -u) - log(2),
    "besseli": lambda order, u: log_iv(order, Abs(u) if order == 0 else u),
}
_COMPLEMENTS: dict[str, Callable[..., Expr]] = {
    "Phi": Q,
    "Q": Phi,
    "erf": erfc,
    "cos": lambda u: 2 * sin(u / 2) ** 2,
    "logistic": lambda u: logistic(-u),
    "tanh": lambda u: 2 * logistic(-2 * u),
    "gamma_p": gamma_q,
    "gamma_q": gamma_p,
}


def name(expr: Basic) -> str:
    """The name of an expression's outermost function."""
    return type(expr).__name__


def complement(expr: Expr) -> Expr | None:
    """One minus a function that tends to one, as a function of its own."""
    return _COMPLEMENTS[name(expr)](*expr.args) if name(expr) in _COMPLEMENTS else None


def is_steep(expr: Expr) -> bool:
    """Whether a positive expression is apt to leave the range of doubles when its logarithm does not."""
    if expr.is_Pow and expr.exp.is_Number and abs(expr.exp) > _HIGH_POWER and expr.base.is_nonnegative:
        return True
    if expr.is_Pow:
        return is_steep(expr.base) or not (expr.exp.is_number or expr.base.is_negative)
    if expr.is_Add:
        return all(_sign(term) > 0 for term in expr.args) and any(_has_steep(term) for term in expr.args)
    return name(expr) in _LOGS


def _has_steep(term: Expr) -> bool:
    return any(is_steep(factor) or name(factor) == "Piecewise" for factor in Mul.make_args(term))


def _is_positive(factor: Expr) -> bool:
    if name(factor) == "Piecewise":
        return all(_sign(value) > 0 for value, _ in factor.args)
    return bool(
        (factor.base if factor.is_Pow else factor).is_nonnegative or factor.is_nonnegative
    ) or is_steep(factor)


def _sign(term: Expr) -> int:
    """One or minus one if a product's sign is plain, and otherwise zero."""
    number, rest = term.as_coeff_Mul()
    return (-1 if number < 0 else 1) if all(map(_is_positive, Mul.make_args(rest))) else 0


def without_complements(total: Expr) -> Expr:
    """A sum in which ``c - c*F`` is ``c`` times the complement of F."""
    constant, terms = total.as_coeff_add()
    for term in terms:
        number, function = term.as_coeff_Mul()
        if number == constant and name(function) in ("erf", "tanh"):
            number, function = -number, function.func(-function.args[0], evaluate=False)
        if number == -constant and (other := complement(function)) is not None:
            return Add(constant * other, *(each for each in terms if each is not term))
    return total


def normal_interval(total: Expr) -> tuple[Expr, Expr, Expr] | None:
    """``(c, a, b)`` if the sum is ``c*(Phi(b) - Phi(a))``, with c positive, in any of its spellings."""
    ends = []
    for term in Add.make_args(total):
        number, function = term.as_coeff_Mul()
        spelling = {"Phi": (1, 1), "Q": (-1, 1), "erf": (2, sqrt(2)), "erfc": (-2, sqrt(2))}.get(
            name(function)
        )
        if spelling is None:
            return None
        offset = {"Phi": 0, "Q": 1, "erf": -1, "erfc": 2}[name(function)]
        weight, at, offset = number * spelling[0], function.args[0] * spelling[1], number * offset
        # c*Phi(u) is also c - c*Phi(-u).
        ends.append([(weight, at, offset), (-weight, -at, offset + weight)])
    if len(ends) != 2:
        return None
    for first in ends[0]:
        for second in ends[1]:
            if first[0] == -second[0] and first[2] + second[2] == 0:
                high, low = (first, second) if first[0] > 0 else (second, first)
                return high[0], low[1], high[1]
    return None


def log_of(expr: Expr) -> Expr:
    """The log of an expression that is not negative, as a sum where it can be."""
    if expr.is_zero:
        return S.NegativeInfinity
    if name(expr) in _LOGS:
        return _LOGS[name(expr)](*expr.args)
    if name(expr) == "zeta" and len(expr.args) == 1:
        return log_zeta(expr.args[0] - 1)
    if name(expr) == "sinh":
        return expr.args[0] - log(2) + log1mexp(2 * expr.args[0])
    if name(expr) == "Abs" and name(expr.args[0]) == "sinh":
        return log_of(expr.args[0].func(Abs(expr.args[0].args[0])))
    if name(expr) == "Piecewise":
        return Piecewise(*((log_of(value), condition) for value, condition in expr.args), evaluate=False)
    if name(expr) == "Abs" and (expr.args[0].is_Mul or expr.args[0].is_Pow):
        return Add(*(e * log_of(Abs(b)) for b, e in (f.as_base_exp() for f in Mul.make_args(expr.args[0]))))
    if name(expr) == "Abs" and expr.args[0].is_Add:
        return _log_of_distance(expr)
    if expr.is_Pow:
        return expr.exp * log_of(Abs(expr.base) if expr.exp.is_even else expr.base)
    if expr.is_Mul:
        return _log_of_product(expr)
    return _log_of_sum(expr) if expr.is_Add else log(expr, evaluate=expr.is_positive is True)


def _log_of_product(product: Expr) -> Expr:
    logs, unsigned = [], S.One
    for factor in product.args:
        if factor.is_Number:
            logs.append(log(abs(factor)))
            unsigned *= -1 if factor < 0 else 1
        elif _is_positive(factor) or (factor.is_Pow and not factor.exp.is_odd):
            logs.append(log_of(factor))
        elif factor.is_Pow and abs(factor.exp) > 2:
            logs.append((factor.exp - 1) * log_of(Abs(factor.base)))
            unsigned *= factor.base
        else:
            unsigned *= factor
    return Add(*logs, log(unsigned, evaluate=False) if unsigned.is_Mul else log_of(unsigned))


def _log_of_sum(total: Expr) -> Expr:
    if (simpler := without_complements(total)) != total:
        return log_of(simpler)
    if interval := normal_interval(total):
        size, a, b = interval
        return log(size) + log_normal_mass(a, b)
    signs = [_sign(term) for term in total.args]
    factors = [factor for term in total.args for factor in Mul.make_args(term)]
    is_ratio = any(f.is_Pow and f.exp.is_negative and f.base.is_Add for f in factors)
    if is_ratio and min(signs) < 1:
        # One fraction can take the cancellation out of 1 - a/(a + b), but would put some into a mixture.
        joined = together(total)
        if not joined.is_Add and not any(f.is_Add and any(map(_has_steep, f.args)) for f in joined.args):
            return log_of(joined)
    # Where signs must be sorted out at run time, log space pays only if several terms can underflow together.
    if sum(map(_has_steep, total.args)) < (1 if all(signs) else 2):
        return log(total, evaluate=False)
    parts = [signed_logs(term) for term in total.args]
    plus, minus = ([part[sign] for part in parts if sign in part] for sign in (1, -1))
    if not plus or not minus:
        return reduce(_log_sum, plus) if plus else S.NaN
    gain, loss = reduce(_log_sum, plus), reduce(_log_sum, minus)
    if all(signs):
        return _log_difference(gain, loss)
    has_no_loss = Lt(loss, -(10**300), evaluate=False)
    return Piecewise((gain, has_no_loss), (_log_difference(gain, loss), True), evaluate=False)


def _log_of_distance(distance: Expr) -> Expr:
    """log|a - b| from log(a) and log(b), if the signs are plain and a term can overflow."""
    terms = distance.args[0].args
    signs = [_sign(term) for term in terms]
    if set(signs) != {1, -1} or not any(term.has(exp) and _has_steep(term) for term in terms):
        return log(distance, evaluate=False)
    gain, loss = (
        reduce(
            _log_sum, (log_of(side * term) for term, sign in zip(terms, signs, strict=True) if sign == side)
        )
        for side in (1, -1)
    )
    return Max(gain, loss, evaluate=False) + log1mexp(Abs(gain - loss))


def signed_logs(function: Expr) -> dict[int, Expr]:
    """The logs of a function's positive and negative parts, by sign. A plainly zero part is left out."""
    factors = Mul.make_args(function)
    if cases := next((factor for factor in factors if isinstance(factor, Piecewise)), None):
        others = Mul(*(factor for factor in factors if factor is not cases))
        branches = [(signed_logs(others * value), condition) for value, condition in cases.args]
        return {
            sign: Piecewise(
                *((parts.get(sign, S.NegativeInfinity), c) for parts, c in branches), evaluate=False
            )
            for sign in sorted({sign for parts, _ in branches for sign in parts})
        }
    unsigned = Mul(*(factor for factor in factors if not _is_positive(factor)))
    if function.is_zero:
        return {}
    if unsigned.is_positive or unsigned.is_negative:
        sign = 1 if unsigned.is_positive else -1
        return {sign: log_of(sign * function)}
    return {
        sign: Piecewise(
            (log_of(Mul(sign, *factors)), Gt(sign * unsigned, 0, evaluate=False)),
            (S.NegativeInfinity, True),
            evaluate=False,
        )
        for sign in (1, -1)
        if not (sign * unsigned).is_nonpositive
    }


def _log_sum(a: Expr, b: Expr) -> Expr:
    if a == 0 or b == 0:
        return softplus(a + b)
    return logaddexp(a, b)


def _log_difference(a: Expr, b: Expr) -> Expr:
    return a + log1mexp(a - b)


def by_stirling(argument: Expr) -> Expr:
    """loggamma with its fast-growing part in the open, where it can cancel against other terms."""
    return (argument - S.Half) * log_of(argument) - argument + log(2 * pi) / 2 + stirling(argument)


def as_exponential(expr: Expr) -> Expr | None:
    """The exponent, if an expression is a power that may lie close to one."""
    if isinstance(expr, exp):
        return expr.args[0]
    return log_of(expr) if expr.is_Pow and is_steep(expr) else None
