import re

import pytest
import sympy
from tex import in_article, needs_tex, overfull, skip_without_beamer

from bayeskit import BayeskitError, Model, ModelError, Verdict
from bayeskit.render import Solution
from bayeskit.render.page import Section
from bayeskit.render.restating import restated
from bayeskit.symbolic import functions
from bayeskit.symbolic import steps as s

a, b, c, p, y = sympy.symbols("a b c p y", real=True)
LABEL = r"50% & <b>up</b> \input{x} $ _ [x](y) é 猫"
MODEL = s.step(
    "model", "The model is", s.distributed(p, s.law("Beta", a, b)), conditions=a > 0, blankable=False
)
KERNEL = s.step("kernel", "Keep {p}:", s.chain(s.density(p, y), "propto", p**77), brief=False, p=p)
LAW = s.law("Beta", 78, 1)
POSTERIOR = s.step(
    "posterior", "This is {law}:", s.distributed(p, LAW, y), conditions=[a > 0, b > 0], law=LAW
)
VERDICT = s.step("verdict", "It is proved.")
LONG = sympy.expand((a + b - c + y) ** 4)


def solution(*steps, title="Title"):
    return Solution(title, (Section("", steps),))


def outputs(worked, **style):
    return [worked.latex(**style), worked.markdown(**style), worked.text(**style)]


def long_solution():
    terms = [
        LONG / (a + b),
        LONG / (LONG + 1),
        sympy.exp(LONG / 2) * sympy.sqrt(LONG),
        sympy.Piecewise((LONG, p > a), (0, True)),
        a**LONG,
        sympy.Integer(7) ** 300,
        sympy.prod(sympy.gamma(a + k) for k in range(14)),
        sympy.Matrix(2, 12, lambda i, j: a * i + j),
    ]
    chains = [s.chain(s.density(p, y), "=", term, where=p > 0) for term in terms] + [s.chain(LONG, "><", a)]
    return solution(*(s.step("result", "Then", line) for line in chains), s.step("end", "So {e}", e=LONG))


def test_the_fragment_reads_as_prose_with_punctuated_displays():
    assert (
        solution(KERNEL, VERDICT).latex()
        == "Keep $p$:\n\\[\n  f(p \\mid y) \\propto p^{77}.\n\\]\n\n\\textit{\\small It is proved.}\n"
    )


def test_a_brief_solution_leaves_out_the_minor_steps():
    for full, brief in zip(
        outputs(solution(MODEL, KERNEL)), outputs(solution(MODEL, KERNEL), detail="brief"), strict=True
    ):
        assert "Keep" in full
        assert "Keep" not in brief


def test_a_handout_gives_no_answer_away_and_its_key_has_them_all():
    worked = solution(MODEL, KERNEL, POSTERIOR)
    for handout in outputs(worked, blanks=True):
        assert "Beta" in handout
        assert not re.search("77|⁷⁷|78", handout)
    assert all("78" in key for key in outputs(worked, blanks=True, key=True))
    assert worked.latex(key=True).count(r"\color") == 2


def test_blanks_are_chosen_by_key():
    handout = solution(MODEL, KERNEL, POSTERIOR).latex(blanks=["kernel"])
    assert "77" not in handout
    assert "78" in handout


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"blanks": ["kernal"]}, "model, kernel"),
        ({"detail": "some"}, "brief"),
        ({"colour": 1}, "settings are"),
    ],
)
def test_a_mistaken_setting_lists_the_right_ones(style, message):
    with pytest.raises(ModelError, match=message):
        solution(MODEL, KERNEL).text(**style)


def test_a_special_function_is_defined_where_it_first_appears():
    first, second = (s.step("result", "So", s.chain(y, "=", functions.Phi(z))) for z in (a, b))
    assert (
        solution(first, second).text().count("Here Φ(z) is the standard normal distribution function.") == 1
    )


def test_a_terminal_gives_each_case_a_line():
    cases = s.step("result", "", s.chain(y, "=", sympy.Piecewise((a, a > 1), (0, True))))
    assert solution(cases, title="").text(title="") == "    y = ⎧ a   if a > 1\n        ⎩ 0   otherwise\n"


def test_a_condition_is_stated_once():
    assert solution(MODEL, POSTERIOR).text().count("a > 0") == 1


def test_solutions_in_a_row_share_steps_but_keep_their_own_verdicts():
    both = solution(MODEL, KERNEL, VERDICT).solution(solution(MODEL, POSTERIOR, VERDICT, title="Second"))
    assert both.steps == (MODEL, KERNEL, VERDICT, POSTERIOR, VERDICT)
    assert "### Second" in both.markdown()


@pytest.mark.parametrize("width", [50, 88])
def test_text_keeps_within_its_width(width):
    assert max(map(len, long_solution().text(width=width).splitlines())) <= width


def test_breaking_a_sum_loses_no_term():
    worked = solution(s.step("result", "", s.chain(p, "=", LONG)))
    assert worked.text(width=40).split() == worked.text(width=4000).split()


def test_a_label_stays_text_in_markdown():
    page = solution(
        s.step("k", "Class {c}:", s.chain(s.label(LABEL), "=", 1), c=LABEL), title=LABEL
    ).markdown()
    assert "<b>" not in page
    assert "[x](y)" not in page


@needs_tex
def test_long_formulas_keep_within_the_margins():
    assert overfull(long_solution().latex("article")) == []
    assert r"\resizebox" not in long_solution().latex()
    assert overfull(in_article(solution(*long_solution().steps[:-1]).latex())) == []


