"""Whether a mean is decided far from the mass, where the quadrature does not go.

A Weibull scale has an infinite mean given a small enough shape, however unlikely that shape is. So each
unknown in turn is integrated, with and without the function, with the others far and near. That
sees divergences beyond the range of doubles. Within that range, bounds leave no gap between the probes.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, S, Symbol, exp

from bayeskit.compile.logarithms import signed_logs
from bayeskit.compile.lower import Lowering
from bayeskit.derive.elimination import Integrand
from bayeskit.evaluate.boxes import Bounds
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.quadrature import Quadrature
from bayeskit.evaluate.several.axis import FARTHEST
from bayeskit.evaluate.several.quadrature import event_of, in_rows, is_alive
from bayeskit.evaluate.several.remote import far_off, require_nothing_beyond
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.evaluate.several.tightening import conditional
from bayeskit.evaluate.values import Values
from bayeskit.kernels.report import Status
from bayeskit.symbolic.measure import Measure

_PROBES = np.linspace(-24, 24, 193) + np.pi / 100  # in u
_FARTHEST, _RING = 24.0, 3.0  # in the log of the distance from the bulk
_DEPTH, _RISING = 2e4, 1e-7  # the log of a value far beyond doubles, and the least slope there that diverges
_HOPELESS = 1e5  # nats
_NEGLIGIBLE = 23.0  # nats
_OVERFLOW = 720.0  # nats
_ROUGHLY = 1e-4


@lru_cache(maxsize=256)
def _part(integrand: Integrand, function: Expr, sign: int, x: Symbol) -> tuple[Measure, Expr, Measure]:
    """The measure of x, the terms that it leaves out, and its product with one part of the function."""
    measure, rest = conditional(integrand, x)
    weight = signed_logs(function)[sign]
    # A weight that is free of x leaves the measure as it has been compiled already.
    return (measure, rest, measure.weighted(weight)) if weight.has(x) else (measure, rest + weight, measure)


def _totals(measure: Measure, values: Values) -> tuple[Any, Any]:
    """The log of each integral, which is NaN if it fails, and the place where it seems to diverge, or NaN."""
    found = Quadrature(measure, values, values.shape, _ROUGHLY).log_total(slice(0, values.shape[0]), S.Zero)
    if found.status is None or found.place is None:
        return found.value[:, 0], np.full(values.shape, np.nan)
    is_known = (found.status == Status.DONE) | (found.status == Status.IMPRECISE)
    places = np.where(found.status == Status.DIVERGENT, found.place, np.nan)
    return np.where(is_known, found.value[:, 0], np.nan), places


def _diverges(measure: Measure, values: Values, place: float, offset: float) -> bool:
    """Whether an integral that seems to diverge does so, and does not just have its mass beyond doubles.

    It must still be rising so far out that it would make up for the small weight ``exp(offset)``.
    """
    is_far = abs(place) > FARTHEST
    if not is_far and (abs(place) > 1 / FARTHEST or S.Zero not in (measure.lower, measure.upper)):
        return True
    depth = Symbol("the depth", real=True)
    side = int(np.sign(place)) if is_far else -1 if measure.upper == 0 else 1
    in_logs = measure.log_density.xreplace({measure.variable: side * exp(depth)}) + depth
    step = (1 if is_far else -1) * max(_DEPTH, -10 * offset)
    near, far = (evaluator(in_logs, 1.0)(values.with_({depth.name: k * step})) for k in (1, 2))
    return bool(far - near > _RISING * abs(step))


def _weighted_logs(
    integrand: Integrand, function: Expr, sign: int, x: Symbol, values: Values, outer: Mapping[str, Any]
) -> Any:
    """The log of the integral over x of the density times one part of the function, given the others."""
    measure, rest, part = _part(integrand, function, sign, x)
    found = np.full(len(next(iter(outer.values()))), -np.inf)
    if (alive := is_alive(integrand, measure, values.with_(outer)) & np.ones(len(found), bool)).any():
        at = in_rows(values, outer, alive)
        offset, (logs, places) = evaluator(rest, np.inf)(at) + np.zeros(at.shape), _totals(part, at)
        if not np.isnan(places).all():
            # If the density alone fails too, nothing can be told.
            suspects = np.flatnonzero(~np.isnan(places) & np.isfinite(_totals(measure, at)[0] + offset))
            confirmed = (k for k in suspects if _diverges(part, at.row((int(k),)), places[k], offset[k]))
            logs[list(islice(confirmed, 1))] = np.inf
        found[alive] = logs + np.where(offset < np.inf, offset, np.nan)
    return found


class _Probes(NamedTuple):
    """Values of an unknown, with the log of its rate of change in u.

    Attributes
    ----------
    side
        -1 or 1 beyond the first panels of the quadrature, and 0 within them.
    ring
        The probes are tried ring by ring, from the bulk outwards.
    """

    points: Any
    log_slopes: Any
    side: Any
    ring: Any

    @classmethod
    def of(cls, terrain: Terrain, y: Symbol, u: Any) -> "_Probes":
        axis, edges = terrain.placed(y)
        t = axis.t_of_u(u)
        nats = np.abs(t - axis.centre) / max(axis.scale, 1) if axis.is_logarithmic else np.abs(u)
        kept = (t > axis.reach[0]) & (t < axis.reach[1]) & (nats < _FARTHEST)
        points, log_slopes = axis.point(u[kept])
        points = np.round(points) if axis.whole else points
        side = np.sign(u - np.clip(u, edges[0], edges[-1]))
        return cls(points, log_slopes, side[kept], nats[kept] // _RING)


def _along(logs: Any, k: int) -> Any:
    """The greatest value at each probe of one unknown."""
    return np.fmax.reduce(np.moveaxis(logs, k, 0).reshape(logs.shape[k], -1), axis=1)


class Outskirts:
    """What the probes show of one function's mean.

    Attributes
    ----------
    signs
        Those in which the mean could diverge, for all that the function's form shows.
    divergent
        Those in which it is found to.
    """

    def __init__(self, terrain: Terrain, function: Expr, values: Values) -> None:
        self._terrain, self._function, self._values = terrain, function, values
        self.signs, self.divergent = _unbounded_signs(terrain, function), set[int]()
        self._grids: list[tuple[int, Any, list[_Probes]]] = []
        unknowns = terrain.integrand.unknowns
        u = _PROBES if len(unknowns) == 2 else _PROBES[::5]
        signs = set() if not self.signs or _is_bounded(terrain, function, values) else self.signs
        for x, sign in product(sorted(unknowns, key=lambda x: not function.has(x)), signs):
            if sign not in self.divergent:
                probes = {y: _Probes.of(terrain, y, u) for y in unknowns if y != x}
                self._grids.append((sign, logs := self._probed(x, sign, probes), list(probes.values())))
                self.divergent |= {sign} if np.isposinf(logs).any() else set()

    def _probed(self, x: Symbol, sign: int, probes: Mapping[Symbol, _Probes]) -> Any:
        """The logs of the integrals over x on the grid of probes. NaN where they fail or are not tried."""
        points, slopes, _, rings = (
            np.meshgrid(*each, indexing="ij") for each in zip(*probes.values(), strict=True)
        )
        logs, ring = np.full(points[0].shape, np.nan), np.max(rings, axis=0)
        for now in np.unique(ring):
            if not (chosen := ring == now).any() or np.isposinf(logs).any():
                continue
            outer = {y.name: grid[chosen] for y, grid in zip(probes, points, strict=True)}
            found = _weighted_logs(self._terrain.integrand, self._function, sign, x, self._values, outer)
            logs[chosen] = found + np.sum(slopes, axis=0)[chosen]
            # An integral is slow where its peak is very narrow, so a side is left once far beneath notice.
            for (k, each), side in product(enumerate(probes.values()), (-1, 1)):
                last = _along(logs, k)[(each.side == side) & (each.ring == now)]
                if (np.isfinite(last) & (last < np.fmax.reduce(logs, axis=None) - _HOPELESS)).any():
                    np.moveaxis(ring, k, 0)[(each.side == side) & (each.ring > now)] = -1
        return logs

    def infinite(self, log_size: float, covered: Mapping[Symbol, tuple[float, float]]) -> set[int]:
        """The signs in which the mean is infinite, given the log of its integral over the ranges covered."""
        if signs := {sign for sign, logs, _ in self._grids if (logs > log_size + _OVERFLOW).any()}:
            return signs
        for _, logs, probes in self._grids:
            for (k, each), side in product(enumerate(probes), (-1, 1)):
                if _revives(_along(logs, k)[each.side == side][::side] - log_size):
                    raise far_off()
        if self.signs and covered:
            require_nothing_beyond(self._terrain, self._function, self._values, covered, log_size)
        return set()


def _unbounded_signs(terrain: Terrain, function: Expr) -> set[int]:
    """The signs in which a function may outgrow the density."""
    integrand = terrain.integrand
    # Point masses are summed one by one, each with its own inner mean.
    if event_of(function) is not None or any(space.atoms for space in integrand.spaces):
        return set()
    held = list(filter(function.has, integrand.unknowns))
    if function.is_polynomial(*held):
        endless = {int(np.sign(end)) for x in held for end in terrain.axis(x)[:2] if np.isinf(end)}
        if terrain.single_peak or not endless:
            return set()
        if all(function.diff(x) == 1 for x in held):
            return endless
    return set(signed_logs(function))


def _is_bounded(terrain: Terrain, function: Expr, values: Values) -> bool:
    bounds = Bounds([Lowering()(function)], terrain.integrand.unknowns)
    lows, highs = np.array([axis[:2] for axis in terrain.surface.axes]).T[:, None]
    return bool(np.isfinite(bounds(values, lows, highs)).all())


def _revives(logs: Any) -> bool:
    """Whether a tail matters again after it has faded."""
    faded = np.logical_or.accumulate(np.isfinite(logs) & (logs < -_NEGLIGIBLE - 5))
    return bool((faded & (logs > -_NEGLIGIBLE)).any())


def infinite_signs_at(integrand: Integrand, function: Expr, values: Values, points: Any) -> set[int]:
    """The signs in which the mean over one unknown diverges, with the others at some points."""
    signs = set()
    for x, sign in product(filter(function.has, integrand.unknowns), signed_logs(function)):
        outer = {y.name: points[:, k] for k, y in enumerate(integrand.unknowns) if y != x}
        if np.isposinf(_weighted_logs(integrand, function, sign, x, values, outer)).any():
            signs.add(sign)
    return signs
