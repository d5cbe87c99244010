"""A batch of problems as flat rows, taken a chunk at a time so that memory does not grow with the batch."""

import math
import os
import re
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeskit.errors import BayeskitError
from bayeskit.evaluate.values import Values

Floats = NDArray[np.float64]
Rows = slice | NDArray[np.intp]

PART = 1 << 18  # rows; a larger batch goes `by_parts`
_worker = threading.local()


class Batch:
    """Named values that broadcast together. A series has its observations on a further, last axis.

    Attributes
    ----------
    shared
        The names that have one value, or one series, for the whole batch.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        names: Iterable[str],
        series: frozenset[str] = frozenset(),
        shape: tuple[int, ...] = (),
    ) -> None:
        self.series, self.arrays = series, dict[str, Any]()
        self._deferred: dict[str, Values] = {}
        self._latest: tuple[Rows, Values] | None = None
        for name in names:
            if isinstance(values, Values) and values.shape and values.is_deferred(name):
                self._deferred[name], self.arrays[name] = values, np.broadcast_to(np.nan, values.shape)
            else:
                self.arrays[name] = np.asarray(values[name])
        shared, self.shape, self.observations = [], shape, 1
        for name, array in self.arrays.items():
            own = array.shape
            if name in series:
                own, self.observations = own[:-1], max(own[-1], self.observations)
            if not own or math.prod(own) == 1:
                shared.append(name)
            if own and own != self.shape:
                self.shape = np.broadcast_shapes(own, self.shape) if self.shape else own
        self.shared, self.size = frozenset(shared), math.prod(self.shape)

    @property
    def is_deferred(self) -> bool:
        """Whether some values are worked out only when their rows are asked for."""
        return bool(self._deferred)

    @property
    def is_converted(self) -> bool:
        """Whether each chunk needs arrays of its own, which are quickest if they fit in cache."""
        return self.is_deferred or any(self.arrays[name].dtype != float for name in self.series - self.shared)

    def column(self, name: str, rows: Rows, types: Container[Any] = (float,)) -> Floats:
        """Some rows of a name, as doubles unless they have one of the types: a view, if one can serve."""
        if name in self._deferred:
            return np.broadcast_to(self._part(self._deferred[name], rows)[name], count(rows))
        array = self.arrays[name]
        own = array.shape[-1:] if name in self.series else ()
        if name in self.shared:
            picked = array.reshape((1, *own)).astype(float, copy=False)
            return picked if count(rows) == 1 else np.broadcast_to(picked, (count(rows), *own))
        if array.shape == self.shape + own and (self.size in self.shape or array.flags.c_contiguous):
            picked = array.reshape((self.size, *own))[rows]
        else:
            picked = np.broadcast_to(array, self.shape + own)[np.unravel_index(indices(rows), self.shape)]
        return picked if picked.dtype in types and picked.flags.aligned else picked.astype(float)

    def _part(self, values: Values, rows: Rows) -> Values:
        """The values behind some rows. The latest are kept, as one statistic is often made from another."""
        if (latest := self._latest) is not None and latest[0] is rows:
            return latest[1]
        own = rows
        if values.shape != self.shape:
            place = np.unravel_index(indices(rows), self.shape)[len(self.shape) - len(values.shape) :]
            own = np.ravel_multi_index(place, values.shape, mode="clip")
        self._latest = latest = (rows, values.part(own))
        return latest[1]

    def row(self, index: int) -> dict[str, Any]:
        """The values of one problem."""
        return {name: self.column(name, slice(index, index + 1))[0] for name in self.arrays}

    def at(self, rows: Rows, name: str, points: Floats) -> "Batch":
        """Some rows, each at several points: `points` has a row for each of them."""
        values = {
            own: array.reshape(array.shape[-1:] if own in self.series else ())
            if own in self.shared
            else self.column(own, rows)[:, None]
            for own, array in self.arrays.items()
        }
        return Batch(values | {name: points}, [*values, name], self.series, points.shape)

    def place(self, index: int) -> str:
        """Words that locate a row in a message, if there is more than one."""
        position = ", ".join(map(str, np.unravel_index(index, self.shape))) if self.shape else ""
        return f"at index [{position}]: " if position else ""


def count(rows: Rows) -> int:
    """How many rows there are."""
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def indices(rows: Rows) -> NDArray[np.intp]:
    """The rows, listed."""
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def among(rows: Rows, chosen: Rows) -> Rows:
    """Some of the rows, by their positions among them."""
    if isinstance(rows, slice) and isinstance(chosen, slice):
        return slice(rows.start + chosen.start, rows.start + chosen.stop)
    return indices(rows)[chosen]


def in_chunks(work: Callable[[Rows], None], rows: Rows, size: int, threads: int | None) -> None:
    """Do some work on every chunk of the rows. Between chunks, Ctrl-C is heard."""
    total, size = count(rows), max(1, size)
    if total <= size:
        return work(rows) if total else None
    if isinstance(rows, slice):
        chunks: list[Rows] = [slice(i, min(i + size, rows.stop)) for i in range(rows.start, rows.stop, size)]
    else:
        chunks = [rows[i : i + size] for i in range(0, total, size)]
    threads = threads or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    called_off = getattr(_worker, "called_off", None)
    if threads == 1 or called_off is not None:
        for chunk in chunks:
            if called_off is not None and called_off.is_set():
                raise CancelledError
            work(chunk)
        return None
    # A pool that lives for one call needs no care after a fork.
    called_off = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "called_off", called_off))
    try:
        list(pool.map(work, chunks))
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)
    return None


def by_parts(work: Callable[[Any], Any], values: Values, shape: tuple[int, ...], most: int = PART) -> Floats:
    """A result that takes several arrays to work out, from a part of the flattened batch at a time."""
    result = np.empty(math.prod(shape))
    width = max((np.shape(values[name])[-1] for name in values.axes if name in values.known), default=1)
    for start in range(0, len(result), size := max(1, min(most, PART // width))):
        try:
            result[start : start + size] = work(np.arange(start, min(start + size, len(result))))
        except BayeskitError as error:
            if index := re.match(r"at index \[(\d+)\]: ", message := str(error)):
                error.args = (
                    Batch({}, (), shape=shape).place(start + int(index[1])) + message[index.end() :],
                )
            raise
    return values.mask(result.reshape(shape))


def shaped(flat: NDArray[Any], shape: tuple[int, ...]) -> Any:
    """A result as the user gets it: a number for one problem, and an array for a batch."""
    return flat.reshape(shape) if shape else flat.item()
