"""Iterated quadrature for one problem of two or three unknowns.

The innermost integral is the one-unknown quadrature, with all its care for kinks, spikes and singular ends.
The outer ones start from where Newton's method or a survey has found the mass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Expr, Indexed, Piecewise, S, Symbol
from sympy.core.relational import Relational

from bayeskit.derive.concavity import is_log_concave
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.support import limit_of
from bayeskit.errors import ConvergenceError, ImproperPosteriorError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.corners import corners, is_plain
from bayeskit.evaluate.several.line import Integrals, UnresolvedError, integrate
from bayeskit.evaluate.several.peak import Peak, climb, never_falls
from bayeskit.evaluate.several.surface import Surface
from bayeskit.evaluate.several.survey import Survey, survey
from bayeskit.kernels.report import Status
from bayeskit.options import current, options
from bayeskit.symbolic.measure import Measure

MOST_UNKNOWNS = 3
_MOST_POINTS = 5000  # of an outer unknown that is discrete
_MOST_INNER = 3_000_000  # inner integrals
_SLIVER = 1e-6  # the error of an inner probability, at the few nodes where a boundary is tangent
_ABOUT_A_PEAK = np.array([-3.4, -2.2, -1.1, 0, 1.1, 2.2, 3.4])


class Terrain:
    """Where the mass of one problem lies."""

    def __init__(self, integrand: Integrand, values: Mapping[str, Any]) -> None:
        self.integrand, self.values = integrand, values

    @cached_property
    def surface(self) -> Surface:
        """The compiled log-density."""
        if any(space.atoms for space in self.integrand.spaces):
            raise ModelError(
                "point masses in the prior of one of several unknowns are beyond this computation."
            )
        return Surface(self.integrand, self.values)

    @cached_property
    def peak(self) -> Peak | None:
        """The end of a climb, if the density is log-concave."""
        if not is_log_concave(self.integrand):
            return None
        start = np.array([axis.x_of_t(0.0) for axis in self.surface.axes], float)
        peak = climb(self.surface, start)
        if not peak.sharp and np.isfinite(peak.height) and never_falls(self.surface, peak, start):
            raise ImproperPosteriorError(
                f"the joint density of {', '.join(map(str, self.integrand.unknowns))} never falls along "
                f"some line, so its integral is infinite. The data may be separable, or a covariate "
                f"redundant. Use proper priors."
            )
        return peak

    @property
    def is_single_peak(self) -> bool:
        """Whether there is one smooth peak, away from which the density falls at least exponentially."""
        return self.peak is not None and self.peak.sharp

    @cached_property
    def survey(self) -> Survey:
        """The boxes that hold the mass."""
        try:
            return survey(self.surface)
        except ConvergenceError:
            for x in self.integrand.unknowns if len(self.integrand.spaces) == 2 else ():
                self._refuse_if_level(x)
            raise

    def _refuse_if_level(self, x: Symbol) -> None:
        """Name the cause of a failed survey, if the marginal density does not fade far out."""
        axis = self.surface.axes[self.integrand.unknowns.index(x)]
        is_plain = axis.reach[1] > 1e3
        t = np.array([[-1], [1]]) * (np.logspace(4, 12, 3) if is_plain else np.array([6.0, 10.0, 14.0]))
        logs = Quadrature(self, x).log_density(axis.x_of_t(t).ravel()).reshape(t.shape)
        logs += np.log(np.abs(t)) if is_plain else axis.log_slope(t)
        if (np.diff(logs) > -1e-3).all(axis=1).any():
            raise ImproperPosteriorError(
                f"the marginal density of {x} does not fade towards an end of its support. Use proper priors."
            ) from None

    def placed(self, unknown: Symbol) -> tuple[Axis, Any]:
        """The axis of an unknown, and the edges of its first panels."""
        k = self.integrand.unknowns.index(unknown)
        axis = self.surface.axes[k]
        if self.peak is None or not self.is_single_peak:
            return self.survey.placed(axis, k)
        at, spread = self.peak.point[k], np.sqrt(self.peak.covariance[k, k])
        centre = float(axis.t_of_x(np.clip(at, *axis.x_of_t(np.array(axis.reach)))))
        return axis._replace(
            centre=centre,
            scale=min(spread / np.exp(axis.log_slope(centre)), 2 if np.isfinite(axis[:2]).any() else np.inf),
        ), _ABOUT_A_PEAK

    def region(self, unknown: Symbol) -> tuple[Axis, float, float]:
        """The axis of an unknown, and a range of u beyond which there is next to no mass."""
        axis, edges = self.placed(unknown)
        start, end = np.clip(edges[[0, -1]] + [-1, 1], *axis.u_of_t(np.array(axis.reach)))
        return axis, start, end


@lru_cache(maxsize=256)
def _order(integrand: Integrand, outermost: Symbol | None) -> tuple[tuple[Symbol, ...], Measure, Expr]:
    """The unknowns from the outside in, and the innermost one's measure with the terms that it leaves out."""

    def depth(space: Measure) -> tuple[bool, bool]:
        return space.variable != outermost, bool(
            space.atoms or (space.lattice and (space.upper - space.lower).is_infinite)
        )

    listed = [s for s in integrand.spaces if len(integrand.spaces) == 2 and s.lattice and not depth(s)[1]]
    spaces = sorted(listed + [space for space in integrand.spaces if space not in listed], key=depth)
    return (tuple(space.variable for space in spaces), *integrand.conditional(spaces[-1].variable))


