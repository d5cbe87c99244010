"""The law of a test statistic that belongs to a known family."""

from collections import ChainMap
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Symbol

from bayeskit import ConvergenceError
from bayeskit.decide.evaluation import Numbers, evaluate
from bayeskit.decide.laws.law import StatisticLaw

# Not a name that a model can use.
_POINT = Symbol("the point", real=True)
# A tail magnifies the rounding of a large parameter, and a tighter bound would send it to mpmath.
_TOLERANCE = 1e-8


@lru_cache(maxsize=256)
def _formula(law: Any, method: str) -> Expr | None:
    return getattr(law, method)(_POINT)


@lru_cache(maxsize=256)
def _moments(law: Any) -> tuple[Expr | None, Expr | None]:
    return law.mean(), law.var()


@lru_cache(maxsize=256)
def has_tails(law: Any) -> bool:
    """Whether a law has formulas for both of its tails, and is either a density or a lattice."""
    plain = law is not None and (law.continuous or law.lattice)
    return plain and None not in (_formula(law, "sf_anywhere"), _formula(law, "cdf_anywhere"))


@dataclass(frozen=True, eq=False)
class FamilyLaw(StatisticLaw):
    """The law of ``sign`` times a variable whose tails have formulas."""

    law: Any
    values: Numbers
    sign: Any = 1

    @property
    def tolerance(self) -> float:
        return 0.25 if self.law.lattice else 0.0

    def times(self, sign: Any) -> "FamilyLaw":
        return FamilyLaw(self.law, self.values, self.sign * sign)

    def has_atom_at(self, level: Any, probability: Any) -> bool:
        return self.law.lattice

    def above(self, t: Any) -> Any:
        finite = np.isfinite(t)
        if not finite.any():
            return np.less(t, 0) * 1.0
        point = self.sign * np.where(finite, t, 0.0)
        if self.law.lattice:
            point = np.where(self.sign > 0, np.floor(point), np.ceil(point) - 1)
        return np.where(finite, self._by_sign("sf_anywhere", "cdf_anywhere", point), t < 0)

    def level(self, probability: Any) -> Any:
        inverses = "upper_quantile", "quantile"
        if self.law.continuous and all(_formula(self.law, each) is not None for each in inverses):
            return self.sign * self._by_sign(*inverses, probability)
        lower, upper = self._bracket(probability)
        while True:
            middle = (lower + upper) // 2 if self.law.lattice else (lower + upper) / 2
            if not (inside := (lower < middle) & (middle < upper)).any():
                return upper
            is_low = self.above(middle) > probability
            lower, upper = np.where(is_low, middle, lower), np.where(inside & ~is_low, middle, upper)

    def _by_sign(self, if_positive: str, if_negative: str, point: Any) -> Any:
        """One of two of the family's formulas at a point."""
        from bayeskit.evaluate.expression import evaluator

        def value_of(method: str) -> Any:
            return evaluator(_formula(self.law, method), 0.0, _TOLERANCE)(values)

        values, positive = ChainMap({_POINT.name: point}, self.values), np.greater(self.sign, 0)  # type: ignore[arg-type]
        if positive.all() or not positive.any():
            found = value_of(if_positive if positive.all() else if_negative)
        else:
            found = np.where(positive, value_of(if_positive), value_of(if_negative))
        if np.isnan(found).any():
            raise ConvergenceError(f"the tails of the statistic's law, {self.law}, cannot be computed here.")
        return found

    def _bracket(self, probability: Any) -> tuple[Any, Any]:
        """Whole numbers on either side of a level, searched for from where a normal law would have it."""
        from scipy.special import ndtri

        mean, variance = (0.0 if each is None else evaluate(each, self.values) for each in _moments(self.law))
        with np.errstate(invalid="ignore"):
            guess = self.sign * mean - np.sqrt(variance) * ndtri(probability)
        start = np.where(np.isfinite(guess), np.round(guess), 0.0)
        is_low = self.above(start) > probability
        stride = np.where(is_low, 1.0, -1.0)
        while (is_short := (self.above(start + stride) > probability) == is_low).any():
            start, stride = np.where(is_short, start + stride, start), np.where(is_short, 2 * stride, stride)
        return np.minimum(start, start + stride), np.maximum(start, start + stride)
