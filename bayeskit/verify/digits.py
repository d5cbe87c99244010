"""Tell two closed forms apart by digits far beyond those of a double."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Add, Expr, Float, Rational, S

from bayeskit.derive.integration import open_parts
from bayeskit.derive.statistics import definition
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import Statistic
from bayeskit.symbolic.precision import mp, mpf, working
from bayeskit.symbolic.steps import Form

_FEWEST_BITS, _MOST_BITS = 200, 8000
_SPARE_BITS = 16
_MOST_OBSERVATIONS = 200


@dataclass(frozen=True)
class Gap:
    """The difference of two expressions, with each value taken as the decimal that prints it.

    It is worked out to 60 digits, and to more where the expressions hold long numbers.
    """

    left: Expr
    right: Expr
    statistics: Mapping[str, Statistic]

    def at(self, values: Values) -> mpf:
        """The difference: zero if none shows, and NaN if it cannot be had."""
        if not self._is_exact or any(np.size(each) > _MOST_OBSERVATIONS for each in values.given.values()):
            return mp.nan
        try:
            if not (first := self._difference(values, self._bits)):
                return first
            second = self._difference(values, 2 * self._bits)
        except ConvergenceError:
            return mp.nan
        # What is only the rounding of a statistic shrinks as the precision grows.
        return mp.zero if abs(second) < abs(first) / 2 else second

    def _difference(self, values: Values, bits: int) -> mpf:
        decimals = _Decimals(values, self.statistics, bits + _SPARE_BITS)
        left, right = (exact(side, decimals, bits + _SPARE_BITS) for side in self._sides)
        with working(bits):
            is_rounding = abs(left - right) <= mp.ldexp(abs(right), -bits) < mp.inf
            return mp.zero if is_rounding else left - right

    @cached_property
    def _sides(self) -> tuple[Expr, Expr]:
        """Without the terms that they share, which would hide a tiny one."""
        shared = set(Add.make_args(self.left)) & set(Add.make_args(self.right))
        return self.left - Add(*shared), self.right - Add(*shared)

    @cached_property
    def _is_exact(self) -> bool:
        return not any(side.has(Float, Form) or open_parts(side) for side in (self.left, self.right))

    @cached_property
    def _bits(self) -> int:
        numbers = self.left.atoms(Rational) | self.right.atoms(Rational)
        longest = max((max(abs(number.p), number.q).bit_length() for number in numbers), default=0)
        return min(_FEWEST_BITS + 64 * (longest // 32), _MOST_BITS)


class _Decimals(dict[str, Any]):
    """Values as exact decimals, with the statistics that follow from them worked out when asked for."""

    def __init__(self, values: Values, statistics: Mapping[str, Statistic], bits: int) -> None:
        self.doubles, self.statistics, self.bits = values, statistics, bits

    def __missing__(self, name: str) -> Any:
        self[name] = self._value(name)
        return self[name]

    def _value(self, name: str) -> Any:
        if name not in self.doubles.recipes:
            return _decimal(self.doubles[name])
        if (statistic := self.statistics.get(name)) is None:
            return exact(self.doubles.recipes[name].source, self, self.bits)
        if statistic.reduction in ("sum", "mean"):
            return exact(definition(statistic), self, self.bits)
        index, size = statistic.range
        terms = (statistic.term.xreplace({index: S(row + 1)}) for row in range(int(exact(size, self))))
        return (min if statistic.reduction == "min" else max)(exact(term, self, self.bits) for term in terms)


def _decimal(value: Any) -> Any:
    if np.ndim(value):
        return list(map(_decimal, value))
    return Fraction(repr(float(value))) if np.isfinite(value) else value