@lru_cache(maxsize=1024)
def _as_quadratic(function: Expr, x: Symbol) -> tuple[Expr, Expr, Expr] | None:
    """The function's value, slope and half its curvature, if it is a polynomial of degree two at most."""
    if not function.is_polynomial(x) or function.has(Piecewise) or function.diff(x, 2).has(x):
        return None
    return function, function.diff(x), function.diff(x, 2) / 2


class Quadrature:
    """The total of a density, and the means of some functions, with one chosen unknown outermost."""

    def __init__(
        self,
        terrain: Terrain,
        outermost: Symbol | None = None,
        functions: Sequence[Expr] = (),
        known: Mapping[str, Any] = {},
    ) -> None:
        self._terrain, self._functions, self._values = terrain, tuple(functions), terrain.values.with_(known)  # type: ignore[attr-defined]
        self.order, self._measure, self._rest = _order(terrain.integrand, outermost)
        self._tolerance, self._spent = max(10 * current().rtol, 1e-10), 0
        self._is_cut, self._found_corners = False, dict[Symbol, list[float]]()
        self._doubtful = np.zeros(1 + len(functions), bool)

    def run(
        self, floors: Any = 0.0, between: tuple[float, float] = (-np.inf, np.inf), sized: bool = False
    ) -> Integrals:
        """The integrals over a range of the outermost unknown.

        With ``sized``, the last function is the size of the first. It sets the scale of the first one's
        error, and needs no accuracy itself.
        """
        self._floors, self._sized = floors, sized
        with np.errstate(all="ignore"):
            found = self._level(0, {}, 1, between)
        if np.isposinf(found.log_total[0]):
            raise ImproperPosteriorError(
                f"the marginal density of {self.order[0]} has an infinite integral. Use proper priors."
            )
        found = found._replace(errors=np.where(self._doubtful, np.inf, found.errors))
        if self._doubtful[0]:
            raise ConvergenceError(
                f"a tail of {self.order[0]} is too heavy, or an end too singular, to integrate."
            )
        return found

    def log_density(self, x: Any) -> Any:
        """The integral over all but the outermost unknown, at some of its values."""
        self._floors, self._sized = 0.0, False
        with np.errstate(all="ignore"):
            return self._inward(0, {self.order[0].name: x})[0]

    def _inward(self, depth: int, outer: Mapping[str, Any]) -> tuple[Any, Any]:
        if depth == len(self.order) - 2:
            return self._innermost(outer, "nan")
        found = self._level(depth + 1, outer, len(outer[self.order[0].name]), (-np.inf, np.inf))
        return found.log_total, found.means

    def _level(
        self, depth: int, outer: Mapping[str, Any], rows: int, between: tuple[float, float]
    ) -> Integrals:
        x = self.order[depth]

        def at(row: Any, points: Any) -> dict[str, Any]:
            return {name: column[row] for name, column in outer.items()} | {x.name: points}

        space = self._terrain.integrand.space(x)
        if space.lattice or space.atoms:
            return self._summed(space)
        axis, edges = self._terrain.placed(x)
        ends = axis.u_of_t(axis.t_of_x(np.array(between)))
        breaks = axis.u_of_t(
            axis.t_of_x(np.array([elementwise(b)(self._values) for b in self._breaks(x)], float))
        )
        edges = np.union1d(
            edges,
            [
                u
                for u in (*breaks, *self._corners(x), *(ends[0] + [0, 0.5]), *(ends[1] - [0, 0.5]))
                if np.isfinite(u)
            ],
        )
        edges = edges[(edges >= ends[0]) & (edges <= ends[1])]
        try:
            found = integrate(
                lambda row, points: self._inward(depth, at(row, points)),
                axis,
                edges,
                rows,
                self._floors,
                self._tolerance,
                tuple(np.isfinite(ends)),
                self._sized,
            )
        except UnresolvedError as failure:
            # The inner quadrature knows the reason.
            self._innermost(
                {name: float(column) for name, column in at(failure.row, failure.x).items()}, "raise"
            )
            raise ConvergenceError(str(failure)) from None
        self._doubtful |= np.isinf(found.errors).any(axis=0)
        return found

    def _breaks(self, x: Symbol) -> list[Expr]:
        """Where a comparison of this unknown alone turns over."""
        parts: list[Basic] = [self._terrain.integrand.log_density, *self._functions]
        relations = {
            r
            for part in parts
            for r in part.atoms(Relational)
            if r.has(x) and not r.has(*set(self.order) - {x})
        }
        return [found[0] for r in relations if (found := limit_of(r, x)) and not found[0].has(Indexed)]

    def _corners(self, x: Symbol) -> list[float]:
        """Where a part of an event begins or ends along an outer unknown, in u."""
        if x not in self._found_corners:
            self._found_corners[x], integrand = [], self._terrain.integrand
            support = tuple(relation for relation in integrand.support if not relation.has(Indexed))
            for function in (f for f in self._functions if not is_plain(f, self.order)):
                regions = {y: self._terrain.region(y) for y in self.order}
                self._found_corners[x] += list(corners(function, support, regions, x, self._values))
        return self._found_corners[x]

    def points(self) -> Any:
        """The values of an outermost unknown that is discrete."""
        space = self._terrain.integrand.space(self.order[0])
        if not space.has_density:
            return np.array([elementwise(atom.value)(self._values) for atom in space.atoms], float)
        lower, upper = (elementwise(end)(self._values) for end in (space.lower, space.upper))
        if upper - lower >= _MOST_POINTS and not space.atoms:
            boxes, k = self._terrain.survey, self._terrain.integrand.unknowns.index(space.variable)
            ends = self._terrain.surface.axes[k].x_of_t(
                np.array([boxes.lows[:, k].min(), boxes.highs[:, k].max()])
            )
            # The survey takes the unknown as continuous, so its range is widened by one at each end.
            lower, upper, self._is_cut = (
                max(lower, np.floor(ends[0]) - 1),
                min(upper, np.ceil(ends[1]) + 1),
                True,
            )
        if space.atoms or upper - lower >= _MOST_POINTS:
            raise ModelError(
                f"this needs a sum over {space.variable}, which can have up to {_MOST_POINTS:,} values."
            )
        return np.arange(lower, upper + 1)

    def log_masses(self) -> tuple[Any, Any]:
        """The log-mass at each of those values, and the functions' means given it."""
        if len(self.order) > 2:
            raise ModelError("a discrete unknown can be summed beside one other unknown, but not beside two.")
        logs, means = self._innermost({self.order[0].name: self.points()}, "raise")
        atoms = self._terrain.integrand.space(self.order[0]).atoms
        return logs + ([evaluator(atom.log_mass, 1.0)(self._values) for atom in atoms] or 0), means

    def _summed(self, space: Measure) -> Integrals:
        logs, means = self.log_masses()
        weights = np.exp(logs - logs.max())
        held = weights > 0
        errors = np.full((1, 1 + means.shape[1]), self._tolerance / 10)
        sizes = weights[held, None] * np.abs(means[held])
        if self._is_cut and (sizes[-1] * len(logs) > 30 * self._tolerance * sizes.sum(axis=0)).any():
            raise ConvergenceError(f"the tail of {space.variable} is too heavy to sum.")
        return Integrals(
            np.log([weights.sum()]) + logs.max(),
            (weights[held] @ means[held] / weights.sum())[None],
            errors,
            None,
        )

    def _innermost(self, outer: Mapping[str, Any], on_error: str) -> tuple[Any, Any]:
        """The log of the inner integral at values of the outer unknowns, and the functions' means."""
        x, measure, values = self.order[-1], self._measure, self._values.with_(outer)
        shape = np.shape(next(iter(outer.values())))
        self._spent += int(np.prod(shape))
        if self._spent > _MOST_INNER:
            raise ConvergenceError(
                "the quadrature over three unknowns needs too many points: they are too closely tied."
            )
        logs, means = (
            evaluator(self._rest, 1.0)(values) + np.zeros(shape),
            np.zeros((*shape, len(self._functions))),
        )
        alive = (logs > -np.inf) & is_alive(self._terrain.integrand, measure, values)
        logs = np.where(alive | np.isnan(logs), logs, -np.inf)
        if not alive.any():
            return logs, means
        living = {name: np.asarray(column)[alive] for name, column in outer.items()}
        values = replace(self._values.with_(living), shape=(int(alive.sum()),))
        with options(on_error=on_error, route="quadrature"):
            inner = _Inner(measure, values)
            for k, function in enumerate(self._functions):
                means[alive, k] = _mean(inner, function, x, values)
            logs[alive] += inner.log_normalizer()
        return logs, means


