"""Results in the containers that the input came in: pandas keeps its labels, and Dask stays lazy.

Everything below this module sees NumPy arrays. Neither library is imported unless the user has done so.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from bayeskit.errors import BayeskitError, DataError
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.evaluate.summary import Summary
from bayeskit.symbolic.parse_tokens import canonical_name

Method = TypeVar("Method", bound=Callable[..., Any])
Axes = Mapping[Any, Sequence[Hashable]]

_CONTAINERS = (("pandas", "Series"), ("pandas", "DataFrame"), ("dask.array", "Array"))


class Layout(NamedTuple):
    """How an object reads the arrays that it is given.

    Attributes
    ----------
    axes
        For a keyword, the sizes of its last axes that are its own and not the batch's. A positional argument
        is an array only if its position is a key.
    shape
        The batch that the object itself holds, against which the arguments broadcast.
    columns
        The labels of a result's own axis, if it has one.
    given
        The keywords from which the object was made, with whose indexes the arguments must agree.
    """

    axes: Axes
    shape: tuple[int, ...] = ()
    columns: Sequence[Hashable] = ()
    given: Mapping[str, Any] = {}


class Operand(NamedTuple):
    """One argument of a call, by keyword or position, with the sizes of its own axes."""

    key: Any
    value: Any
    own: Sequence[Hashable]

    @property
    def name(self) -> str:
        """What a message calls it."""
        return self.key if isinstance(self.key, str) else "the argument"

    @property
    def rank(self) -> int:
        """How many of its axes belong to the batch."""
        return max(0, np.ndim(self.value) - len(self.own))


@cache
def library_of(kind: type) -> str | None:
    """The module whose container this type is, or None."""
    found = (each for each, name in _CONTAINERS if issubclass(kind, getattr(sys.modules.get(each), name, ())))
    return next(found, None)


def any_container(values: Iterable[Any]) -> bool:
    """Whether pandas or Dask holds any of the values."""
    return any(map(library_of, map(type, values)))


def any_lazy(values: Iterable[Any]) -> bool:
    """Whether Dask holds any of the values."""
    return "dask.array" in map(library_of, map(type, values))


def operands_of(axes: Axes, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[Operand]:
    """The arguments of a call that may be arrays."""
    return [
        *(Operand(k, value, axes[k]) for k, value in enumerate(arguments) if k in axes),
        *(Operand(name, value, axes.get(canonical_name(name), ())) for name, value in keywords.items()),
    ]


def call_with(function: Callable[..., Any], arguments: Sequence[Any], operands: Sequence[Operand]) -> Any:
    """Call a function with the operands as its keywords, or in the place of its arguments."""
    given = {operand.key: operand.value for operand in operands}
    positional = [given.pop(k, argument) for k, argument in enumerate(arguments)]
    return function(*positional, **given)


def other_arguments(axes: Axes, arguments: Sequence[Any]) -> list[Any]:
    """The positional arguments without the arrays, which must not travel with every block."""
    return [None if k in axes else argument for k, argument in enumerate(arguments)]


def keeps_containers(method: Method) -> Method:
    """Let a method that treats each row alike take pandas and Dask. Its object must have a ``_layout``."""

    @wraps(method)
    def door(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not any_container((*arguments, *keywords.values())):
            return method(self, *arguments, **keywords)
        layout = self._layout
        call = partial(call_with, getattr(self, method.__name__), other_arguments(layout.axes, arguments))
        return across(call, operands_of(layout.axes, arguments, keywords), layout)

    return cast(Method, door)


def across(
    compute: Callable[[list[Operand]], Any], operands: Sequence[Operand], layout: Layout, leading: int = 0
) -> Any:
    """A computation on NumPy operands, with its result in their container.

    The result has some ``leading`` axes, then those of the batch, then any of its own.
    """
    labels = labels_of([*operands_of(layout.axes, (), layout.given), *operands])
    operands = list(map(plain, operands))
    rank = max([len(layout.shape), *(operand.rank for operand in operands)])
    if any_lazy(operand.value for operand in operands):
        return _in_blocks(compute, operands, layout.shape, rank)
    result = compute(operands)
    return _labelled(result, labels, leading + rank, layout.columns) if labels else result


def labels_of(operands: Iterable[Operand]) -> dict[int, Any]:
    """The labels of the batch's axes, counted back from -1. Axes that are paired must be labelled alike."""
    first: dict[Any, tuple[Operand, Any]] = {}
    for operand in (each for each in operands if library_of(each.value.__class__) == "pandas"):
        roles = [*range(-operand.rank, 0), *map(str, operand.own)]
        for role, labels in zip(reversed(roles), reversed(operand.value.axes), strict=False):
            other, known = first.setdefault(role, (operand, labels))
            if other is not operand and not labels.equals(known):
                raise DataError(
                    f"{other.name} and {operand.name} have different indexes along an axis that pairs them. "
                    "Align them first or, to pair them by position, pass .to_numpy()."
                )
    return {role: labels for role, (_, labels) in first.items() if isinstance(role, int)}


