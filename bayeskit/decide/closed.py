"""The law of a test statistic that belongs to a known family."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Symbol

from bayeskit.decide.laws import StatisticLaw, SumLaw
from bayeskit.decide.observations import Curve, Numbers, evaluate, observation

# Not a name that a model can use.
_POINT = Symbol("the point", real=True)


@lru_cache(maxsize=256)
def _formula(law: Any, method: str) -> Expr | None:
    return getattr(law, method)(_POINT)


def has_tails(law: Any) -> bool:
    """Whether a law has formulas for both of its tails, and is either a density or a lattice."""
    plain = law is not None and (law.continuous or law.lattice)
    return plain and None not in (_formula(law, "sf_anywhere"), _formula(law, "cdf_anywhere"))


@dataclass(frozen=True, eq=False)
class ClosedLaw(StatisticLaw):
    """The law of ``sign`` times a variable whose tails have formulas."""

    law: Any
    values: Numbers
    sign: int = 1

    @property
    def tolerance(self) -> float:
        return 0.25 if self.law.lattice else 0.0

    def negated(self) -> "ClosedLaw":
        return replace(self, sign=-self.sign)

    def as_sum(self) -> SumLaw:
        return SumLaw.of([(observation(self.law, _POINT, self.sign * _POINT, self.values), 1)])

    def above(self, t: float) -> float:
        if np.isinf(t):
            return float(t < 0)
        if self.sign > 0:
            return self._at("sf_anywhere", t)
        return self._at("cdf_anywhere", np.ceil(-t) - 1 if self.law.lattice else -t)

    def level(self, probability: float) -> float:
        from scipy.optimize import brentq

        inverse = "upper_quantile" if self.sign > 0 else "quantile"
        if self.law.continuous and _formula(self.law, inverse) is not None:
            return self.sign * self._at(inverse, probability)
        lower, upper = self._bracket(probability)
        if self.law.continuous:
            return float(
                brentq(lambda t: self.above(t) - probability, lower, upper, xtol=1e-300, maxiter=2000)
            )
        while upper - lower > 1:
            middle = (lower + upper) // 2
            lower, upper = (middle, upper) if self.above(middle) > probability else (lower, middle)
        return upper

    def _at(self, method: str, point: float) -> float:
        return float(Curve(_formula(self.law, method), _POINT.name, self.values)(float(point)))

    def _bracket(self, probability: float) -> tuple[float, float]:
        """Whole numbers on either side of a level."""
        mean = self.law.mean()
        centre = (
            0.0
            if mean is None
            else self.sign * np.nan_to_num(evaluate(mean, self.values), posinf=0, neginf=0)
        )
        start = float(np.round(centre))
        stride = 1.0 if self.above(start) > probability else -1.0
        while (self.above(start + stride) > probability) == (stride > 0):
            start, stride = start + stride, 2 * stride
        return min(start, start + stride), max(start, start + stride)
