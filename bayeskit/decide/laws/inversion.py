"""The upper tail of a sum of independent terms, from its exponentially tilted characteristic function.

With ``K`` the cumulant function and ``φ`` the characteristic function of the law tilted by ``θ > 0``,

    P(S > t) = exp(K(θ) - θt) / 2π ∫ φ(ω) exp(-iωt) / (θ + iω) dω.

The tilt moves the bulk of the law to ``t``, so a tail of 1e-12 is as accurate as the centre. The integral is
a trapezoid sum, whose spacing Chernoff's bound sets. Atoms would make it converge slowly or not at all, so
the part of the sum in which every term is an atom is listed exactly and taken out. If those atoms are too
many, they may be light enough, and evenly enough spread, to pass for a density. Failing that, the heavier
ones are taken out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.terms import Term
from bayeskit.decide.laws.tilting import TiltedSum

_TILTS = 2.0 ** np.arange(-40, 46, 0.25)
_SPARED = 4  # nats of cancellation accepted in return for a shorter window
_ALIASING = 34  # nats by which the images of the tail must lie below Chernoff's bound
_MOST_FREQUENCIES = 1 << 18


class Estimate(NamedTuple):
    """A probability and a bound on its error."""

    value: float
    error: float


class Window(NamedTuple):
    """A tilt, by its position in the table, and the period of the trapezoid sum."""

    tilt: int
    period: float


@dataclass(frozen=True, eq=False)
class UpperTail:
    """P(S > t and S is finite), where S adds ``count`` independent copies of each term."""

    terms: tuple[tuple[Term, int], ...]
    _spectra: dict[tuple[Window, int, bool], Array] = field(default_factory=dict, repr=False)
    _sums: dict[int, TiltedSum] = field(default_factory=dict, repr=False)

    @cached_property
    def size(self) -> float:
        """A typical magnitude of the sum, were nothing to cancel."""
        return sum(count * term.size for term, count in self.terms) or 1.0

    @cached_property
    def greatest(self) -> float:
        """The top of the support."""
        return sum(count * top for (_, count), top in zip(self.terms, self._tops, strict=True))

    def log_bound(self, t: float) -> float:
        """The log of Chernoff's bound."""
        if t >= self.greatest:
            return -np.inf
        exponents = self._cumulants - self._tilts * max(t, -1e250 * min(self.size, 1))
        return float(exponents.min())

    def beyond(self, log_probability: float) -> float:
        """A level whose tail is smaller than a given one."""
        return min(float(((self._cumulants - log_probability) / self._tilts).min()), self.greatest)

    def window(self, t: float) -> Window:
        """The shortest window that serves for a level."""
        exponents = self._cumulants - self._tilts * t
        least = exponents.min()
        # A tilt a few times gentler than the steepest that serves can only need a longer window.
        usable = np.flatnonzero(exponents <= least + _SPARED)[-8:]
        # The images are exp(±θL) P(S > t ± L). Below, P is at most one. Above, a steeper tilt bounds it.
        steeper = self._tilts - self._tilts[usable, None]
        excess = exponents - least + _ALIASING
        upward = np.divide(excess, steeper, out=np.full(steeper.shape, np.inf), where=steeper > 0).min(axis=1)
        periods = np.maximum((_ALIASING - least) / self._tilts[usable], np.minimum(upward, self.greatest - t))
        return Window(int(usable[periods.argmin()]), float(2 ** np.ceil(np.log2(periods.min()))))

    def estimates(self, t: float) -> Iterator[Estimate]:
        """Ever finer estimates of the tail."""
        if self.log_bound(t) < -740:
            yield Estimate(0.0, 0.0)
            return
        window = self.window(t)
        tilted = self._tilted(window.tilt)
        on_kink = self._is_corner(t) or tilted.has_atom_at(t, 3e-9 * self.size)
        # The spectrum cannot tell on which side of the level an atom very near it lies.
        bound = np.exp(self.log_bound(t))
        grain = tilted.grain * bound / 10
        t, atoms = t - tilted.centre, tilted.listed
        log_scale = tilted.log_total - tilted.tilt * t
        listed = 0.0 if atoms is None else atoms.tilted(-tilted.tilt, -tilted.log_total).above(t)
        drift = sum(count * (term.defect + 1e-16) for term, count in self.terms)
        if atoms is not None and not any(len(term.panels) for term, _ in self.terms):
            yield Estimate(listed, drift * listed + np.exp(log_scale - 27))
            return
        # Start high enough to see the spectrum revive, as it does where a term is nearly on a lattice.
        finest = min(term.size for term, _ in self.terms if term.size)
        count = 1 << (14 if atoms is None else int(np.clip(np.log2(4 * window.period / finest), 9, 12)))

        def estimate(count: int, known: float, halved: bool = False) -> Estimate:
            unseen = grain + tilted.ripples.beyond(np.pi * count / window.period) * bound
            unseen *= abs(1 - tilted.halves.mass) if halved else 1
            value, error = self._inverted(window, count, t, on_kink, halved)
            value = known + value * np.exp(log_scale)
            return Estimate(value, (error + 1e-15) * np.exp(log_scale) + drift * abs(value) + unseen)

        while count <= _MOST_FREQUENCIES:
            yield (last := estimate(count, listed))
            if last.error < 2 * grain:
                break
            count *= 4 if count < _MOST_FREQUENCIES // 4 else 2
        if atoms is None and tilted.halves.pairs:
            listed = tilted.halves.above(t, tilted.log_total)
            for count in (1 << 11, 1 << 14):
                yield estimate(count, listed, halved=True)

    @cached_property
    def _tilts(self) -> Array:
        return _TILTS / self.size

    @cached_property
    def _tops(self) -> list[float]:
        return [float(np.append(term.ends, term.points[0]).max(initial=-np.inf)) for term, _ in self.terms]

    @cached_property
    def _cumulants(self) -> Array:
        return np.sum([count * term.cumulants(self._tilts) for term, count in self.terms], axis=0)

    @cached_property
    def _corners(self) -> Array:
        """Where the law of a short sum may have a kink. That of a long one is smooth."""
        total = Atoms.zero()
        for term, count in self.terms:
            for _ in range(count):
                if count > 8 or len(total) * len(term.corners) > 100_000:
                    return np.empty(0)
                total = total.outer(Atoms(term.corners, np.zeros(len(term.corners)))).merged(
                    1e-12 * self.size
                )
        return total.values

    def _is_corner(self, t: float) -> bool:
        return bool((np.abs(self._corners - t) <= 3e-9 * self.size).any())

    def _tilted(self, position: int) -> TiltedSum:
        if position not in self._sums:
            crowded = any(each.listed is None for each in list(self._sums.values()))
            tilt = float(self._tilts[position])
            self._sums[position] = TiltedSum(self.terms, tilt, 1e-12 * self.size, crowded)
        return self._sums[position]

    def _inverted(self, window: Window, count: int, t: float, on_kink: bool, halved: bool) -> Estimate:
        if (spectrum := self._spectra.get(key := (window, count, halved))) is None:
            if len(self._spectra) > 16:
                self._spectra.clear()
            spectrum = self._spectra[key] = self._tilted(window.tilt).spectrum(window.period, count, halved)
        frequencies = 2 * np.pi / window.period * np.arange(count)
        integrand = spectrum * np.exp(-1j * frequencies * t)
        addends = 2 / window.period * (integrand / (self._tilts[window.tilt] + 1j * frequencies)).real
        addends[0] /= 2
        sums = np.array([addends[: count >> k] @ _filter(count >> k) for k in range(4, -1, -1)])
        if not on_kink:
            return _settled(sums[-3:])
        # Exactly on a kink the error is a series in 1/count. Near one, this would settle on a wrong value.
        once = 2 * sums[1:] - sums[:-1]
        twice = (4 * once[1:] - once[:-1]) / 3
        return min((_settled(each[-3:]) for each in (sums, once, twice)), key=lambda estimate: estimate.error)


@lru_cache(maxsize=16)
def _filter(count: int) -> Array:
    """Tapers the spectrum, so that a singular point of the law disturbs only its neighbourhood."""
    return np.exp(-36 * np.square(np.square(np.square(np.arange(count) / count))))


def _settled(sums: Array) -> Estimate:
    """The last of three refinements. Two that agree by accident are not trusted."""
    return Estimate(float(sums[2]), float(max(abs(sums[2] - sums[1]), abs(sums[1] - sums[0]) / 5)))
