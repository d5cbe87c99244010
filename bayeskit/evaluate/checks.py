"""Check values against conditions, and name the first that fails by symbol, index and value."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Eq, Indexed, Symbol, floor

from bayeskit.derive.support import is_inequality
from bayeskit.evaluate.arithmetic import Function, aligned, blocks, elementwise
from bayeskit.notation.declaration import Condition, leaves, name_of


class Fault(NamedTuple):
    """The rows of a batch that fail, and the message for the first of them."""

    rows: Any
    message: str


def shown(name: str, array: Any, index: tuple[int, ...]) -> str:
    """``y[41] = 12``, for a place in the shape that the array is broadcast to."""
    own = tuple(
        k if n > 1 else 0 for k, n in zip(index[len(index) - np.ndim(array) :], np.shape(array), strict=True)
    )
    value = float(array[own] if own else array)
    number = f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else repr(value)
    return f"{name}[{', '.join(map(str, own))}] = {number}" if own else f"{name} = {number}"


def first(failing: Any) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(map(int, np.unravel_index(np.argmax(failing), np.shape(failing))))


def not_finite(name: str, array: Any, axes: int, infinite_is_fine: bool) -> Fault | None:
    """The fault of an array that holds NaN or an infinity. Its last ``axes`` are not batch axes."""
    failing = np.isnan(array) if infinite_is_fine else ~np.isfinite(array)
    if not failing.any():
        return None
    rows = failing.any(axis=tuple(range(-axes, 0)))
    return Fault(rows, f"{shown(name, array, first(failing))}, but it must be a finite number.")


class Check:
    """One condition, prepared for repeated use."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        relation = condition.relation
        self.symbols = sorted(leaves(relation), key=str)
        self.names = [name_of(symbol) for symbol in self.symbols]
        self.indexed = any(isinstance(symbol, Indexed) for symbol in self.symbols)
        self.holds: Function = elementwise(relation)
        self._whole = isinstance(relation, Eq) and {relation.lhs, relation.rhs} == {
            x := self.symbols[0],
            floor(x),
        }
        sides = (relation.gts, relation.lts) if is_inequality(relation) else ()
        self._sides = (
            sides if all(isinstance(side, Symbol | Indexed) or side.is_number for side in sides) else ()
        )

    def fault(self, values: Mapping[str, Any], extent: Callable[[str], tuple[float, float]]) -> Fault | None:
        """What fails, if anything. ``extent`` gives the least and the greatest value of a name."""
        arrays = aligned(self.symbols, values, self.indexed)
        shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
        if shape and math.prod(shape) == 0:
            return None
        if shape and self._plainly_holds(arrays, extent):
            return None
        if shape and all(np.all(self.holds(block)) for _, block in blocks(arrays, shape)):
            return None
        failing = np.logical_not(self.holds({name: array * 1.0 for name, array in arrays.items()}))
        if not failing.any():
            return None
        failing = np.broadcast_to(failing, shape)
        return Fault(failing.any(axis=-1) if self.indexed else failing, self._message(values, first(failing)))

    def _plainly_holds(self, arrays: Mapping[str, Any], extent: Callable[[str], tuple[float, float]]) -> bool:
        if self._whole:
            return bool(arrays[self.names[0]].dtype.kind in "iu")
        worst = {
            name_of(side): extent(name_of(side))[end]
            for end, side in enumerate(self._sides)
            if not side.is_number
        }
        return bool(worst) and bool(self.holds(worst))

    def _message(self, values: Mapping[str, Any], index: tuple[int, ...]) -> str:
        def text(symbol: Basic) -> str:
            place = index[:-1] if self.indexed and not isinstance(symbol, Indexed) else index
            return shown(name_of(symbol), values[name_of(symbol)], place)

        subject, reason = self.condition.subject, self.condition.reason
        own = [x for x in self.symbols if subject and name_of(x) == subject.name]
        others = " and ".join(text(x) for x in self.symbols if x not in own)
        if subject and own:
            return (
                f"{text(own[0])} is impossible under {subject.law}{others and ' with ' + others}: {reason}."
            )
        if subject:
            return f"{others} is impossible under {subject.law}: {reason}."
        return f"{others} {'is' if len(self.symbols) == 1 else 'are'} not possible: {reason}."
