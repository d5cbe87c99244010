"""Read a CSV or TSV file, and match its columns to a model's symbols."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeskit.cli.numerals import decimal_mark, number, plain_numbers
from bayeskit.errors import DataError
from bayeskit.symbolic.parse_tokens import canonical_name

# In a file of one column no delimiter shows. The first is then taken, so that 1,5 stays one cell.
_DELIMITERS = "\t;,|"
_LINES_ABOVE_HEADER = 100


class _Header(NamedTuple):
    line: int
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    """The rows under a header.

    Attributes
    ----------
    lines
        Each row's line in the file, as a spreadsheet numbers it.
    cells
        Every column as text, by heading. A matched column goes by the name that it matched.
    numbers
        The columns that matched symbols.
    """

    name: str
    lines: list[int]
    cells: dict[str, list[str]]
    numbers: dict[str, NDArray[np.float64]]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, row {self.lines[row]}"


def read_sheet(
    text: str, name: str, symbols: Mapping[str, str], labels: Collection[str] = (), decimal: str | None = None
) -> Sheet:
    """Read the text of a data file.

    Parameters
    ----------
    symbols
        For each symbol that may come from the file, the heading to look for.
    labels
        The headings of further columns that must be there, and that hold text.
    decimal
        The decimal mark. By default the numbers themselves show it.
    """
    wanted = {**{label: label for label in labels}, **symbols}
    lines = io.StringIO(text, newline="").readlines()
    delimiter, header = _find_header(lines[:_LINES_ABOVE_HEADER], name, wanted)
    places = _match(header.cells, wanted)
    for label in set(labels) - set(places):
        raise DataError(f"{name} has no column {label}. Its columns are {', '.join(header.cells)}.")
    for found, place in places.items():
        if [cell for cell in header.cells if cell == header.cells[place]][1:]:
            raise DataError(f"{name}, row {header.line}: two columns are headed {found}. Rename one.")
    rows = {line: cells for line, cells in _records(lines, name, delimiter) if line > header.line}
    if not rows:
        raise DataError(f"{name} has no rows under its header.")
    sheet = Sheet(name, list(rows), _columns(name, header, rows, places), {})
    numeric = [symbol for symbol in places if symbol in symbols]
    mark = decimal or _mark(sheet, numeric, "," if delimiter == ";" and len(header.cells) > 1 else ".")
    sheet.numbers.update((symbol, _numbers(sheet, symbol, mark)) for symbol in numeric)
    return sheet


def _records(
    lines: list[str], name: str, delimiter: str, strict: bool = True
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The rows that are not blank, each with its line. A lone "" is an empty cell, and not a blank row."""
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    try:
        for line, row in enumerate(reader, 1):
            cells = tuple(map(str.strip, row))
            if any(cells) or lines[reader.line_num - 1].strip() == '""':
                yield line, cells
    except csv.Error as error:
        raise DataError(f"{name}, row {line + 1}: {error}. Look for a stray quotation mark.") from None


def _find_header(lines: list[str], name: str, wanted: Mapping[str, str]) -> tuple[str, _Header]:
    """The row, and the delimiter, that show the most of the wanted headings with numbers under them."""
    candidates = []
    for delimiter in _DELIMITERS:
        records = list(_records(lines, name, delimiter, strict=False))
        for at, (line, cells) in enumerate(records):
            # A row of labels such as A, N and Y also looks like symbols, but it heads no numbers.
            places = _match(cells, wanted).values()
            under = (row[place] for _, row in records[at + 1 :] for place in places if place < len(row))
            numeric = any(number(cell, mark) is not None for cell in under for mark in ".,")
            rank = numeric, len(places), len(cells)
            candidates.append((rank, delimiter, _Header(line, cells)))
    if not candidates:
        raise DataError(f"{name} is empty.")
    _, delimiter, header = max(candidates, key=itemgetter(0))
    if not _match(header.cells, wanted):
        raise DataError(
            f"{name} has no column headed {' or '.join(wanted.values())}. Row {header.line} reads "
            f"{', '.join(header.cells)!r:.200}. Head the columns with the model's symbols, or pair them with "
            "--column SYMBOL=HEADING."
        )
    return delimiter, header


def _match(headings: tuple[str, ...], wanted: Mapping[str, str]) -> dict[str, int]:
    """Each name's column: by its heading (σ is sigma), or in another case if only one can be meant."""
    places, headings = {}, tuple(map(canonical_name, headings))
    wanted = {name: canonical_name(heading) for name, heading in wanted.items()}
    for name, heading in wanted.items():
        alike = [at for at, cell in enumerate(headings) if cell.casefold() == heading.casefold()]
        rivals = [
            other for other in wanted.values() if other != heading and other.casefold() == heading.casefold()
        ]
        if heading in headings:
            places[name] = headings.index(heading)
        elif len(alike) == 1 and not rivals:
            places[name] = alike[0]
    return places


def _columns(
    name: str, header: _Header, rows: Mapping[int, tuple[str, ...]], places: Mapping[str, int]
) -> dict[str, list[str]]:
    width = len(header.cells)
    for line, cells in rows.items():
        if len(cells) > width and any(cells[width:]):
            raise DataError(
                f"{name}, row {line} has {len(cells)} cells, but the header has {width}. "
                "Put quotation marks around any cell that holds the delimiter."
            )
    columns: dict[str, list[str]] = {}
    for at, heading in enumerate(header.cells):
        column = [cells[at] if at < len(cells) else "" for cells in rows.values()]
        names = [found for found, place in places.items() if place == at]
        if not names and (heading or any(column)):
            taken = not heading or heading in columns or heading in places
            names = [f"{heading} (column {at + 1})".strip() if taken else heading]
        columns.update(dict.fromkeys(names, column))
    return columns


def _mark(sheet: Sheet, symbols: list[str], usual: str) -> str:
    mark, doubtful = decimal_mark([cell for symbol in symbols for cell in sheet.cells[symbol]], usual)
    if doubtful:
        symbol = next(symbol for symbol in symbols if doubtful in sheet.cells[symbol])
        raise DataError(
            f"{sheet.place(sheet.cells[symbol].index(doubtful))}, column {symbol}: {doubtful} could mean "
            f"{number(doubtful, '.'):g} or {number(doubtful, ','):g}. "
            "Pass --decimal . or --decimal , to say which."
        )
    return mark


def _numbers(sheet: Sheet, symbol: str, mark: str) -> NDArray[np.float64]:
    column = sheet.cells[symbol]
    if (plain := plain_numbers(column, mark)) is not None:
        return plain
    values = {cell: number(cell, mark) for cell in dict.fromkeys(column)}
    for cell, value in values.items():
        if value is None:
            fault = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
            if number(cell, "." if mark == "," else ",") is not None:
                fault += f" where the decimal mark is {mark!r}"
            raise DataError(
                f"{sheet.place(column.index(cell))}, column {symbol}: {fault}. Mend it or delete the row."
            )
    return np.array([values[cell] for cell in column])
