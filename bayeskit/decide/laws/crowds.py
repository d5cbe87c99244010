"""Sums with more atoms than can be listed: the heavier ones as two short lists, and how heavy any can be."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms

_MOST_IN_A_HALF = 600_000
_MOST_KINDS = 40
_LIGHTEST = -30  # the log of a mass that is not worth listing
_TRIAL_PAIRS = 3_000_000

Addends = Sequence[tuple[Atoms, int]]


@dataclass(frozen=True, eq=False)
class Halves:
    """Some atoms of a sum: in each pair of ordered lists, every atom of one plus every atom of the other."""

    pairs: tuple[tuple[Atoms, Atoms], ...]
    tilt: float

    @classmethod
    def of(cls, addends: Addends, tilt: float) -> "Halves":
        """The heavier atoms of a sum of tilted terms, each repeated some number of times."""
        from scipy.stats import poisson

        (atoms, count), *others = addends
        kinds = atoms.heaviest(_MOST_KINDS)
        if others or count * (atoms.mass - kinds.mass) > 0.1:
            parts: Iterator[_Tally] = (_Tally(each, np.zeros(len(each), int)) for each in _copies(addends))
            count, scale = 0, 0.0
        else:
            # How often each value occurs is an independent Poisson count, given that the counts total N.
            # Sharing out the values, and not the observations, halves the dimension of each list.
            parts, scale = _occurrences(kinds, count), poisson.logpmf(count, count)
            scale += count * (1 - kinds.mass)
        halves = [_Tally(Atoms.zero(), np.zeros(1, int))] * 2
        for part in parts:
            short, long = sorted(halves, key=lambda half: len(half.atoms))
            halves = [short.plus(part), long]
            if halves[0].atoms.mass < 0.5:
                return cls((), tilt)
        first, second = halves
        shares = np.intersect1d(first.counts, count - second.counts)
        return cls(tuple((first.having(n).tilted(0, scale), second.having(count - n)) for n in shares), tilt)

    @cached_property
    def mass(self) -> float:
        """The total of the tilted masses."""
        return sum(first.mass * second.mass for first, second in self.pairs)

    def above(self, level: float, log_total: float) -> float:
        """The mass beyond a level once the tilt, whose total had the given log, is undone."""
        total = 0.0
        for (first, second), tails in zip(self.pairs, self._log_tails, strict=True):
            beyond = tails[np.searchsorted(second.values, level - first.values, side="right")]
            total += np.exp(first.log_masses - self.tilt * first.values + beyond + log_total).sum()
        return total

    @cached_property
    def _log_tails(self) -> list[Array]:
        plain = (second.tilted(-self.tilt, 0).log_masses for _, second in self.pairs)
        return [np.append(np.logaddexp.accumulate(each[::-1])[::-1], -np.inf) for each in plain]


def heaviest_mass(addends: Addends, tolerance: float) -> float:
    """About the greatest mass of any atom of a sum, erring high.

    It falls as a power of the number of terms, and that power only grows. So it is read off the first few.
    """
    addends = sorted((each for each in addends if len(each[0]) > 1), key=lambda e: -e[0].log_masses.max())
    total, peaks, work = Atoms.zero(), [0.0], 0
    for atoms in _copies(addends):
        likely = atoms.pruned(8).heaviest(700)
        work += 1000 + len(total) * len(likely)
        if work > _TRIAL_PAIRS:
            break
        total = total.outer(likely).merged(tolerance).pruned(8)
        peaks.append(total.log_masses.max())
    done, count = len(peaks) - 1, sum(count for _, count in addends)
    if done < 2:
        return float(np.exp(peaks[-1]))
    earlier = 2 * done // 3
    power = (peaks[done] - peaks[earlier]) / np.log(done / earlier)
    return float(np.exp(peaks[done] + power * np.log(count / done)))


class _Tally(NamedTuple):
    """Atoms, and how many observations make up each."""

    atoms: Atoms
    counts: Array

    def plus(self, other: "_Tally") -> "_Tally":
        """The heavier sums of one atom from each."""
        ours, theirs = self.atoms.heavy_pairs(other.atoms, _LIGHTEST, _MOST_IN_A_HALF)
        return _Tally(self.atoms.paired(other.atoms, ours, theirs), self.counts[ours] + other.counts[theirs])

    def having(self, count: int) -> Atoms:
        """The atoms of so many observations, in order."""
        return self.atoms.where(self.counts == count).merged(0.0)


def _copies(addends: Addends) -> Iterable[Atoms]:
    return chain.from_iterable(repeat(atoms, count) for atoms, count in addends)


def _occurrences(kinds: Atoms, count: int) -> Iterator[_Tally]:
    from scipy.stats import poisson

    for value, mean in zip(kinds.values, count * np.exp(kinds.log_masses), strict=True):
        reach = 9 * mean**0.5 + 20
        times = np.arange(max(int(mean - reach), 0), min(int(mean + reach), count) + 1)
        yield _Tally(Atoms(value * times, poisson.logpmf(times, mean)), times)
