"""The mean of a function under a law of one number, when both are known only through their values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.line import UnresolvedError, integrate
from bayeskit.options import options

#: From points: the log of the density or mass, and the function.
Integrand = Callable[[Any], tuple[Any, Any]]

_TOLERANCE = 1e-9
_MOST_TERMS = 2**20
_PANELS = 6
_FARTHEST = 1e10  # times the reach of the bulk


class Spread(NamedTuple):
    """Where a law lies: its atoms, and some points that span the bulk of the rest, between its two ends."""

    atoms: Any
    guides: Any = None
    lower: float = -np.inf
    upper: float = np.inf
    lattice: bool = False


def average(integrand: Integrand, spread: Spread) -> float:
    """The mean. The law must total one, which shows that none of its mass was missed."""
    totals = _terms(integrand, spread.atoms).sum(axis=1)
    if spread.guides is not None:
        if not np.isfinite(spread.guides).all():
            raise ConvergenceError("the bulk of the data's law cannot be found.")
        totals += _sum(integrand, spread) if spread.lattice else _integral(integrand, spread)
    mass, mean = totals
    if not abs(mass - 1) <= 100 * _TOLERANCE:
        raise ConvergenceError(f"the average over the data found a total probability of {mass}, and not 1.")
    return float(mean / mass)


def _leniently(integrand: Integrand, points: Any) -> tuple[Any, Any]:
    """The integrand, with NaN for the log-density wherever either part fails."""
    with options(on_error="nan"):
        logs, function = np.broadcast_arrays(*integrand(points))
    return np.where(np.isnan(function) & ~np.isneginf(logs), np.nan, logs), function


def _fail(integrand: Integrand, point: float) -> ConvergenceError:
    """Let the integrand raise its own error at a point where it gave NaN."""
    with options(on_error="raise"):
        integrand(np.array([point]))
    return ConvergenceError(f"the average over the data has no value where they are {point}.")


def _terms(integrand: Integrand, points: Any) -> Any:
    """The masses at some points, and those times the function."""
    if not len(points):
        return np.zeros((2, 0))
    logs, function = _leniently(integrand, points)
    if np.isnan(logs).any():
        raise _fail(integrand, points[np.isnan(logs)][0])
    masses = np.exp(logs)
    return np.array([masses, masses * np.where(masses > 0, function, 0)])


def _sum(integrand: Integrand, spread: Spread) -> Any:
    """Sum the bulk, and then ever longer runs on each side until one adds nothing."""
    used = 0

    def run(start: float, stop: float) -> Any:
        nonlocal used
        start, stop = max(start, spread.lower), min(stop, spread.upper + 1)
        if (used := used + int(max(stop - start, 0))) > _MOST_TERMS:
            raise ConvergenceError(f"the average over the data needs more than {_MOST_TERMS:,} terms.")
        return _terms(integrand, np.setdiff1d(np.arange(start, stop), spread.atoms))

    low, high = spread.guides[0], spread.guides[-1] + 1
    terms = run(low, high)
    totals, sizes, length = terms.sum(axis=1), np.abs(terms).sum(axis=1), max(high - low, 16)
    while True:
        terms = np.hstack([run(low - length, low), run(high, high + length)])
        totals, sizes = totals + terms.sum(axis=1), sizes + np.abs(terms).sum(axis=1)
        if (np.abs(terms).sum(axis=1) <= _TOLERANCE / 10 * sizes).all():
            return totals
        low, high, length = low - length, high + length, 2 * length


def _integral(integrand: Integrand, spread: Spread) -> Any:
    axis = Axis(spread.lower, spread.upper)
    if axis.is_line:  # Farther out, a posterior is narrower than the gap between two doubles.
        axis = axis._replace(farthest=_FARTHEST * np.abs(spread.guides).max())
    guides = np.clip(axis.t_of_x(spread.guides), *axis.reach)
    low, centre, high = np.quantile(guides, [0.25, 0.5, 0.75])
    axis = axis._replace(centre=centre, scale=(high - low) / 2 or 1.0)
    edges = axis.u_of_t(np.quantile(guides, np.linspace(0, 1, _PANELS + 1)))

    def at(rows: Any, points: Any) -> tuple[Any, Any]:
        logs, function = _leniently(integrand, points)
        return logs, function[:, None]

    try:
        with np.errstate(all="ignore"):
            found = integrate(at, axis, [edges], np.zeros(1), _TOLERANCE)
    except UnresolvedError as error:
        raise _fail(integrand, error.x) from None
    if np.isinf(found.errors).any():
        raise ConvergenceError("the average over the data does not settle: its tail is too heavy.")
    return np.exp(found.log_total[0]) * np.array([1, found.means[0, 0]])
