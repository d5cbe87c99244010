"""Adaptive Clenshaw–Curtis quadrature of an outer unknown, for many integrals at once.

The integrand is a black box, itself an integral. So the caller says where the mass lies, by the first panels.
The rule is closed: a peak that one panel resolves cannot be cut off unseen at its neighbour's edge.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.several.axis import Axis

DEGREE = 24
NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE))
WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(TO_SERIES, lbnd=-1))

_HAIR = 2e-12  # in u
_MOST_ROUNDS = 80
_MOST_PANELS = 1500  # for one integral
_NEGLIGIBLE = 1e-4  # of the tolerance
_ACCEPTED = 30  # times the tolerance, for the estimated errors together

#: From the integral that each point belongs to and the points: the log-density, and some conditional means.
Integrand = Callable[[Any, Any], tuple[Any, Any]]


class Panels(NamedTuple):
    """Intervals of u, with the log-density in u and the functions to average at the nodes of each."""

    row: Any
    start: Any
    end: Any
    logs: Any
    functions: Any

    def take(self, which: Any) -> "Panels":
        """Some of the panels."""
        return Panels(*(field[which] for field in self))

    def joined(self, other: "Panels") -> "Panels":
        """These panels and some more, in order along each row."""
        both = Panels(*map(np.concatenate, zip(self, other, strict=True)))
        return both.take(np.lexsort((both.start, both.row)))


class Integrals(NamedTuple):
    """For each row, the log of the total and the means of the functions, with estimates of their errors.

    ``errors`` has the total's relative error first, and is ``inf`` for a value that missed the tolerance.
    A total that diverges is ``inf``. A mean that diverges is infinite, or NaN if it does so both ways.
    """

    log_total: Any
    means: Any
    errors: Any
    panels: Any


def integrate(
    integrand: Integrand,
    axis: Axis,
    edges: Sequence[Any],
    floors: Any,
    tolerance: float,
    closed: tuple[bool, bool] = (False, False),
    sized: bool = False,
) -> Integrals:
    """Integrate from the first panels outward, until the tails are negligible or the axis ends.

    Parameters
    ----------
    edges
        For each row, those of its first panels, in u.
    floors
        For each function, a size below which its mean needs no relative accuracy.
    closed
        Whether the integral stops at the first edge, and at the last.
    sized
        Whether the last function only gives the size of the first.
    """
    reach = np.array([np.where(closed, (u.min(), u.max()), axis.reach_in_u) for u in edges])
    edges = [np.unique(np.clip(u, *limits)) for u, limits in zip(edges, reach, strict=True)]
    row = np.repeat(np.arange(len(edges)), [len(u) - 1 for u in edges])
    start, end = np.concatenate([u[:-1] for u in edges]), np.concatenate([u[1:] for u in edges])
    panels = _sampled(integrand, axis, row, start, end)
    if np.isnan(panels.logs).any():
        raise UnresolvedError(axis, panels)
    for turn in range(_MOST_ROUNDS):
        sums = _Sums(panels, floors, tolerance, sized)
        split = sums.rough & (panels.end - panels.start > 1e-13 * (1 + np.abs(panels.end)))
        row, start, end = _next_panels(panels, split, sums, reach, min(2**turn / 4, 1))
        if not len(row):
            return sums.result(closed)
        new = _sampled(integrand, axis, row, start, end)
        # Where the inner integral fails far out, the axis ends, and the tail is judged by its decay so far.
        failed, outward = np.isnan(new.logs).any(axis=1), np.arange(len(row)) >= 2 * split.sum()
        if (failed & ~outward).any():
            raise UnresolvedError(axis, new)
        for k in np.flatnonzero(failed):
            side = int(start[k] >= panels.end[sums.last[row[k]]])
            near = (end[k], start[k])[side]
            reach[row[k], side] = near if end[k] - start[k] < 1 else (start[k] + end[k]) / 2
        panels = panels.take(~split).joined(new.take(~failed))
        if len(panels.row) > _MOST_PANELS * max(1, len(edges) // 8):
            break
    raise ConvergenceError(
        "the quadrature over several unknowns does not settle: the integrand is too rough."
    )


class UnresolvedError(ConvergenceError):
    """The inner integral failed where the outer one needs it."""

    def __init__(self, axis: Axis, panels: Panels) -> None:
        super().__init__("an inner integral fails where the posterior has mass.")
        panel, node = np.argwhere(np.isnan(panels.logs))[0]
        self.row, self.x = panels.row[panel], axis.point(nodes_of(panels.start, panels.end)[panel, node])[0]


def nodes_of(start: Any, end: Any) -> Any:
    """The nodes of each panel. The outermost lie a hair inside, lest they see beyond a jump at an edge."""
    half = (end - start)[:, None] / 2
    inner = 1 - np.minimum(_HAIR / half, 1e-4)
    return (start + end)[:, None] / 2 + half * np.clip(NODES, -inner, inner)


def _sampled(integrand: Integrand, axis: Axis, row: Any, start: Any, end: Any) -> Panels:
    x, log_slope = axis.point(nodes_of(start, end))
    logs, functions = integrand(np.repeat(row, len(NODES)), x.ravel())
    logs = logs.reshape(x.shape) + log_slope
    functions = np.where((logs == -np.inf)[..., None], 0, functions.reshape(*x.shape, functions.shape[-1]))
    return Panels(row, start, end, logs, functions)


def _next_panels(
    panels: Panels, split: Any, sums: "_Sums", reach: Any, stride: float
) -> tuple[Any, Any, Any]:
    """The halves of the rough panels, then a panel beyond each end that still matters.

    The first strides are short, since inner integrals can be slow far from the mass.
    """
    row, start, end = panels.row[split], panels.start[split], panels.end[split]
    parts = [(row, start, (start + end) / 2), (row, (start + end) / 2, end)]
    low, high = panels.start[sums.first], panels.end[sums.last]
    left = np.flatnonzero(sums.open[0] & (low > reach[:, 0]))
    right = np.flatnonzero(sums.open[1] & (high < reach[:, 1]))
    parts.append((left, np.maximum(low - stride * (1 + np.abs(low) / 3), reach[:, 0])[left], low[left]))
    parts.append((right, high[right], np.minimum(high + stride * (1 + np.abs(high) / 3), reach[:, 1])[right]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]


class _Sums:
    """What the panels add up to so far, and which of them need more work."""

    def __init__(self, panels: Panels, floors: Any, tolerance: float, sized: bool) -> None:
        self._panels, self._tolerance = panels, tolerance
        self.first = np.flatnonzero(np.diff(panels.row, prepend=-1))
        self.last = np.append(self.first[1:], len(panels.row)) - 1
        peak = np.maximum.reduceat(panels.logs.max(axis=1), self.first)
        self._peak = np.where(np.isfinite(peak), peak, 0)
        self._wild = np.add.reduceat(
            np.where(np.isfinite(panels.functions), 0, panels.functions).sum(axis=1), self.first
        )
        self._unbounded = np.isposinf(peak)
        density = np.nan_to_num(np.exp(panels.logs - self._peak[panels.row, None]), posinf=0)[..., None]
        tame = np.where(np.isfinite(self._wild)[panels.row, None], panels.functions, 0)
        self._values = values = np.concatenate([density, density * tame], axis=-1)
        half = ((panels.end - panels.start) / 2)[:, None]
        self._totals = np.add.reduceat(half * (WEIGHTS @ values), self.first)
        self._sizes = np.add.reduceat(half * (WEIGHTS @ np.abs(values)), self.first)
        self._sizes[:, 1:] += self._totals[:, :1] * floors
        self._errors = half * np.abs(TO_SERIES[-3:] @ values).sum(axis=1)
        if sized:
            self._sizes[:, 1], self._errors[:, -1] = self._sizes[:, -1], 0
        allowed = tolerance * self._sizes
        self.rough = (self._errors > allowed[panels.row]).any(axis=1)
        ends = values[self.first, 0], values[self.last, -1]
        self.open = [(np.abs(end) > _NEGLIGIBLE * allowed).any(axis=1) for end in ends]

    def _tail(self, panel: Any, side: int) -> Any:
        """What lies beyond an end, if it goes on decaying in u as it does across the last panel."""
        outer, inner = self._values[panel, -side], self._values[panel, DEGREE // 2]
        half = ((self._panels.end - self._panels.start)[panel] / 2)[:, None]
        rate = np.log(np.abs(inner / outer)) / half
        matters = np.abs(outer) > _NEGLIGIBLE * self._tolerance * self._sizes
        return np.where(matters, outer / np.where(rate > 1e-6, rate, 0), 0)

    def result(self, closed: tuple[bool, bool]) -> Integrals:
        """The integrals, once no panel is left to refine."""
        tails = [
            self._tail(end, side) for side, end in enumerate((self.first, self.last)) if not closed[side]
        ]
        totals = self._totals + sum(tails)
        errors = np.add.reduceat(self._errors, self.first) + sum(np.abs(tail) / 4 for tail in tails)
        doubtful = np.isfinite(totals) & (errors > _ACCEPTED * self._tolerance * self._sizes)
        errors = np.where(doubtful, np.inf, np.where(np.isfinite(totals), errors, 0))
        log_total = np.where(self._unbounded, np.inf, np.log(totals[:, 0]) + self._peak)
        return Integrals(
            log_total,
            totals[:, 1:] / totals[:, :1] + self._wild,
            np.nan_to_num(errors / totals[:, :1], posinf=np.inf),
            self._panels,
        )
