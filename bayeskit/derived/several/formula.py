"""Formulas whose value is a vector or a matrix, or whose symbols are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Basic, Expr, S

from bayeskit.errors import ModelError
from bayeskit.evaluate.containers import keeps_containers
from bayeskit.evaluate.matrices import covariance_root, matrix_value
from bayeskit.evaluate.values import Values, as_number
from bayeskit.families import MultivariateNormal
from bayeskit.formula import Formula
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.notation.shapes import equal_sizes
from bayeskit.symbolic.parse import parse_expression
from bayeskit.verify.numeric import RTOL, agreement
from bayeskit.verify.verdict import Verdict, weakest

_ANSWER_POINTS = 20


@dataclass(frozen=True, repr=False)
class ArrayFormula(Formula):
    """A formula in matrix symbols. A vector comes out with its components on the last axis."""

    @keeps_containers
    def __call__(self, /, **keywords: Any) -> Any:
        """The value. With all of the model's values it comes from a QR factorisation, and not as written."""
        with self.settings.in_force():
            values = self._bind(keywords)
            complete = all(name in values for name in self._declared)
            result = self.numeric(values) if self.numeric and complete else self._as_written(values)
        own = _own_axes(self.expr)
        return values.mask(as_number(result + np.zeros(values.shape + (1,) * own)), own)

    def _as_written(self, values: Values) -> Any:
        for variable in self.joints[0].declaration.variables:
            if isinstance(law := variable.law, MultivariateNormal) and all(
                name_of(x) in values for x in leaves(law.cov)
            ):
                covariance_root(matrix_value(law.cov, values), variable.name)
        return _value(self.expr, values)

    def check(self, answer: Any, /) -> Verdict:
        """Whether somebody's answer, such as ``"inv(H.T @ H) @ H.T @ x"``, has this formula's values."""
        answer = parse_expression(answer, self.joints[0].names, strict=True)
        if not isinstance(answer, Expr) or _own_axes(answer) != _own_axes(self.expr):
            raise ModelError(f"the answer is not of the same shape as the {self.name}.")
        pairs = zip(map(S, answer.shape), map(S, self.expr.shape), strict=True) if answer.is_Matrix else ()
        if equal_sizes([answer], pairs):
            return Verdict("failed", "the sizes of the matrices in the answer do not match")

        def compare(point: Mapping[str, Any]) -> str | None:
            values = self._bind(point)
            return _difference("the answer", _value(answer, values), _value(self.expr, values))

        return agreement(compare, self._points(), _ANSWER_POINTS, "the answer and the formula")

    @cached_property
    def _declared(self) -> list[str]:
        declaration = self.joints[0].declaration
        return [name for name, symbol in declaration.names.items() if symbol in declaration.symbols]

    def _differs(self, point: Mapping[str, Any]) -> str | None:
        values = self._bind(point)
        return _difference("the formula", _value(self.expr, values), self.numeric(values))  # type: ignore[misc]


@dataclass(frozen=True, repr=False)
class Stacked(Formula):
    """A vector or a matrix whose entries are formulas of their own, listed row by row."""

    entries: tuple[Formula, ...] = ()

    @keeps_containers
    def __call__(self, /, **keywords: Any) -> Any:
        """The entries' values, on the last axis or the last two."""
        values = np.stack(np.broadcast_arrays(*(entry(**keywords) for entry in self.entries)), axis=-1)
        return values if self.expr.cols == 1 else values.reshape(*values.shape[:-1], *self.expr.shape)

    def check(self, answer: Any, /) -> Verdict:
        """Whether a list of somebody's answers equals the entries."""
        answer = parse_expression(answer, self.joints[0].names)
        if not answer.is_Matrix or answer.shape != self.expr.shape:
            raise ModelError(
                f"the answer must be a list of the same shape as the {self.name}, with "
                f"{len(self.entries)} entries. Or pick one unknown."
            )
        return weakest(*(entry.check(part) for entry, part in zip(self.entries, answer, strict=True)))

    @cached_property
    def _verdict(self) -> Verdict:
        return weakest(*(entry.verify() for entry in dict.fromkeys(self.entries)))


def _own_axes(expr: Basic) -> int:
    return 0 if not expr.is_Matrix else 1 if expr.cols == 1 else 2


def _value(expr: Expr, values: Values) -> Any:
    found = matrix_value(expr, values)
    return found[..., 0] if _own_axes(expr) == 1 else found


def _difference(subject: str, value: Any, expected: Any) -> str | None:
    if (
        np.shape(value) == np.shape(expected)
        and np.abs(value - expected).max() <= RTOL * np.abs(expected).max()
    ):
        return None
    return f"{subject} gives {np.round(value, 9).tolist()} where {np.round(expected, 9).tolist()} is right"
