"""A sum of independent terms under an exponential tilt: its atoms, and the spectrum of the rest."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.crowds import Halves, heaviest_mass
from bayeskit.decide.laws.ripples import Ripples
from bayeskit.decide.laws.terms import Term
from bayeskit.errors import ConvergenceError

_TAYLOR_TERMS = 20


@dataclass(frozen=True, eq=False)
class TiltedSum:
    """The law of ``S - centre`` times ``exp(tilt * (S - centre) - log_total)``, which totals about one.

    Each term is measured from its heaviest value, or a steep tilt would multiply its rounding error.
    """

    terms: tuple[tuple[Term, int], ...]
    tilt: float
    tolerance: float
    crowded: bool = False  # the atoms are already known to be too many

    @property
    def centre(self) -> float:
        """The sum of the terms' heaviest values."""
        return sum(count * centre for (_, count), (centre, _) in zip(self.terms, self._frames, strict=True))

    @property
    def log_total(self) -> float:
        """The cumulant function of ``S - centre``."""
        return sum(count * total for (_, count), (_, total) in zip(self.terms, self._frames, strict=True))

    @cached_property
    def listed(self) -> Atoms | None:
        """The atoms of the sum, or None if they are too many."""
        if np.prod([atoms.mass**count for atoms, count in self._addends]) < 1e-18:
            return Atoms(np.empty(0), np.empty(0))
        if self.crowded:
            return None
        try:
            sums = (atoms.repeated(count, self.tolerance) for atoms, count in self._addends)
            return reduce(lambda total, own: total.plus(own, self.tolerance), sums)
        except ConvergenceError:
            return None

    @cached_property
    def halves(self) -> Halves:
        """The heavier atoms, where they are too many for one list."""
        return Halves.of(self._addends, self.tilt)

    @cached_property
    def grain(self) -> float:
        """About the mass of the heaviest atom that is not listed."""
        return heaviest_mass(self._addends, self.tolerance) if self.listed is None else 0.0

    @cached_property
    def ripples(self) -> Ripples:
        """What the atoms that are not listed add to the tail where they bunch."""
        return Ripples.of(self._addends) if self.listed is None else Ripples(np.empty(0), np.empty(0))

    def has_atom_at(self, t: float, within: float) -> bool:
        """Whether one of the listed atoms of S lies at a level."""
        return self.listed is not None and bool(
            (np.abs(self.listed.values + self.centre - t) <= within).any()
        )

    def spectrum(self, period: float, count: int, halved: bool) -> Array:
        """The characteristic function at multiples of 2π/period, less that of the list or of the halves."""

        def transformed(atoms: Atoms) -> Array:
            return _transform(atoms.values / period, np.exp(atoms.log_masses), count)

        step = 12 / np.hypot(self.tilt, 2 * np.pi * count / period)
        whole, atomic = np.ones(count, complex), np.full(count, complex(bool(self.listed)))
        for (term, copies), (centre, total), atoms in zip(self.terms, self._frames, self._atoms, strict=True):
            reach = term.cloud[1].max(axis=1) + self.tilt * (term.ends.max(axis=1) - centre) - total
            g, log_weights = (part.ravel() for part in term.refined(reach > -45 - np.log(copies), step).cloud)
            weights = np.exp(log_weights + self.tilt * (g - centre) - total)
            of_atoms = transformed(atoms)
            of_term = of_atoms + _transform((g - centre) / period, weights, count)
            if not abs(of_term[0] - 1) * copies < 1:
                raise ConvergenceError("the threshold lies too near the end of the log ratio's range.")
            whole *= of_term**copies
            atomic *= of_atoms**copies if self.listed else 0
        for first, second in self.halves.pairs if halved else ():
            atomic += transformed(first) * transformed(second)
        return whole - atomic

    @property
    def _addends(self) -> list[tuple[Atoms, int]]:
        return [(atoms, count) for atoms, (_, count) in zip(self._atoms, self.terms, strict=True)]

    @cached_property
    def _frames(self) -> list[tuple[float, float]]:
        """Each term's heaviest value, and the log of its tilted total when measured from there."""
        frames = []
        for term, _ in self.terms:
            g, log_weights = term.points
            centre = g[np.argmax(log_weights + self.tilt * g)]
            frames.append((float(centre), float(term.cumulants(np.array([self.tilt]), centre)[0])))
        return frames

    @cached_property
    def _atoms(self) -> list[Atoms]:
        return [
            Atoms(term.atoms.values - centre, term.atoms.log_masses).tilted(self.tilt, total)
            for (term, _), (centre, total) in zip(self.terms, self._frames, strict=True)
        ]


def _transform(turns: Array, weights: Array, count: int) -> Array:
    """``Σ weights · exp(2πi k turns)`` for each k below ``count``, by FFTs and a series in the offsets."""
    total = np.zeros(count, complex)
    if not len(turns):
        return total
    places = turns * (2 * count)
    nearest = places.round()
    cells, offsets = (nearest % (2 * count)).astype(np.intp), places - nearest
    factor, angles = np.ones(count, complex), 1j * np.pi / count * np.arange(count)
    for order in range(1, _TAYLOR_TERMS + 1):
        total += factor * np.fft.rfft(np.bincount(cells, weights, 2 * count))[:count].conj()
        weights, factor = weights * offsets, factor * angles / order
    return total
