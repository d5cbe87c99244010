"""Columns of results as a table, CSV or JSON."""

import csv
import io
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import click
import numpy as np

from bayeskit.cli.numerals import number
from bayeskit.cli.problems import Columns
from bayeskit.render import files
from bayeskit.symbolic.printing.names import printable

FORMATS = {".txt": "table", ".csv": "csv", ".json": "json"}
_DIGITS_IN_A_TABLE = 6
_STARTS_A_FORMULA = tuple("=+-@\t\r")

Spelling: TypeAlias = Callable[[Any], str]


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
    return {"table": _table, "csv": _csv, "json": _json}[format](columns)


def _table(columns: Columns) -> str:
    cells = [
        [printable(heading), *_spelt(column, printable, f"{{:.{_DIGITS_IN_A_TABLE}g}}".format, _in_words)]
        for heading, column in columns.items()
    ]
    if len(cells[0]) == 2:
        return _aligned(list(zip(*cells, strict=True)), [False, False])
    return _aligned(cells, [not _is_text(column) for column in columns.values()])


def _csv(columns: Columns) -> str:
    cells = ([_inert(heading), *_spelt(column, _inert, repr, repr)] for heading, column in columns.items())
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*cells, strict=True))
    return text.getvalue()


def _json(columns: Columns) -> str:
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    layout = "  {" + ", ".join(quoted(heading).replace("%", "%%") + ": %s" for heading in columns) + "}"
    cells = (_spelt(column, quoted, repr, _in_json) for column in columns.values())
    return "[\n" + ",\n".join(layout % row for row in zip(*cells, strict=True)) + "\n]\n"


def _is_text(column: list[Any]) -> bool:
    return str in set(map(type, column))


def _spelt(column: list[Any], text: Spelling, fraction: Spelling, unbounded: Spelling) -> list[str]:
    """A column's cells, each kind of them in its own spelling. Whole numbers keep all their digits."""
    if _is_text(column):
        return [text(cell or "") for cell in column]
    values, cells = np.array(column, dtype=float), np.empty(len(column), dtype=object)
    finite, whole = np.isfinite(values), (values == np.floor(values)) & (abs(values) < 1e15)
    cells[whole] = list(map(str, values[whole].astype(int).tolist()))
    for kind, spell in ((finite & ~whole, fraction), (~finite, unbounded)):
        cells[kind] = list(map(spell, values[kind].tolist()))
    return cells.tolist()


def _aligned(columns: Sequence[Sequence[str]], to_the_right: list[bool]) -> str:
    layout = "  ".join(
        f"%{'' if right else '-'}{max(map(len, column))}s"
        for right, column in zip(to_the_right, columns, strict=True)
    )
    return "".join((layout % row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _in_words(value: float) -> str:
    return "undefined" if math.isnan(value) else str(value)


def _in_json(value: float) -> str:
    return "null" if math.isnan(value) else f'"{value}"'


def _inert(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    runs = cell.startswith(_STARTS_A_FORMULA) and number(cell, ".") is None and number(cell, ",") is None
    # The writer quotes a line feed but not a lone return, after which the text would start a cell.
    return "'" * runs + cell.replace("\r\n", "\n").replace("\r", "\n")
