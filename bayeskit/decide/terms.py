"""The law of g(X) for one scalar observation X, as atoms and as panels on which g is smooth and monotone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from bayeskit.decide.atoms import Array, Atoms
from bayeskit.errors import ConvergenceError

Function = Callable[[Array], Array]

_NODES, _WEIGHTS = legendre.leggauss(16)
# Extrapolates from the nodes to both ends of a panel: a kink anywhere inside spoils the match there.
_TO_ENDS = (legendre.legvander([-1, 1], 15) @ np.linalg.inv(legendre.legvander(_NODES, 15))).T
_OUTWARD = 4.0 ** np.arange(124)
_LOG_RANGE = 8  # how far the log-density may vary over one panel
_MOST_NODES = 6_000_000
_LISTED = 1 << 16  # how many values of a heavy-tailed mass stand as atoms


@dataclass(frozen=True)
class Observation:
    """A density on an interval or a mass on its integers, and a function of the variable.

    Attributes
    ----------
    landmarks
        Points at which either formula may have a kink, a jump or a narrow peak.
    spikes
        Values of the variable that carry mass of their own, with the logs of those masses.
    noise
        The absolute error of a function that is a difference of log-densities. It is zero for any other.
    costly
        Whether each value of the density is an integral, so that a heavy tail cannot be followed.
    """

    log_density: Function | None
    value: Function
    lower: float = -np.inf
    upper: float = np.inf
    lattice: bool = False
    landmarks: tuple[float, ...] = ()
    spikes: tuple[tuple[float, float], ...] = ()
    noise: float = 0.0
    costly: bool = False

    def at(self, x: Array) -> tuple[Array, Array]:
        """The log-density and the function."""
        return self.log_f(x), self.g(x)

    def log_f(self, x: Array) -> Array:
        """The log-density, in the shape of ``x``."""
        return (
            np.broadcast_to(self.log_density(self._within(x)), x.shape) if x.size and self.log_density else x
        )

    def g(self, x: Array) -> Array:
        """The function, in the shape of ``x``."""
        return np.broadcast_to(self.value(self._within(x)), x.shape) if x.size else x

    def _within(self, x: Array) -> Array:
        """A node can round to an end of the support, where a density may be infinite."""
        if self.lattice or self.spikes:
            return x
        return x.clip(np.nextafter(self.lower, np.inf), np.nextafter(self.upper, -np.inf))


@dataclass(frozen=True, eq=False)
class Term:
    """The law of g(X).

    Attributes
    ----------
    panels
        Rows ``(lower, upper)`` in x, over each of which g is finite and strictly monotone.
    atoms
        The finite values of g that carry mass.
    infinite
        The masses at minus and plus infinity.
    lost
        About how much mass is left out, or placed only roughly.
    """

    observation: Observation
    panels: Array
    atoms: Atoms
    infinite: tuple[float, float]
    lost: float

    @cached_property
    def ends(self) -> Array:
        """g just inside both ends of each panel."""
        return self.observation.g(_inside(self.panels))

    @cached_property
    def cloud(self) -> tuple[Array, Array]:
        """g and the log of its weight at each panel's quadrature nodes."""
        x, log_weights = _quadrature(self.panels)
        log_f, g = self.observation.at(x)
        return g, log_f + log_weights

    @cached_property
    def points(self) -> tuple[Array, Array]:
        """The cloud and the atoms together."""
        g, log_weights = self.cloud
        return np.append(g, self.atoms.values), np.append(log_weights, self.atoms.log_masses)

    @cached_property
    def size(self) -> float:
        """A typical magnitude of g, which heavy tails do not sway."""
        g, log_weights = self.points
        weights = np.exp(log_weights) * (g != 0)
        if not weights.any():
            return 0.0
        return float(np.quantile(np.abs(g), 0.75, weights=weights, method="inverted_cdf"))

    @cached_property
    def defect(self) -> float:
        """How far the whole mass is from one."""
        return float(abs(np.exp(self.points[1]).sum() + sum(self.infinite) - 1))

    @cached_property
    def corners(self) -> Array:
        """The values of g at which its law is singular: the atoms, and the ends of each monotone run."""
        rising = np.diff(self.ends)[:, 0] > 0
        jumps = np.abs(self.ends[1:, 0] - self.ends[:-1, 1]) > 1e-9 * self.size
        breaks = np.ones(len(rising) + 1, bool)
        breaks[1:-1] = jumps | (rising[1:] != rising[:-1])
        return np.concatenate([self.ends[breaks[:-1], 0], self.ends[breaks[1:], 1], self.atoms.values])

    def negated(self) -> "Term":
        """The law of -g(X)."""
        observation = replace(self.observation, value=_Negated(self.observation.value))
        atoms = Atoms(-self.atoms.values[::-1], self.atoms.log_masses[::-1])
        return Term(observation, self.panels, atoms, (self.infinite[1], self.infinite[0]), self.lost)

    def refined(self, keep: NDArray[np.bool_], step: float) -> "Term":
        """The panels to ``keep``, cut until g moves by about ``step`` at most over each."""
        pieces = np.maximum(np.ceil(2 * np.ptp(self.ends[keep], axis=1) / step), 1)
        if pieces.sum() * len(_NODES) > _MOST_NODES:
            raise ConvergenceError(
                "the log ratio ranges too widely for its law to be tabulated finely enough."
            )
        return replace(self, panels=_cut(self.panels[keep], pieces.astype(int)))

    def crossings(self, level: float) -> tuple[NDArray[np.bool_], Array]:
        """Which panels g passes through a level in, and the x at which it does."""
        from scipy.optimize.elementwise import find_root

        crossed = (self.ends.min(axis=1) <= level) & (level < self.ends.max(axis=1))
        if not crossed.any():
            return crossed, np.empty(0)
        return crossed, find_root(
            lambda x: self.observation.g(x) - level, tuple(_inside(self.panels[crossed]).T)
        ).x

    def above(self, level: float) -> float:
        """The probability that g is finite and exceeds a level."""
        crossed, roots = self.crossings(level)
        rising = self.ends[crossed, 1] > self.ends[crossed, 0]
        parts = self.panels[crossed]
        parts[np.arange(len(parts)), np.where(rising, 0, 1)] = roots
        x, log_weights = _quadrature(parts)
        whole = np.exp(self.cloud[1][self.ends.min(axis=1) > level]).sum()
        return float(whole + np.exp(self.observation.log_f(x) + log_weights).sum() + self.atoms.above(level))


