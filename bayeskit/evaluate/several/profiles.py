"""One row's marginal of one unknown: from the panels of an outer quadrature, or from weighted points."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from sympy import Symbol

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.density import Density
from bayeskit.evaluate.several.importance import Estimate
from bayeskit.evaluate.several.line import NODES, TO_SERIES, nodes_of
from bayeskit.evaluate.several.quadrature import Nested

_SHALLOW = 1e-4  # A tail of less mass is integrated afresh, so that it keeps its digits.
_SAMPLED_TAIL = 5e-4
_MOVED = 4096  # points that estimate a sampled density


class Panelled:
    """A continuous marginal. Each panel holds a polynomial of the density."""

    def __init__(self, row: Density, x: Symbol) -> None:
        self._row, self._x, self._axis = row, x, row.placed(x)[0]
        found = Nested(row, x).run()
        self._log_total, self._error, self._panels = found.log_total[0], found.errors[0, 0], found.panels
        self._half = (self._panels.end - self._panels.start) / 2
        self._series = TO_SERIES @ np.exp(self._panels.logs - self._log_total).T
        self._masses = chebyshev.chebint(self._series, lbnd=-1) * self._half
        whole = np.maximum(self._masses.sum(axis=0), 0)
        self._before = np.cumsum(whole) - whole + max(1 - whole.sum(), 0) * self._share_beyond_the_start()

    def _share_beyond_the_start(self) -> float:
        left, right = np.exp(self._panels.logs[[0, -1], [0, -1]] - self._log_total)
        return left / (left + right) if left + right else 0.0

    def _place(self, u: Any) -> tuple[Any, Any]:
        """The panel of each point, and where it lies there, from -1 to 1."""
        panel = np.clip(np.searchsorted(self._panels.start, u) - 1, 0, len(self._half) - 1)
        return panel, np.clip((u - self._panels.start[panel]) / self._half[panel] - 1, -1, 1)

    def _cdf(self, u: Any) -> Any:
        panel, local = self._place(u)
        return np.clip(
            self._before[panel] + chebyshev.chebval(local, self._masses[:, panel], tensor=False), 0, 1
        )

    def _log_tail(self, x: float, upper: bool) -> float:
        if x >= self._axis.upper if upper else x <= self._axis.lower:
            return -np.inf
        between = (x, np.inf) if upper else (-np.inf, x)
        return Nested(self._row, self._x).run(between=between).log_total[0] - self._log_total

    def tail(self, points: Any, upper: bool) -> Estimate:
        """The masses at or below the points, or above them."""
        below = self._cdf(self._axis.u_of_x(points))
        below = np.where(points <= self._axis.lower, 0, np.where(points >= self._axis.upper, 1, below))
        found = 1 - below if upper else below
        for k in np.flatnonzero(found < _SHALLOW):
            found[k] = np.exp(self._log_tail(points[k], upper))
        return Estimate(found, self._error * np.where(found < _SHALLOW, 10 * found, 1))

    def draws(self, levels: Any) -> Any:
        """The points at which the panels' cdf reaches some levels."""
        panel = np.clip(np.searchsorted(self._before, levels) - 1, 0, len(self._half) - 1)
        low, width = self._panels.start[panel], 2 * self._half[panel]
        for _ in range(50):
            width = width / 2
            low = np.where(self._cdf(low + width) < levels, low + width, low)
        return self._axis.point(low)[0]

    def quantile(self, levels: Any, upper: bool) -> Estimate:
        """The points with these masses below them, or above them."""
        found = self.draws(1 - levels if upper else levels)
        tails = np.minimum(levels, 1 - levels)
        for k in np.flatnonzero(tails < _SHALLOW):
            side = upper == (levels[k] < 0.5)
            found[k] = self._far_quantile(tails[k], side) if tails[k] else self._axis[int(side)]
        error = np.where(
            tails > 0, self._error * np.minimum(tails / _SHALLOW, 1) / np.exp(self.log_pdf(found).value), 0
        )
        low, median, high = self.draws(np.array([0.025, 0.5, 0.975]))
        if (np.isnan(error) | (error > 1e-5 * (high - low + np.abs(found - median)))).any():
            raise ConvergenceError(
                f"a quantile of {self._x} lies in a gap between modes, where it is not determined."
            )
        return Estimate(found, error)

    def _far_quantile(self, level: float, upper: bool) -> float:
        """Newton's method on the log of the tail, kept within a bracket."""
        sign, reach = 1 if upper else -1, self._axis.reach_in_u
        inside = u = self._axis.u_of_x(self.draws(1 - 2 * _SHALLOW if upper else 2 * _SHALLOW))
        outside = reach[int(upper)]
        for _ in range(80):
            x, log_slope = self._axis.point(u)
            log_tail = self._log_tail(float(x), upper)
            if abs(excess := log_tail - np.log(level)) < 1e-9:
                return float(x)
            inside, outside = (u, outside) if excess > 0 else (inside, u)
            step = excess * np.exp(log_tail - self.log_pdf(np.array([x])).value[0] - log_slope)
            u = u + sign * min(step, 1 + abs(u) / 4)
            u = u if min(inside, outside) < u < max(inside, outside) else (inside + outside) / 2
        raise ConvergenceError(f"the quantile of {self._x} at {level:g} lies beyond what doubles resolve.")

    def log_pdf(self, points: Any) -> Estimate:
        """The log-density: from the panels in the bulk, and elsewhere from the inner integrals, or NaN."""
        inside = (points >= self._axis.lower) & (points <= self._axis.upper) & np.isfinite(points)
        u = self._axis.u_of_x(points)
        panel, local = self._place(u)
        in_u = chebyshev.chebval(local, self._series[:, panel], tensor=False)
        bulk = inside & (np.abs(local) < 1) & (in_u * self._half[panel] > 10 * _SHALLOW)
        found = np.where(bulk, np.log(in_u) - self._axis.point(u)[1], -np.inf)
        if (rest := inside & ~bulk).any():
            found[rest] = Nested(self._row, self._x).log_density(points[rest]) - self._log_total
        return Estimate(found, self._error)

    def mode(self) -> Estimate:
        """The highest turning point of the polynomials, or an end."""
        logs = self._panels.logs - self._axis.point(nodes_of(self._panels.start, self._panels.end))[1]
        heights = np.exp(logs - logs.max())
        for side in (0, 1):
            if heights[-side, -side] > 1 - 1e-9 and np.isfinite(self._axis[side]):
                return Estimate(self._axis[side], 0.0)
        candidates = []
        for panel in np.flatnonzero(heights.max(axis=1) > 0.9):
            series = TO_SERIES @ heights[panel]
            turns = chebyshev.chebroots(chebyshev.chebder(series))
            local = np.r_[NODES[[0, -1]], turns[(abs(turns.imag) < 1e-9) & (abs(turns.real) < 1)].real]
            u = self._panels.start[panel] + self._half[panel] * (local + 1)
            candidates += [
                (-chebyshev.chebval(at, series), point)
                for at, point in zip(local, self._axis.point(u)[0], strict=True)
            ]
        top = min(candidates)[0]
        return Estimate(
            min(point for height, point in candidates if height < top + 1e-13),
            1e-7 * self._row.bulk(self._x)[1],
        )

    def outline(self) -> Any:
        """Points that show every feature that carries mass."""
        return np.unique(self._axis.point(nodes_of(self._panels.start, self._panels.end)[:, ::3])[0])


