"""Rows of totals and averages, which would pass for data."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from bayeskit.cli.sheet import Sheet
from bayeskit.errors import DataError

_TOTAL = re.compile(r"(grand |sub[- ]?)?totals?:?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
# A spreadsheet labels the rows that it adds under each group "North Total" or "North Average".
_OF_A_GROUP = re.compile(r"(.+) (total|average)", re.IGNORECASE)


def refuse_closing_summary(sheet: Sheet) -> None:
    """Refuse a last row that is labelled as a summary."""
    for column in sheet.cells.values():
        if (
            _SUMMARY.fullmatch(column[-1])
            and len(column) > 1
            and not any(map(_SUMMARY.fullmatch, column[:-1]))
        ):
            raise _error(sheet, -1, f"is labelled {column[-1]!r}")


def refuse_summaries(sheet: Sheet, observations: Collection[str], by: Collection[str]) -> None:
    """Refuse a summary anywhere among observations. One that ``by`` sets apart does no harm."""
    for name in (name for name in sheet.cells if name not in sheet.numbers and name not in by):
        column = sheet.cells[name]
        counts = Counter(column)
        for label, count in counts.items() if len(counts) > 1 else ():
            # A word that recurs, like the grade "average", is a category.
            group = _OF_A_GROUP.fullmatch(label)
            summary = _SUMMARY.fullmatch(label) or (group and group[1] in counts)
            if _TOTAL.fullmatch(label) or (summary and count == 1):
                raise _error(sheet, column.index(label), f"is labelled {label!r}")
        if len(column) > 2 and not column[-1] and counts[""] == 1:
            for symbol in observations:
                above, last = sheet.numbers[symbol][:-1], sheet.numbers[symbol][-1]
                if last and np.isclose(above.sum(), last, rtol=1e-9, atol=0):
                    raise _error(sheet, -1, f"has no label, and its {symbol} is the sum of those above")


def _error(sheet: Sheet, row: int, sign: str) -> DataError:
    return DataError(
        f"{sheet.place(row)} {sign}, so it may be a summary and not data. "
        "Delete the row, or change its label."
    )
