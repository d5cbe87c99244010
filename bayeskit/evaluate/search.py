"""Search for the decision with the least expected loss, in every row of a batch at once.

A grid of decisions follows the posterior's quantiles. Wherever the slope turns upward between two of them,
its root is a local minimum, and the least of those wins. Point masses make steps and cusps that the slope
does not show, so with them the grid's own points compete too.
"""

import math
from typing import Any

import numpy as np
from sympy import S

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.expected_loss import DECISION, ExpectedLoss
from bayeskit.losses.switches import landmarks

_TAILS = np.array([1e-9, 1e-6, 1e-4, 1e-3, 4e-3])
_LEVELS = np.sort(np.concatenate([_TAILS, np.arange(1, 64) / 64, 1 - _TAILS]))
_POWERS = np.concatenate([-(10.0 ** np.arange(-9, 10)), [0], 10.0 ** np.arange(-9, 10)])
_MOST_MINIMA = 12
_WIDEST_RUN = 8
_TIE = 1e-12
_ACCURACY = 2e-9
_TINY = 1e-300


def global_minimum(risk: ExpectedLoss) -> Any:
    """The best decision, or NaN where there is none."""
    measure = risk.post.measure
    if risk.loss.convex:
        return _convex_minimum(risk)
    points, stepped = _posterior_points(risk), bool(risk.jumps)
    grid = _grid(risk, points)
    slopes = risk.slope(grid)
    minima = _local_minima(risk, grid, slopes)
    candidates = [minima]
    if risk.discrete:
        # Of equally good decisions the first is taken. For a window, that should be the middle of its values.
        middles = (
            [points, points + 0.5] if measure.lattice else [*_middles(points), (grid[1:] + grid[:-1]) / 2]
        )
        candidates += [*middles, grid] if stepped else [grid]
    else:
        candidates += [_marks(risk, points[:1], fixed=True)]
    best, least = _least(risk, np.concatenate(candidates))
    if measure.lattice and stepped:
        best, least = _walk(risk, best, least, _spread(risk))
    ends = _ends(grid, slopes)
    _, at_ends = _least(risk, ends)
    beaten = ~_as_good(least, at_ends) | (best == ends).any(axis=0)
    if risk.discrete:
        beaten |= at_ends <= least
    if len(minima) > 1:
        # A periodic loss repeats its minimum, to the integrals' accuracy. The one in the posterior is meant.
        inner, loss = _least(risk, np.where(_is_within(minima, points), minima, np.nan))
        repeats = ~_is_within(best, points) & np.isclose(loss, least, rtol=_ACCURACY, atol=0)
        best, beaten = np.where(repeats, inner, best), beaten & ~repeats
    doubtful = _doubtful(risk, _marks(risk, points), grid, slopes, minima)
    return np.where(beaten | np.isinf(least) | doubtful, np.nan, best)


def _convex_minimum(risk: ExpectedLoss) -> Any:
    """The one root of the slope, in a bracket about the median that widens until it holds it."""
    median, spread = risk.post.median(), _spread(risk)
    for reach in (1, 1e2, 1e5, 1e15):
        grid = median + _column([-reach, 0, reach], risk) * spread
        slopes = risk.slope(grid)
        if not ((slopes[0] >= 0) | (slopes[-1] <= 0)).any():
            break
    if (failed := np.isnan(slopes)).any():
        risk.mean_of(risk.derivative, _take(grid, failed.argmax(axis=0)[None])[0], risk.post)
    return _local_minima(risk, grid, slopes)[0]


