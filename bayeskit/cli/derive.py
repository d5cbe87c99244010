"""``bayeskit derive``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from bayeskit.cli import arguments
from bayeskit.cli.output import chosen_format, output_option
from bayeskit.cli.questions import settled
from bayeskit.cli.solutions import FORMATS, deliver_solution, style_options
from bayeskit.cli.statuses import NO_ANSWER
from bayeskit.errors import UndefinedError
from bayeskit.formula import Formula
from bayeskit.losses import BaseLoss, Squared
from bayeskit.model import Model
from bayeskit.render import Solution, Worked
from bayeskit.render.page import Section
from bayeskit.symbolic.steps import step

_USUAL = ("mean", "median", "mode")
_RESULTS = (*_USUAL, "var", "cov", "mle", "pdf", "cdf", "evidence", "predictive")


@click.command()
@arguments.model_argument
@arguments.values_argument
@click.option(
    "--show",
    type=click.Choice(_RESULTS),
    multiple=True,
    help="A result to derive. With no --show, --loss or --probability: the mean, median and mode.",
)
@arguments.loss_option
@click.option("--risk", is_flag=True, help="Also the Bayes risk under each loss, or under squared error.")
@arguments.event_option
@arguments.unknown_option
@click.option("--format", type=click.Choice(["text", "latex", "markdown"]), help="By default, text.")
@output_option
@style_options
def derive(
    source: str,
    given: dict[str, str],
    show: tuple[str, ...],
    chosen_losses: list[BaseLoss],
    risk: bool,
    events: tuple[str, ...],
    unknown: str | None,
    format: str | None,
    output: str | None,
    **style: Any,
) -> None:
    """Derive a posterior and its estimators, step by step.

    Symbols stay symbols, unless NAME=VALUE fixes them. The output file may end in .tex, .pdf, .md or .txt.

    \b
    Examples:
      bayeskit derive "p ~ Beta(a, b); y ~ Binomial(N, p)"
      bayeskit derive poll.bayes a=3 b=2 N=500 y=287 --brief
      bayeskit derive poll.bayes --loss squared --risk -o solution.pdf
      bayeskit derive poll.bayes --blanks -o handout.pdf
    """
    format = chosen_format(format, output, FORMATS, "text")
    model = Model(source)
    given, (chosen_losses, asked) = settled(model, given, chosen_losses, events)
    joint = model.derive(**arguments.exactly(given))
    derived = joint[unknown] if unknown else joint
    for result in (*show, *["risk"] * risk, *["probability"] * len(events)):
        if not hasattr(derived, result):
            raise click.UsageError(
                f"this posterior has no {result}. If it is of several unknowns, pick one with --unknown."
            )
    wanted: list[Callable[[], Worked]] = [getattr(derived, result) for result in show]
    if not (show or chosen_losses or events):
        usual = _USUAL[:1] if hasattr(derived, "components") else _USUAL
        wanted = [partial(_if_it_exists, derived, result) for result in usual]
    wanted += [partial(derived.estimator, loss) for loss in chosen_losses]
    wanted += [partial(derived.risk, loss) for loss in (chosen_losses or [Squared()]) * risk]
    wanted += [partial(derived.probability, event) for event in asked]
    solutions = [derived, *(make() for make in arguments.progress(wanted, "Deriving"))]
    deliver_solution(Solution.of(*solutions), format, output, style)
    # A handout shows no verdicts, and a file may go unread.
    for formula in solutions:
        if isinstance(formula, Formula) and formula.verify().status == "failed":
            click.echo(f"Error: do not rely on the {formula.name}. Its check {formula.verify()!r}.", err=True)
            raise click.exceptions.Exit(NO_ANSWER)


def _if_it_exists(derived: Any, result: str) -> Worked:
    """A result that was not asked for by name need not exist."""
    try:
        return getattr(derived, result)()
    except UndefinedError as error:
        remark = step("result", "There is none: {reason}", reason=str(error).rstrip("."))
        return Solution(f"The posterior {result}", (Section("", (remark,)),))
