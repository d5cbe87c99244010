"""Powers of numbers that stay short, where SymPy would write out every digit."""

import sympy
from sympy import Expr, S

_HIGHEST_EXPANDED = 30


class exp(sympy.exp):
    """An exponential that is never turned back into a power."""

    @classmethod
    def eval(cls, exponent: Expr) -> None:
        return None

    def as_base_exp(self) -> tuple[Expr, Expr]:
        return self, S.One

    def _eval_power(self, other: Expr) -> Expr:
        return exp(self.exp * other)


def power(base: Expr, exponent: Expr) -> Expr:
    """``base**exponent``, or for a high power of a number ``exp(exponent*log(base))``.

    Examples
    --------
    >>> power(S(2), S(10)), power(S(2), S(10**9))
    (1024, exp(1000000000*log(2)))
    """
    number, _ = base.as_coeff_Mul()
    if exponent.is_Rational and abs(exponent) > _HIGHEST_EXPANDED and number.is_positive and number != 1:
        return exp(exponent * sympy.log(number)) * (base / number) ** exponent
    return base**exponent
