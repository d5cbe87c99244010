"""Finitely many values with masses, and sums of independent copies of them."""

from dataclasses import dataclass

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.errors import ConvergenceError

_NEGLIGIBLE = 40  # atoms this many nats below the heaviest are dropped from a sum
_MOST_PAIRS = 3_000_000
_MOST_WORK = 20_000_000
_MOST_ON_A_LATTICE = 200_000
_TOO_MANY = "the log ratio takes too many separate values to be listed."


@dataclass(frozen=True, eq=False)
class Atoms:
    """Values, and the logs of their masses."""

    values: Array
    log_masses: Array

    @classmethod
    def zero(cls) -> "Atoms":
        """The law of an empty sum."""
        return cls(np.zeros(1), np.zeros(1))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def mass(self) -> float:
        """The total of the masses."""
        return float(np.exp(self.log_masses).sum())

    def above(self, level: float) -> float:
        """The mass of the values greater than a level."""
        return float(np.exp(self.log_masses[self.values > level]).sum())

    def where(self, keep: Array) -> "Atoms":
        """Some of the atoms."""
        return Atoms(self.values[keep], self.log_masses[keep])

    def pruned(self, nats: float = _NEGLIGIBLE) -> "Atoms":
        """Without the atoms that are so much lighter than the heaviest."""
        return self.where(self.log_masses > self.log_masses.max(initial=-np.inf) - nats)

    def heaviest(self, count: int) -> "Atoms":
        """At most so many atoms, the heaviest first."""
        return self.where(np.argsort(-self.log_masses)[:count])

    def tilted(self, tilt: float, log_total: float) -> "Atoms":
        """Each mass times ``exp(tilt * value - log_total)``."""
        return Atoms(self.values, self.log_masses + tilt * self.values - log_total)

    def merged(self, tolerance: float) -> "Atoms":
        """The atoms in order, with those that differ only by rounding as one, placed at the heaviest."""
        if not len(self):
            return self
        order = np.argsort(self.values, kind="stable")
        values, log_masses = self.values[order], self.log_masses[order]
        opens = np.append(True, np.diff(values) > tolerance)
        starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
        heaviest = np.maximum.reduceat(log_masses, starts)
        totals = heaviest + np.log(np.add.reduceat(np.exp(log_masses - heaviest[group]), starts))
        places = np.maximum.reduceat(np.where(log_masses == heaviest[group], values, -np.inf), starts)
        return Atoms(places, totals)

    def outer(self, other: "Atoms") -> "Atoms":
        """Every sum of one atom from each, with the product of their masses."""
        values = np.add.outer(self.values, other.values).ravel()
        return Atoms(values, np.add.outer(self.log_masses, other.log_masses).ravel())

    def plus(self, other: "Atoms", tolerance: float) -> "Atoms":
        """The law of the sum of two independent variables, without its negligible atoms."""
        first, second = self.pruned(), other.pruned()
        total = first._on_lattice(second, tolerance)
        return (first._likely_sums(second).merged(tolerance) if total is None else total).pruned()

    def heavy_pairs(self, other: "Atoms", least: float, most: int | None = None) -> tuple[Array, Array]:
        """The places of the pairs with a log mass above ``least``, raised to leave ``most`` at most."""
        order = np.argsort(-other.log_masses)
        lightness = -other.log_masses[order]
        counts = np.searchsorted(lightness, self.log_masses - least)
        while most and counts.sum() > most:
            least += max(np.log(counts.sum() / most), 0.5)
            counts = np.searchsorted(lightness, self.log_masses - least)
        if counts.sum() > _MOST_PAIRS:
            raise ConvergenceError(_TOO_MANY)
        ours = np.repeat(np.arange(len(self)), counts)
        return ours, order[np.arange(len(ours)) - np.repeat(np.cumsum(counts) - counts, counts)]

    def paired(self, other: "Atoms", ours: Array, theirs: Array) -> "Atoms":
        """Part of :meth:`outer`."""
        return Atoms(
            self.values[ours] + other.values[theirs], self.log_masses[ours] + other.log_masses[theirs]
        )

    def _likely_sums(self, other: "Atoms") -> "Atoms":
        """:meth:`outer`, without the pairs whose mass is negligible."""
        least = self.log_masses.max(initial=-np.inf) + other.log_masses.max(initial=-np.inf) - _NEGLIGIBLE
        return self.paired(other, *self.heavy_pairs(other, least))

    def repeated(self, count: int, tolerance: float) -> "Atoms":
        """The law of the sum of independent copies."""
        if count == 1:
            return self.pruned()
        half, rest = self.repeated(count // 2, tolerance), count - count // 2
        # Doubling is quickest while the sum stays short, as on a lattice. Otherwise add one term at a time.
        doubling = len(half) ** 2 <= _MOST_PAIRS or half._spacing(tolerance) is not None
        total = half.plus(half, tolerance) if doubling else half
        for left in range(count % 2 if doubling else rest, 0, -1):
            if left * len(total) * len(self.pruned()) > _MOST_WORK:
                raise ConvergenceError(_TOO_MANY)
            total = total.plus(self, tolerance)
        return total

    def _spacing(self, tolerance: float) -> float | None:
        if not 1 < len(self) < _MOST_ON_A_LATTICE or np.ptp(np.diff(self.values)) > tolerance:
            return None
        return float(np.ptp(self.values)) / (len(self) - 1)

    def _on_lattice(self, other: "Atoms", tolerance: float) -> "Atoms | None":
        spacing, its = self._spacing(tolerance), other._spacing(tolerance)
        if spacing is None or its is None or abs(spacing - its) * max(len(self), len(other)) > tolerance:
            return None
        peaks = self.log_masses.max(), other.log_masses.max()
        masses = np.convolve(np.exp(self.log_masses - peaks[0]), np.exp(other.log_masses - peaks[1]))
        values = np.linspace(
            self.values[0] + other.values[0], self.values[-1] + other.values[-1], len(masses)
        )
        return Atoms(values, np.log(masses) + sum(peaks))
