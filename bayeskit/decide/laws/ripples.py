"""Finds where a sum of atoms, too many to list, bunches near a lattice and so cannot pass for a density.

Bunches ``2π/ω`` apart make the characteristic function revive at ω. A revival of height h puts a ripple of
about ``0.8 h / (ω sd)`` on the tail, which an inversion that stops short of ω cannot see.
"""

from typing import NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.crowds import Addends

_FURTHEST = 3e7  # the ω sd beyond which even a full revival does not reach the seventh digit
_MOST_GAPS = 40
_SIDE = 256


class Ripples(NamedTuple):
    """Frequencies at which the characteristic function revives, and the ripple that each puts on the tail."""

    frequencies: Array
    heights: Array

    @classmethod
    def of(cls, addends: Addends) -> "Ripples":
        """The ripples of a sum of tilted terms, each repeated some number of times."""
        # At a revival, the gaps between the heavy atoms of a term are all nearly whole numbers of waves.
        ordered = [(atoms.heaviest(_MOST_GAPS + 1), count) for atoms, count in addends]
        gaps = np.concatenate([atoms.values[1:] - atoms.values[0] for atoms, _ in ordered])
        weights = np.concatenate([count * np.exp(atoms.log_masses[1:]) for atoms, count in ordered])
        heaviest = np.argsort(-weights)[:_MOST_GAPS]
        spread = np.sqrt(sum(count * _variance(atoms) for atoms, count in addends))
        frequencies = _in_step(gaps[heaviest], weights[heaviest], _FURTHEST / spread)
        heights = 0.8 / (frequencies * spread)
        for atoms, count in addends:
            likely = atoms.pruned(20)
            heights *= (
                np.abs(np.exp(likely.log_masses + 1j * np.outer(frequencies, likely.values)).sum(axis=1))
                ** count
            )
        return cls(frequencies, heights)

    def beyond(self, frequency: float) -> float:
        """The highest ripple that a spectrum up to a frequency misses."""
        return float(self.heights.max(initial=0, where=self.frequencies > frequency))


def _variance(atoms: Atoms) -> float:
    return float(np.cov(atoms.values, aweights=np.exp(atoms.log_masses), ddof=0))


def _in_step(gaps: Array, weights: Array, furthest: float) -> Array:
    """The frequencies, up to some limit, at which the weighted mean of ``cos(ω gap)`` has a peak near one."""
    weights = weights / weights.sum()
    curvature = weights @ gaps**2
    step, found = 0.5 / np.sqrt(curvature), []
    # The cosine of a sum of two angles makes a square of frequencies one product of matrices.
    offsets = np.outer(gaps, step * np.arange(_SIDE))
    waves = np.vstack([np.cos(offsets), -np.sin(offsets)]).astype(np.float32)
    for start in np.arange(6 * step, furthest, step * _SIDE**2):
        angles = np.outer(start + step * _SIDE * np.arange(_SIDE), gaps)
        means = (
            np.hstack([weights * np.cos(angles), weights * np.sin(angles)]).astype(np.float32) @ waves
        ).ravel()
        near = np.flatnonzero(means > 0.8)
        # The lowest frequencies ripple most, and the best matches are the likeliest to be a lattice.
        frequencies = start + step * np.union1d(near[:_SIDE], near[np.argsort(-means[near])[:_SIDE]])
        for _ in range(4):
            frequencies -= np.sin(np.outer(frequencies, gaps)) @ (weights * gaps) / curvature
        found.append(frequencies)
    frequencies = np.concatenate([[], *found])
    return frequencies[frequencies > step]