@dataclass(frozen=True)
class _Negated:
    function: Function

    def __call__(self, x: Array) -> Array:
        return -self.function(x)


def tabulate(observation: Observation, floor: float, blur: bool = False) -> Term:
    """The law of g(X), leaving out pieces with less mass than ``floor``.

    With ``blur``, a mass whose upper tail is too long to list has that tail treated as a density.
    """
    spikes, log_masses = np.array(observation.spikes).reshape(-1, 2).T
    panels, values, lost = np.empty((0, 2)), observation.g(spikes), floor
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        spread = observation
        if observation.log_density is not None and observation.lattice:
            try:
                integers = _integers(observation, floor)
            except ConvergenceError:
                if not blur or np.isinf(observation.lower):
                    raise
                integers = observation.lower + np.arange(_LISTED)
                spread = replace(observation, lattice=False, lower=integers[-1] + 0.5)
            log_f, g = observation.at(integers)
            values, log_masses = np.append(values, g), np.append(log_masses, log_f)
        if spread.log_density is not None and not spread.lattice:
            panels, rough = _resolve(spread, floor)
            x, log_weights = _quadrature(panels)
            log_f, g = observation.at(x)
            masses = np.exp(log_f + log_weights).sum(axis=1)
            rounding = 2e-15 * (1 + np.abs(log_f).max(axis=1)) if observation.noise else 0
            flat = ~(np.ptp(g, axis=1) > 1e-13 * np.abs(g).max(axis=1) + rounding)
            values, log_masses = np.append(values, g[flat, 0]), np.append(log_masses, np.log(masses[flat]))
            panels, lost = _monotone(observation, panels[~flat]), floor + masses[rough].sum()
            # Blurring can put one value's mass on the wrong side of a level.
            lost += np.exp(log_f.max(initial=-np.inf)) if observation.lattice else 0
    finite, masses = np.isfinite(values) & (log_masses > -np.inf), np.exp(log_masses)
    infinite = float(masses[values == -np.inf].sum()), float(masses[values == np.inf].sum())
    term = Term(observation, panels, Atoms(values[finite], log_masses[finite]), infinite, lost)
    # The density is known to total one, so mass that the panels missed cannot go unnoticed.
    if not term.defect < 5e-8:
        raise ConvergenceError(
            f"the law of one observation could not be tabulated: it is off by {term.defect:.1g}."
        )
    return replace(
        term, atoms=term.atoms.merged(np.clip(observation.noise / 500, 1e-12 * term.size, 1e-9 * term.size))
    )


