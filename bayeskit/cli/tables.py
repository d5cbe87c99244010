"""Columns of results as a table, CSV or JSON."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

import click

from bayeskit.cli.numerals import number
from bayeskit.cli.problems import Columns
from bayeskit.render import files
from bayeskit.symbolic.printing.names import printable

FORMATS = {".txt": "table", ".csv": "csv", ".json": "json"}
_DIGITS_IN_A_TABLE = 6


def chosen_format(named: str | None, output: str | None, formats: dict[str, str], usual: str) -> str:
    """The format that --format names, or else the one that the output file's ending implies."""
    implied = formats.get(Path(output).suffix.lower()) if output else usual
    if output and named and implied and named != implied and not output.lower().endswith(".txt"):
        raise click.UsageError(f"--format {named} does not go with the file name {output}.")
    if not (chosen := named or implied):
        raise click.UsageError(f"End the name {output} in {', '.join(formats)}, or pass --format.")
    return chosen


def deliver(text: str, output: str | None) -> None:
    """Print, or replace the output file."""
    if output:
        files.write(output, text.encode())
    else:
        click.echo(text.encode(), nl=False)


def formatted(columns: Columns, format: str) -> str:
    """The columns in one of the ``FORMATS``."""
    headings, rows = list(columns), list(zip(*columns.values(), strict=True))
    if format == "json":
        records = (dict(zip(headings, map(_for_json, row), strict=True)) for row in rows)
        return (
            "[\n" + ",\n".join("  " + json.dumps(record, ensure_ascii=False) for record in records) + "\n]\n"
        )
    if format == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_for_csv, row) for row in [headings, *rows])
        return text.getvalue()
    cells = [[_for_table(cell) for cell in row] for row in [headings, *rows]]
    if len(rows) == 1:
        return _aligned([list(pair) for pair in zip(*cells, strict=True)], [False, False])
    return _aligned(cells, [not isinstance(cell, str) for cell in rows[0]])


def _aligned(rows: list[list[str]], to_the_right: list[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for right, width in zip(to_the_right, widths, strict=True)
    )
    return "".join(layout.format(*row).rstrip() + "\n" for row in rows)


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _for_table(cell: Any) -> str:
    cell = _whole(cell)
    if isinstance(cell, float):
        return "undefined" if math.isnan(cell) else f"{cell:.{_DIGITS_IN_A_TABLE}g}"
    return printable(str(cell))


def _for_csv(cell: Any) -> Any:
    # A spreadsheet would run text that starts like a formula. The apostrophe keeps it text.
    if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and number(cell, ".") is None:
        return "'" + cell
    return _whole(cell)


def _for_json(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return _whole(cell)