@needs_tex
@pytest.mark.parametrize("form", ["article", "beamer"])
@pytest.mark.parametrize("style", [{"blanks": True}, {"key": True}])
def test_handouts_and_keys_with_awkward_labels_compile(form, style):
    if form == "beamer":
        skip_without_beamer()
    labelled = s.step("k", "Class {c}:", s.chain(s.label(LABEL), "=", 1), c=LABEL)
    assert overfull(solution(MODEL, KERNEL, POSTERIOR, labelled, title=LABEL).latex(form, **style)) == []


@needs_tex
def test_a_failed_pdf_leaves_the_old_file(tmp_path):
    target = tmp_path / "notes.pdf"
    solution(KERNEL).save(target)
    before = target.read_bytes()
    with pytest.raises(BayeskitError, match="Undefined control sequence"):
        solution(KERNEL).save(target, symbols={"p": r"\nosuchcommand"})
    assert before.startswith(b"%PDF")
    assert target.read_bytes() == before
    assert list(tmp_path.iterdir()) == [target]


@pytest.fixture(scope="module")
def two_unknowns():
    derived = Model("mu ~ Flat(); sigma ~ Density(1/sigma, 0, oo); x[i] ~ Normal(mu, sd=sigma)").derive()
    return derived.solution(derived.mean(), derived.median()).text()


@pytest.mark.parametrize(
    "line",
    [
        "p(μ) ∝ 1\n",
        "p(σ) ∝ 1/σ,  σ > 0",
        "StudentT(N - 1, x̄, √(SS_x/(N (N - 1))))\nThis holds for N > 1 and SS_x > 0.",
        "σ² | x ~ InverseGamma((N - 1)/2, SS_x/2)",
        "E[σ | x] = √(SS_x) Γ(N/2 - 1)/(√2 Γ((N - 1)/2))",
        "median(μ | x) = x̄",
    ],
)
def test_several_unknowns_read_as_in_a_book(line, two_unknowns):
    assert line in two_unknowns


def test_a_typed_prior_is_stated_once():
    text = Model("t ~ Density(1/t, 0, oo); x[i] ~ Uniform(0, t)").derive().text()
    assert text.count("p(t) ∝ 1/t,  t > 0") == 1
    assert "x_max := maxᵢ xᵢ" in text


def test_a_function_of_a_law_is_undone_only_where_it_can_be():
    assert restated(s.distributed(y, 1 / LAW)) == [s.distributed(1 / y, LAW)]
    for function in (LAW + sympy.exp(LAW), LAW**2):
        assert restated(s.distributed(y, function)) == [s.distributed(y, function)]


@pytest.mark.parametrize(("fraction", "shown"), [((2, 5), "2/5 = 0.4"), ((1, 3), "1/3 ≈ 0.333333")])
def test_only_a_rounded_decimal_is_approximate(fraction, shown):
    value = sympy.Rational(*fraction)
    assert shown in solution(s.step("result", "So", s.chain(y, "=", value, "approx", value.n(6)))).text()


def test_a_heading_names_a_loss_in_words():
    assert solution(KERNEL, title="Risk under ZeroOne()").text().startswith("Risk under zero-one loss\n")


def test_the_exponential_is_not_written_with_an_e_that_is_a_symbol():
    line = s.chain(y, "=", sympy.Symbol("e") * sympy.exp(a))
    assert r"e \exp(a)" in solution(s.step("result", "So", line)).latex()


def test_a_verdict_shows_in_a_notebook_with_its_reason_as_text():
    assert Verdict("failed", "<i>", {"y": 1})._repr_html_() == "<p><b>✗ failed</b>: &lt;i&gt; at y = 1</p>"


def test_vectors_of_cells_are_listed_on_the_line():
    text = Model("p ~ Dirichlet([a, b]); y ~ Multinomial(n, p)").derive().latex()
    assert r"p \mid y_1, y_2 \sim \mathrm{Dirichlet}([a + y_1, b + y_2])" in text


@needs_tex
def test_subscripts_and_signs_in_a_heading_are_typeset():
    page = solution(KERNEL, title="p₁ ≥ −x⁻¹ ＼ ℃").latex("article")
    assert re.findall(r"U\+(\w+)", page) == ["2103"]
    assert overfull(page) == []


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("Mixture([w, 1 - w], [PointMass(0), Normal(0, 1)])", r"w\, \delta_0 + (1 - w)\, \mathcal{N}(0, 1)"),
        ("Finite([-1, 1], [1, 3])", r"\frac{1}{4}\, \delta_{-1} + \frac{3}{4}\, \delta_1"),
        ("Finite([0, 1], [u, v])", r"\frac{1}{u + v}\, [u\, \delta_0 + v\, \delta_1]"),
        ("Truncated(Normal(0, 1), 0, oo)", r"\mathcal{N}(0, 1)\big|_{[0, \infty)}"),
    ],
)
def test_built_laws_are_typeset_as_mathematics(prior, expected):
    assert rf"\sim {expected}," in Model(f"m ~ {prior}; y ~ Normal(m, 1)").latex()


def test_a_typed_hypothesis_is_stated_as_a_density():
    line = s.chain(sympy.Symbol("H0"), ":", y, "iid", s.law("Density", 2 * y, 0, 1))
    assert "H₀ : p(y) ∝ 2y,  0 < y < 1" in solution(s.step("model", "Under", line)).text()
