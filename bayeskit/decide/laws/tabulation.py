"""Tabulates g(X): finds where X has mass, and cuts that into panels on which g is smooth and monotone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeskit import ConvergenceError
from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.panels import cut_at, gauss_nodes, inner_ends, is_smooth, subdivided
from bayeskit.decide.laws.terms import MOST_NODES, Function, Negated, Observation, Term

_OUTWARD = 4.0 ** np.arange(124)

_LOG_RANGE = 8  # how far the log-density may vary over one panel

_LISTED = 1 << 16  # how many values of a heavy-tailed mass stand as atoms


def tabulate(observation: Observation, floor: float, blur: bool = False) -> Term:
    """The law of g(X), leaving out pieces with less mass than ``floor``.

    With ``blur``, a mass whose upper tail is too long to list has that tail treated as a density.
    """
    spikes, log_masses = np.array(observation.spikes).reshape(-1, 2).T
    parts = [_Part(observation.g(spikes), log_masses)]
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if observation.log_density is not None:
            parts += (
                _of_mass(observation, floor, blur)
                if observation.lattice
                else [_of_density(observation, floor)]
            )
    values, log_masses, panels, lost = zip(*parts, strict=True)
    atoms = Atoms(np.concatenate(values), np.concatenate(log_masses))
    infinite = atoms.where(atoms.values == -np.inf).mass, atoms.where(atoms.values == np.inf).mass
    atoms = atoms.where(np.isfinite(atoms.values) & (atoms.log_masses > -np.inf))
    term = Term(observation, np.concatenate(panels), atoms, infinite, floor + sum(lost))
    # The density is known to total one, so mass that the panels missed cannot go unnoticed.
    if not term.defect < 5e-8:
        raise ConvergenceError(
            f"the law of one observation could not be tabulated: it is off by {term.defect:.1g}."
        )
    tolerance = np.clip(observation.noise / 500, 1e-12 * term.size, 1e-9 * term.size)
    return replace(term, atoms=atoms.merged(tolerance))


class _Part(NamedTuple):
    """Some of the law: values of g with their masses, panels, and the mass that is placed only roughly."""

    values: Array
    log_masses: Array
    panels: Array = np.empty((0, 2))
    lost: float = 0.0


def _of_mass(observation: Observation, floor: float, blur: bool) -> list[_Part]:
    tail = []
    try:
        integers = _integers(observation, floor)
    except ConvergenceError:
        if not blur or np.isinf(observation.lower):
            raise
        integers = observation.lower + np.arange(_LISTED)
        tail = [
            _of_density(replace(observation, lattice=False, lower=integers[-1] + 0.5), floor, blurred=True)
        ]
    return [_Part(observation.g(integers), observation.log_f(integers)), *tail]


def _of_density(observation: Observation, floor: float, blurred: bool = False) -> _Part:
    """The panels, but for those on which g is flat: each of those is an atom."""
    panels, rough = _resolve(observation, floor)
    x, log_weights = gauss_nodes(panels)
    log_f, g = observation.at(x)
    masses = np.exp(log_f + log_weights).sum(axis=1)
    rounding = 2e-15 * (1 + np.abs(log_f).max(axis=1)) if observation.noise else 0
    flat = ~(np.ptp(g, axis=1) > 1e-13 * np.abs(g).max(axis=1) + rounding)
    # Blurring can put one value's mass on the wrong side of a level.
    lost = masses[rough].sum() + (np.exp(log_f.max(initial=-np.inf)) if blurred else 0)
    return _Part(g[flat, 0], np.log(masses[flat]), _monotone(observation, panels[~flat]), lost)


def _grid(observation: Observation, floor: float) -> Array:
    """The landmarks and the peaks of the density, and points that spread out as far as it has mass."""
    lower, upper = observation.lower, observation.upper
    marks = np.array([lower, upper, *observation.landmarks, 0.0])
    marks = marks[np.isfinite(marks)].clip(lower, upper)
    outward = [
        _outward(observation, start, side, floor) for start, side in ((marks.min(), -1), (marks.max(), 1))
    ]
    grid = np.unique(np.concatenate([marks, *outward]))
    x = subdivided(np.column_stack([grid[:-1], grid[1:]]), np.full(len(grid) - 1, 4)).mean(axis=1)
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
        if len(grid) > MOST_NODES / 4 or np.abs(grid[heavy]).max() > 2**52:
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
        x = np.column_stack([gauss_nodes(pending)[0], inner_ends(pending)])
        log_f, widths = observation.log_f(x), np.diff(pending)[:, 0]
        heavy = log_f.max(axis=1) + np.log(widths) > np.log(floor)
        pending, log_f, g = pending[heavy], log_f[heavy], observation.g(x[heavy])
        graininess = np.spacing(np.abs(pending).max(axis=1)) / widths[heavy]
        smooth = is_smooth(log_f, graininess, 1e-9 + observation.noise) & (np.ptp(log_f, axis=1) < _LOG_RANGE)
        smooth &= is_smooth(g, graininess, observation.noise) | (g == g[:, :1]).all(axis=1)
        final = smooth | (graininess > 1 / 256) | (widths[heavy] < 1e-290)
        done.append(pending[final])
        rough.append(~smooth[final])
        pending = subdivided(pending[~final], np.full((~final).sum(), 4))
    panels = np.concatenate(done)
    order = np.argsort(panels[:, 0])
    return panels[order], np.concatenate(rough)[order]


def _monotone(observation: Observation, panels: Array) -> Array:
    """The panels cut at the turning points of g, and graded towards its greatest and least values."""
    if not len(panels):
        return panels
    x = np.sort(np.append(gauss_nodes(panels)[0], inner_ends(panels)))
    g = observation.g(x)
    noise = 1e-12 * np.abs(g[1:])
    turns = np.append(_peaks(observation.g, x, g, noise), _peaks(Negated(observation.g), x, -g, noise))
    panels = cut_at(panels, turns)
    # A steep exponential tilt sees nothing but the neighbourhood of an extreme.
    ends = observation.g(inner_ends(panels))
    near = np.ptp(ends, axis=1, keepdims=True) / 16
    rows, sides = np.nonzero((ends > ends.max() - near) | (ends < ends.min() + near))
    tips, far = panels[rows, sides], panels[rows, 1 - sides]
    return cut_at(panels, (tips + (far - tips) * 0.5 ** np.arange(1, 40)[:, None]).ravel())