class Listed:
    """A marginal that is a list of values with weights."""

    def __init__(self, points: Any, weights: Any) -> None:
        order = np.argsort(points)
        self._points, self._weights = points[order], weights[order] / weights.sum()

    def tail(self, points: Any, upper: bool) -> Estimate:
        """The masses at or below the points, or above them."""
        masses = (
            np.r_[np.cumsum(self._weights[::-1])[::-1], 0] if upper else np.r_[0, np.cumsum(self._weights)]
        )
        return Estimate(masses[np.searchsorted(self._points, points, side="right")], 1e-10)

    def draws(self, levels: Any) -> Any:
        """The least values whose cdf reaches some levels."""
        return self._points[np.searchsorted(np.cumsum(self._weights)[:-1], levels * (1 - 1e-12))]

    def quantile(self, levels: Any, upper: bool) -> Estimate:
        """The least values with these masses at or below them, or no more than these above."""
        if not upper:
            return Estimate(self.draws(levels), 0.0)
        above = self.tail(self._points, True).value
        return Estimate(self._points[np.searchsorted(-above, -levels * (1 + 1e-12))], 0.0)

    def log_pdf(self, points: Any) -> Estimate:
        """The log of the mass."""
        return Estimate(np.log((points[:, None] == self._points) @ self._weights), 1e-10)

    def mode(self) -> Estimate:
        """The heaviest value."""
        return Estimate(self._points[np.argmax(self._weights > self._weights.max() * (1 - 1e-11))], 0.0)

    def outline(self) -> Any:
        """The values."""
        return self._points


