"""An integral or a series, evaluated as it is printed."""

import mpmath
import pytest
from sympy import Integral, Piecewise, Rational, Sum, Symbol, exp, oo

from bayeskit.errors import ConvergenceError
from bayeskit.verify.shown import shown_value

x, k = Symbol("x", real=True), Symbol("k", integer=True)
NARROW = Piecewise((exp(-((x - 2) ** 2)), x**2 <= Rational(1, 4)), (0, True))


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (Integral(x ** Rational(-21, 25) * exp(-x), (x, 0, oo)), mpmath.gamma(0.16)),
        (Integral(NARROW, (x, -oo, oo)), mpmath.sqrt(mpmath.pi) * (mpmath.erf(2.5) - mpmath.erf(1.5)) / 2),
        (Integral((1 - x) / (1 + x) ** Rational(5, 2), (x, 0, oo)), -2 / 3),
        (Sum(k**-6, (k, 1, oo)), mpmath.zeta(6)),
    ],
    ids=["a pole", "two jumps", "a heavy tail", "a power series"],
)
def test_the_shown_value_is_right_with(expr, expected):
    assert float(shown_value(expr, {})) == pytest.approx(float(expected), rel=1e-8)


def test_a_divergent_integral_has_no_shown_value():
    with pytest.raises(ConvergenceError):
        shown_value(Integral(1 / (1 + x), (x, 0, oo)), {})
