"""The receiver operating characteristic: power against size."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Eq, Float

from bayeskit import ConvergenceError
from bayeskit.decide.evaluation import Array, probabilities
from bayeskit.decide.hypotheses.narrative import POWER, SIZE, hypotheses_step, values_steps
from bayeskit.decide.laws.family import FamilyLaw
from bayeskit.decide.laws.law import StatisticLaw
from bayeskit.decide.laws.sums import RTOL, SumLaw
from bayeskit.decide.rules.cuts import Cut
from bayeskit.decide.rules.problem import Problem
from bayeskit.evaluate.containers import Layout, keeps_containers
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic.steps import Step, chain, label, step

_SLIVER = 1e-10  # the sizes at either end whose share of the area needs no care
_TAIL = np.geomspace(1e-6, 0.01, 17)[:-1]
_SIZES = np.concatenate([_TAIL, np.linspace(0.01, 0.99, 50), 1 - _TAIL[:7:-2]])


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Worked):
    """The power of the Neyman–Pearson rule of every size.

    Examples
    --------
    >>> from bayeskit.decide import LikelihoodRatioTest
    >>> roc = LikelihoodRatioTest("y ~ Exponential(rate=3)", "y ~ Exponential(rate=1)").roc()
    >>> round(roc.area, 6), round(roc.power_at(0.001), 6)
    (0.75, 0.1)
    """

    _problem: Problem
    _parameters: dict[str, Any]
    _settings: Options = field(default_factory=current)

    _layout = Layout({0: ()})

    @property
    def size(self) -> Any:
        """Sizes from 0 to 1, with the corners that atoms put in the curve."""
        return self._curve[0]

    @property
    def power(self) -> Any:
        """The power at each of those sizes."""
        return self._curve[1]

    @keeps_containers
    def power_at(self, sizes: Any, /) -> Any:
        """The power at any sizes."""
        sizes = probabilities("size", sizes)
        problem = self._problem.repeated(sizes.shape)
        with self._settings.in_force():
            return problem.chance(problem.neyman_pearson(sizes), 1, 1)

    @cached_property
    def area(self) -> float:
        """The area under the curve: the chance that data from H1 have a higher ratio than data from H0."""
        problem = self._problem
        with self._settings.in_force():
            sign = problem.pair.direction(problem.values)
            null, other = laws = problem.law(0), problem.law(1)
            if isinstance(null, FamilyLaw) and isinstance(other, FamilyLaw):
                area_of = _area_of_counts if null.law.lattice else _area_of_densities
                return area_of(null.times(sign), other.times(sign))
            first, second = (
                law if isinstance(law, SumLaw) else problem.pair.tabulated(which, problem.values)
                for which, law in enumerate(laws)
            )
            difference = SumLaw(second.terms + first.times(-1).terms)
            return float(Cut(sign, 0.0, difference.tolerance, 0.5).probability(difference))

    title = "Receiver operating characteristic"

    @property
    def steps(self) -> tuple[Step, ...]:
        """The hypotheses, a few points of the curve, and its area."""
        points = (
            chain(POWER, "approx", Float(self.power_at(size)), where=[Eq(SIZE, Float(size), evaluate=False)])
            for size in (0.001, 0.01, 0.1)
        )
        return (
            hypotheses_step(self._problem.pair.declarations),
            *values_steps(self._parameters),
            step("power", "The most powerful rules achieve", *points),
            step("power", "The area under the curve is", chain(label("AUC"), "approx", Float(self.area))),
        )

    def __repr__(self) -> str:
        return f"an ROC curve with area {self.area:.6g}"

    @cached_property
    def _curve(self) -> Array:
        with self._settings.in_force():
            problem = self._problem.repeated(_SIZES.shape)
            sign, levels, bands, _ = problem.neyman_pearson(_SIZES, exactly=False)
            # An atom has a corner on either side. Data that only H1 allows lift the start of the curve.
            corners = {(level, band, 0.0) for level, band in zip(levels, bands, strict=True)}
            corners |= {(level, band, 1.0) for level, band, _ in corners if band} | {(np.inf, 0.0, 1.0)}
            cut, problem = Cut(sign, *np.array(sorted(corners)).T), problem.repeated((len(corners),))
            points = np.column_stack([problem.chance(cut, true, 1) for true in (0, 1)])
        return np.maximum.accumulate(np.unique([[0, 0], *points, [1, 1]], axis=0)).T


def _area_of_densities(null: StatisticLaw, other: StatisticLaw) -> float:
    from scipy.integrate import tanhsinh

    def power(size: Array) -> Array:
        level = null.level(size)
        if np.abs(null.above(level) - size).max() > RTOL:
            raise ConvergenceError("doubles cannot place the thresholds of this curve. Simulate its area.")
        return other.above(level)

    found = tanhsinh(power, _SLIVER, 1 - _SLIVER, rtol=1e-10, minlevel=4)
    if not found.error < RTOL / 10:
        raise ConvergenceError("the area under this curve did not settle to six digits.")
    return float(found.integral + _SLIVER * (power(np.array(_SLIVER)) + 1))


def _area_of_counts(null: StatisticLaw, other: StatisticLaw) -> float:
    """The curve is straight between its corners, and those that lie very close together need no visit."""

    def corners(levels: Array) -> Array:
        return np.array([levels, null.above(levels), other.above(levels)])

    curve = corners(np.array([np.inf, null.level(_SLIVER), null.level(1 - _SLIVER) - 1, -np.inf]))
    while True:
        falls, widths, heights = np.abs(np.diff(curve))
        gaps = np.flatnonzero((falls > 1 + 1e-15 * np.abs(curve[0, 1:])) & (widths * heights > 10 * _SLIVER))
        if not len(gaps):
            return float(np.trapezoid(curve[2], curve[1]))
        curve = np.insert(curve, gaps + 1, corners((curve[0, gaps] + curve[0, gaps + 1]) // 2), axis=1)
