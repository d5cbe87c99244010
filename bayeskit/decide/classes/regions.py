"""The decision regions of one scalar observation, and the probability of each under each class."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayeskit.decide.classes.scoring import Scoring
from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.marginals import marginal, single_observation
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.tabulation import tabulate
from bayeskit.decide.laws.terms import Function, Observation
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values

_FLOOR = 1e-30
_FAR = 16.0 ** np.arange(1, 13)
_NOWHERE = -1


class Region(NamedTuple):
    """An interval on which one class is decided."""

    label: Hashable
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Line:
    """A classifier of one scalar, at one set of values."""

    scoring: Scoring
    values: Values

    @classmethod
    def of(cls, scoring: Scoring, values: Values) -> "Line | None":
        """The classifier of the observation or of its one sufficient statistic, if there is one."""
        alternatives = scoring.alternatives
        joints = single_observation(alternatives.joints)
        if joints is None:
            return None
        if joints != alternatives.joints:
            alternatives = Alternatives(alternatives.labels, tuple(j.declaration for j in joints), joints)
        names = [name for name in (*alternatives.symbols, *scoring.stakes.symbols) if name in values]
        own = alternatives.design_values({name: values[name] for name in names}, scoring.stakes.symbols)
        return cls(Scoring(alternatives, scoring.stakes), own)

    def regions(self) -> list[Region]:
        """The regions from left to right. On the integers, both ends belong to the region."""
        labels = self.scoring.stakes.labels
        return [Region(labels[k], lower, upper) for k, lower, upper in self._runs if k != _NOWHERE]

    def confusion(self) -> Array:
        """P(decision | class)."""
        ends = tuple(end for _, *both in self._runs for end in both if np.isfinite(end))
        table = np.zeros((len(self._observations),) * 2)
        for row, own in zip(table, self._observations, strict=True):
            # The function is constant between the landmarks, so its law has one atom for each decision.
            regions = replace(own, value=self._region_of, landmarks=own.landmarks + ends)
            for floor in (_FLOOR, 1e-290):
                atoms = tabulate(regions, floor).atoms
                row[:] = np.bincount(atoms.values.astype(int).clip(0), np.exp(atoms.log_masses), len(row))
                if row.sum() - row.max() > 1e10 * floor:
                    break
        return table

    def extent(self, tail: float) -> tuple[float, float]:
        """An interval that holds all but a small part of each class."""
        laws = [SumLaw.of([(own, 1)]) for own in self._observations]
        return min(-law.times(-1).level(tail) for law in laws), max(law.level(tail) for law in laws)

    def grid(self, count: int, tail: float) -> tuple[Array, bool]:
        """About so many possible values across the extent, and whether they have masses."""
        if self._observations[0].log_density is None:
            return self._spikes, True
        if self._continuous and len(self._spikes):
            raise ModelError("the observation has both a density and point masses, which share no scale.")
        points = np.linspace(*self.extent(tail), count)
        points = points[1:-1] if self._continuous else np.union1d(points.round(), self._spikes)
        return points[self._choice(points) != _NOWHERE], not self._continuous

    @cached_property
    def _observations(self) -> list[Observation]:
        joints = self.scoring.alternatives.joints
        return [marginal(joint, self.values, np.positive, joints) for joint in joints]

    @property
    def _continuous(self) -> bool:
        return self._observations[0].log_density is not None and not self._observations[0].lattice

    def _at(self, x: Array) -> Values:
        (name,) = self.scoring.alternatives.observed
        return replace(self.values.with_({name: x}), shape=x.shape)

    def _choice(self, x: Array) -> Array:
        inside = np.any([(own.lower <= x) & (x <= own.upper) for own in self._observations], axis=0)
        choice = np.full(x.shape, np.nan)
        if inside.any():
            at = self._at(x[inside])
            choice[inside] = self.scoring.choice(at, 0.0) if self._continuous else self.scoring.choice(at)
        return np.nan_to_num(choice, nan=_NOWHERE)

    def _region_of(self, x: Array) -> Array:
        choices, lowers, _ = np.array(self._runs).T
        found = choices[(np.searchsorted(lowers, x, side="right") - 1).clip(0)]
        spikes = np.isin(x, self._spikes)
        found[spikes] = self._choice(x[spikes])
        return found

    @cached_property
    def _spikes(self) -> Array:
        return np.unique([at for own in self._observations for at, _ in own.spikes])

    def _preference(self, gaps: Array, x: Array) -> Array:
        """The log of what one decision stands to lose against another, over what it stands to gain."""
        logs = self.scoring.log_probabilities(self._at(x)).T
        with np.errstate(invalid="ignore"):
            lose, gain = (
                np.logaddexp.reduce(logs[..., each > 0] + np.log(each[each > 0]), axis=-1).T
                for each in (gaps, -gaps)
            )
            return np.fmax(lose - gain, -np.inf)

    def _samples(self) -> Array:
        """Points between which no two decisions change places more than once."""
        if self._observations[0].log_density is None:
            return self._spikes
        costs = self.scoring.stakes.numbers(self.values)[1]
        points = [np.array([own.lower, own.upper, *own.landmarks]) for own in self._observations]
        for j, k in combinations(range(len(costs)), 2):
            gaps = costs[:, j] - costs[:, k]
            for own in (own for own, gap in zip(self._observations, gaps, strict=True) if gap):
                function: Function = partial(self._preference, gaps) if self._continuous else np.positive
                term = tabulate(replace(own, value=function, noise=max(own.noise, 1e-11)), _FLOOR)
                points.append(term.panels.ravel() if self._continuous else term.atoms.values)
        x = np.concatenate(points)
        x = np.unique(x[np.isfinite(x)])
        x = np.union1d(x, [x[0] - (np.ptp(x) or 1) * _FAR, x[-1] + (np.ptp(x) or 1) * _FAR])
        if self._continuous:
            # At a landmark a formula may be undefined, or have a value of its own.
            hair = np.diff(x) * 2.0**-44
            return np.union1d(np.nextafter(x[:-1] + hair, np.inf), np.nextafter(x[1:] - hair, -np.inf))
        return np.unique(x.round())

    @cached_property
    def _runs(self) -> list[tuple[int, float, float]]:
        x = self._samples()
        choices = self._choice(x)
        lattice, dense = self._observations[0].lattice, self._observations[0].log_density is not None
        while dense:
            gaps = np.flatnonzero(choices[:-1] != choices[1:])
            left, right = x[gaps], x[gaps + 1]
            fresh = np.linspace(left, right, 33)[:, right - left > 1e-17 * self._span]
            fresh = np.setdiff1d(fresh.round() if lattice else fresh, np.append(x, self._spikes))
            if not len(fresh):
                break
            order = np.argsort(np.append(x, fresh))
            x, choices = np.append(x, fresh)[order], np.append(choices, self._choice(fresh))[order]
        starts = np.flatnonzero(np.append(True, choices[:-1] != choices[1:]))
        lowers, uppers = x[starts], np.append(x[starts[1:] - 1], x[-1])
        if self._continuous:
            cuts = [self._tidied(a, b) for a, b in zip(uppers[:-1], lowers[1:], strict=True)]
            lowers[1:] = uppers[:-1] = cuts
        if dense:
            lowers[0], uppers[-1] = -np.inf, np.inf
        runs = zip(choices[starts].astype(int).tolist(), lowers.tolist(), uppers.tolist(), strict=True)
        return [run for run in runs if run[1] < run[2] or not self._continuous]

    @cached_property
    def _span(self) -> float:
        return float(np.ptp(self.extent(0.25)))

    def _tidied(self, left: float, right: float) -> float:
        """A boundary known to lie between two near points: the landmark that is there, if there is one."""
        marks = np.array(
            [0, *(m for own in self._observations for m in (own.lower, own.upper, *own.landmarks))]
        )
        near = marks[np.abs(marks - left) <= right - left + 1e-15 * self._span]
        return float(near[0]) if len(near) else right
