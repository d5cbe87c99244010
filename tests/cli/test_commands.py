import csv
import io
import json
import math
import subprocess
import sys
from statistics import NormalDist

import pytest
from click.testing import CliRunner
from scipy import stats
from tex import needs_tex

import bayeskit as bk
from bayeskit.cli import main

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
COUNTS = "rate ~ Exponential(rate=1); y[i] ~ Poisson(rate)"
DETECTOR = ["--h0", "x[i] ~ Normal(0, 1)", "--h1", "x[i] ~ Normal(A, 1); assume A > 0"]


def run(*arguments, data=None):
    return CliRunner().invoke(main, [*map(str, arguments), *(["--data", "-"] if data else [])], input=data)


def records(*arguments, data=None):
    result = run(*arguments, "--format", "json", data=data)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_derive_gives_the_polls_mode_exactly_and_as_a_decimal():
    output = run("derive", POLL, "a=3", "b=2", "N=500", "y=287", "--show", "mode").output
    assert "Beta(290, 215)" in output
    assert "289/503 ≈ 0.574553" in output


def test_derive_reads_a_file_and_chooses_the_format_by_the_ending(tmp_path):
    (tmp_path / "poll.bayes").write_text(POLL.replace("; ", "\r\n"), encoding="utf-8-sig")
    for name, start in [("a.tex", r"\documentclass"), ("a.md", "## "), ("a.txt", "The posterior")]:
        assert run("derive", tmp_path / "poll.bayes", "--show", "mean", "-o", tmp_path / name).output == ""
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)


@needs_tex
def test_derive_makes_a_pdf(tmp_path):
    assert run("derive", POLL, "--show", "mean", "--blanks", "-o", tmp_path / "a.pdf").exit_code == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("loss", ["squared", "Squared()", "(p - d)^2"])
def test_a_loss_is_named_or_typed(loss):
    assert "(a + y)/(a + b + N)" in run("derive", POLL, "--loss", loss).output


def test_derive_goes_on_where_the_mean_does_not_exist():
    result = run("derive", "x ~ Cauchy(m, 1)")
    assert result.exit_code == 0
    assert "median(x)" in result.output


def test_a_formula_that_fails_its_check_is_reported_even_on_a_handout(monkeypatch):
    monkeypatch.setattr(bk.Formula, "verify", lambda self: bk.Verdict("failed", "planted"))
    result = run("derive", POLL, "--show", "mean", "--blanks")
    assert (result.exit_code, "planted" in result.stderr) == (3, True)


def test_estimate_agrees_with_scipy():
    (row,) = records(
        "estimate", POLL, "a=3", "b=2", "N=500", "y=287", "--level", "0.9", "--probability", "p > 1/2"
    )
    law = stats.beta(290, 215)
    expected = [law.mean(), law.std(), law.median(), 289 / 503, *law.interval(0.9), law.sf(0.5)]
    assert list(row.values()) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("typed", "data", "rows"),
    [
        (["y=3", "c=2"], None, [(3, 2)]),
        (["y=3", "c=2,1"], None, [(3, 2), (3, 1)]),
        ([], "y,c\n3,2\n0,1\n", [(3, 2), (0, 1)]),
    ],
)
def test_a_loss_and_an_event_take_values_for_their_own_symbols(typed, data, rows):
    model = "r ~ Exponential(rate=1); y ~ Poisson(r)"
    found = records("estimate", model, *typed, "--loss", "Linex(c)", "--probability", "r > c", data=data)
    assert [(row["Linex(c)"], row["P(r > c)"]) for row in found] == [
        pytest.approx(((y + 1) * math.log1p(c / 2) / c, stats.gamma.sf(2 * c, y + 1))) for y, c in rows
    ]


def test_derive_and_check_fix_the_symbols_of_a_loss_or_an_event():
    model, loss = "m ~ Flat(); y ~ Normal(m, 1)", ["--loss", "Linex(c)", "c=4"]
    assert run("check", model, *loss, "--estimator", "y - 2").exit_code == 0
    output = run("derive", model, *loss, "--probability", "m > t", "t=7").output
    assert "y - 2" in output and "P(m > 7 | y)" in output