class CutShort(Listed):
    """A marginal on more whole numbers than were summed. Those left out have next to no mass."""

    def __init__(self, points: Any, weights: Any, axis: Axis) -> None:
        super().__init__(points, weights)
        self._axis = Axis(np.ceil(axis.lower), np.floor(axis.upper))

    def tail(self, points: Any, upper: bool) -> Estimate:
        """The masses at or below the points, or above them."""
        found = super().tail(points, upper)
        self._require_summed(found.value[(points >= self._axis.lower) & (points < self._axis.upper)], upper)
        return found

    def quantile(self, levels: Any, upper: bool) -> Estimate:
        """The least values with these masses at or below them, or no more than these above."""
        ends = (levels == 0) | (levels == 1)
        self._require_summed(levels[~ends], upper)
        self._require_summed(1 - levels[~ends], not upper)
        limits = np.where((levels == 1) == upper, *self._axis[:2])
        return Estimate(np.where(ends, limits, super().quantile(levels, upper).value), 0.0)

    def log_pdf(self, points: Any) -> Estimate:
        """The log of the mass."""
        possible = points[(points >= self._axis.lower) & (points <= self._axis.upper) & (points % 1 == 0)]
        if not np.isin(possible, self._points).all():
            raise _beyond_the_sum()
        return super().log_pdf(points)

    def _require_summed(self, masses: Any, upper: bool) -> None:
        is_cut = self._points[-1] < self._axis.upper if upper else self._points[0] > self._axis.lower
        if is_cut and (masses < 1e6 * self._weights[-int(upper)]).any():
            raise _beyond_the_sum()


def _beyond_the_sum() -> ConvergenceError:
    return ConvergenceError(
        "this lies too far out in the tail of a discrete unknown that is summed beside another."
    )