def is_alive(integrand: Integrand, inner: Measure, values: Mapping[str, Any]) -> Any:
    """Where the values of the other unknowns lie in the support, and leave room for the inner one."""
    room = elementwise(inner.upper)(values) - elementwise(inner.lower)(values)
    alive = room >= 0 if inner.lattice or inner.atoms else room > 0
    for relation in (r for r in integrand.support if not r.has(inner.variable)):
        alive = alive & elementwise(relation)(values)
    return alive


class _Inner(Posterior):
    """The innermost unknown, given the others."""

    def chance(self, indicator: Expr) -> Any:
        """A probability. Where an event is just beginning it has few digits, and needs no more."""
        answer = self._route.expect(slice(0, self.shape[0]), indicator)
        status = Status.DONE if answer.status is None else answer.status
        is_good = (status == Status.DONE) | ((status == Status.IMPRECISE) & (answer.error[:, 0] < _SLIVER))
        return np.where(is_good, answer.value[:, 0], np.nan)


def _mean(inner: _Inner, function: Expr, x: Symbol, values: Any) -> Any:
    if not function.has(x):
        return elementwise(function)(values)
    if isinstance(function, Piecewise) and function.args[0].expr == 1 and function.args[1:] == ((0, S.true),):
        found = inner.probability(function.args[0].cond)
        return np.where(np.isnan(found), inner.chance(function), found) if np.isnan(found).any() else found
    if (quadratic := _as_quadratic(function, x)) is None:
        return inner.expect(function)
    at_mean = values.with_({x.name: inner.mean()})
    spread = elementwise(quadratic[2])(values) * inner.var() if quadratic[2] != 0 else 0
    return elementwise(function)(at_mean) + spread