def plain(operand: Operand) -> Operand:
    """The operand as NumPy holds it, if it is an array and not a lazy one."""
    is_array = library_of(operand.value.__class__) == "pandas" or isinstance(
        operand.value, list | tuple | range
    )
    return operand._replace(value=as_numbers(operand.name, operand.value)) if is_array else operand


def without_rows(operands: Iterable[Operand], rank: int) -> list[Operand]:
    """The operands for an empty batch, which shows the form of a result and computes nothing."""

    def emptied(operand: Operand) -> Operand:
        own = operand.value.shape[operand.rank :]
        if np.isnan(operand.value.shape).any():
            raise DataError(f"the size of {operand.name} is unknown. Call its compute_chunk_sizes() first.")
        return operand._replace(value=np.empty((0, *[1] * rank, *own), operand.value.dtype))

    return [emptied(operand) if _is_split(operand) else operand for operand in operands]


def batch_shape(operands: Sequence[Operand], held: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The shape to which the operands' rows broadcast."""
    shapes = [np.shape(operand.value)[: operand.rank] for operand in operands]
    try:
        return np.broadcast_shapes(held, *shapes)
    except ValueError:
        listed = ", ".join(f"{x.name} {shape}" for x, shape in zip(operands, shapes, strict=True) if shape)
        raise DataError(f"the shapes of the batch do not broadcast: {listed}.") from None


def _is_split(operand: Operand) -> bool:
    return bool(operand.rank) or any_lazy([operand.value])


def _like(form: tuple[Any, ...], parts: Iterable[Any]) -> Any:
    return getattr(form, "_make", tuple)(parts)


def _labelled(result: Any, labels: Mapping[int, Any], end: int, columns: Sequence[Hashable]) -> Any:
    """The result with labels on the axes of the batch, which stop before the axis `end`."""
    again = partial(_labelled, labels=labels, end=end, columns=columns)
    if isinstance(result, Summary):
        return Summary({name: again(entry) for name, entry in result.items()})
    if isinstance(result, tuple):
        return _like(result, map(again, result))
    if not max(1, end) <= np.ndim(result) <= 2:
        return result
    pandas = sys.modules["pandas"]
    named = {end + k: each for k, each in labels.items()} | {end: list(columns)}
    axes = [named[k] if k in named and len(named[k]) == n else None for k, n in enumerate(result.shape)]
    return (pandas.Series if result.ndim == 1 else pandas.DataFrame)(result, *axes, copy=False)


def _in_blocks(compute: Callable[..., Any], operands: list[Operand], held: tuple[int, ...], rank: int) -> Any:
    """Lazy arrays, each block of which comes from the same rows of every operand."""
    da = sys.modules["dask.array"]
    empty = without_rows(operands, rank)
    batch_shape(operands, held)
    form = compute(empty)
    split = {k: operand for k, operand in enumerate(operands) if _is_split(operand)}
    width = max(len(operand.own) for operand in split.values())
    # No block can divide a row's observations, nor the batch that the object holds.
    whole = {rank + k: -1 for k in range(-len(held), width) if k >= 0 or held[k] > 1}
    arrays, cuts = [], {}
    for k, operand in split.items():
        before, after = rank - operand.rank, width - (operand.value.ndim - operand.rank)
        array = da.asarray(operand.value)[(*[None] * before, ..., *[None] * after)].rechunk(whole)
        arrays += [array, (*range(rank), *(f"{k} {axis}" for axis in range(width)))]
        cuts[k] = (*[0] * before, ..., *[0] * after)
    chunks, arrays = da.unify_chunks(*arrays)
    rows = tuple((held[k - rank],) if k in whole else chunks[k] for k in range(rank))
    results = da.map_blocks(
        partial(_block, compute, empty, cuts),
        *arrays,
        token="bayeskit",
        chunks=rows,
        drop_axis=range(rank, rank + width),
        meta=np.empty((0,) * rank, object),
    )

    def part(k: int, like: Any) -> Any:
        own = like.shape[1 + rank :]
        return results.map_blocks(
            partial(_part, k, like.dtype),
            chunks=rows + tuple((n,) for n in own),
            new_axis=range(rank, rank + len(own)),
            meta=np.empty((0,) * (rank + len(own)), like.dtype),
        )

    return _like(form, map(part, range(len(form)), form)) if isinstance(form, tuple) else part(0, form)


def _block(
    compute: Callable[..., Any],
    operands: list[Operand],
    cuts: Mapping[int, Any],
    *blocks: Any,
    block_info: Any = None,
) -> tuple[Any, ...]:
    given = {k: block[cut] for (k, cut), block in zip(cuts.items(), blocks, strict=True)}
    try:
        result = compute([x._replace(value=given.get(k, x.value)) for k, x in enumerate(operands)])
    except BayeskitError as error:
        start = [low for low, _ in block_info[None]["array-location"]]
        raise type(error)(f"in the block that starts at {start}, " * any(start) + str(error)) from None
    return result if isinstance(result, tuple) else (result,)


def _part(k: int, dtype: Any, results: tuple[Any, ...]) -> Any:
    return np.asarray(results[k], dtype)
