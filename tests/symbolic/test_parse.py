import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

from bayeskit.errors import ModelError
from bayeskit.symbolic.parse import by_name, parse_expression

x, y, mu, sigma = sp.symbols("x y mu sigma", real=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("2^-x*y", y / 2**x),
        ("x^2 + y**3/2", x**2 + y**3 / 2),
        ("x - y - 1", x - y - 1),
        ("x/y/2", x / (2 * y)),
        ("0.1 + 2e-1", sp.Rational(3, 10)),
        ("1_000.", 1000),
        ("0 < x <= 1 or not y > 2", (sp.Lt(0, x) & (x <= 1)) | (y <= 2)),
        ("(x > 0) & (y != 1)", (x > 0) & sp.Ne(y, 1)),
        ("Piecewise((x, x > 0), (0, True))", sp.Piecewise((x, x > 0), (0, True))),
        ("max(x, abs(y))", sp.Max(x, abs(y))),
        ("[[1, 2], [3, x]] @ [1, 1]", sp.ImmutableMatrix([3, 3 + x])),
    ],
)
def test_operators_bind_as_on_a_blackboard(text, expected):
    assert parse_expression(text) == expected


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("(x − μ)²/(2·σ²)", "(x - mu)^2/(2*sigma^2)"),
        ("ln(x) × y⁻¹", "log(x)/y"),
        ("x ≤ ∞", "x <= inf"),
        ("√(2*π)", "sqrt(2*pi)"),
        ("σ₀ + µ + λ + ϵ", "sigma_0 + mu + lambda_ + epsilon"),
        ("\ufeffx\u00a0+ ½", "x + 1/2"),
        ("Γ(x)*Φ(y)", "gamma(x)*Phi(y)"),
        ("θᵏ·(1−θ)ⁿ⁻ᵏ", "theta^k*(1 - theta)^(n - k)"),
        ("xⁿ⁻¹ + y⁽ᵅ⁺¹⁾", "x^(n - 1) + y^(alpha + 1)"),
        ("σₓ² + x^⅔", "sigma_x^2 + x^(2/3)"),
        ("x ⩽ Infinity ∧ ¬ y ≧ 1", "y < 1"),
        ("x̄ + xᵢ", "xbar + x[i]"),
        ("x²^3 + 2^y²", "x^6 + 2^(y^2)"),
        ("3·2ᴺ + 2·1.5", "3*2^N + 3"),
        ("x^{y - 1}/2", "x^(y - 1)/2"),
        ("2·10⁻³ + 1.5·2 + x²·3 + 2 · 5", "0.002 + 3 + 3*x^2 + 10"),
        ("\u202ax > 0 && y > 0 || x < -1\u202c", "x > 0 and y > 0 or x < -1"),
    ],
)
def test_pasted_notation_means_what_it_shows(pasted, typed):
    assert parse_expression(pasted) == parse_expression(typed)


@pytest.mark.parametrize("name", ["N", "S", "E", "I", "Q", "beta", "gamma", "lambda"])
def test_names_that_sympy_reserves_are_ordinary(name):
    assert parse_expression(name) == sp.Symbol(name, real=True)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("2x", r"Write 2\*x"),
        ("p(1 - p)", r"write p\*\(...\)"),
        ("e^x", r"exp\(x\)"),
        ("sqr(x)", "Did you mean sqrt"),
        ("e⁻ˣ", r"exp\(x\)"),
        ("(1 − p)ᵀ", r"write \^T"),
        ("xᵢ₊₁", "no function"),
        ("Min(x, 1,000)", "1,000 would be two numbers"),
        ("2·5", r"could mean 2.5 or 2\*5"),
        ("2·25", "could mean 2.25"),
        ("x > 0,5", "decimal as 0.5"),
        ("Integral(x, (x, 0, True))", "ends of its range"),
        ("1½", r"\(1 \+ 1/2\)"),
        ("1\u202f000", "Write 1000"),
        ("Φ⁻¹(x)", "Phiinv"),
        ("inv_logit(x)", r"Write logistic\(x\)"),
        ("1 if x > 0 else 2", "Piecewise"),
        ("x^{2", "expected '}'"),
        ("(" * 41 + "x" + ")" * 41, "40 brackets"),
        ("Sum(1/k, (k, 1, 10^7))", "1,000,000 terms"),
        ("log x", r"log\(x\) for a function"),
        ("LN(x)", "Did you mean ln"),
        ("floor(exp(9000))", "cannot be evaluated"),
        ("n!", r"factorial\(n\)"),
        ("|x|", r"Abs\(x\)"),
        ("x = 3", "Write =="),
        ("exp(x=3)", "only a law takes a keyword"),
        ("(x + 1", "not closed"),
        ("(1,5)", "1.5"),
        ("1/0", "divides by zero"),
        ("sqrt(-1)", "not a real number"),
        ("2*(x > 0)", "Piecewise"),
        ("exp(1, 2)", "cannot take"),
        ("", "expected a number"),
    ],
)
def test_a_slip_gets_the_likely_fix(text, fix):
    with pytest.raises(ModelError, match=fix):
        parse_expression(text)


@pytest.mark.parametrize(
    "text", ["__import__('os')", "x.__class__", "(lambda: 1)()", "eval(x)", "[x for x in y]", "sympify(x)"]
)
def test_python_is_not_run(text):
    with pytest.raises(ModelError):
        parse_expression(text)


def test_numbers_and_floats_in_expressions_become_exact():
    assert parse_expression(np.float64(0.1)) == sp.Rational(1, 10)
    assert parse_expression(-0.8 * x**2) == -sp.Rational(4, 5) * x**2


def test_symbols_are_matched_by_name():
    positive = sp.Symbol("x", positive=True)
    assert parse_expression("sqrt(x^2)", {"x": positive}) == positive
    assert by_name(sp.Abs(x), {"x": positive}) == positive
    with pytest.raises(ModelError, match="no symbol sigm. Did you mean sigma"):
        parse_expression("sigm", {"sigma": sigma}, strict=True)


OVERSIZED = """
import resource
from bayeskit.errors import ModelError
from bayeskit.notation import declare
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
doubling = "a0 = y + 1;" + "".join(f"a{k + 1} = sin(a{k}) + cos(a{k});" for k in range(18))
for formula in ["9^9^9^9", "factorial(10^9)", "(" * 10_000 + "1" + ")" * 10_000,
                "1+" * 50_000_000, "1e999999999",
                "(2*y)^1e12", "exp(1e12*log(2))", "sqrt(2)^1e12", "floor(exp(exp(exp(9))))", "-" * 5000 + "1",
                "binomial(1e9, 5e8)", "marcum_q(1e9, 1e9, 1e9)", "polygamma(10^9, 1)",
                "beta_i_inv(1e-3000, 1e7, 1/2)", "det(diag([" + "y," * 900 + "]))",
                "sqrt(10^3000 + 1)", "a18, 1);" + doubling + "z ~ Normal(x"]:
    try:
        declare(f"x ~ Normal({formula}, 1)")
    except ModelError:
        continue
    raise SystemExit(formula[:40])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_oversized_input_is_refused_before_any_work():
    done = subprocess.run([sys.executable, "-c", OVERSIZED], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_functions_that_are_written_in_terms_of_others():
    found = parse_expression("[log2(8), log10(1000), sech(0), Heaviside(0), Heaviside(-2), Mod(-1, 3)]")
    assert list(2 * found) == [6, 6, 2, 1, 0, 4]


def test_a_function_that_is_not_available_gets_no_lookalike():
    with pytest.raises(ModelError, match="besselk is not available"):
        parse_expression("besselk(1, x)")
