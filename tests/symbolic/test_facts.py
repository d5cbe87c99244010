import itertools

import pytest
from sympy import Abs, Max, Min, Piecewise, Rational, exp, log, symbols

from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import beta, gamma
from bayeskit.symbolic.solving import isolate
from bayeskit.symbolic.tidy import tidy

y, N = symbols("y N", integer=True, nonnegative=True)
a, b = symbols("a b", positive=True)
p, lo, hi = symbols("p lo hi", real=True)
FACTS = Facts([y <= N, p >= 0, p <= 1, lo < hi])


@pytest.mark.parametrize("expr", [N - y + b, hi - lo, 1 - p + p * exp(lo), 2 - Min(1, lo), a + p * (1 - p)])
def test_a_sign_follows_from_the_conditions(expr):
    assert FACTS.sign(expr) == 1
    assert FACTS.sign(-expr) == -1


@pytest.mark.parametrize("expr", [N - y, p, 1 - p, hi, a - b, y + a - 1, 1 - Max(lo, 0)])
def test_a_quantity_that_can_be_zero_or_change_sign_has_none(expr):
    assert FACTS.sign(expr) is None


def test_no_claim_about_a_sum_of_two_terms_is_false():
    terms = [y, -y, N, -N, p, -p, lo, -hi, hi - lo, 1, -1, -p * N, Max(lo, p), -Min(hi, 1)]
    grid = itertools.product((0, 2), (2, 3), (0, Rational(1, 3), 1), ((-2, -1), (-1, 3), (2, 5)))
    points = [{y: k, N: n, p: chance, lo: ends[0], hi: ends[1]} for k, n, chance, ends in grid]
    claims = 0
    for first, second in itertools.combinations(terms, 2):
        expr = first + second + 0 * p
        least = min(expr.xreplace(point) for point in points)
        assert least > 0 or not FACTS.positive(expr)
        assert least >= 0 or not FACTS.nonnegative(expr)
        claims += FACTS.nonnegative(expr)
    assert claims > 10


def test_dead_branches_go():
    assert FACTS.refine(Piecewise((1, y > N), (Abs(y - N) + Max(lo, hi), True))) == N - y + hi


@pytest.mark.parametrize(
    ("messy", "neat"),
    [
        (1 / (1 / a + 1 / b), a * b / (a + b)),
        (beta(a + 1, b) / beta(a, b), a / (a + b)),
        (gamma(a + 2) / gamma(a), a * (a + 1)),
        ((-a - y) / (-b - N), (a + y) / (b + N)),
        (a - a * p, a * (1 - p)),
    ],
)
def test_tidy_gives_the_textbook_form(messy, neat):
    assert tidy(messy) == neat


def test_isolate_undoes_a_difference_of_logs_and_gives_up_on_a_transcendental_equation():
    assert tidy(isolate(log(p) - log(1 - p), p, log(a))) == a / (1 + a)
    assert isolate(p + exp(p), p, a) is None
