"""SymPy's polynomial algebra, used only where it is sure to be quick.

To SymPy, ``exp(1000*x - 5000)`` is a polynomial of degree 6000 in ``exp(x)`` and ``E``. Factoring a sum that
holds it takes hours, however short the formula.
"""

from functools import lru_cache
from math import comb, prod

from sympy import Add, Basic, Expr, Mul, Pow, cancel, exp, factor, factor_terms, together

_HIGHEST_DEGREE = 32
_MOST_TERMS = 4000
_MOST_BITS = 400  # of a coefficient: factoring looks for a prime beyond it


def is_modest(expr: Basic) -> bool:
    """Whether the expression has a low degree and few terms once it is multiplied out.

    Examples
    --------
    >>> from sympy.abc import x
    >>> is_modest((1 + exp(2 * x)) ** 3), is_modest(1 + exp(1000 * x))
    (True, False)
    """
    return _extent(expr) is not None


def factored(expr: Expr) -> Expr:
    """The irreducible factors if they can be had quickly, and otherwise only the common ones."""
    bases = (each.base if each.is_Pow else each for each in Mul.make_args(expr))
    return factor(expr) if all(map(is_modest, bases)) else factor_terms(together(expr))


def cancelled(expr: Expr) -> Expr:
    """A fraction in its lowest terms if those can be had quickly, and otherwise without common factors."""
    return cancel(expr) if is_modest(expr) else factor_terms(together(expr))


@lru_cache(maxsize=4096)
def _extent(expr: Basic) -> tuple[int, int] | None:
    """Bounds on the degree and on the number of terms. None if either is too high, here or in a part."""
    extents = [extent for argument in expr.args if (extent := _extent(argument)) is not None]
    if len(extents) < len(expr.args) or (expr.is_Rational and (expr.p * expr.q).bit_length() > _MOST_BITS):
        return None
    degrees, counts = zip(*extents, strict=True) if extents else ((), ())
    if isinstance(expr, Add):
        degree, count = max(degrees), sum(counts)
    elif isinstance(expr, Mul):
        degree, count = sum(degrees), prod(counts)
    elif isinstance(expr, Pow | exp):
        degree, count = extents[0] if expr.is_Pow else (1, 1)
        power = _multiple(expr.exp)
        if power > _HIGHEST_DEGREE:
            return None
        degree, count = max(degree, 1) * power, comb(count + power - 1, power)
    else:
        degree, count = int(not expr.is_Number), 1
    return (degree, count) if degree <= _HIGHEST_DEGREE and count <= _MOST_TERMS else None


def _multiple(exponent: Expr) -> int:
    """The sum of the numerators of the coefficients in an exponent."""
    terms = Add.make_args(exponent.expand())
    return sum(abs(term.as_coeff_Mul(rational=True)[0].p) for term in terms)
