"""The receiver operating characteristic: power against size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Eq, Float

from bayeskit.decide.cuts import Cut, neyman_pearson_cut
from bayeskit.decide.laws import SumLaw
from bayeskit.decide.ratio_steps import POWER, SIZE, hypotheses_step, values_steps
from bayeskit.decide.rule import Problem
from bayeskit.errors import DataError
from bayeskit.evaluate.values import as_number
from bayeskit.render import Worked
from bayeskit.symbolic.steps import Step, chain, label, step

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

    @property
    def size(self) -> Any:
        """Sizes from 0 to 1, with the corners that atoms put in the curve."""
        return self._curve[0]

    @property
    def power(self) -> Any:
        """The power at each of those sizes."""
        return self._curve[1]

    def power_at(self, sizes: Any, /) -> Any:
        """The power at any sizes."""
        powers = [
            self._cut(size).rejection(self._problem.law(1)) for size in probabilities("size", sizes).flat
        ]
        return as_number(np.reshape(powers, np.shape(sizes)))

    @cached_property
    def area(self) -> float:
        """The area under the curve: the chance that data from H1 have a higher ratio than data from H0."""
        null, other = (self._problem.law(which).as_sum() for which in (0, 1))
        difference = SumLaw(other.terms + null.negated().terms)
        sign = self._problem.pair.direction(self._problem.values)
        return Cut(sign, 0.0, difference.tolerance, 0.5).rejection(difference)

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

    def _cut(self, size: float) -> Cut:
        problem = self._problem
        return neyman_pearson_cut(problem.law(0), problem.pair.direction(problem.values), size)

    @cached_property
    def _curve(self) -> Any:
        cuts = list(map(self._cut, _SIZES))
        corners = {
            cut._replace(chance=chance) for cut in cuts for chance in ((0.0, 1.0) if cut.band else (0.0,))
        }
        corners.add(Cut(cuts[0].sign, np.inf, chance=1.0))
        points = [[cut.rejection(self._problem.law(which)) for which in (0, 1)] for cut in corners]
        return np.maximum.accumulate(np.unique([[0, 0], *points, [1, 1]], axis=0)).T


def probabilities(name: str, given: Any) -> Any:
    """An argument that must lie strictly between 0 and 1, as an array."""
    from bayeskit.evaluate.keywords import as_numbers

    numbers = np.asarray(as_numbers(name, given), dtype=float)
    if not ((numbers > 0) & (numbers < 1)).all():
        raise DataError(f"the {name} is {given}, but it must lie strictly between 0 and 1.")
    return numbers
