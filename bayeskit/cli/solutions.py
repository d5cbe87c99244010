"""The options of a worked solution, and its delivery."""

import shutil
from typing import Any

import click

from bayeskit.cli.arguments import pairs, together
from bayeskit.cli.output import deliver
from bayeskit.render import Worked, terminal

FORMATS = {".txt": "text", ".tex": "latex", ".pdf": "latex", ".md": "markdown"}

style_options = together(
    click.option(
        "--form",
        type=click.Choice(["article", "beamer", "fragment"]),
        default="article",
        help="Which LaTeX: a page (the default), slides, or a part of your own document.",
    ),
    click.option("--brief", is_flag=True, help="Only the main steps."),
    click.option("--blanks", is_flag=True, help="A handout, with the working left blank."),
    click.option("--blank", metavar="STEP", multiple=True, help="Leave this step blank, such as kernel."),
    click.option("--key", is_flag=True, help="The handout's key: the blanks filled in, in colour."),
    click.option(
        "--symbol",
        metavar="NAME=SPELLING",
        multiple=True,
        callback=pairs,
        help="Write a symbol your way: x_sum=k.",
    ),
    click.option("--density", metavar="LETTER", help="The letter for densities."),
    click.option("--subscripts", is_flag=True, help="Name the variables under each density."),
    click.option("--title", help="The heading."),
)


def deliver_solution(worked: Worked, format: str, output: str | None, options: dict[str, Any]) -> None:
    """Print or save a solution as the ``style_options`` ask."""
    style = {name: options[name] for name in ("key", "density", "subscripts", "title")} | {
        "detail": "brief" if options["brief"] else "full",
        "blanks": options["blank"] or options["blanks"],
        "symbols": options["symbol"],
    }
    if output and output.lower().endswith(".pdf"):
        worked.save(output, options["form"], **style)
    elif format == "latex":
        deliver([worked.latex(options["form"], **style)], output)
    elif format == "markdown":
        deliver([worked.markdown(**style)], output)
    else:
        columns = shutil.get_terminal_size((terminal.WIDTH, 0)).columns
        width = terminal.WIDTH if output else min(max(columns, 40), 120)
        deliver([worked.text(width=width, **style)], output)