def _grid(observation: Observation, floor: float) -> Array:
    """The landmarks and the peaks of the density, and points that spread out as far as it has mass."""
    lower, upper = observation.lower, observation.upper
    marks = np.array([lower, upper, *observation.landmarks, 0.0])
    marks = marks[np.isfinite(marks)].clip(lower, upper)
    outward = [
        _outward(observation, start, side, floor) for start, side in ((marks.min(), -1), (marks.max(), 1))
    ]
    grid = np.unique(np.concatenate([marks, *outward]))
    x = _cut(np.column_stack([grid[:-1], grid[1:]]), np.full(len(grid) - 1, 4)).mean(axis=1)
    if observation.lattice:
        grid, x = np.unique(grid.round()), np.union1d(grid.round(), x.round())
    log_f = np.nan_to_num(observation.log_f(x), nan=-np.inf, neginf=-np.inf)
    return np.union1d(grid, _peaks(observation.log_f, x, log_f, 1e-3, observation.lattice))


def _outward(observation: Observation, start: float, side: int, floor: float) -> Array:
    """Points ever further to one side, until the density has fallen away or the support ends."""
    end = observation.upper if side > 0 else observation.lower
    points, falling = np.empty(0), 0
    for offsets in np.split(_OUTWARD * max(1, abs(start) * 2.0**-40), 31) if np.isinf(end) else ():
        x = (start + side * offsets).round() if observation.lattice else start + side * offsets
        log_f = observation.log_f(x)
        gone = ~(log_f[1:] + np.log(offsets[1:]) > np.log(floor) - 5) & ~(log_f[1:] > log_f[:-1])
        if gone.any():
            return np.append(points, x[: gone.argmax() + 2])
        points, falling = np.append(points, x), falling + (log_f[-1] < log_f[0] - 1)
        if observation.costly and falling > 2:
            raise ConvergenceError(
                "the data's tails are too heavy under this prior to tabulate. Simulate the rule."
            )
    return points


def _peaks(function: Function, x: Array, y: Array, noise: float | Array, lattice: bool = False) -> Array:
    """Where a function is greatest, near each local maximum of its samples that stands above the noise."""
    distinct = np.append(True, np.abs(np.diff(y)) > noise)
    x, y = x[distinct], y[distinct]
    top = np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] > y[2:]))
    lower, upper, rows = x[top], x[top + 2], np.arange(len(top))
    best = lower
    for _ in range(12 if len(top) else 0):
        points = np.linspace(lower, upper, 35, axis=1)[:, 1:-1]
        points = points.round() if lattice else points
        best = points[rows, np.nan_to_num(function(points), nan=-np.inf).argmax(axis=1)]
        reach = (upper - lower) / 34 + lattice
        lower, upper = np.maximum(best - reach, lower), np.minimum(best + reach, upper)
    return best


def _integers(observation: Observation, floor: float) -> Array:
    """The integers that hold more mass than the floor."""
    grid = _grid(observation, floor)
    while True:
        heavy = observation.log_f(grid) > np.log(floor) - 5
        gaps = np.flatnonzero((np.diff(grid) > 1) & (heavy[:-1] | heavy[1:]))
        if not len(gaps):
            return grid[heavy]
        if len(grid) > _MOST_NODES / 4 or np.abs(grid[heavy]).max() > 2**52:
            raise ConvergenceError(
                "an observation takes too many values for the law of the ratio to be listed."
            )
        grid = np.union1d(grid, ((grid[gaps] + grid[gaps + 1]) / 2).round())