def test_every_format_keeps_whole_numbers_unbounded_ones_and_odd_headings():
    arguments, data = ["estimate", "x ~ StudentT(k, m, 1)"], '5%s;k;m\n-1,5;1;12345678\n"q""";2;0,5\n'
    rows = records(*arguments, data=data)
    assert [(row["5%s"], row["mean"], row["median"]) for row in rows] == [
        ("-1,5", None, 12345678),
        ('q"', 0.5, 0.5),
    ]
    assert rows[1]["sd"] == "inf"
    assert '"-1,5",1,12345678,nan' in run(*arguments, "--format", "csv", data=data).stdout
    assert "12345678  undefined" in run(*arguments, data=data).stdout


def test_an_undefined_mean_leaves_the_rest_of_its_row():
    rows = records("estimate", "x ~ StudentT(k, 2, 1)", "k=1,3")
    assert [(row["mean"], row["median"]) for row in rows] == [(None, 2), (2, 2)]


def test_each_component_of_a_vector_gets_its_figures():
    (row,) = records("estimate", "p ~ Dirichlet([1, 1]); c ~ Multinomial(n, p)", "c=2,6", "n=8")
    assert (row["p_1_mean"], row["p_2_mode"]) == pytest.approx((0.3, 0.75))


def test_a_sampled_result_says_so():
    priors = "; ".join(f"{name} ~ Normal(0, 1)" for name in "abcg")
    model = f"{priors}; y[i] ~ Bernoulli(logistic(a + b*u[i] + c*v[i] + g*u[i]*v[i]))"
    (row,) = records("estimate", model, "y=1,0,1", "u=1,2,0", "v=0,1,1", "--unknown", "a")
    assert row["route"].startswith("sampled")
    assert 0 < row["a_mean_error"] < 0.01


def test_rows_are_problems_and_other_columns_pass_through():
    rows = records("estimate", POLL, "a=1", "b=1", data="\ufeffsite;n;Y;mean\n007;8;3;x\nb;2;0;y\n")
    assert [(row["site"], row["mean"], row["mean (result)"]) for row in rows] == [
        ("007", "x", 0.4),
        ("b", "y", 0.25),
    ]


def test_rows_are_observations_of_an_indexed_name():
    data = "desk,n,y\na,1,3\nb,2,1\na,3,4\nc,4,0\nc,5,2\nd,6,7\n"
    assert records("estimate", COUNTS, data=data)[0]["mean"] == pytest.approx(18 / 7)
    means = {row["desk"]: row["mean"] for row in records("estimate", COUNTS, "--by", "desk", data=data)}
    assert means == pytest.approx({"a": 8 / 3, "b": 1, "c": 1, "d": 4})


def test_a_column_can_be_paired_with_a_symbol():
    assert records("estimate", COUNTS, "--column", "y=Calls", data="Calls\n3\n5\n")[0][
        "mean"
    ] == pytest.approx(3)


