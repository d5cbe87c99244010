"""Where a random walk of log ratios leaves an interval, and how long it takes.

While every step is an atom, the walk is followed exactly. After its first continuous step it has a density,
whose expected visits to equal cells solve a Toeplitz system; the cells are halved until the answers settle.
"""

from typing import NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.terms import Term
from bayeskit.decide.rules.cuts import TIE
from bayeskit.errors import ConvergenceError, DataError

_MOST_WORK = 60_000_000
_RTOL = 5e-7


class Passage(NamedTuple):
    """The probability of leaving at the top, and the mean number of steps."""

    up: float
    length: float


def passage(step: Term, lower: float, upper: float) -> Passage:
    """Follow a walk from zero with ``E[exp(step)] <= 1``, for which leaving at the top is the rare event."""
    if not step.size and not any(step.infinite):
        raise DataError("the two hypotheses are the same at these values, so the test never ends.")
    visits, up = _atomic_walk(step, lower * (1 - TIE), upper * (1 - TIE))
    exact = np.array([up, np.exp(visits.log_masses).sum()])
    if not len(step.panels):
        return Passage(*exact.tolist())
    results = []
    for doublings in range(10, 21):
        cells = _fitting(step.atoms, upper - lower, 1 << doublings)
        results.append(exact + _on_cells(step, visits, lower, upper, cells))
        plain = np.array(results[-4:])
        for series in (plain, (4 * plain[1:] - plain[:-1]) / 3):
            changes = np.abs(np.diff(series[-3:], axis=0))
            if len(changes) == 2 and (changes <= _RTOL * np.array([[4], [1]]) * series[-1]).all():
                return Passage(*series[-1].tolist())
    raise ConvergenceError("the error rates of this sequential test did not settle to six digits.")


def _fitting(jumps: Atoms, length: float, cells: int) -> int:
    """About so many cells, of a width that nearly divides the jumps. Blurred jumps leak at the boundaries."""
    jumps, counts = jumps.heaviest(8), np.arange(cells, cells + cells // 8)
    widths = np.outer(counts / length, jumps.values.clip(-length, length))
    return int(counts[(np.abs(widths - widths.round()) @ np.exp(jumps.log_masses)).argmin()])


def _atomic_walk(step: Term, lower: float, upper: float) -> tuple[Atoms, float]:
    """The visits made before any continuous step, and the probability of leaving at the top before one."""
    here, visits, up, work = Atoms.zero(), [], 0.0, 0
    tolerance = 1e-12 * (upper - lower)
    while len(here):
        work += 300 + len(here) * len(step.atoms)
        if work > _MOST_WORK:
            raise ConvergenceError(
                "this sequential test can follow too many paths for its error rates to be listed. "
                "Simulate it with run."
            )
        visits.append(here)
        here = here.outer(step.atoms)
        up += here.above(upper)
        # From s, the walk reaches the top with a probability of at most exp(s - upper).
        alive = here.log_masses + np.maximum(here.values, 0) > -35
        here = here.where((lower < here.values) & (here.values < upper) & alive).merged(tolerance)
    values, log_masses = zip(*((visit.values, visit.log_masses) for visit in visits), strict=True)
    return Atoms(np.concatenate(values), np.concatenate(log_masses)), up


def _on_cells(step: Term, start: Atoms, lower: float, upper: float, cells: int) -> Array:
    """What paths with a continuous step add to the chance of leaving at the top, and to the length."""
    from scipy.signal import fftconvolve

    width = (upper - lower) / cells
    # Panels beyond the interval's length always end the walk, so their detail does not matter.
    near = (step.ends.min(axis=1) < upper - lower) & (step.ends.max(axis=1) > lower - upper)
    smooth = np.zeros(2 * cells + 1)
    for g, log_weights in (step.refined(near, 8 * width).cloud, (part[~near] for part in step.cloud)):
        smooth += _shared(g.ravel() / width + cells, log_weights.ravel(), 2 * cells + 1)
    moves = smooth + _shared(step.atoms.values / width + cells, step.atoms.log_masses, 2 * cells + 1)
    origins = _shared((start.values - lower) / width - 0.5, start.log_masses, cells)

    def visits(tilt: float) -> Array:
        # Weighting by exp(s) keeps the digits of the rare visits near the top.
        places = np.exp(tilt * (lower + width * (np.arange(cells) + 0.5)))
        jumps = np.exp(tilt * width * np.arange(1 - cells, cells))
        source = fftconvolve(origins * places, smooth[1:-1] * jumps, "valid")
        return _renewed(moves[1:-1] * jumps, source) / places

    def leaving(kernel: Array) -> Array:
        return np.cumsum(kernel[::-1])[:cells]

    return np.array([origins @ leaving(smooth) + visits(1) @ leaving(moves), visits(0).sum()])


def _shared(places: Array, log_masses: Array, count: int) -> Array:
    """Masses shared between the two nearest of the whole numbers below ``count``, which keeps their mean."""
    places, masses = places.clip(0, count - 1), np.exp(log_masses)
    left = np.minimum(places.astype(np.intp), count - 2)
    right = masses * (places - left)
    return np.bincount(left, masses - right, count) + np.bincount(left + 1, right, count)


def _renewed(kernel: Array, source: Array) -> Array:
    """The solution of ``v = source + kernel * v``, by GMRES with the periodic problem as preconditioner."""
    from scipy.fft import irfft, next_fast_len, rfft
    from scipy.sparse.linalg import LinearOperator, gmres

    cells = len(source)
    period = 2 * next_fast_len(cells, real=True)
    symbol = 1 - rfft(np.roll(np.pad(kernel, (0, period - len(kernel))), 1 - cells))

    def circulant(factors: Array) -> LinearOperator:
        return LinearOperator((cells, cells), lambda v: irfft(factors * rfft(v, period))[:cells], dtype=float)

    inverse = circulant(1 / (symbol + abs(symbol[1]) / 2))
    solution, failed = gmres(circulant(symbol), source, rtol=1e-10, restart=60, maxiter=5, M=inverse)
    if failed:
        raise ConvergenceError(
            "the steps of this sequential test are too small for its error rates to be found."
        )
    return solution
