"""Formulas at the values of a call, and a batch of those values a part at a time."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sympy import Basic, Expr

from bayeskit.errors import BayeskitError, DataError
from bayeskit.evaluate.batch import in_chunks
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.evaluate.values import Values, as_number
from bayeskit.notation.declaration import Variable, leaves, name_of
from bayeskit.options import current

Array = NDArray[Any]

Numbers = Mapping[str, Any]

_PART = 1 << 15  # problems


def evaluate(expr: Basic, values: Numbers, logarithm: bool = False) -> Any:
    """The numbers of an expression. Those of a ``logarithm`` need only be right to an absolute error."""
    from bayeskit.evaluate.expression import evaluator

    constant = _constant(expr)
    return evaluator(expr, float(logarithm))(values) if constant is None else constant


@lru_cache(maxsize=1024)
def _constant(expr: Basic) -> float | None:
    return float(expr) if isinstance(expr, Expr) and expr.is_number else None


@dataclass(frozen=True, eq=False)
class Curve:
    """An expression as a function of one of its symbols."""

    expr: Expr
    name: str
    values: Numbers
    logarithm: bool = False

    def __call__(self, x: Any) -> Any:
        return evaluate(self.expr, ChainMap({self.name: x}, self.values), self.logarithm)  # type: ignore[arg-type]


def law_of(variable: Variable) -> Any:
    """A variable's law, which is a scalar or a vector one wherever data are observed."""
    return variable.law


def missing(values: Numbers, *expressions: Basic) -> list[str]:
    """The names in the expressions that have no value."""
    return sorted({name for name in map(name_of, leaves(*expressions)) if name not in values})


def require(purpose: str, values: Numbers, *expressions: Basic) -> None:
    """Refuse unless every symbol of the expressions has a value."""
    if names := missing(values, *expressions):
        raise DataError(f"{purpose} needs a value for {', '.join(names)}.")


def probabilities(name: str, given: Any) -> Any:
    """An argument that must lie strictly between 0 and 1, as an array."""
    numbers = np.asarray(as_numbers(name, given), dtype=float)
    if not ((numbers > 0) & (numbers < 1)).all():
        raise DataError(f"the {name} is {given}, but it must lie strictly between 0 and 1.")
    return numbers


def for_each(compute: Callable[[Values], Any], values: Values, own: tuple[int, ...] = ()) -> Any:
    """A result of the shape ``own`` for each problem in turn, with the axes of the batch first."""
    result = np.empty(values.shape + own)
    for index in np.ndindex(values.shape):
        result[index] = compute(values.row(index) if index else values)
    return as_number(result)


def in_parts(work: Callable[[Any, Values], None], values: Values) -> None:
    """Call ``work(place, part)`` on parts of a batch that are small enough for its scratch arrays."""
    shape, settings = values.shape, current()
    if math.prod(shape) <= _PART:
        return work(..., values)
    axis = int(np.argmax(shape))

    def cut(value: Any, own: int, rows: slice) -> Any:
        back = len(shape) - axis + own
        is_shared = np.ndim(value) < back or value.shape[-back] == 1
        return value if is_shared else value[(..., rows, *[slice(None)] * (back - 1))]

    def on_part(rows: Any) -> None:
        known = {name: cut(value, len(values.axes.get(name, ())), rows) for name, value in whole.items()}
        part_shape = (*shape[:axis], rows.stop - rows.start, *shape[axis + 1 :])
        part = replace(values, known=known, shape=part_shape, bad=cut(values.bad, 0, rows))
        try:
            with settings.in_force():
                work((*[slice(None)] * axis, rows), part)
        except BayeskitError as error:
            start = f"in the part that starts at index {rows.start} of axis {axis}, " if rows.start else ""
            raise type(error)(start + str(error)) from None

    whole = dict(values.known)
    return in_chunks(
        on_part, slice(0, shape[axis]), _PART * shape[axis] // math.prod(shape), settings.threads
    )


def part_of(value: Any, shape: tuple[int, ...], place: Any) -> Any:
    """What one place in a batch gets of a value that broadcasts to it."""
    return np.broadcast_to(value, shape)[place] if np.ndim(value) else value
