"""Our special functions: values, inverses, derivatives and printing."""

import pickle

import mpmath
import pytest
import sympy
from scipy import special
from sympy import Rational, Symbol, symbols

from bayeskit.symbolic import functions as f

x = Symbol("x", real=True)
R = Rational


def value(expr):
    return float(expr.evalf(20))


CALLS = [
    (f.Phi, (), special.ndtr),
    (f.Q, (), lambda t: special.ndtr(-t)),
    (f.Phiinv, (), special.ndtri),
    (f.Qinv, (), lambda t: -special.ndtri(t)),
    (f.logistic, (), special.expit),
    (f.logit, (), special.logit),
    (f.beta, (2.5,), special.beta),
    (f.gamma_p, (2.5,), special.gammainc),
    (f.gamma_q, (0.01,), special.gammaincc),
    (f.gamma_p_inv, (0.25,), special.gammaincinv),
    (f.gamma_q_inv, (2.5,), special.gammainccinv),
    (f.beta_i, (2.5, 0.25), special.betainc),
    (f.beta_i_inv, (2.5, 3.5), special.betaincinv),
    (f.beta_ic_inv, (0.25, 3.5), special.betainccinv),
    (f.marcum_q, (1.5, 0.75), lambda m, a, b: 1 - special.chndtr(b**2, 2 * m, a**2)),
]


@pytest.mark.parametrize(("function", "shapes", "reference"), CALLS, ids=[call[0].__name__ for call in CALLS])
@pytest.mark.parametrize("point", [0.125, 0.875])
def test_value_and_derivative_match_scipy(function, shapes, reference, point):
    expr, step = function(*(R(str(shape)) for shape in shapes), x), 1e-6
    slope = (reference(*shapes, point + step) - reference(*shapes, point - step)) / (2 * step)
    assert value(expr.subs(x, R(point))) == pytest.approx(reference(*shapes, point), rel=1e-12)
    assert value(expr.diff(x).subs(x, R(point))) == pytest.approx(slope, rel=1e-7)
    assert value(f.to_sympy(expr).subs(x, R(point))) == pytest.approx(reference(*shapes, point), rel=1e-12)
    assert pickle.loads(pickle.dumps(expr)) == expr


def test_values_have_as_many_digits_as_are_asked_for():
    with mpmath.workdps(60):
        expected = mpmath.gammainc(mpmath.mpf(7) / 2, 0, 2, regularized=True)
        assert abs(mpmath.mpf(f.gamma_p(R(7, 2), 2).evalf(60)) / expected - 1) < 1e-58


def test_a_lopsided_beta_quantile_in_a_deep_tail():
    assert value(f.beta_ic_inv(8, 199993, R(1, 10**12))) == pytest.approx(0.00023037138332482814, rel=1e-15)


def test_marcum_q_in_a_deep_tail():
    assert value(f.marcum_q(1, 20, 30)) == pytest.approx(9.3495515963099420e-24, rel=1e-15, abs=0)


def test_shapes_in_the_billions_converge():
    n = 10**9
    # Ramanujan: P(n, n) = 1/2 + 1/(3 sqrt(2 pi n)) + O(n^-1.5), and the median is n - 1/3 + O(1/n).
    assert value(f.gamma_p(n, n)) == pytest.approx(
        0.5 + 1 / (3 * float(mpmath.sqrt(2 * mpmath.pi * n))), rel=1e-14
    )
    assert value(f.gamma_p_inv(10**7, R(1, 2)) - 10**7) == pytest.approx(-1 / 3, rel=1e-8)
    assert value(f.beta_i(n, n, R(1, 2))) == pytest.approx(0.5, rel=1e-15)


@pytest.mark.parametrize("level", [R(1, 10**300), R(1, 3), 1 - R(1, 10**12)])
@pytest.mark.parametrize("shape", [R(1, 100), R(3, 2), 5000])
def test_inverses_invert(shape, level):
    pairs = [
        (f.Phi(x), f.Phiinv(level)),
        (f.gamma_p(shape, x), f.gamma_p_inv(shape, level)),
        (f.gamma_q(shape, x), f.gamma_q_inv(shape, level)),
        (f.beta_i(shape, 7, x), f.beta_i_inv(shape, 7, level)),
    ]
    for area, inverse in pairs:
        assert abs(area.subs(x, inverse.evalf(40)).evalf(30) / level - 1) < 1e-25


def test_large_factorials_stay_unevaluated_but_have_values():
    assert (f.gamma(5), f.factorial(5), f.binomial(2000, 2), f.beta(2, 3)) == (24, 120, 1999000, R(1, 12))
    for large in (f.gamma(10**9), f.loggamma(10**9), f.factorial(10**9), f.binomial(10**9, 10**8)):
        assert large.is_Function
    assert value(sympy.log(f.factorial(10**9))) == pytest.approx(special.gammaln(1e9 + 1), rel=1e-15)


def test_sympys_functions_cancel_ours_once_converted():
    assert f.from_sympy(sympy.gamma(x) * sympy.beta(x, 2) / (f.gamma(x) * f.beta(x, 2))) == 1


def test_the_beta_function_prints_both_arguments_whole():
    a, b = symbols("alpha_n beta_n")
    printed = sympy.latex(f.beta(a, b + R(1, 2)))
    for mark in ("\\left", "\\right", "\\,", "\\!", " ", "{", "}"):
        printed = printed.replace(mark, "")
    assert printed.endswith(r"B(\alpha_n,\beta_n+\frac12)")