def _doubtful(risk: ExpectedLoss, marks: Any, grid: Any, slopes: Any, minima: Any) -> Any:
    """The rows in which a failed integral could hide the minimum. Under ``on_error="raise"``, it raises."""
    unknown = np.isnan(slopes) & (grid >= np.fmin.reduce(marks)) & (grid <= np.fmax.reduce(marks))
    # One decision alone may be a cusp or a pole, and so may all of the point masses.
    gaps = unknown[1:] & unknown[:-1] & (grid[1:] > grid[:-1]) & (not risk.discrete)
    unranked = np.isnan(risk(minima)) & ~np.isnan(minima)
    for expr, decisions, failed in ((risk.derivative, grid[1:], gaps), (risk.cost, minima, unranked)):
        if failed.any():
            risk.mean_of(expr, _take(decisions, failed.argmax(axis=0)[None])[0], risk.post)
    return gaps.any(axis=0) | unranked.any(axis=0)


def _as_good(loss: Any, other: Any) -> Any:
    return (loss <= other) | np.isclose(loss, other, rtol=_TIE, atol=0)


def _is_within(decisions: Any, points: Any) -> Any:
    return (decisions >= points[0]) & (decisions <= points[-1])


def _column(values: Any, risk: ExpectedLoss) -> Any:
    return np.reshape(values, (-1, *(1 for _ in risk.shape)))


def _spread(risk: ExpectedLoss) -> Any:
    low, high = risk.post.quantile(0.1), risk.post.quantile(0.9)
    return np.broadcast_to(np.where(high > low, high - low, np.maximum(np.abs(high), 1)), risk.shape)


def _posterior_points(risk: ExpectedLoss) -> Any:
    """Values of the unknown that between them show all of the posterior."""
    post = risk.post
    atoms = [risk.value(atom.value) for atom in post.measure.atoms]
    spread_out = (
        [*post.quantile(_column(_LEVELS, risk)), risk.lenient.mode()] if post.measure.has_density else []
    )
    points = np.array([np.broadcast_to(point, risk.shape) for point in (*atoms, *spread_out)])
    return np.sort(np.where(np.isfinite(points), points, post.median()), axis=0)


def _middles(points: Any) -> list[Any]:
    """The points, then the middles of neighbours, and of points ever further apart."""
    gaps = range(1, min(len(points), _WIDEST_RUN))
    return [points, *((points[gap:] + points[:-gap]) / 2 for gap in gaps)]


def _marks(risk: ExpectedLoss, points: Any, fixed: bool = False) -> Any:
    """The decisions at which the loss changes form when the unknown is at these points, or whatever it is."""
    marks = (mark for mark in landmarks(risk.cost, risk.theta, DECISION) if mark.has(risk.theta) != fixed)
    found = [risk.value(mark, {risk.theta.name: points}) + np.zeros(points.shape) for mark in marks]
    return np.concatenate([points[:0], *found])


def _grid(risk: ExpectedLoss, points: Any) -> Any:
    """Decisions in order, at each of which the loss has a value."""
    median = risk.post.median()
    near = [_marks(risk, points), _marks(risk, points[:1], fixed=True)]
    far = [median + _column(_POWERS, risk) * _spread(risk), _column(_POWERS, risk) + np.zeros(risk.shape)]
    grid = np.concatenate(near + far)
    valid = np.isfinite(grid) & np.isfinite(
        risk.value(risk.cost, {risk.theta.name: median, DECISION.name: grid})
    )
    if risk.cost.as_numer_denom()[1].xreplace({DECISION: S.Zero}) == 0:
        # A loss that falls without end just below zero, like (d - t)^2/d, is meant for positive decisions.
        near, nearer = risk(_column([-1e-20, -1e-40], risk) * median)
        valid &= (grid > 0) | ~((points[0] > 0) & (nearer < 1e10 * near) & (near < 0))
    grid = np.sort(np.where(valid, grid, np.where(valid, grid, np.inf).min(axis=0)), axis=0)
    repeated = np.all(grid[1:] == grid[:-1], axis=tuple(range(1, grid.ndim)))
    return grid[np.append(True, ~repeated)]


def _take(array: Any, index: Any) -> Any:
    return np.take_along_axis(array, index, axis=0)


def _ends(grid: Any, slopes: Any) -> Any:
    """The first and the last decision at which the slope could be found."""
    known = ~np.isnan(slopes)
    return _take(grid, np.array([known.argmax(axis=0), len(grid) - 1 - known[::-1].argmax(axis=0)]))