class Sampled:
    """A marginal of weighted random points. Each error is a standard error."""

    def __init__(self, row: Density, x: Symbol) -> None:
        self._row, self._k = row, row.integrand.unknowns.index(x)
        points, weights = row.cloud.points[..., self._k], row.cloud.weights
        self._whole, self._parts = Listed(points.ravel(), weights.ravel()), list(map(Listed, points, weights))
        self.draws = self._whole.draws

    def _asked(self, question: str, *arguments: Any) -> Estimate:
        whole, *parts = (getattr(each, question)(*arguments).value for each in (self._whole, *self._parts))
        return Estimate(whole, np.std(parts, axis=0, ddof=1) / np.sqrt(len(parts)))

    def tail(self, points: Any, upper: bool) -> Estimate:
        """The masses at or below the points, or above them."""
        found, axis = self._asked("tail", points, upper), self._row.surface.axes[self._k]
        self._require_central(found.value[(points > axis.lower) & (points < axis.upper)])
        return found

    def quantile(self, levels: Any, upper: bool) -> Estimate:
        """The points with these masses below them, or above them."""
        ends, found = (levels == 0) | (levels == 1), self._asked("quantile", levels, upper)
        self._require_central(np.minimum(levels, 1 - levels)[~ends])
        limits = np.where((levels == 1) == upper, *self._row.surface.axes[self._k][:2])
        return Estimate(np.where(ends, limits, found.value), np.where(ends, 0, found.error))

    def _require_central(self, masses: Any) -> None:
        if (masses < _SAMPLED_TAIL).any():
            raise ConvergenceError(
                f"this posterior is sampled, and a tail below {_SAMPLED_TAIL} has too few points."
            )

    @cached_property
    def _slide(self) -> tuple[Any, Any, Any]:
        """Points slid to zero along the regression on this unknown, that direction, and log-weights."""
        from scipy.special import ndtr

        row, k = self._row, self._k
        mean, covariance = row.moments(row.integrand.unknowns)
        points, weights = row.cloud.points[0, :_MOVED], row.cloud.weights[0, :_MOVED]
        points, weights, spread = points[weights > 0], weights[weights > 0], 0.8 * np.sqrt(covariance[k, k])
        kernel = weights * np.exp(-(((points[:, k] - mean[k]) / spread) ** 2) / 2)
        kept = np.ptp(ndtr((np.array(row.surface.axes[k][:2]) - mean[k]) / spread))
        total = weights.sum() * kept * spread * np.sqrt(2 * np.pi)
        logs, direction = (
            np.log(kernel / total) - row.surface.heights(points),
            covariance[k] / covariance[k, k],
        )
        return points - np.outer(points[:, k], direction), direction, logs

    def log_pdf(self, points: Any) -> Estimate:
        """Chen's importance-weighted estimate of a marginal density."""
        if not all(axis.is_line for k, axis in enumerate(self._row.surface.axes) if k != self._k):
            raise ConvergenceError(
                "this posterior is sampled, and gives no density where the other unknowns are bounded."
            )
        origins, direction, logs = self._slide
        found = np.empty((2, len(points)))
        for j, x in enumerate(points):
            terms = np.exp(self._row.surface.heights(origins + x * direction) + logs)
            found[:, j] = np.log(terms.sum()), np.nan_to_num(terms.std() * np.sqrt(len(terms)) / terms.sum())
        return Estimate(*found)

    def mode(self) -> Estimate:
        """The peak of that estimate. A log-concave marginal has only one."""
        from scipy.optimize import minimize_scalar

        ends = self.draws(np.array([1e-6, 0.999999]))
        found = minimize_scalar(
            lambda x: -self.log_pdf(np.array([x])).value[0],
            bounds=ends,
            options={"xatol": 1e-5 * np.ptp(ends)},
        )
        return Estimate(found.x, np.ptp(ends) / 10 / np.sqrt(_MOVED))

    def shortest(self, mass: float) -> tuple[float, float]:
        """The shortest interval that holds a mass."""
        self._require_central(np.array([(1 - mass) / 2]))
        starts = np.linspace(0, 1 - mass, 201)
        lows, highs = self.draws(starts), self.draws(starts + mass)
        return lows[np.argmin(highs - lows)], highs[np.argmin(highs - lows)]


def profile(row: Density, x: Symbol) -> Any:
    """The marginal of an unknown, which the row keeps."""
    if x not in row.profiles:
        if row.integrand.space(x).is_summed:
            rule = Nested(row, x)
            logs, points = rule.log_masses()[0], rule.points()
            weights = np.exp(logs - logs.max())
            row.profiles[x] = (
                CutShort(points, weights, row.axis(x)) if x in rule.covered else Listed(points, weights)
            )
        else:
            row.profiles[x] = (Sampled if row.sampled else Panelled)(row, x)
    return row.profiles[x]
