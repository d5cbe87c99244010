"""Checked values by name. Statistics are worked out when first asked for, from whatever determines them."""

import math
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Expr, Indexed

from bayeskit.errors import DataError
from bayeskit.evaluate.arithmetic import aligned, blocks, elementwise
from bayeskit.evaluate.extents import Extent, extent_of
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.notation.declaration import Statistic, leaves, name_of

_WHOLE_WITHIN = 1e-12
_SHORT_ROW = 1024
_FEW_COLUMNS = 32
_KEPT_ROWS = 1 << 21  # in a larger batch, statistics are worked out for each chunk and not kept
_PART = 1 << 16
_UFUNCS = {"sum": np.add, "mean": np.add, "min": np.minimum, "max": np.maximum}


class Recipe(NamedTuple):
    """One way to get a value: a statistic of the raw data, or a formula in other values."""

    source: Statistic | Expr
    inputs: tuple[Basic, ...]
    whole: bool = False

    @classmethod
    def of(cls, source: Statistic | Expr, whole: bool = False) -> "Recipe":
        """The recipe, with the symbols that it reads."""
        read = (source.term, source.range.size) if isinstance(source, Statistic) else (source,)
        return cls(source, tuple(sorted(leaves(*read), key=str)), whole)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        with np.errstate(all="ignore"):
            if any(x.is_Matrix for x in self.inputs):
                if isinstance(self.source, Statistic):
                    return np.mean(values[name_of(self.source.term)], axis=-2, dtype=float)
                return as_number(matrix_value(self.source, values))
            if isinstance(self.source, Statistic):
                return as_number(_reduced(self.source, values))
            arrays = aligned(self.inputs, values, indexed=False)
            found = elementwise(self.source)({n: a * 1.0 for n, a in arrays.items()})
            if self.whole:  # 5 * 2.4 is not quite 12 in doubles.
                found = np.where(np.isclose(found, np.round(found), _WHOLE_WITHIN, 0), np.round(found), found)
            return as_number(found)


def as_number(value: Any) -> Any:
    """A float if the value has no axes, and otherwise the value."""
    return value if np.ndim(value) else float(value)


def _along_rows(ufunc: np.ufunc, data: Any) -> Any:
    """A reduction of doubles along the last axis. NumPy's own is slow to start on each short row."""
    if ufunc is np.add and data.shape[-1] <= _SHORT_ROW:
        return np.einsum("...i->...", data)
    if data.ndim > 1 and data.shape[-1] <= _FEW_COLUMNS:
        return reduce(ufunc, np.moveaxis(data, -1, 0))
    return ufunc.reduce(data, axis=-1)


@lru_cache(maxsize=1024)
def _symbols(term: Expr) -> tuple[Basic, ...]:
    return tuple(leaves(term))


def _reduced(statistic: Statistic, values: Mapping[str, Any]) -> Any:
    ufunc, count = _UFUNCS[statistic.reduction], elementwise(statistic.range.size)(values)
    arrays = aligned(_symbols(statistic.term), values, indexed=True)
    shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
    term = elementwise(statistic.term)
    is_plain_sum = ufunc is np.add and isinstance(statistic.term, Indexed) and term(arrays).dtype == float
    if is_plain_sum or math.prod(shape) <= _SHORT_ROW:
        found = _along_rows(ufunc, term({name: np.asarray(a, float) for name, a in arrays.items()}))
    else:
        found = np.full(shape[:-1], {np.add: 0.0, np.minimum: np.inf, np.maximum: -np.inf}[ufunc])
        for place, block in blocks(arrays, shape):
            rows = place[: len(shape) - 1]
            found[rows] = ufunc(found[rows], _along_rows(ufunc, term(block)))
    return found / count if statistic.reduction == "mean" else found


@dataclass(frozen=True, eq=False)
class Values(Mapping[str, Any]):
    """Floats and arrays by name. Observations lie on the last axis, and the other axes broadcast.

    Attributes
    ----------
    shape
        The shape of the batch.
    bad
        The rows that failed under ``on_error="nan"``, or None. They hold a good row's values, if any.
    given
        The keywords as they were passed.
    axes
        The axes that belong to a name and not to the batch, for those that have any.
    """

    known: dict[str, Any]
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    shape: tuple[int, ...] = ()
    bad: Any = None
    given: Mapping[str, Any] = field(default_factory=dict)
    listed: tuple[str, ...] = ()
    axes: Mapping[str, Sized] = field(default_factory=dict)
    _extents: dict[str, Extent] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Any:
        try:
            return self.known[name]
        except KeyError:
            if name not in self.recipes:
                raise DataError(
                    f"this needs {name}, which the values given ({', '.join(self.given)}) do not determine. "
                    f"Pass {name}, or the raw data."
                ) from None
        self.known[name] = value = self.recipes[name](self)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self.known or name in self.recipes

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys((*self.known, *self.listed)))

    def __len__(self) -> int:
        return len({*self.known, *self.listed})

    def get(self, name: str, default: Any = None) -> Any:
        """The value, or the default if the values given do not determine it."""
        return self[name] if name in self else default  # noqa: SIM401 (this is get)

    def extent(self, name: str) -> Extent:
        """The least and the greatest value of a name."""
        if name not in self._extents:
            if self.is_deferred(name):
                size = math.prod(self.shape)
                parts = (self.part(slice(i, min(i + _PART, size))) for i in range(0, size, _PART))
                self._extents[name] = Extent.joined(extent_of(part[name]) for part in parts)
            else:
                self._extents[name] = extent_of(self[name])
        return self._extents[name]

    def is_deferred(self, name: str) -> bool:
        """Whether a name is a statistic of so many rows that it should be taken from each `part` in turn."""
        return name not in self.known and math.prod(self.shape) > _KEPT_ROWS and self._varies(name)

    def _varies(self, name: str) -> bool:
        if name in self.known:
            return np.size(self.known[name]) > _KEPT_ROWS
        return name in self.recipes and any(self._varies(name_of(x)) for x in self.recipes[name].inputs)

    def part(self, rows: Any) -> "Values":
        """Some rows of the flattened batch, by a slice or their indices."""
        flat = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        index = (rows,) if len(self.shape) == 1 else np.unravel_index(flat, self.shape)
        return replace(self.row(index), shape=flat.shape)

    def with_(self, more: Mapping[str, Any]) -> "Values":
        """These values and some more, which are not checked."""
        return replace(self, known={**self.known, **more})

    def failing(self, rows: Any) -> "Values":
        """These values with some more rows marked as bad."""
        return replace(self, bad=np.broadcast_to(rows if self.bad is None else rows | self.bad, self.shape))

    def row(self, index: tuple[Any, ...]) -> "Values":
        """The one problem at this index of the batch."""

        def pick(name: str, value: Any) -> Any:
            if type(value) is float:
                return value
            own = np.shape(value)[np.ndim(value) - len(self.axes.get(name, ())) :]
            return as_number(np.broadcast_to(value, self.shape + own)[index])

        known = {name: pick(name, value) for name, value in tuple(self.known.items())}
        return replace(self, known=known, shape=(), bad=None)

    def mask(self, result: Any, own: int = 0) -> Any:
        """The result with NaN in the bad rows. Its last ``own`` axes are not those of the batch."""
        if self.bad is None:
            return result
        return as_number(np.where(self.bad.reshape(self.bad.shape + (1,) * own), np.nan, result))
