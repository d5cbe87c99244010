"""Tail areas and their inverses in mpmath, to full relative precision however deep the tail.

mpmath's own incomplete gamma and beta functions fail to converge for shapes in the millions, and it has no
inverses. The continued fractions here are DLMF 8.9.2 and 8.17.22.
"""

from collections.abc import Callable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import lru_cache
from itertools import count, islice
from typing import Any

from bayeskit.errors import ConvergenceError
from bayeskit.symbolic.precision import mp, mpf

MAX_TERMS = 2_000_000
MAX_NEWTON_STEPS = 500
GUARD_BITS = 30

Terms = Iterator[tuple[Any, Any]]


def _guard(*sizes: mpf) -> int:
    """Bits lost when terms like ``size * log(size)`` cancel in an exponent."""
    return GUARD_BITS + max(0, *(mp.mag(size) for size in sizes if size))


def _continued_fraction(terms: Callable[..., Terms], *positive: mpf) -> mpf:
    """``a0/(b0 + a1/(b1 + ...))`` with ``a0 = 1``, by Lentz's method.

    It runs on decimals, whose arithmetic is compiled and so is ten times as fast as mpmath's.
    """
    with localcontext(Context(prec=mp.dps + 6, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        pairs = terms(*(int(x.man) * Decimal(2) ** int(x.exp) for x in positive))
        tolerance = Decimal(10) ** -(mp.dps + 2)
        tiny = tolerance**2
        value = upper = next(pairs)[1] or tiny
        lower = Decimal(0)
        for a, b in islice(pairs, MAX_TERMS):
            upper = b + a / upper or tiny
            lower = 1 / (b + a * lower or tiny)
            value *= upper * lower
            if abs(upper * lower - 1) < tolerance:
                return 1 / mpf(str(value))
    raise ConvergenceError("a tail area did not converge: its shape parameters are too large.")


def _complement(area: Callable[[], mpf]) -> mpf:
    """``1 - area()``, with as many more bits as the subtraction cancels."""
    extra = 0
    while True:
        with mp.extraprec(extra):
            rest = 1 - area()
        if rest > mp.ldexp(1, -extra - 10):
            return rest
        extra = 2 * extra + 64


def _gamma_kernel(a: mpf, x: mpf) -> mpf:
    """The Gamma(a, 1) density of log(x)."""
    return mp.exp(a * mp.log(x) - x - mp.loggamma(a))


def _gamma_below(a: mpf, x: mpf) -> mpf:
    def terms(a: Decimal, x: Decimal) -> Terms:
        yield 1, a
        for n in count(1):
            yield -(a + (n - 1)) * x, a + (2 * n - 1)
            yield n * x, a + 2 * n

    return _gamma_kernel(a, x) * _continued_fraction(terms, a, x)


def _gamma_above(a: mpf, x: mpf) -> mpf:
    def terms(a: Decimal, x: Decimal) -> Terms:
        yield 1, x + 1 - a
        for n in count(1):
            yield n * (a - n), x + 2 * n + 1 - a

    return _gamma_kernel(a, x) * _continued_fraction(terms, a, x)


def gamma_p(a: mpf, x: mpf) -> mpf:
    """The area of the Gamma(a, 1) density below x."""
    if a < 0:
        return mp.nan
    if x <= 0 or x == mp.inf or a == 0:
        return mpf(x > 0 or a == 0)
    with mp.extraprec(_guard(a, min(x, 2 * a))):
        return _gamma_below(a, x) if x < a + 4 else 1 - _gamma_above(a, x)


def gamma_q(a: mpf, x: mpf) -> mpf:
    """The area of the Gamma(a, 1) density above x."""
    if x <= 0 or x == mp.inf or a <= 0:
        return 1 - gamma_p(a, x)
    with mp.extraprec(_guard(a, x)):
        return _complement(lambda: _gamma_below(a, x)) if x < a + 4 else _gamma_above(a, x)


@lru_cache(maxsize=16)
def _log_beta(a: mpf, b: mpf, _precision: int) -> mpf:
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def _beta_kernel(a: mpf, b: mpf, x: mpf, y: mpf) -> mpf:
    """The Beta(a, b) density of logit(x), where y is 1 - x."""
    return mp.exp(a * mp.log(x) + b * mp.log(y) - _log_beta(a, b, mp.prec))


def _beta_fraction(a: mpf, b: mpf, x: mpf, y: mpf) -> mpf:
    def terms(a: Decimal, b: Decimal, x: Decimal) -> Terms:
        yield 1, Decimal(1)
        for m in count():
            middle = a + 2 * m + 1
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * middle), 1
            yield (m + 1) * (b - m - 1) * x / (middle * (middle + 1)), 1

    return _beta_kernel(a, b, x, y) / a * _continued_fraction(terms, a, b, x)


def _beta_below(a: mpf, b: mpf, x: mpf, y: mpf) -> mpf:
    if x * (b + 1) <= y * (a + 1):
        return _beta_fraction(a, b, x, y)
    return _complement(lambda: _beta_fraction(b, a, y, 1 - y if y < x else x))


def beta_i(a: mpf, b: mpf, x: mpf) -> mpf:
    """The area of the Beta(a, b) density below x. A shape of zero puts all the mass at an end."""
    if a < 0 or b < 0:
        return mp.nan
    if a == 0 or b == 0:
        return mpf(a == 0)
    if x <= 0 or x >= 1:
        return mpf(x >= 1)
    with mp.extraprec(_guard(a, b)):
        return _beta_below(a, b, x, mp.fsub(1, x, exact=x > mp.eps))


def _newton(area_and_slope: Callable[[mpf], tuple[mpf, mpf]], level: mpf, t: mpf, damp: bool = False) -> mpf:
    """Solve ``area(t) = level``. The log of each area here is concave in t, so any start converges."""
    tolerance = mp.ldexp(mp.eps, GUARD_BITS)
    for _ in range(MAX_NEWTON_STEPS):
        area, slope = area_and_slope(t)
        step = mp.log(level / area) * area / slope
        t += mp.log1p(step) if damp and step > 0 else step
        # The error that is left is about the square of the step.
        if step**2 <= tolerance or abs(step) <= tolerance * abs(t):
            return t
    raise ConvergenceError(f"the quantile at level {mp.nstr(level)} did not converge.")


def _gamma_inverse(a: mpf, level: mpf, upper: bool) -> mpf:
    if not (a > 0 and 0 <= level <= 1):
        return mp.nan
    if level > 0.5:
        level, upper = 1 - level, not upper
    if level == 0:
        return mp.inf if upper else mp.zero

    def area_and_slope(t: mpf) -> tuple[mpf, mpf]:
        x = mp.exp(t)
        return (gamma_q(a, x), -_gamma_kernel(a, x)) if upper else (gamma_p(a, x), _gamma_kernel(a, x))

    with mp.extraprec(GUARD_BITS + _guard(a, 1 / a)):
        return mp.exp(_newton(area_and_slope, level, mp.log(a), damp=upper))


def gamma_p_inv(a: mpf, p: mpf) -> mpf:
    """The x at which ``gamma_p(a, x)`` is p."""
    return _gamma_inverse(a, p, upper=False)


def gamma_q_inv(a: mpf, q: mpf) -> mpf:
    """The x at which ``gamma_q(a, x)`` is q."""
    return _gamma_inverse(a, q, upper=True)


def logistic(t: mpf) -> mpf:
    """The probability whose log odds are t."""
    return 1 / (1 + mp.exp(-t))


def _beta_log_odds(a: mpf, b: mpf, p: mpf) -> mpf:
    """The logit of the p-quantile of Beta(a, b)."""
    if not (a > 0 and b > 0 and 0 <= p <= 1):
        return mp.nan
    if p > 0.5:
        return -_beta_log_odds(b, a, 1 - p)
    if p == 0:
        return mp.ninf

    def area_and_slope(t: mpf) -> tuple[mpf, mpf]:
        x, y = logistic(t), logistic(-t)
        return _beta_below(a, b, x, y), _beta_kernel(a, b, x, y)

    with mp.extraprec(GUARD_BITS + _guard(a, b, 1 / a, 1 / b)):
        shift = mpf(min(a, b) > 1) / 3  # That makes the start close to the median.
        return _newton(area_and_slope, p, mp.log((a - shift) / (b - shift)))


def beta_i_inv(a: mpf, b: mpf, p: mpf) -> mpf:
    """The x with area p below it under Beta(a, b)."""
    return logistic(_beta_log_odds(a, b, p))


def beta_ic_inv(a: mpf, b: mpf, q: mpf) -> mpf:
    """The x with area q above it under Beta(a, b)."""
    return logistic(-_beta_log_odds(b, a, q))


def normal_quantile(p: mpf) -> mpf:
    """The x with area p below it under the standard normal density."""
    if not 0 <= p <= 1:
        return mp.nan
    if p > 0.75:
        return -normal_quantile(1 - p)
    if p == 0:
        return mp.ninf
    with mp.extraprec(GUARD_BITS + _guard(mp.log(p))):
        if p >= 0.25:
            return mp.sqrt(2) * mp.erfinv(2 * p - 1)
        return _newton(lambda x: (mp.ncdf(x), mp.npdf(x)), p, -mp.sqrt(-2 * mp.log(p)))


def marcum_q(m: mpf, a: mpf, b: mpf) -> mpf:
    """Marcum's Q function, as a Poisson mixture of upper gamma tails: every term is positive."""
    if m <= 0:
        return mp.nan
    with mp.extraprec(_guard(m, a * a, b * b if mp.isfinite(b) else 1)):
        rate, x = a * a / 2, b * b / 2
        if rate == 0 or x in (0, mp.inf):
            return gamma_q(m, x)
        # The tails grow with j, so the terms far below the Poisson's mean are negligible.
        start = max(0, int(rate - mp.sqrt(2 * rate * mp.prec)))
        weight = _gamma_kernel(mpf(start + 1), rate) / rate
        tail, increment = gamma_q(m + start, x), _gamma_kernel(m + start, x) / (m + start)
        total = mp.zero
        for j in range(start + 1, start + MAX_TERMS):
            term = weight * tail
            total += term
            if term < total * mp.eps:
                return total
            weight *= rate / j
            tail += increment
            increment *= x / (m + j)
    raise ConvergenceError("Marcum's Q function did not converge: its arguments are too large.")
