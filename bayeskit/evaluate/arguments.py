"""What a posterior is asked about: points, levels, events and functions, checked and laid out by rows."""

import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.batch import Floats
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.families.finite import indicator
from bayeskit.options import current
from bayeskit.symbolic.parse import parse_expression, suggestion
from bayeskit.symbolic.parse_tokens import canonical_name

Names = tuple[tuple[str, Basic], ...]


def as_points(x: Any) -> Any:
    """Values of the unknown, which may be infinite."""
    points = np.asarray(as_numbers("the point", x))
    if np.isnan(points).any() and current().on_error == "raise":
        raise DataError("the point is NaN.")
    return points


def as_levels(what: str, level: Any) -> Any:
    """Probabilities. `what` names them in a message."""
    levels = np.asarray(as_numbers(what, level))
    if (wrong := levels[~((levels >= 0) & (levels <= 1))]).size:
        raise DataError(f"{what} is {wrong[0]:g}, but it must lie from 0 to 1.")
    return levels


def check_draws(size: Any, least: int = 0) -> None:
    """Refuse a number of draws that is not a count."""
    if not isinstance(size, Integral) or int(size) < least:
        raise DataError(f"the number of draws is {size!r}, but it must be a whole number from {least}.")


def own_values(
    keywords: Mapping[str, Any], needed: Collection[str], known: Container[str], names: Iterable[str]
) -> dict[str, Any]:
    """The values of a question's own symbols: those that it needs, and that the posterior has not fixed."""
    more = {canonical_name(name): as_numbers(name, value) for name, value in keywords.items()}
    for name in sorted(needed):
        if name not in more and name not in known:
            raise DataError(f"{name} has no value: pass it as a keyword.{suggestion(name, names)}")
    for name in more:
        if name not in needed or name in known:
            raise DataError(f"{name} is not a symbol that this question still needs.")
    return more


def indicator_of(source: Any, unknown: Symbol, names: Names) -> Expr:
    """The function that is one where an event holds, and zero elsewhere."""
    event = parse_expression(source, dict(names))
    if not isinstance(event, Boolean) or event.is_Symbol:
        raise ModelError(f"{event} is not an event. Write a comparison, such as {unknown} > 0.")
    return indicator(event)


def function_of(source: Any, unknown: Symbol, names: Names) -> Expr:
    """A function whose mean can be taken."""
    function = parse_expression(source, dict(names))
    if not isinstance(function, Expr):
        raise ModelError(f"{function} is not a function of {unknown}. For an event, use probability().")
    return function


def by_row(asked: Any, shape: tuple[int, ...]) -> tuple[Floats, Callable[[Floats], Any]]:
    """What is asked, with a row for each problem; and the function that gives answers their full shape."""
    if not getattr(asked, "shape", ()):
        table = np.array([[asked or 0.0]])
        if not shape:
            return table, np.ndarray.item
        return np.broadcast_to(table, (math.prod(shape), 1)), lambda answers: answers.reshape(shape)
    try:
        whole = np.broadcast_shapes(asked.shape, shape)
    except ValueError:
        raise DataError(f"the shape {asked.shape} does not broadcast against the batch's, {shape}.") from None
    padded = (1,) * (len(whole) - len(shape)) + shape
    order = sorted(range(len(whole)), key=lambda axis: padded[axis] == 1)
    moved = np.broadcast_to(asked, whole).transpose(order)
    each = math.prod(n for n, own in zip(whole, padded, strict=True) if own == 1)
    table = moved.reshape(math.prod(shape), each)
    return table, lambda answers: answers.reshape(moved.shape).transpose(np.argsort(order))
