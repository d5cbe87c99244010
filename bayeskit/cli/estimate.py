"""``bayeskit estimate``."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import Any

import click

from bayeskit.cli import arguments
from bayeskit.cli.figures import plot_option, save_figure
from bayeskit.cli.output import chosen_format, deliver, output_option
from bayeskit.cli.problems import Names, Problems, data_options, gather
from bayeskit.cli.questions import Question, own_symbols
from bayeskit.cli.tables import FORMATS, formatted
from bayeskit.errors import DataError, UndefinedError
from bayeskit.losses import BaseLoss
from bayeskit.model import Model
from bayeskit.options import options

_MOST_CURVES = 12


@dataclass(frozen=True)
class _Report:
    """The figures to give for each problem."""

    model: Model
    unknown: str | None
    level: float
    losses: list[BaseLoss]
    events: tuple[str, ...]
    evidence: bool

    @cached_property
    def own(self) -> list[str]:
        """The symbols of the losses and events that the model does not have."""
        questions: list[Question] = [*self.losses, *self.events]
        return [name for each in questions for name in own_symbols(self.model, each)]

    def for_the_model(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in self.own}

    def __call__(self, values: dict[str, Any]) -> dict[str, Any]:
        posterior = self.model.posterior(**self.for_the_model(values))
        unknowns, results = _components(posterior, self.unknown), {}
        for name, figure in self._figures(unknowns, values):
            try:
                results[name] = figure(posterior)
            except UndefinedError:  # A Cauchy posterior has no mean, but the rest of its row is still wanted.
                results[name] = self._where_defined(figure, values)
        return results | (_sampling_errors(posterior, unknowns) if hasattr(posterior, "unknowns") else {})

    def _where_defined(self, figure: Callable[[Any], Any], values: dict[str, Any]) -> Any:
        try:
            with options(on_error="nan"):
                return figure(self.model.posterior(**self.for_the_model(values)))
        except UndefinedError:
            return math.nan

    def _figures(
        self, unknowns: Sequence[str], values: dict[str, Any]
    ) -> Iterator[tuple[str, Callable[[Any], Any]]]:
        def asking(method: str, question: Question) -> Callable[[Any], Any]:
            own = values.keys() & own_symbols(self.model, question)
            return methodcaller(method, question, **{name: values[name] for name in own})

        tail = (1 - self.level) / 2
        calls: dict[str, Callable[[Any], Any]] = {"mean": methodcaller("mean"), "sd": methodcaller("std")}
        calls |= {"median": methodcaller("median"), "mode": methodcaller("mode")}
        calls |= {"lower": methodcaller("quantile", tail), "upper": methodcaller("upper_quantile", tail)}
        calls |= {repr(loss): asking("estimate", loss) for loss in self.losses}
        for unknown in unknowns:
            for name, call in calls.items():
                heading = f"{unknown}_{name}" if len(unknowns) > 1 else name
                yield heading, lambda posterior, call=call, unknown=unknown: call(posterior[unknown])  # type: ignore[misc]
        yield from ((f"P({event})", asking("probability", event)) for event in self.events)
        if self.evidence:
            yield "log_evidence", methodcaller("log_evidence")


def _sampling_errors(posterior: Any, unknowns: Sequence[str]) -> dict[str, Any]:
    """A sampled result has fewer good digits than are printed, so it gives its standard errors."""
    errors: dict[str, Any] = {}
    for unknown in unknowns:
        mean = posterior[unknown].summary()["mean"]
        if not mean.route.startswith("sampled"):
            break
        errors |= {"route": mean.route, f"{unknown}_mean_error": mean.error}
    return errors


def _components(posterior: Any, unknown: str | None) -> Sequence[str]:
    """The names of the scalar unknowns: all of them, or those of the one that was picked."""
    chosen = posterior[unknown] if unknown else posterior
    return chosen.unknowns if hasattr(chosen, "unknowns") else [chosen.measure.variable.name]


@click.command()
@arguments.model_argument
@arguments.values_argument
@data_options
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    help="The probability between lower and upper. By default 0.95.",
)
@arguments.loss_option
@arguments.event_option
@click.option("--evidence", is_flag=True, help="Also the log of the evidence.")
@arguments.unknown_option
@click.option("--format", type=click.Choice(list(FORMATS.values())), help="By default, a table.")
@output_option
@plot_option("Draw the posterior")
def estimate(
    source: str,
    given: dict[str, str],
    level: float,
    chosen_losses: list[BaseLoss],
    events: tuple[str, ...],
    evidence: bool,
    unknown: str | None,
    format: str | None,
    output: str | None,
    plot: str | None,
    **data: Any,
) -> None:
    """Compute a posterior's mean, sd, median, mode and interval.

    In a data file each row is an observation of x[i], if the model has one. Otherwise each row is a problem
    of its own, and its other columns pass through to the output.

    \b
    Examples:
      bayeskit estimate "p ~ Beta(a, b); y ~ Binomial(N, p)" a=3 b=2 N=500 y=287
      bayeskit estimate "m ~ Normal(0, sd=2); x[i] ~ Normal(m, 1)" x=1.2,0.4,2.1 --plot m.png
      bayeskit estimate poll.bayes a=3 b=2 --data districts.csv -o results.csv
      bayeskit estimate counts.bayes --data calls.csv --by desk --format json
    """
    format = chosen_format(format, output, FORMATS, "table")
    model = Model(source)
    report, names = _Report(model, unknown, level, chosen_losses, events, evidence), Names.of(model.joint)
    problems = gather(names._replace(every=[*names.every, *report.own]), given, **data)
    if plot and len(problems.rows) > _MOST_CURVES:
        raise DataError(
            f"--plot draws at most {_MOST_CURVES} posteriors, but there are {len(problems.rows)}."
        )
    results = problems.solved(report)
    if plot:
        save_figure(plot, lambda plots, ax: _draw(plots, ax, report, problems))
    deliver(formatted(results, format), output)


def _draw(plots: Any, ax: Any, report: _Report, problems: Problems) -> None:
    model = report.model
    values = [report.for_the_model(problems.values(at)) for at in range(len(problems.rows))]
    posteriors = [model.posterior(**each) for each in values]
    unknowns = _components(posteriors[0], report.unknown)
    if len(values) > 1:
        plots.densities(
            [(problems.label(at), each[unknowns[0]]) for at, each in enumerate(posteriors)], ax=ax
        )
    elif len(unknowns) == 2:
        plots.contours(model, *unknowns, ax=ax, **values[0])
    else:
        plots.posterior(model, unknowns[0], ax=ax, **values[0])
