"""Two hypotheses at the values of a call: where to cut their statistic, and how often a cut errs."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sympy import S

from bayeskit import ConvergenceError
from bayeskit.decide.evaluation import Array, in_parts, part_of, require
from bayeskit.decide.hypotheses.pair import VALUE, Pair
from bayeskit.decide.laws.family import FamilyLaw
from bayeskit.decide.laws.law import StatisticLaw
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.rules.cuts import TIE, Cut, neyman_pearson_cut
from bayeskit.evaluate.values import Values, as_number
from bayeskit.notation.declaration import name_of


@dataclass(frozen=True, eq=False)
class Problem:
    """One problem or a batch of them. A family's law serves many at once, and a table serves them in turn."""

    pair: Pair
    values: Values
    # The last table under each hypothesis, by its place in the batch. Keeping all would take megabytes each.
    _tables: dict[int, tuple[int, SumLaw]] = field(default_factory=dict)

    @classmethod
    def of(cls, pair: Pair, values: Values) -> "Problem":
        """A problem to keep. It copies the values, which may be changed before a power is asked for."""
        return cls(pair, replace(values, known=deepcopy(values.known)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.pair, self.values)

    def repeated(self, shape: tuple[int, ...]) -> "Problem":
        """One problem as a batch, for an array of sizes or cuts."""
        return replace(self, values=replace(self.values, shape=shape))

    def neyman_pearson(self, size: Any, exactly: bool = True) -> Cut:
        """The most powerful cut of a given size. Unless ``exactly``, the nearest double will do."""
        shape, sign = self.values.shape, self.pair.direction(self.values)
        level, band, chance = np.empty(shape), np.empty(shape), np.empty(shape)

        def work(at: Any, law: StatisticLaw) -> None:
            wanted = part_of(size, shape, at)
            cut = neyman_pearson_cut(law, part_of(sign, shape, at), wanted)
            if exactly and not law.tolerance and np.any(abs(cut.probability(law) - wanted) > 1e-6 * wanted):
                raise ConvergenceError(
                    "no double lies near enough to the threshold to give that size to six digits. "
                    "Measure the data from the value at which they crowd, or on a log scale."
                )
            _, level[at], band[at], chance[at] = cut

        self._with_laws(0, work)
        return Cut(sign, *map(as_number, (level, band, chance)))

    def bayes(self, log_ratio: Any, tie: float) -> tuple["Problem", Cut]:
        """The cut at a value of the log ratio, and the problem whose statistic it is on."""
        pair, values = self.pair, self.values
        require("a Bayes rule", values, pair.link.ratio.xreplace({VALUE: S.One}), pair.link.slope)
        if (level := pair.statistic_at(log_ratio, values)) is None:
            pair, level = pair.plain, log_ratio
        sign, band = pair.direction(values), np.minimum(TIE * (1 + abs(level)), 1e-4 + 1e-14 * abs(level))
        band = 0.0 if pair.smooth else np.where(np.isinf(level), 0.0, band)
        return Problem(pair, values), Cut(sign, sign * level, band, tie)

    def chance(self, cut: Cut, true: int, decided: int) -> Any:
        """The probability of a decision under a hypothesis."""
        result = np.empty(self.values.shape)

        def work(at: Any, law: StatisticLaw) -> None:
            result[at] = cut.part(result.shape, at).probability(law, decided)

        self._with_laws(true, work)
        return as_number(result)

    def table(self, cut: Cut) -> Array:
        """The probability of each decision, with a row for each true hypothesis, after the batch's axes."""
        chances = [[self.chance(cut, true, decided) for decided in (0, 1)] for true in (0, 1)]
        return np.moveaxis(np.array(chances), (0, 1), (-2, -1))

    def mean_cost(self, cut: Cut, priors: Array, costs: Array) -> Any:
        """The mean of some costs, which are indexed by the truth and the decision."""
        total = np.zeros(self.values.shape)
        for true, decided in np.ndindex(2, 2):
            if np.any(stake := priors[true] * costs[true, decided]):
                total += stake * self.chance(cut, true, decided)
        return as_number(total)

    def law(self, which: int) -> StatisticLaw:
        """The law of the statistic under H0 or H1, for one problem."""
        family = self._family(which)
        return self._table(which, 0, ()) if family is None else FamilyLaw(family, self.values)

    def _family(self, which: int) -> Any:
        require(("the size", "the power")[which], self.values, *self.pair.law_needs[which])
        return self.pair.family(which)

    def _with_laws(self, which: int, work: Callable[[Any, StatisticLaw], None]) -> None:
        """Call ``work(place, law)`` until the batch is covered."""
        values, family = self.values, self._family(which)
        if family is not None:
            return in_parts(lambda at, part: work(at, FamilyLaw(family, part)), values)
        # Problems that differ only in what the law does not depend on, such as the size, share a table.
        shapes = [
            (np.shape(values[n]), len(values.axes.get(n, ())))
            for n in map(name_of, self.pair.law_needs[which])
        ]
        distinct = np.broadcast_shapes(*(shape[: len(shape) - own] for shape, own in shapes))
        tables = np.broadcast_to(np.arange(math.prod(distinct)).reshape(distinct), values.shape)
        for at in sorted(np.ndindex(values.shape), key=tables.__getitem__):
            work(at, self._table(which, int(tables[at]), at))
        return None

    def _table(self, which: int, number: int, at: tuple[int, ...]) -> SumLaw:
        kept = self._tables.get(which)
        if kept is None or kept[0] != number:
            kept = self._tables[which] = number, self.pair.tabulated(which, self.values.row(at))
        return kept[1]
