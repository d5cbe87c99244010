"""A table of a posterior's values, each with its error and the route that gave it."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Entry(NamedTuple):
    """A value, a bound on its error (a standard error if it was sampled), and how it was found."""

    value: Any
    error: Any
    route: str


@dataclass(frozen=True, eq=False)
class Summary(Mapping[str, Entry]):
    """Entries by name, which print as a table.

    Examples
    --------
    >>> Summary({"mean": Entry(0.25, 1e-17, "closed form")})
          value  error  route
    mean  0.25   1e-17  closed form
    """

    entries: Mapping[str, Entry]

    def __getitem__(self, name: str) -> Entry:
        return self.entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def _cells(self) -> list[tuple[str, ...]]:
        rows = ((name, _shown(x.value, ".10g"), _shown(x.error, ".1g"), x.route) for name, x in self.items())
        return [("", "value", "error", "route"), *rows]

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th"] + ["td"] * len(self), self._cells(), strict=True)
        )
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _shown(value: Any, style: str) -> str:
    flat = [format(number, style) for number in np.ravel(value)[:4]]
    return flat[0] if np.ndim(value) == 0 else f"[{', '.join(flat)}{', ...' * (np.size(value) > 4)}]"
