"""Where a command's output goes, and in which format."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from bayeskit.render import files

output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    is_eager=True,  # It must be known by the time a model's file is read.
    help="Write to this file. Its ending chooses the format.",
)


def chosen_format(named: str | None, output: str | None, formats: dict[str, str], usual: str) -> str:
    """The format that --format names, or else the one that the output file's ending implies."""
    implied = formats.get(Path(output).suffix.lower()) if output else usual
    if output and named and implied and named != implied and not output.lower().endswith(".txt"):
        raise click.UsageError(f"--format {named} does not go with the file name {output}.")
    if not (chosen := named or implied):
        raise click.UsageError(f"End the name {output} in {', '.join(formats)}, or pass --format.")
    return chosen


def refuse_to_replace(source: str) -> None:
    """Refuse an output file that is also an input, which the results would wipe out."""
    output = click.get_current_context().params.get("output")
    with suppress(OSError):
        if output and Path(output).samefile(source):
            raise click.UsageError(f"-o would replace the input {source}. Choose another name.")


def deliver(pieces: Iterable[str], output: str | None) -> None:
    """Print, or replace the output file."""
    if output:
        files.write(output, map(str.encode, pieces))
    else:
        for piece in pieces:
            click.echo(piece.encode(), nl=False)
