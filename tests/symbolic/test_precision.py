"""Exact values do not depend on mpmath's own precision, nor on other threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
from sympy import Min, Rational, Symbol, log, polygamma

from bayeskit.evaluate.exact import exact
from bayeskit.symbolic.functions import gamma_p
from bayeskit.symbolic.precision import mp

x = Symbol("x", positive=True)


def test_threads_that_change_mpmaths_precision_disturb_no_value():
    with mpmath.workdps(80):
        expected = mpmath.gammainc(mpmath.mpf(7) / 2, 0, 2, regularized=True)

    def job(turn):
        if turn % 3 == 0:
            for _ in range(2000):
                mpmath.mp.prec = 10
            return expected
        area = gamma_p(Rational(7, 2), x)
        return exact(area, {"x": 2}, 200) if turn % 3 == 1 else area.subs(x, 2).evalf(60)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with mpmath.workprec(53), ThreadPoolExecutor(3) as pool:
            found = list(pool.map(job, range(60)))
    finally:
        sys.setswitchinterval(interval)
    with mpmath.workdps(80):
        assert max(abs(mpmath.mpf(value) / expected - 1) for value in found) < 1e-58


@pytest.mark.parametrize("zero", [log(x / 2), x - 2, 1 - Min(1, x)])
def test_a_term_that_is_exactly_zero_calls_for_no_more_digits(zero, monkeypatch):
    precisions, psi = [], mp.psi
    monkeypatch.setattr(mp, "psi", lambda *arguments: precisions.append(mp.prec) or psi(*arguments))
    assert float(exact(x * zero - polygamma(0, x / 2), {"x": 2.0})) == pytest.approx(0.5772156649015329)
    assert max(precisions) < 500