def _resolve(observation: Observation, floor: float) -> tuple[Array, NDArray[np.bool_]]:
    """Panels on which both formulas are smooth, in order, and which of them doubles could not resolve."""
    grid = _grid(observation, floor)
    pending = np.column_stack([grid[:-1], grid[1:]])
    done, rough = [], []
    while len(pending):
        if len(pending) > 50_000:
            raise ConvergenceError("a density or its log ratio varies too fast to be tabulated.")
        x = np.column_stack([_quadrature(pending)[0], _inside(pending)])
        log_f, widths = observation.log_f(x), np.diff(pending)[:, 0]
        heavy = log_f.max(axis=1) + np.log(widths) > np.log(floor)
        pending, log_f, g = pending[heavy], log_f[heavy], observation.g(x[heavy])
        graininess = np.spacing(np.abs(pending).max(axis=1)) / widths[heavy]
        smooth = _smooth(log_f, graininess, 1e-9 + observation.noise) & (np.ptp(log_f, axis=1) < _LOG_RANGE)
        smooth &= _smooth(g, graininess, observation.noise) | (g == g[:, :1]).all(axis=1)
        final = smooth | (graininess > 1 / 256) | (widths[heavy] < 1e-290)
        done.append(pending[final])
        rough.append(~smooth[final])
        pending = _cut(pending[~final], np.full((~final).sum(), 4))
    panels = np.concatenate(done)
    order = np.argsort(panels[:, 0])
    return panels[order], np.concatenate(rough)[order]


def _smooth(samples: Array, graininess: Array, slack: float) -> NDArray[np.bool_]:
    mismatch = np.abs(samples[:, :-2] @ _TO_ENDS - samples[:, -2:]).max(axis=1)
    allowed = np.ptp(samples, axis=1) * (1e-9 + 16 * graininess) + 1e-11 * np.abs(samples).max(axis=1) + slack
    return np.isfinite(allowed) & (mismatch <= allowed)


def _monotone(observation: Observation, panels: Array) -> Array:
    """The panels cut at the turning points of g, and graded towards its greatest and least values."""
    if not len(panels):
        return panels
    x = np.sort(np.append(_quadrature(panels)[0], _inside(panels)))
    g = observation.g(x)
    noise = 1e-12 * np.abs(g[1:])
    turns = np.append(_peaks(observation.g, x, g, noise), _peaks(_Negated(observation.g), x, -g, noise))
    panels = _cut_at(panels, turns)
    # A steep exponential tilt sees nothing but the neighbourhood of an extreme.
    ends = observation.g(_inside(panels))
    near = np.ptp(ends, axis=1, keepdims=True) / 16
    rows, sides = np.nonzero((ends > ends.max() - near) | (ends < ends.min() + near))
    tips, far = panels[rows, sides], panels[rows, 1 - sides]
    return _cut_at(panels, (tips + (far - tips) * 0.5 ** np.arange(1, 40)[:, None]).ravel())


def _cut_at(panels: Array, points: Array) -> Array:
    edges = np.union1d(panels, points)
    parent = np.searchsorted(panels[:, 0], edges[:-1], side="right") - 1
    inside = (parent >= 0) & (edges[1:] <= panels[parent, 1])
    return np.column_stack([edges[:-1], edges[1:]])[inside]


def _cut(panels: Array, pieces: NDArray[np.int_]) -> Array:
    """Each panel as a number of equal pieces."""
    lower, upper = np.repeat(panels, pieces, axis=0).T
    count = np.repeat(pieces, pieces)
    rank = np.arange(len(count)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    width = (upper - lower) / count
    return np.column_stack(
        [lower + rank * width, np.where(rank + 1 == count, upper, lower + (rank + 1) * width)]
    )


def _quadrature(panels: Array) -> tuple[Array, Array]:
    half = np.diff(panels) / 2
    with np.errstate(divide="ignore"):
        nodes = np.clip(panels[:, :1] + half * (1 + _NODES), *np.hsplit(_inside(panels), 2))
        return nodes, np.log(half * _WEIGHTS)


def _inside(panels: Array) -> Array:
    """Points a hair inside the ends, where a formula has its limit from within the panel."""
    return np.nextafter(panels + np.diff(panels) * [2.0**-60, -(2.0**-60)], panels[:, ::-1])
