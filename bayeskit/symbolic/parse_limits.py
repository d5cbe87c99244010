"""Limits on expressions, checked before SymPy is asked to do the work that they would cost."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod

from sympy import Add, Basic, Expr, Max, Min, Mul, Rational, log

from bayeskit.errors import ModelError

MAX_DIGITS = 4000
MAX_ROOT_DIGITS = 400
MAX_EXPONENT = 10**15
MAX_TERMS = 20_000
MAX_DEPTH = 60
MAX_ARGUMENTS = 32
MAX_SIZE = 1000
MAX_SUMMED = 10**6

# The largest constant argument of the functions whose cost grows with it.
_COSTLY = (
    dict.fromkeys(("factorial", "gamma", "binomial"), 10**6)
    | dict.fromkeys(("besseli", "marcum_q", "zeta", "polygamma"), 10**3)
    | dict.fromkeys(
        ("gamma_p", "gamma_q", "gamma_p_inv", "gamma_q_inv", "beta_i", "beta_i_inv", "beta_ic_inv"), 10**7
    )
)
_BITS_PER_DIGIT = 3.33
_TOO_LARGE = f"a number would have more than {MAX_DIGITS:,} digits. Work with its logarithm."


def _bits(number: Rational) -> int:
    return max(abs(number.p), number.q).bit_length() - 1


@lru_cache(maxsize=4096)
def _extent(expr: Basic) -> tuple[int, int]:
    """The size and the depth of the tree. Shorthands share branches, so each is measured only once."""
    if expr.is_Rational:
        if _bits(expr) > MAX_DIGITS * _BITS_PER_DIGIT:
            raise ModelError(_TOO_LARGE)
        return 1 + _bits(expr) // 64, 1
    extents = [_extent(arg) for arg in expr.args]
    return 1 + sum(size for size, _ in extents), 1 + max((depth for _, depth in extents), default=0)


def check_size(parts: Iterable[Basic]) -> None:
    """Refuse to join parts that are together too large or too deep."""
    total = 0
    for part in parts:
        size, depth = _extent(part)
        total += size
        if total > MAX_TERMS:
            raise ModelError(f"written out, the expression has more than {MAX_TERMS:,} terms.")
        if depth > MAX_DEPTH:
            raise ModelError(f"written out, the expression is nested more than {MAX_DEPTH} deep.")


def check_literal(text: str) -> None:
    """Refuse a numeral with too many digits."""
    digits, _, exponent = text.lower().partition("e")
    if len(exponent) > 6 or len(digits) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise ModelError(_TOO_LARGE)


def check_argument(value: Basic) -> None:
    """Refuse a constant so large that a function of it could not be evaluated."""
    if isinstance(value, Expr) and value.is_number and not value.is_Atom:
        size = abs(value.evalf(3))
        if size.is_Float and size > Rational(10) ** MAX_DIGITS:
            raise ModelError(_TOO_LARGE)


def check_call(name: str, arguments: Sequence[Expr]) -> None:
    """Refuse a call that SymPy would take long over."""
    if name.title() in ("Min", "Max"):  # Nested ones merge, and every pair is then compared.
        count = sum(len(each.args) if isinstance(each, Min | Max) else 1 for each in arguments)
        if count > MAX_ARGUMENTS:
            raise ModelError(f"{name} is given more than {MAX_ARGUMENTS} arguments.")
    if name == "polygamma" and arguments and arguments[0].is_Number and abs(arguments[0]) > MAX_SIZE:
        raise ModelError(f"the order of polygamma is limited to {MAX_SIZE:,}.")
    if name in _COSTLY and all(argument.is_number for argument in arguments):
        for argument in (argument for argument in arguments if argument.is_finite):
            if abs(argument) > _COSTLY[name]:
                hint = " Use loggamma." if name in ("factorial", "gamma", "binomial") else ""
                raise ModelError(f"{name} is limited to numbers up to {_COSTLY[name]:,}.{hint}")
            if argument != 0 and abs(argument) < Rational(1, 10**MAX_ROOT_DIGITS):
                raise ModelError(f"{name} is limited to numbers down to 1e-{MAX_ROOT_DIGITS}.")


def check_ranges(ranges: Iterable[Sequence[Expr]]) -> None:
    """Refuse a sum whose ranges, each ``(index, first, last)``, list too many terms."""
    lengths = (last - first for _, first, last in ranges)
    if prod(abs(length) + 1 for length in lengths if length.is_Rational) > MAX_SUMMED:
        raise ModelError(f"a Sum is limited to {MAX_SUMMED:,} terms.")


def check_constant(name: str, value: Expr) -> None:
    """Refuse a function of constants whose value cannot be found, which would raise at any later question."""
    try:
        if value.is_number and name not in _COSTLY:
            value.evalf(3)
    except ArithmeticError:
        raise ModelError(f"{name} cannot be evaluated at so large a number.") from None


def _coefficient(expr: Expr) -> Rational:
    return max(abs(term.as_coeff_Mul(rational=True)[0]) for term in Add.make_args(expr))


def check_power(base: Expr, exponent: Expr) -> None:
    """Refuse a power that SymPy would multiply out into a huge number."""
    check_argument(exponent)
    scale = _coefficient(exponent)
    if scale > MAX_EXPONENT:
        raise ModelError(f"an exponent is above the limit of {MAX_EXPONENT:.0e}.")
    for factor in Mul.make_args(base):
        number, inner = factor.as_base_exp()
        if number.is_Rational and _bits(number) * _coefficient(inner) * scale > MAX_DIGITS * _BITS_PER_DIGIT:
            raise ModelError(_TOO_LARGE)
        if (
            number.is_Rational
            and not exponent.is_integer
            and _bits(number) > MAX_ROOT_DIGITS * _BITS_PER_DIGIT
        ):
            raise ModelError(f"a root is taken of a number with more than {MAX_ROOT_DIGITS} digits.")
        for logarithm in inner.atoms(log) | exponent.atoms(log):
            check_power(logarithm.args[0], _coefficient(inner) * scale)


def check_exponential(exponent: Expr) -> None:
    """SymPy turns ``exp(k*log(b))`` into ``b**k``, so the limit on powers holds for it too."""
    for term in Add.make_args(exponent):
        for logarithm in term.atoms(log):
            check_power(logarithm.args[0], _coefficient(term))
