"""The region of highest density that holds a given mass."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.optimize.elementwise import find_minimum, find_root

from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.answers import Answer, Route
from bayeskit.evaluate.batch import Floats, Rows, count, in_chunks, indices
from bayeskit.evaluate.launch import grid_of

if TYPE_CHECKING:
    from bayeskit.evaluate.posterior import Posterior

Region = list[tuple[float, float]]
_CHUNK = 1 << 12
_TIE = 1e-11
_MOST_POINTS = 10**7


def regions_of(post: "Posterior", route: Route, mass: float) -> NDArray[np.object_]:
    """The region of each row of a batch."""
    sound = np.ravel(np.isfinite(post.mode()))
    regions, unsolved = np.empty(len(sound), object), list[int]()

    def work(rows: Rows) -> None:
        ends, own = np.full((count(rows), 2), np.nan), indices(rows)
        if sound[rows].any():
            with np.errstate(all="ignore"):
                ends[sound[rows]] = _shortest_intervals(route, own[sound[rows]], mass)
        regions[rows] = np.fromiter(([(low, high)] for low, high in ends.tolist()), object)
        unsolved.extend(own[sound[rows] & np.isnan(ends[:, 0])])

    in_chunks(work, slice(0, len(sound)), _CHUNK, post.options.threads)
    for row in sorted(unsolved):
        single = post.given(post.values.row(np.unravel_index(row, post.shape)))
        with np.errstate(all="ignore"):
            regions[row] = _highest_density(single, route.outline(row), mass)
    return regions.reshape(post.shape)


def _shortest_intervals(route: Route, rows: Rows, mass: float) -> Floats:
    """The ends of the region in all the rows that are proved to have one smooth peak, and NaN in the others.

    The mass left outside is shared between the two tails so that the density is equal at both ends.
    """
    measure, found = route.measure, np.full((count(rows), 2), np.nan)
    grid = None if measure.atoms else grid_of(measure)
    if grid is None or not (peaked := grid.is_concave(route.batch(*measure.formulas), rows, True)).any():
        return found

    def ends(share: Floats, rows: Rows) -> Floats:
        tails = np.column_stack([share, 1 - share]) * (1 - mass)
        return np.hstack([_sure(route.quantile(rows, tails[:, [k]], bool(k))) for k in (0, 1)])

    def tilt(share: Floats, rows: Rows) -> Floats:
        return np.arctan(np.diff(_sure(route.log_pdf(rows, ends(share, rows))))[:, 0])

    rows = indices(rows)[peaked]
    root = find_root(tilt, (0.0, np.ones(len(rows))), args=(rows,), tolerances={"xatol": _TIE, "xrtol": 0})
    # Without a change of sign, the region starts or stops at an end of the support.
    is_level = np.abs(root.f_bracket).max(axis=0) < _TIE
    at_an_end = np.where(root.f_bracket[0] < 0, 0, np.where(root.f_bracket[1] > 0, 1, np.nan))
    share = np.where(root.success, root.x, np.where(root.status == -1, at_an_end, np.nan))
    if (solved := np.flatnonzero(~np.isnan(share) & ~(is_level & (share % 1 == 0)))).size:
        found[np.flatnonzero(peaked)[solved]] = ends(share[solved], rows[solved])
    return np.where(np.isfinite(found).all(axis=1, keepdims=True), found, np.nan)


def _sure(answer: Answer) -> Floats:
    return answer.value if answer.status is None else np.where(answer.status[:, None], np.nan, answer.value)


def _highest_density(post: "Posterior", outline: Floats, mass: float) -> Region:
    """The region for one posterior, whose every feature shows at the points of the outline."""
    measure = post.measure
    if measure.lattice or not measure.has_density:
        return _most_probable(post, outline, mass)
    if measure.atoms:
        raise ModelError("a posterior with both point masses and a density has no hdi. Use interval().")
    return _LevelSets(post, outline).holding(mass)


def _most_probable(post: "Posterior", points: Floats, mass: float) -> Region:
    """The most probable values, in runs. Of tied values the smaller is taken first."""
    if post.measure.lattice and np.any(points != np.round(points)):
        low, high = post.quantile(np.array([(1 - mass) / 1e3, 1 - (1 - mass) / 1e3]))
        if high - low > _MOST_POINTS:
            raise ModelError(
                f"the hdi would be chosen among more than {_MOST_POINTS} integers. Use interval()."
            )
        points = np.union1d(np.arange(low, high + 1), points[points == np.round(points)])
    logs = post.log_pdf(points)
    order = np.argsort(-np.round(logs / _TIE), kind="stable")
    taken = np.sort(order[: np.searchsorted(np.cumsum(np.exp(logs[order])), mass * (1 - _TIE)) + 1])
    gaps = np.diff(points[taken]) > 1 if post.measure.lattice else np.diff(taken) > 1
    return [(float(run[0]), float(run[-1])) for run in np.split(points[taken], np.flatnonzero(gaps) + 1)]


class _LevelSets:
    """The sets on which a density reaches a level."""

    def __init__(self, post: "Posterior", outline: Floats) -> None:
        self._post, self._ends = post, post.quantile(np.array([0.0, 1.0]))
        points = np.union1d(outline, [*self._ends[np.isfinite(self._ends)], post.mode()])
        # Between the panels lies next to nothing: a point in each gap shows the dip.
        points = np.union1d(points, points[:-1] + np.diff(points) / 2)
        self._points = np.union1d(points, self._turns(points))
        self._logs = self._log_pdf(self._points)

    def _log_pdf(self, x: Floats) -> Floats:
        return np.clip(np.nan_to_num(self._post.log_pdf(x), nan=-np.inf), -1e4, 1e4)

    def _turns(self, points: Floats) -> Floats:
        """The peaks and dips, so that the density is monotone from each point to the next."""
        slopes = np.diff(self._log_pdf(points))
        at = np.flatnonzero(slopes[:-1] * slopes[1:] < -(_TIE**2)) + 1
        bracket = (points[at - 1], points[at], points[at + 1])
        found = find_minimum(lambda x, sign: sign * self._log_pdf(x), bracket, args=(np.sign(slopes[at]),))
        return found.x[np.isfinite(found.x)]

    def _edges(self, level: float) -> Floats:
        """The starts and ends of the set, alternately."""
        inside = np.pad(self._logs >= level, 1)
        at = np.flatnonzero(np.diff(inside))
        padded = np.concatenate([self._ends[:1], self._points, self._ends[1:]])
        within, without = (padded[np.where(inside[at] == side, at, at + 1)] for side in (True, False))
        without = np.where(np.isfinite(without), without, within)
        # Each round narrows every bracket 256 times; it copes with jumps as a secant would not.
        for _ in range(7):
            trials = within[:, None] + (without - within)[:, None] * np.linspace(0, 1, 257)
            last = np.minimum((self._log_pdf(trials) >= level).cumprod(axis=1).sum(axis=1), 256)[:, None]
            within, without = np.take_along_axis(trials, np.hstack([np.maximum(last - 1, 0), last]), axis=1).T
        return np.where(np.isin(without, self._ends), without, within)

    def _mass(self, edges: Floats) -> float:
        return float(np.diff(self._post.cdf(edges))[::2].sum()) if edges.size else 0.0

    def holding(self, mass: float) -> Region:
        """The set of this mass. Where the density is flat at the level, its left part makes up the mass."""

        @cache
        def excess(level: float) -> float:
            return self._mass(self._edges(level)) - mass

        # A rough level comes from the points alone, so that the search never strays into the far tails.
        order = np.argsort(-self._logs)
        shares = np.cumsum((np.exp(self._logs - self._logs.max()) * np.gradient(self._points))[order])
        rough, reach = self._logs[order[np.searchsorted(shares, mass * shares[-1])]], 0.25
        while excess(rough - reach) < 0 or excess(rough + reach) > 0:
            reach *= 4
            if reach > 1e5:
                raise ConvergenceError(f"cannot vouch for a region that holds {mass} of the mass.")
        level = brentq(excess, rough - reach, rough + reach, xtol=_TIE / 10)
        edges = self._edges(level)
        if abs(self._mass(edges) - mass) > 1e-7:
            margin = _TIE * (1 + abs(level))
            edges = self._filled(self._edges(level + margin), self._edges(level - margin), mass)
        return [(float(a), float(b)) for a, b in edges.reshape(-1, 2)]

    def _filled(self, inner: Floats, outer: Floats, mass: float) -> Floats:
        cuts = np.union1d(inner, outer)
        middles, below = (cuts[:-1] + cuts[1:]) / 2, self._post.cdf(cuts)
        sure, allowed = (np.searchsorted(edges, middles) % 2 == 1 for edges in (inner, outer))
        lacking, edges = mass - self._mass(inner), list[float]()
        for k in np.flatnonzero(allowed):
            start, end, own = cuts[k], cuts[k + 1], below[k + 1] - below[k]
            if not sure[k]:
                if lacking <= _TIE:
                    continue
                end = end if own <= lacking else self._post.quantile(below[k] + lacking)
                lacking -= own
            edges = [*edges[:-1], end] if edges and edges[-1] == start else [*edges, start, end]
        return np.array(edges)
