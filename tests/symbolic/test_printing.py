import pickle

import pytest
import sympy
from sympy import Function, IndexedBase, Integral, MatrixSymbol, Rational, Sum, Symbol, exp, log, pi, sqrt
from tex import in_article, needs_tex, overfull

from bayeskit.symbolic import functions, steps
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.printing import Notation, latex, text, unicode

a, b, N, p, t, y, sigma = sympy.symbols("a b N p t y sigma", real=True)
i, x = Symbol("i", integer=True), IndexedBase("x")
s = Symbol("s", positive=True)
H, C = MatrixSymbol("H", 2, 2), MatrixSymbol("C", 2, 2)
AWKWARD = [
    "a_b_c",
    "50% & up",
    r"\input{x}",
    "=1+1",
    "$x$ #1 ~^",
    "}{",
    "<script>",
    "x_",
    "_",
    "a\nb",
    "x_sum_",
]


@pytest.mark.parametrize(
    ("expr", "as_latex", "as_unicode"),
    [
        (p**y * (1 - p) ** (N - y), "p^y (1 - p)^{N - y}", "p^y (1 - p)^(N - y)"),
        (y * sqrt(pi / 2), r"y \sqrt{\frac{\pi}{2}}", "y √(π/2)"),
        (y * sqrt(2 * log(2)), r"y \sqrt{2 \log 2}", "y √(2 log 2)"),
        (1 / (sqrt(2 * pi) * s), r"\frac{1}{s \sqrt{2\pi}}", "1/(s √(2π))"),
        (1 / (1 + exp(-t)), r"\frac{1}{1 + e^{-t}}", "1/(1 + exp(-t))"),
        ((a + y) / (a + b + N), r"\frac{a + y}{a + b + N}", "(a + y)/(a + b + N)"),
        (a / (b * t), r"\frac{a}{b t}", "a/(b t)"),
        (3 * 2**N, r"3 \cdot 2^N", "3·2ᴺ"),
        ((N - 1) / 2, r"\frac{N - 1}{2}", "(N - 1)/2"),
        (((a + b) / 2) ** N, r"\left(\frac{a + b}{2}\right)^N", "((a + b)/2)ᴺ"),
        (sympy.Mul(t, (a - b) / 2), r"t \frac{a - b}{2}", "t ((a - b)/2)"),
        (sympy.Eq(a, sympy.floor(a)), r"a \in \mathbb{Z}", "a ∈ ℤ"),
        (steps.law("Jeffreys"), r"\mathrm{Jeffreys}", "Jeffreys"),
        (sqrt(a) / sqrt(b), r"\sqrt{\frac{a}{b}}", "√(a/b)"),
        ((a**b) ** t, "(a^b)^t", "(a^b)^t"),
        ((-2) ** N, "(-2)^N", "(-2)ᴺ"),
        (Rational(2, 3) ** N, r"\left(\frac{2}{3}\right)^N", "(2/3)ᴺ"),
        (log(a) ** 2, r"(\log a)^2", "(log a)²"),
        (sympy.Mul(-1, a + b, evaluate=False), "-(a + b)", "-(a + b)"),
        (Rational(5746, 10000), "0.5746", "0.5746"),
        (Rational(1, 10**6), "10^{-6}", "10⁻⁶"),
        (sympy.Integer(12000000), r"1.2 \times 10^7", "1.2×10⁷"),
        (Sum(x[i] - a, (i, 1, N)), r"\sum_{i=1}^N (x_i - a)", "∑ᵢ₌₁ᴺ (xᵢ - a)"),
        (sympy.And(p > 0, p <= 1), r"0 < p \le 1", "0 < p ≤ 1"),
        (functions.beta(Symbol("a_n"), Symbol("b_n")), r"\mathrm{B}(a_n, b_n)", "B(aₙ, bₙ)"),
        (functions.beta_i_inv(a, b, p), "I_p^{-1}(a, b)", "I_p⁻¹(a, b)"),
        (Symbol("x_mean") ** 2 * Symbol("sigma_0"), r"\bar{x}^2 \sigma_0", "x̄² σ₀"),
        (H.T * C.I, r"\mathbf{H}^{\top} \mathbf{C}^{-1}", "Hᵀ C⁻¹"),
        (steps.law("Normal", a, sd=sigma), r"\mathcal{N}(a, \sigma^2)", "Normal(a, sd=σ)"),
        (steps.law("Normal", a, 2), r"\mathcal{N}(a, 2^2)", "Normal(a, 2)"),
        (steps.hat(t, "MAP"), r"\hat{t}_{\text{MAP}}", "t̂_MAP"),
    ],
    ids=str,
)
def test_expressions_look_as_in_a_textbook(expr, as_latex, as_unicode):
    assert (latex(expr), unicode(expr)) == (as_latex, as_unicode)


EXPRESSIONS = [
    -(a**2) + b**-2 - (-a) ** 3,
    a**b**t / (a * b) ** Rational(1, 3),
    exp(-((t - a) ** 2) / (2 * sigma**2)) / sqrt(2 * pi * sigma**2),
    functions.beta(a, b) * functions.Phi(t) - functions.gamma(a + 1) * sympy.E,
    sympy.Piecewise((a, (t > 0) & ((t < 1) | sympy.Eq(t, b))), (sympy.oo, True)),
    sympy.Max(-a, sympy.Min(a, t)) + sympy.Abs(t),
    Integral(t * exp(-t), (t, 0, a)),
    Symbol("lambda", real=True) ** 2 / 10**6,
]


@pytest.mark.parametrize("expr", EXPRESSIONS, ids=str)
def test_text_parses_back(expr):
    assert parse_expression(text(expr)) == expr


def test_the_instructor_chooses_symbols_and_densities():
    theta = Symbol("theta")
    notation = Notation({"theta": "vartheta", "y": r"\mathsf{y}"}, densities={"theta": "pi", "y": "f"})
    term = steps.product(steps.density(y, theta), steps.density(theta))
    assert latex(term, notation) == r"f({\mathsf{y}} \mid \vartheta) \pi(\vartheta)"
    assert latex(steps.density(y, theta), Notation(densities={"": "f"}, subscripts=True)).startswith(
        r"f_{Y|\Theta}("
    )


@pytest.mark.parametrize("name", AWKWARD)
def test_no_name_or_label_becomes_a_command_or_a_tag(name):
    for term in (Symbol(name), steps.label(name), Function(name)(t)):
        assert r"\input" not in latex(term)
        assert "<s" not in latex(term)
        assert "\n" not in latex(term) + unicode(term)


@needs_tex
def test_every_name_and_function_compiles():
    terms = [
        steps.hat(Symbol(name), name) ** 2 + IndexedBase(name)[i] + steps.label(name) for name in AWKWARD
    ]
    terms += [Function(name)(t) for name in AWKWARD] + EXPRESSIONS
    special = [
        f for f in functions.FUNCTIONS.values() if isinstance(getattr(f, "nargs", None), sympy.FiniteSet)
    ]
    terms += [f(*(a, b, p)[: min(f.nargs)]) ** 2 for f in special]
    assert overfull(in_article("\n".join(rf"\[ {latex(term)} \]" for term in terms))) == []


def test_a_step_pickles_and_hashes():
    made = steps.step("k", "For {c}:", steps.chain(steps.density(t, y), "=", t, where=t > 1), c="cat")
    assert {pickle.loads(pickle.dumps(made))} == {made}
