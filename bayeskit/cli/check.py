"""``bayeskit check``."""

import click

from bayeskit.cli import arguments
from bayeskit.cli.questions import settled
from bayeskit.cli.statuses import NO_ANSWER, WRONG
from bayeskit.losses import BaseLoss
from bayeskit.model import Model
from bayeskit.verify.verdict import weakest

_MEANINGS = {"proved": "right", "agreed": "right", "undecided": "cannot tell", "failed": "wrong"}
_STATUSES = {"undecided": NO_ANSWER, "failed": WRONG}


@click.command()
@arguments.model_argument
@arguments.values_argument
@click.option("--mean", metavar="ANSWER", help="Your formula for the posterior mean.")
@click.option("--median", metavar="ANSWER", help="Your formula for the posterior median.")
@click.option("--mode", metavar="ANSWER", help="Your formula for the posterior mode.")
@click.option("--var", metavar="ANSWER", help="Your formula for the posterior variance.")
@click.option("--estimator", metavar="ANSWER", help="Your formula for the Bayes estimator under --loss.")
@arguments.loss_option
@arguments.unknown_option
def check(
    source: str,
    given: dict[str, str],
    chosen_losses: list[BaseLoss],
    unknown: str | None,
    **offered: str | None,
) -> None:
    """Check an answer, without showing the right formula.

    The exit status is 0 if it is right, 1 if it is wrong, 2 for bad input, and 3 if bayeskit cannot tell.

    \b
    Examples:
      bayeskit check "p ~ Beta(a, b); y ~ Binomial(N, p)" --mean "(a + y)/(a + b + N)"
      bayeskit check poll.bayes a=3 b=2 N=500 y=287 --mode 289/503
    """
    answers = {name: answer for name, answer in offered.items() if answer is not None}
    if not answers:
        raise click.UsageError(
            "Give an answer to check, with --mean, --median, --mode, --var or --estimator."
        )
    if len(chosen_losses) != ("estimator" in answers):
        raise click.UsageError("--estimator goes with one --loss.")
    model = Model(source)
    given, (chosen_losses,) = settled(model, given, chosen_losses)
    derived = model.derive(**arguments.exactly(given))
    derived = derived[unknown] if unknown else derived
    verdicts = {
        name: getattr(derived, name)(*(chosen_losses if name == "estimator" else [])).check(answer)
        for name, answer in answers.items()
    }
    for name, verdict in verdicts.items():
        click.echo(f"{name}: {_MEANINGS[verdict.status]} ({verdict!r})".encode())
    raise click.exceptions.Exit(_STATUSES.get(weakest(*verdicts.values()).status, 0))
