"""Columns of results as a table, CSV or JSON."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayeskit.cli.numerals import number
from bayeskit.symbolic.printing.names import printable

FORMATS = {".txt": "table", ".csv": "csv", ".json": "json"}
_DIGITS_IN_A_TABLE = 6
_ROWS_AT_ONCE = 10_000
_STARTS_A_FORMULA = tuple("=+-@\t\r")
_NEEDS_QUOTES = re.compile('[,"\n]')

#: By heading: an array of floats, or a list of text.
Columns: TypeAlias = dict[str, NDArray[np.float64] | list[str]]
Spelling: TypeAlias = Callable[[Any], str]


def formatted(columns: Columns, format: str) -> Iterator[str]:
    """The columns in one of the ``FORMATS``, a piece at a time."""
    return {"table": _table, "csv": _csv, "json": _json}[format](columns)


def _table(columns: Columns) -> Iterator[str]:
    spellings = printable, f"{{:.{_DIGITS_IN_A_TABLE}g}}".format, _in_words
    headings = list(map(printable, columns))
    # The widths are known only at the end. Until then, one string to a block saves most of the memory.
    widths, blocks = list(map(len, headings)), []
    for block in _blocks(columns, *spellings):
        widths = [max(width, *map(len, cells)) for width, cells in zip(widths, block, strict=True)]
        blocks.append(list(map("\n".join, block)))
    if len(next(iter(columns.values()))) == 1:
        yield _aligned([headings, blocks[0]], f"%-{max(map(len, headings))}s  %s")
        return
    sides = ("-" if isinstance(column, list) else "" for column in columns.values())
    layout = "  ".join(f"%{side}{width}s" for side, width in zip(sides, widths, strict=True))
    yield _aligned([[heading] for heading in headings], layout)
    yield from (_aligned([cells.split("\n") for cells in block], layout) for block in blocks)


def _csv(columns: Columns) -> Iterator[str]:
    yield ",".join(map(_in_csv, columns)) + "\n"
    for block in _blocks(columns, _in_csv, repr, repr):
        yield "\n".join(map(",".join, zip(*block, strict=True))) + "\n"


def _json(columns: Columns) -> Iterator[str]:
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    layout = "  {" + ", ".join(quoted(heading).replace("%", "%%") + ": %s" for heading in columns) + "}"
    for place, block in enumerate(_blocks(columns, quoted, repr, _in_json)):
        yield (",\n" if place else "[\n") + ",\n".join(layout % row for row in zip(*block, strict=True))
    yield "\n]\n"


def _blocks(columns: Columns, *spellings: Spelling) -> Iterator[list[list[str]]]:
    """The cells of each column, some rows at a time."""
    for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
        yield [_spelt(column[start : start + _ROWS_AT_ONCE], *spellings) for column in columns.values()]


def _spelt(column: Any, text: Spelling, fraction: Spelling, unbounded: Spelling) -> list[str]:
    """A column's cells, each kind of them in its own spelling. Whole numbers keep all their digits."""
    if isinstance(column, list):
        return list(map(text, column))
    cells = np.empty(len(column), dtype=object)
    finite, whole = np.isfinite(column), (column == np.floor(column)) & (abs(column) < 1e15)
    cells[whole] = list(map(str, column[whole].astype(np.int64).tolist()))
    for kind, spell in ((finite & ~whole, fraction), (~finite, unbounded)):
        cells[kind] = list(map(spell, column[kind].tolist()))
    return cells.tolist()


def _aligned(columns: Sequence[Sequence[str]], layout: str) -> str:
    return "".join((layout % row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _in_words(value: float) -> str:
    return "undefined" if math.isnan(value) else str(value)


def _in_json(value: float) -> str:
    return "null" if math.isnan(value) else f'"{value}"'


def _in_csv(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    runs = cell.startswith(_STARTS_A_FORMULA) and number(cell, ".") is None and number(cell, ",") is None
    cell = "'" * runs + cell.replace("\r\n", "\n").replace("\r", "\n")
    # csv.writer would do this too, but it looks at every character of every number.
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