def _local_minima(risk: ExpectedLoss, grid: Any, slopes: Any) -> Any:
    """Where the slope turns from negative to positive, in order. Rows with fewer such places get NaNs."""
    position = _column(np.arange(len(grid)), risk) + np.zeros(grid.shape, int)
    last_signed = np.maximum.accumulate(np.where((slopes < 0) | (slopes > 0), position, 0), axis=0)[:-1]
    turns = (slopes[1:] > 0) & (_take(slopes, last_signed) < 0)
    count = int(turns.sum(axis=0).max(initial=1))
    merit = np.nan_to_num(risk(grid[1:]), nan=np.inf) if count > _MOST_MINIMA else position[1:]
    chosen = np.sort(np.lexsort((merit, ~turns), axis=0)[: min(count, _MOST_MINIMA)], axis=0)
    low, high, real = _take(grid, _take(last_signed, chosen)), _take(grid[1:], chosen), _take(turns, chosen)
    found = _root(risk, low, high, real, zero=_TINY)
    level = real & (risk.slope(np.where(real, (found + high) / 2, high)) == 0) if risk.jumps else False
    if np.any(level):
        # The slope is zero over a stretch, perhaps only by underflow: take its middle.
        found = np.where(level, (found + _root(risk, low, high, level, zero=-_TINY)) / 2, found)
    return found


def _root(risk: ExpectedLoss, low: Any, high: Any, wanted: Any, zero: float) -> Any:
    """Where the slope changes sign between two decisions, if a slope of 0 counts as ``zero``."""
    from scipy.optimize.elementwise import find_root

    def slope(decisions: Any, places: Any) -> Any:
        rows = risk.rows(places % math.prod(risk.shape)) if risk.shape else risk
        found = np.clip(rows.slope(decisions), -1 / _TINY, 1 / _TINY)
        return np.where(np.abs(found) < _TINY, zero, found)

    found, places = np.full(low.shape, np.nan), np.flatnonzero(wanted)
    if not places.size:
        return found
    ends, spread = (low.ravel()[places], high.ravel()[places]), _spread(risk)
    close = _TIE * np.nanmin([*(ends[1] - ends[0]), *spread.ravel()])
    with np.errstate(all="ignore"):
        result = find_root(slope, ends, args=(places,), tolerances={"xatol": close}, maxiter=400)
    # Between decisions that are as good as equal, the slope's sign is noise.
    is_narrow = (high - low <= _TIE * spread).ravel()[places]
    if not (result.success | is_narrow).all() and risk.post.options.on_error == "raise":
        raise ConvergenceError(
            f"the slope of the expected loss under {risk.loss} could not be followed to its root."
        )
    # A minimum at a kink is the grid's own point, and not a neighbour of it.
    root = np.where(result.success, result.x, np.where(is_narrow, ends[0], np.nan))
    for end in ends:
        root = np.where(np.isclose(root, end, rtol=4 * np.finfo(float).eps, atol=2 * close), end, root)
    found.flat[places] = root
    return found


def _least(risk: ExpectedLoss, candidates: Any) -> tuple[Any, Any]:
    """The first of the best candidates, and its expected loss."""
    losses = risk(candidates)
    losses = np.where(np.isnan(losses), np.inf, losses)
    least = losses.min(axis=0)
    index = np.argmax(_as_good(losses, least), axis=0)
    return _take(candidates, index[None])[0], least


def _walk(risk: ExpectedLoss, best: Any, least: Any, spread: Any) -> tuple[Any, Any]:
    """Improve a decision by ever shorter steps, since the quantiles of a law on the integers skip some."""
    step, offsets = (
        4.0 ** np.ceil(np.log(np.nanmax(spread, initial=1)) / np.log(4) - 1),
        _column([0, *range(-8, 9)], risk),
    )
    while step >= 0.25:
        best, least = _least(risk, best + max(step, 0.5) * offsets)
        step /= 4
    return best, least
