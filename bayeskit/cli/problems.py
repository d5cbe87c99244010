"""Turn typed values and a data file into batches of problems, and solve them batch by batch."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple, TypeAlias

import click
import numpy as np
from numpy.typing import NDArray
from sympy import Indexed

from bayeskit.cli.arguments import numbers, pairs, progress, together
from bayeskit.cli.output import refuse_to_replace
from bayeskit.cli.sheet import Sheet, read_sheet
from bayeskit.cli.summaries import refuse_closing_summary, refuse_summaries
from bayeskit.cli.tables import Columns
from bayeskit.derive.joint import Joint
from bayeskit.errors import BayeskitError, DataError
from bayeskit.evaluate.stand_ins import catalogue
from bayeskit.notation.declaration import name_of

_CELLS_TO_A_BATCH = 50_000
_COUNT = "observations"

Solver: TypeAlias = Callable[[dict[str, Any]], Mapping[str, Any]]

data_options = together(
    click.option(
        "--data",
        type=click.File("rb"),
        help="A CSV or TSV file, or - for standard input. Its columns are headed by the model's symbols.",
    ),
    click.option("--by", metavar="COLUMN", multiple=True, help="Solve each group of observations apart."),
    click.option(
        "--column",
        metavar="SYMBOL=HEADING",
        multiple=True,
        callback=pairs,
        help="Take a symbol from another heading.",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where 1,234 leaves a doubt."
    ),
    click.option("--encoding", default="utf-8-sig", help="The data file's encoding, if it is not UTF-8."),
)


class Names(NamedTuple):
    """The names that take values, those that take a whole list, and those that count observations."""

    every: Collection[str]
    indexed: Collection[str]
    counts: Collection[str]

    @classmethod
    def of(cls, *joints: Joint) -> "Names":
        """The names of a model, or of several hypotheses, with the statistics that can stand in for data."""
        symbols = [symbol for joint in joints for symbol in joint.declaration.symbols]
        sizes = [each.size for joint in joints for each in joint.declaration.ranges]
        return cls(
            list(
                dict.fromkeys([*map(name_of, symbols), *(statistic.name for statistic in catalogue(joints))])
            ),
            {name_of(symbol) for symbol in symbols if not symbol.is_Symbol or isinstance(symbol, Indexed)},
            {size.name for size in sizes if size.is_Symbol},
        )


@dataclass(frozen=True)
class Problems:
    """Problems that share the ``fixed`` values, and each take further ones from some rows of a sheet.

    Attributes
    ----------
    rows
        For each problem, its rows of the sheet.
    shown
        The columns that tell the problems apart in the output.
    observations
        The columns in which each row is one observation.
    """

    fixed: dict[str, Any]
    sheet: Sheet | None
    rows: list[list[int]] | NDArray[np.intp]
    shown: Columns
    observations: Collection[str] = ()

    def values(self, which: NDArray[np.intp] | int) -> dict[str, Any]:
        """The keywords for one problem, or for a batch of problems with equally many rows."""
        if self.sheet is None:
            return dict(self.fixed)
        if isinstance(self.rows, np.ndarray):
            rows = self.rows[which]
        else:
            rows = np.array(self.rows[which] if isinstance(which, int) else [self.rows[at] for at in which])
        return self.fixed | {
            name: column[rows if name in self.observations else rows[..., 0]]
            for name, column in self.sheet.numbers.items()
        }

    def label(self, problem: int) -> str:
        """What tells a problem apart: its first text, or else its numbers."""
        texts = (column[problem] for column in self.shown.values() if isinstance(column, list))
        values = (f"{name} = {column[problem]:g}" for name, column in self.shown.items())
        return label if (label := next(texts, None)) is not None else ", ".join(values)

    def solved(self, solver: Solver, singly: bool = False) -> Columns:
        """The shown columns, and then each of the solver's results."""
        results: dict[str, NDArray[Any]] = {}
        batches = list(self._batches(singly))
        for batch in progress(batches, "Computing", long=len(batches) > 1):
            for name, result in self._attempt(solver, batch).items():
                if name not in results:
                    is_text = np.asarray(result).dtype.kind in "UO"
                    results[name] = np.full(
                        len(self.rows), "" if is_text else np.nan, object if is_text else float
                    )
                results[name][batch] = result
        return self.shown | {
            f"{name} (result)" if name in self.shown else name: each.tolist()
            if each.dtype == object
            else each
            for name, each in results.items()
        }

    def _batches(self, singly: bool) -> Iterator[NDArray[np.intp]]:
        sizes = np.fromiter(map(len, self.rows), int) if self.observations else np.ones(len(self.rows), int)
        for size in dict.fromkeys(sizes.tolist()):
            alike = np.flatnonzero(sizes == size)
            # One observation each would make a column, which cannot be told from one problem's data.
            alone = singly or (size == 1 and self.observations)
            step = 1 if alone else max(1, _CELLS_TO_A_BATCH // size)
            yield from (alike[start : start + step] for start in range(0, len(alike), step))

    def _attempt(self, solver: Solver, batch: NDArray[np.intp]) -> Mapping[str, Any]:
        """Solve a batch. If it fails, halve it until the problem at fault can be named."""
        try:
            return solver(self.values(batch if len(batch) > 1 else int(batch[0])))
        except BayeskitError as error:
            if len(batch) == 1:
                raise type(error)(self._located(str(error), int(batch[0]))) from None
            try:
                self._attempt(solver, batch[: len(batch) // 2])
                self._attempt(solver, batch[len(batch) // 2 :])
            except BayeskitError as located:
                # A batch's error names an index, unless it is no row's fault, like a missing symbol.
                if not str(located).endswith(str(error)):
                    raise
            raise

    def _located(self, message: str, problem: int) -> str:
        if self.sheet is None or not self.sheet.name:
            return message
        rows = self.rows[problem]
        for name in self.observations:
            if found := re.search(rf"\b{re.escape(name)}\[(\d+)\]", message):
                return f"{self.sheet.place(rows[int(found[1])])}: {message.replace(found[0], name)}"
        if not self.observations:
            return f"{self.sheet.place(rows[0])}: {message}"
        group = (f", {name} {column[problem]}" for name, column in self.shown.items() if name != _COUNT)
        return f"{self.sheet.name}{''.join(group)}: {message}"


def gather(
    names: Names,
    given: Mapping[str, str],
    data: IO[bytes] | None,
    by: Collection[str],
    column: Mapping[str, str],
    decimal: str | None,
    encoding: str,
) -> Problems:
    """The problems that a command's NAME=VALUE pairs and ``data_options`` pose."""
    fixed = {name: numbers(name, text) for name, text in given.items()}
    if data is None:
        if by or column:
            raise DataError("--by and --column describe a data file. Name it with --data FILE.")
        return _typed(names, fixed)
    for name in column.keys() - set(names.every):
        raise DataError(f"--column names {name}, but the model's symbols are {', '.join(names.every)}.")
    source = "standard input" if getattr(data, "name", "<stdin>") == "<stdin>" else data.name
    try:
        text = data.read().decode(encoding)
    except (UnicodeError, LookupError):
        raise DataError(
            f"cannot read {source} as {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, "
            "or pass its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    sheet = read_sheet(
        text, source, {name: name for name in names.every if name not in fixed} | dict(column), by, decimal
    )
    for name in fixed.keys() & sheet.cells.keys():
        raise DataError(f"{name} is given twice: as {name}={given[name]} and as a column of {source}.")
    for name in column.keys() - sheet.numbers.keys():
        raise DataError(f"{source} has no column {column[name]}. Its columns are {', '.join(sheet.cells)}.")
    observations = [name for name in sheet.numbers if name in names.indexed]
    refuse_closing_summary(sheet)
    if observations:
        refuse_summaries(sheet, observations, by)
        refuse_to_replace(source)
        return _grouped(names, fixed, sheet, observations, by)
    if by and names.indexed:
        headings = " or ".join(sorted(names.indexed))
        raise DataError(f"{source} has no column headed {headings}, so --by has no observations to group.")
    if by:
        raise DataError(
            f"--by groups observations such as x[i], but each row of {source} is a problem of its own."
        )
    return _row_by_row(fixed, sheet)


def _typed(names: Names, values: dict[str, Any]) -> Problems:
    """One problem, or one for each entry of the lists given for single numbers."""
    lists = {
        name: v
        for name, v in values.items()
        if np.ndim(v) == 1 and name in names.every and name not in names.indexed
    }
    if not lists:
        return Problems(values, None, [[0]], {})
    lengths = {len(entries) for entries in lists.values()}
    if len(lengths) > 1:
        raise DataError(f"the lists for {' and '.join(lists)} differ in length.")
    sheet = Sheet("", list(range(lengths.pop())), {name: [] for name in lists}, lists)
    return _row_by_row({name: value for name, value in values.items() if name not in lists}, sheet)


def _row_by_row(fixed: dict[str, Any], sheet: Sheet) -> Problems:
    shown: Columns = {name: sheet.numbers.get(name, cells) for name, cells in sheet.cells.items()}
    return Problems(fixed, sheet, np.arange(len(sheet.lines))[:, None], shown)


def _tallies(column: NDArray[np.float64]) -> bool:
    """Whether a column numbers its rows from 0 or 1, or repeats their count."""
    places = np.arange(len(column))
    return any(np.all(column == tally) for tally in (places, places + 1, len(column)))


def _grouped(
    names: Names, fixed: dict[str, Any], sheet: Sheet, observations: list[str], by: Collection[str]
) -> Problems:
    groups = defaultdict(list)
    for name in by:
        if "" in (labels := sheet.cells[name]):
            raise DataError(
                f"{sheet.place(labels.index(''))}, column {name}: the cell is empty. Name its group."
            )
    # An accent may be stored with its letter or after it. Labels that look the same are one group.
    columns = (map(partial(unicodedata.normalize, "NFC"), sheet.cells[name]) for name in by)
    keys = zip(*columns, strict=True) if by else [()] * len(sheet.lines)
    for row, key in enumerate(keys):
        groups[key].append(row)
    for name in sheet.numbers.keys() & names.counts:
        # The rows give the count. A column n may repeat it or number them, but frequencies would be lost.
        column = sheet.numbers.pop(name)
        if not (name in by or _tallies(column) or all(_tallies(column[rows]) for rows in groups.values())):
            raise DataError(
                f"{sheet.name}: column {name} neither numbers the rows nor gives their count. "
                "Each row is one observation, so write frequencies out as rows, or else rename the column."
            )
    for name in sheet.numbers.keys() - set(observations):
        for rows in groups.values():
            for row in np.compress(sheet.numbers[name][rows] != sheet.numbers[name][rows[0]], rows):
                raise DataError(
                    f"{sheet.place(row)}, column {name}: the value changes, but the model has one {name} "
                    f"for all the observations. Write {name}[i] in the model, or pass --by {name}."
                )
    shown: Columns = {name: [key[at] for key in groups] for at, name in enumerate(by)}
    shown[_COUNT] = np.fromiter(map(len, groups.values()), float)
    return Problems(fixed, sheet, list(groups.values()), shown, observations)
