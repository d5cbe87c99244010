"""The law of a sum of independent terms, from their tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeskit.decide.laws.inversion import Estimate, UpperTail
from bayeskit.decide.laws.law import StatisticLaw
from bayeskit.decide.laws.tabulation import tabulate
from bayeskit.decide.laws.terms import Observation, Term
from bayeskit.errors import ConvergenceError

RTOL = 1e-7
_FLOOR, _DEEPEST = 1e-30, 1e-290


@dataclass(frozen=True, eq=False)
class SumLaw(StatisticLaw):
    """The law of a sum of independent terms, each repeated some number of times."""

    terms: tuple[tuple[Term, int], ...]
    floor: float = _FLOOR

    @classmethod
    def of(cls, parts: list[tuple[Observation, int]], floor: float = _FLOOR) -> "SumLaw":
        """The law of the sum of a function of each observation."""
        return cls(tuple((tabulate(part, floor, blur=True), count) for part, count in parts), floor)

    @property
    def tolerance(self) -> float:
        return 1e-9 * self._tail.size

    def times(self, sign: int) -> "SumLaw":
        return self if sign > 0 else self._opposite

    def has_atom_at(self, level: float, probability: float) -> bool:
        def within(band: float) -> float:
            return self.above(level - band) - self.above(level + band)

        # A density steep enough that doubles cannot place the level is treated as an atom too.
        if np.isinf(level) or (tied := within(self.tolerance)) >= 0.1 * probability:
            return True
        return tied > 1e-8 * probability and within(self.tolerance / 100) > tied / 2

    def above(self, t: float) -> float:
        if t == np.inf:
            return 0.0
        probability = self._above(t := float(t))
        return self._deeper.above(t) if self._too_small(probability) else probability

    def level(self, probability: float) -> float:
        from scipy.optimize import brentq

        if self._too_small(probability):
            return self._deeper.level(probability)
        low, high = self._infinite
        if not high < probability < 1 - low:
            return np.inf if probability <= high else -np.inf

        top = self._tail.greatest
        if top - self.tolerance <= self._tail.beyond(np.log(probability - high)) and (
            self._above(top - self.tolerance / 2, probability) > probability
        ):
            return top

        def excess(t: float) -> float:
            return float(np.log(max(self._above(t, probability) / probability, 1e-9))) or -1e-300

        upper = self._tail.beyond(np.log(probability - high) - 1) + self.tolerance
        lower = -self._opposite._tail.beyond(np.log1p(-low - probability) - 1) - self.tolerance
        # Chernoff's bracket can be vast on a heavy side, and each distant trial needs a window of its own.
        vast = 1e6 * self._tail.size
        if upper < vast and (probability < 0.1 or upper < -lower):
            start, stride = upper, -self._stride(upper)
        elif -lower < vast:
            start, stride = lower, self._opposite._stride(-lower)
        else:
            start, stride = 0.0, np.sign(excess(0.0)) * self._tail.size
        while (excess(end := float(np.clip(start + stride, lower, upper))) > 0) == (stride > 0):
            if end in (lower, upper):
                raise ConvergenceError(f"no threshold with a tail of {probability:g} could be found.")
            start, stride = end, 2 * stride
        return brentq(excess, start, end, xtol=1e-7 * self.tolerance, rtol=1e-15, maxiter=500)

    def _stride(self, t: float) -> float:
        """About the distance over which the tail falls by a few nats."""
        inner = self._tail.beyond(max(self._tail.log_bound(t - 2 * self.tolerance), -700) + 2)
        return float(np.clip(t - inner, 4 * self.tolerance, self._tail.size))

    def _too_small(self, probability: float) -> bool:
        """Whether the mass left out of the tables could matter, in which case deeper tables are needed."""
        if probability * RTOL >= sum(count * (term.lost - self.floor) for term, count in self.terms):
            return self.floor > _DEEPEST and probability * RTOL < 1e3 * self.floor * self._count
        if not probability:
            return False
        raise ConvergenceError(
            f"the observations cannot be tabulated finely enough for a tail of {probability:g}."
        )

    @cached_property
    def _deeper(self) -> "SumLaw":
        return self.of([(term.observation, count) for term, count in self.terms], _DEEPEST)

    @cached_property
    def _opposite(self) -> "SumLaw":
        opposite = replace(self, terms=tuple((term.negated(), n) for term, n in self.terms))
        opposite.__dict__["_opposite"] = self
        return opposite

    @cached_property
    def _tail(self) -> UpperTail:
        return UpperTail(self.terms)

    @cached_property
    def _count(self) -> int:
        return sum(count for _, count in self.terms)

    @cached_property
    def _infinite(self) -> tuple[float, float]:
        """The masses at minus and plus infinity. Under one hypothesis a log ratio has only one of them."""
        with np.errstate(divide="ignore"):
            never = np.sum([n * np.log1p(-np.minimum(term.infinite, 1)) for term, n in self.terms], axis=0)
        return float(-np.expm1(never[0])), float(-np.expm1(never[1]))

    def _above(self, t: float, target: float | None = None) -> float:
        """P(sum > t), or just enough of its digits to tell it from a target."""
        low, high = self._infinite
        if np.isinf(t):
            return 0.0 if t > 0 else 1 - low
        if not all(term.points[0].size for term, _ in self.terms):
            return high
        if self._count == 1:
            return min(high + self.terms[0][0].above(t), 1.0)
        for value, error in self._estimates(t):
            if error <= RTOL * value or (target is not None and 10 * error < abs(value - target)):
                return float(np.clip(value, 0, 1))
        raise ConvergenceError(
            f"the law of the log ratio is too irregular near {t:.9g} for six digits to be vouched for. "
            "Simulate the rule."
        )

    def _estimates(self, t: float) -> Iterator[Estimate]:
        """Estimates from the tail itself or from its complement, starting with the more promising."""
        low, high = self._infinite
        upper, lower = self._tail, self._opposite._tail
        # The complement of "above t" includes t itself.
        t_below = np.nextafter(-t, -np.inf)
        rare, common = upper.log_bound(t), lower.log_bound(t_below)
        if common < -30 and low < 0.5:
            yield Estimate(1 - low, np.exp(common))
        routes = [
            (Estimate(high + value, error) for value, error in upper.estimates(t)),
            (Estimate(1 - low - value, error + 1e-15) for value, error in lower.estimates(t_below)),
        ]
        if common < -9 or (rare > -9 and lower.window(t_below).period < upper.window(t).period):
            routes.reverse()
        failures = []
        for route in routes:
            try:
                yield from route
            except ConvergenceError as error:
                failures.append(error)
        if failures:
            raise failures[0]
