"""Numbers as spreadsheets write them, with a point or a comma as the decimal mark."""

import math
import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_SPACING = "' \u00a0\u202f\u2019"
_OTHER = {".": ",", ",": "."}
_NUMERAL = {
    mark: re.compile(
        rf"[-+−]?(([1-9]\d{{0,2}}([{other}{_SPACING}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_TO_PYTHON = {mark: str.maketrans(mark + "−", ".-", other + _SPACING) for mark, other in _OTHER.items()}


def number(cell: str, mark: str) -> float | None:
    """The value of a cell, or None if it is not a finite number with this decimal mark."""
    if not _NUMERAL[mark].fullmatch(cell):
        return None
    value = float(cell.translate(_TO_PYTHON[mark]))
    return value if math.isfinite(value) else None


def plain_numbers(cells: list[str], mark: str) -> NDArray[np.float64] | None:
    """A whole column at once, if each cell is a finite number with no thousands separator."""
    if re.fullmatch(f"[-+0-9eE{mark}]*", "".join(cells)):
        with suppress(ValueError):
            values = np.fromiter(
                map(float, cells if mark == "." else (cell.replace(",", ".") for cell in cells)), float
            )
            return values if np.isfinite(values).all() else None
    return None


def decimal_mark(cells: Collection[str], usual: str) -> tuple[str, str | None]:
    """The decimal mark that the cells show, and a cell such as 1,234 that leaves it in doubt, if one does."""
    unusual = _OTHER[usual]
    telling = (cell for cell in cells if unusual in cell) if unusual in "".join(cells) else ()
    doubtful = next(
        (cell for cell in telling if (number(cell, "."), number(cell, ",")) != (None, None)), None
    )
    if doubtful is None:
        return usual, None
    for mark in (usual, unusual):
        if any(number(cell, mark) is not None and number(cell, _OTHER[mark]) is None for cell in cells):
            return mark, None
    return usual, doubtful