def test_text_that_a_spreadsheet_would_run_stays_text_in_csv():
    data = '=name,y\n=1+1,1\n-5,1\n"@a,b",1\n'
    output = run("estimate", POLL, "a=1", "b=1", "N=2", "--format", "csv", data=data).stdout
    assert [row[0] for row in csv.reader(io.StringIO(output))] == ["'=name", "'=1+1", "-5", "'@a,b"]


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        (["estimate", POLL, "a=1", "b=1"], "N,y\n3,1\n\n3,2\n3,10\n", "row 5: y = 10"),
        (["estimate", POLL, "a=1"], "N,y\n3,1\n3,2\n", "Error: no value was given for b"),
        (["estimate", COUNTS], "y\n1\n2\n-3\n", "row 4: y = -3"),
        (["estimate", POLL, "a=1", "b=1", "N=3"], "N,y\n3,1\n", "N is given twice"),
        (
            ["estimate", "m ~ Flat(); x[i] ~ Normal(m, sd=s)"],
            "x,s\n1,1\n2,2\n",
            "row 3, column s: the value changes",
        ),
        (["estimate", COUNTS, "--by", "desk"], "desk,y\na,1\n,2\n", "row 3, column desk"),
        (["estimate", COUNTS, "--by", "desk"], "desk,calls\na,1\n", "no column headed y"),
        (["test", *DETECTOR, "--pfa", "0.1", "N=2", "A=1,2", "--format", "text"], None, "one rule"),
        (["estimate", COUNTS], "é,y\n1,2\n".encode("cp1252"), "--encoding"),
        (["estimate", POLL, "a=1", "b=1", "N=3", "y=x"], None, "y=x is not a number"),
        (["estimate", POLL, "a=1", "b=1", "N=3", "y=1", "z=2"], None, "z"),
        (["estimate", POLL, "a", "=", "1"], None, "not NAME=VALUE"),
        (["derive", "no-such.bayes"], None, "there is no file no-such.bayes"),
        (["derive", "p ~ Bta(1, 1)"], None, "Beta"),
        (["derive", POLL, "--loss", "sqared"], None, "Squared"),
        (["derive", POLL, "-o", "a.docx"], None, ".tex"),
        (["check", POLL], None, "Give an answer"),
        (["check", POLL, "--mean", "(a + y"], None, ")"),
        (["test", *DETECTOR, "--pfa", "0.1", "--priors", "0.5,0.5"], None, "Choose"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(arguments, data, message):
    result = run(*arguments, data=data)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_failed_run_leaves_the_output_file(tmp_path):
    target = tmp_path / "results.csv"
    target.write_text("before")
    assert run("estimate", POLL, "a=1", "b=1", "-o", target, data="N,y\n3,1\n3,10\n").exit_code == 2
    assert target.read_text() == "before"


def test_a_return_inside_a_cell_does_not_start_a_row_in_csv():
    output = run("estimate", POLL, "a=1", "b=1", "N=2", "--format", "csv", data='k,y\n"a\r=1+1",1\n').stdout
    assert [row[0] for row in csv.reader(io.StringIO(output, newline=None))] == ["k", "a\n=1+1"]


def test_greek_headings_and_names_are_the_models_symbols():
    (row,) = records("estimate", "m ~ Normal(μ, sd=3); y ~ Normal(m, sd=σ)", "μ=25", data="σ,y\n4,0\n")
    assert row["mean"] == pytest.approx(16)


def test_check_does_not_give_the_formula_away_when_it_refuses_an_answer():
    result = run("check", "m ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(m, var=v)", "--mean", "x_mean")
    assert (result.exit_code, "x_ss" in result.output) == (2, False)


@pytest.mark.parametrize(("answer", "status"), [("(y + a)/(N + a + b)", 0), ("y/N", 1)])
def test_check_exits_with_0_if_right_and_1_if_wrong(answer, status):
    assert run("check", POLL, "--mean", answer).exit_code == status


def test_a_neyman_pearson_rule_has_the_textbook_threshold_and_power():
    (row,) = records("test", *DETECTOR, "--pfa", "0.01", "A=0.5", "N=16")
    z = NormalDist().inv_cdf(0.99)
    assert (row["threshold"], row["power"]) == pytest.approx((z / 4, NormalDist().cdf(2 - z)))


def test_each_group_gets_its_own_threshold_and_decision():
    data = "run,x\na,2\nb,2\nb,2\nc,0\nc,1\n"
    rows = records("test", *DETECTOR, "--pfa", "0.01", "A=1", "--by", "run", data=data)
    assert [row["decision"] for row in rows] == ["H0", "H1", "H0"]


def test_a_bayes_rule_weighs_priors_and_costs():
    (row,) = records("test", *DETECTOR, "--priors", "0.8,0.2", "--miss", "4", "A=1", "N=3")
    assert row["threshold"] == pytest.approx(0.5)


def test_data_alone_give_the_log_ratio():
    assert records("test", *DETECTOR, "A=1", "x=1,2") == [{"log_ratio": 2}]


def test_the_number_of_observations_can_be_solved_for():
    assert (
        records("test", *DETECTOR, "--pfa", "0.01", "A=0.5", "--solve", "N", "--power", "0.9")[0]["N"] == 53
    )


@pytest.mark.parametrize(
    ("rule", "line"), [(["--pfa", "0.05"], "Q(Q⁻¹(0.05) - A √N)"), (["--priors", "0.5,0.5", "N=4"], "Q(A)")]
)
def test_a_rule_is_worked_in_symbols_where_values_are_missing(rule, line):
    assert line in run("test", *DETECTOR, *rule, "--format", "text").output


def test_hypotheses_alone_give_the_derivation():
    assert "Q(Q⁻¹(P_FA) - A √N)" in run("test", *DETECTOR).output


@pytest.mark.parametrize(
    "arguments",
    [
        ["estimate", POLL, "a=1", "b=1", "N=9", "y=3"],
        ["estimate", POLL, "a=1", "b=1", "N=9", "y=3,5"],
        ["estimate", POLL, "a=1", "b=1", "N=9", "y=3", "--loss", "Linex(c)", "c=2"],
        ["test", *DETECTOR, "--pfa", "0.01", "A=1", "N=2"],
        ["test", "--h0", "y ~ Poisson(2)", "--h1", "y ~ Poisson(5)", "--pfa", "0.05", "y=5,6,1"],
    ],
)
def test_plot_writes_a_figure(arguments, tmp_path):
    assert run(*arguments, "--plot", tmp_path / "a.svg").exit_code == 0
    assert "<svg" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_starting_loads_neither_matplotlib_nor_scipy():
    script = "import sys, bayeskit.cli.estimate; print(sorted({'matplotlib', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_labels_that_look_the_same_are_one_group():
    rows = records("estimate", COUNTS, "--by", "desk", data="desk,y\ncaf\u00e9,1\ncafe\u0301,3\n")
    assert [(row["desk"], row["observations"]) for row in rows] == [("café", 2)]


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_output_is_the_same_however_many_rows_are_written_at_once(format, monkeypatch):
    data = 'name,N,y\n"a, ""b""",5,1\nc,7,2\nlonger name,5000,3\n'
    whole = run("estimate", POLL, "a=1", "b=1", "--format", format, data=data).stdout
    monkeypatch.setattr("bayeskit.cli.tables._ROWS_AT_ONCE", 2)
    assert run("estimate", POLL, "a=1", "b=1", "--format", format, data=data).stdout == whole
    assert format != "csv" or list(csv.reader(io.StringIO(whole)))[1][0] == 'a, "b"'


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("site,y\na,1\nb,2\nTotal,3\n", "row 4 is labelled 'Total'"),
        ("site,y\nTotal,3\na,1\nb,2\n", "row 2 is labelled 'Total'"),
        ("site,y\na,1\nSubtotal,1\nb,2\nSubtotal,2\n", "row 3 is labelled 'Subtotal'"),
        ("site,y\na,1\na,2\na Total,3\nb,2\n", "row 4 is labelled 'a Total'"),
        ("site,y\na,1\nb,3\nMean,2\nMax,3\n", "row 4 is labelled 'Mean'"),
        ("site,y\na,1\nb,2\n,3\n", "row 4 has no label"),
        ("y,n\n0,12\n1,30\n", "column N neither numbers the rows"),
    ],
)
def test_summaries_and_frequencies_do_not_pass_for_observations(data, message):
    result = run("estimate", COUNTS, data=data)
    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize(
    "data", ["grade,y\naverage,1\naverage,2\ngood,4\n", "note,y\na,1\nb,2\n,4\n", "N,y\n3,1\n3,2\n3,4\n"]
)
def test_ordinary_labels_and_a_count_leave_the_observations_as_they_are(data):
    (row,) = records("estimate", COUNTS, data=data)
    assert row["mean"] == pytest.approx((1 + 7) / (1 + 3))


def test_a_loss_takes_only_its_own_keyword():
    (row,) = records("estimate", "p ~ Uniform(0, 1)", "--loss", "Pinball(q=0.9)")
    assert list(row.values())[-1] == pytest.approx(0.9)
    assert "no parameter scale" in run("estimate", "p ~ Uniform(0, 1)", "--loss", "Linex(scale=2)").output


def test_the_output_does_not_replace_the_model(tmp_path):
    (path := tmp_path / "poll.txt").write_text(POLL)
    assert run("derive", path, "-o", path).exit_code == 2
    assert path.read_text() == POLL


def test_the_output_does_not_replace_the_observations(tmp_path):
    (path := tmp_path / "y.csv").write_text("y\n1\n2\n")
    assert run("estimate", COUNTS, "--data", path, "-o", path).exit_code == 2
    assert path.read_text() == "y\n1\n2\n"


@pytest.mark.parametrize(
    ("value", "message"), [("1,000", "Write 1000"), ("1," * 30_000, "with --data")], ids=["comma", "long"]
)
def test_a_typed_value_that_is_refused_gets_its_cause(value, message):
    assert message in run("estimate", COUNTS, f"y={value}").output
