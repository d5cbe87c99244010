"""Check values against conditions, and name the first that fails by symbol, index and value."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Eq, Indexed, Symbol, floor

from bayeskit.derive.support import is_inequality
from bayeskit.evaluate.arithmetic import Function, aligned, blocks, elementwise
from bayeskit.evaluate.values import Values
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
        first_symbol = self.symbols[0]
        self._whole = isinstance(relation, Eq) and set(relation.args) == {first_symbol, floor(first_symbol)}
        sides = (relation.gts, relation.lts) if is_inequality(relation) else ()
        is_bare = all(isinstance(side, Symbol | Indexed) or side.is_number for side in sides)
        #: Of a bare comparison, the names on its greater side (0) and on its lesser side (1).
        self._sides = {k: name_of(side) for k, side in enumerate(sides) if is_bare and not side.is_number}

    def fault(self, values: Values) -> Fault | None:
        """What fails, if anything."""
        if self._plainly_holds(values):
            return None
        arrays = aligned(self.symbols, values, self.indexed)
        shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
        failing = np.zeros(shape, bool)
        for place, block in blocks(arrays, shape) if shape else [((), arrays)]:
            if not np.all(holds := self.holds(block)):
                failing[place] = np.logical_not(holds)
        if not failing.any():
            return None
        return Fault(failing.any(axis=-1) if self.indexed else failing, self._message(values, first(failing)))

    def _plainly_holds(self, values: Values) -> bool:
        """Whether the extents of the values show that it holds."""
        if self._whole:
            return values.extent(self.names[0]).whole
        worst = {name: values.extent(name)[end] for end, name in self._sides.items()}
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
