"""``bayeskit test``."""

from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from bayeskit.cli import arguments, solutions, tables
from bayeskit.cli.figures import plot_option, save_figure
from bayeskit.cli.output import chosen_format, deliver, output_option
from bayeskit.cli.problems import Names, Problems, data_options, gather
from bayeskit.decide import Costs, LikelihoodRatioTest
from bayeskit.decide.rules.rule import Rule
from bayeskit.derive.joint import joint_of
from bayeskit.errors import DataError
from bayeskit.evaluate.stand_ins import catalogue
from bayeskit.notation import declare_alike
from bayeskit.render import Solution, Worked
from bayeskit.render.page import Section

_FORMATS = solutions.FORMATS | tables.FORMATS
_DATA_OPTIONS = ("data", "by", "column", "decimal", "encoding")
_PROBABILITY = click.FloatRange(0, 1, min_open=True, max_open=True)


@dataclass(frozen=True)
class _Report:
    """The rule that the options ask for, and what it decides on any data."""

    test: LikelihoodRatioTest
    names: Names
    data_names: set[str]
    pfa: float | None
    bayes: tuple[Any, Costs] | None
    target: tuple[str, float] | None

    @property
    def has_rule(self) -> bool:
        return self.pfa is not None or self.bayes is not None

    def design(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values that a rule depends on: the parameters, and the number of observations."""
        samples = [
            values[name] for name in self.test.observed if name in values and name in self.names.indexed
        ]
        counts = {
            name: np.shape(samples[0])[-1] for name in self.names.counts if samples and np.ndim(samples[0])
        }
        return counts | {name: value for name, value in values.items() if name not in self.data_names}

    def rule(self, design: dict[str, Any]) -> Rule:
        return (
            self.test.bayes(*self.bayes, **design)
            if self.bayes
            else self.test.neyman_pearson(self.pfa, **design)
        )

    def in_symbols(self, given: dict[str, str]) -> Worked:
        """The worked solution, where some parameters have no values."""
        parameters = {name: text for name, text in given.items() if name not in self.data_names}
        derived = self.test.derive(**arguments.exactly(parameters))
        if not self.has_rule:
            return derived
        result = derived.risk(*self.bayes) if self.bayes else derived.power(self.pfa)
        return Solution(derived.title, (Section("", result.steps),))

    def __call__(self, values: dict[str, Any]) -> dict[str, Any]:
        if not self.has_rule:
            return {"log_ratio": self.test.log_ratio(**values)}
        design = self.design(values)
        results: dict[str, Any] = {}
        if self.target:
            symbol, power = self.target
            design[symbol] = results[symbol] = self.test.solve(symbol, power, self.pfa, **design)  # type: ignore[arg-type]
        rule = self.rule(design)
        results |= rule.summary()
        if data := {name: value for name, value in values.items() if name in self.data_names}:
            chance = rule.reject_probability(**data)
            results["observed"] = rule.statistic_of(**data)
            results["decision"] = np.select([chance == 1, chance == 0], ["H1", "H0"], "tie: randomise")
        return results


@click.command("test")
@click.option(
    "--h0", metavar="MODEL", required=True, callback=arguments.model_text, help="The null hypothesis."
)
@click.option("--h1", metavar="MODEL", required=True, callback=arguments.model_text, help="The alternative.")
@arguments.values_argument
@click.option("--pfa", type=_PROBABILITY, help="The Neyman–Pearson rule with this false-alarm probability.")
@click.option("--priors", metavar="P0,P1", help="The Bayes rule with these probabilities of H0 and H1.")
@click.option("--miss", type=float, metavar="COST", help="The cost of a miss in a Bayes rule. By default 1.")
@click.option("--false-alarm", type=float, metavar="COST", help="The cost of a false alarm. By default 1.")
@click.option("--solve", metavar="NAME", help="Find the N or the signal level that gives --power at --pfa.")
@click.option("--power", type=_PROBABILITY, help="The power that --solve must reach.")
@data_options
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "json", "text", "latex", "markdown"]),
    help="The first three give numbers, and the others the worked solution.",
)
@output_option
@plot_option("Draw the ROC curve")
@solutions.style_options
def detect(
    h0: str,
    h1: str,
    given: dict[str, str],
    pfa: float | None,
    priors: str | None,
    solve: str | None,
    power: float | None,
    format: str | None,
    output: str | None,
    plot: str | None,
    **more: Any,
) -> None:
    """Design a likelihood-ratio test, and apply it to data.

    With --pfa or --priors it gives the rule, its size and its power, and its decision on any data. With data
    alone it gives the log of the ratio f1/f0. With neither it derives the test in symbols.

    \b
    Examples:
      bayeskit test --h0 "x[i] ~ Normal(0, 1)" --h1 "x[i] ~ Normal(A, 1)" --pfa 1e-6 A=0.5 N=100
      bayeskit test --h0 noise.bayes --h1 signal.bayes --pfa 0.01 A=0.5 --solve N --power 0.9
      bayeskit test --h0 noise.bayes --h1 signal.bayes --priors 0.7,0.3 --miss 5 A=1 --data x.csv
      bayeskit test --h0 noise.bayes --h1 signal.bayes -o detector.pdf
    """
    report = _report(h0, h1, pfa, priors, solve, power, more)
    numeric = report.has_rule or more["data"] or report.data_names & given.keys()
    formats, usual = (_FORMATS, "table") if numeric else (solutions.FORMATS, "text")
    format = chosen_format(format, output, formats, usual)
    as_table = format in tables.FORMATS.values()
    if as_table or plot or report.has_rule:
        problems = gather(report.names, given, **{name: more[name] for name in _DATA_OPTIONS})
        if plot or not as_table:
            _require_one_rule(report, problems)
        results = problems.solved(report, singly=bool(solve)) if as_table or solve else {}
        design = report.design(problems.values(0)) | ({solve: results[solve][0]} if solve else {})
    if plot:
        save_figure(plot, lambda plots, ax: plots.roc(report.test, ax=ax, **design))
    if as_table:
        deliver(tables.formatted(results, format), output)
    else:
        in_numbers = report.has_rule and set(report.names.every) <= report.data_names | design.keys()
        worked = report.rule(design) if in_numbers else report.in_symbols(given)
        solutions.deliver_solution(worked, format, output, more)


def _require_one_rule(report: _Report, problems: Problems) -> None:
    varying = problems.sheet.numbers.keys() - report.data_names if problems.sheet else ()
    if len(problems.rows) > 1 and (varying or len(set(map(len, problems.rows))) > 1):
        raise DataError(f"a figure or a solution shows one rule, but there are {len(problems.rows)}.")


def _report(
    h0: str,
    h1: str,
    pfa: float | None,
    priors: str | None,
    solve: str | None,
    power: float | None,
    more: dict[str, Any],
) -> _Report:
    costs = {name: more[name] for name in ("miss", "false_alarm") if more[name] is not None}
    if pfa is not None and (priors or costs):
        raise click.UsageError("Choose --pfa for a Neyman–Pearson rule, or --priors and costs for Bayes'.")
    if (solve or power) and not (solve and power and pfa):
        raise click.UsageError("--solve, --power and --pfa go together.")
    chances = list(np.ravel(arguments.numbers("--priors", priors))) if priors else None
    bayes = (chances, Costs(**costs)) if priors or costs else None
    test, joints = LikelihoodRatioTest(h0, h1), [joint_of(each) for each in declare_alike([h0, h1])]
    data_names = {*test.observed, *(statistic.name for statistic in catalogue(joints))}
    target = (solve, power) if solve and power else None
    return _Report(test, Names.of(*joints), data_names, pfa, bayes, target)
