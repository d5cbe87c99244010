"""Iterated quadrature for one problem of two or three unknowns.

The innermost integral is the one-unknown quadrature, with all its care for kinks, spikes and singular ends.
The outer ones start from where the mass lies, with a panel's edge at each feature of the formulas.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Expr, Indexed, Piecewise, S, Symbol

from bayeskit.derive.elimination import Integrand
from bayeskit.derive.support import limit_of
from bayeskit.errors import ConvergenceError, ImproperPosteriorError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several.corners import corners
from bayeskit.evaluate.several.features import features_of
from bayeskit.evaluate.several.line import Integrals, UnresolvedError, integrate
from bayeskit.evaluate.several.sheets import Sheets, is_smooth
from bayeskit.evaluate.several.spikes import spikes
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.evaluate.several.tightening import conditional
from bayeskit.evaluate.values import Values
from bayeskit.kernels.report import Status
from bayeskit.options import current, options
from bayeskit.symbolic.measure import Measure

MOST_UNKNOWNS = 3
_MOST_POINTS = 5000  # of an outer unknown that is discrete
_MOST_INNER = 3_000_000  # inner integrals
_SLIVER = 1e-6  # the error of an inner mean, at the few nodes where a boundary is tangent
_EVERYWHERE = (-np.inf, np.inf)

#: The values of the outer unknowns by name, with one for each row.
Outer = Mapping[str, Any]


class Nested:
    """The total of a density, and the means of some functions, with one chosen unknown outermost.

    Parameters
    ----------
    known
        The values of the functions' own symbols.
    floors
        For each function, a size below which its mean needs no relative accuracy.
    sized
        Whether the last function is the size of the first. It sets the scale of the first one's error, and
        needs no accuracy itself.

    Attributes
    ----------
    covered
        For each outer unknown, the range over which it has been integrated.
    """

    def __init__(
        self,
        terrain: Terrain,
        outermost: Symbol | None = None,
        functions: Sequence[Expr] = (),
        known: Mapping[str, Any] = {},
        floors: Any = 0.0,
        sized: bool = False,
    ) -> None:
        self._terrain, self._values = terrain, terrain.values.with_(known)
        self._functions, self._floors, self._sized = tuple(functions), floors, sized
        self.order, self._measure, self._rest = _order(terrain.integrand, outermost)
        self.covered: dict[Symbol, tuple[float, float]] = {}
        self._tolerance, self._spent = max(10 * current().rtol, 1e-10), 0
        self._sheets: Sheets | None = None
        self._doubtful = np.zeros(1 + len(functions), bool)
        self._largest = np.full(len(functions), -np.inf)  # the log of a mean times its density

    def run(self, between: tuple[float, float] = _EVERYWHERE) -> Integrals:
        """The integrals over a range of the outermost unknown."""
        x = self.order[0]
        if between == _EVERYWHERE and is_smooth(self._terrain, self._functions):
            self._sheets = Sheets(self._terrain, self.order, self._functions, self._values, self._tolerance)
            self.covered = self._sheets.covered
        with np.errstate(all="ignore"):
            found = self._summed() if self._terrain.integrand.space(x).is_summed else self._level({}, between)
        if np.isposinf(found.log_total[0]):
            raise ImproperPosteriorError(
                f"the marginal density of {x} has an infinite integral. Use proper priors."
            )
        if self._doubtful[0]:
            raise ConvergenceError(f"a tail of {x} is too heavy, or an end too singular, to integrate.")
        return found._replace(errors=np.where(self._doubtful, np.inf, found.errors))

    def log_density(self, x: Any) -> Any:
        """The integral over all but the outermost unknown, at some of its values."""
        with np.errstate(all="ignore"):
            return self._inward({self.order[0].name: x})[0]

    def _inward(self, outer: Outer) -> tuple[Any, Any]:
        if len(outer) == len(self.order) - 1:
            return self._innermost(outer, "nan")
        if self._sheets is None:
            return self._level(outer, _EVERYWHERE)[:2]
        ((name, x),) = outer.items()
        logs, means = self._sheets(x)
        if (left := np.isnan(logs)).any():
            logs[left], means[left] = self._level({name: x[left]}, _EVERYWHERE)[:2]
        return logs, means

    def _level(self, outer: Outer, between: tuple[float, float]) -> Integrals:
        """For each row, the integrals over the next unknown and those inside it."""
        x = self.order[len(outer)]
        if self._terrain.integrand.space(x).is_summed:
            raise ModelError(f"{x} cannot be summed beside two other unknowns, unless both are continuous.")

        def at(row: Any, points: Any) -> Outer:
            return {name: column[row] for name, column in outer.items()} | {x.name: points}

        axis, edges = self._terrain.placed(x)
        start, end = axis.u_of_x(np.array(between))
        shared = [edges, spikes(self._terrain, x), [start, start + 0.5, end - 0.5, end]]
        each_row = [shared.copy() for _ in range(_count(outer))]
        for row, places in self._landmarks(outer):
            each_row[row].append(places)
        firsts = [u[np.isfinite(u) & (u >= start) & (u <= end)] for u in map(np.concatenate, each_row)]
        try:
            found = integrate(
                lambda row, points: self._inward(at(row, points)),
                axis,
                firsts,
                self._floors,
                self._tolerance,
                (np.isfinite(start), np.isfinite(end)),
                self._sized,
            )
        except UnresolvedError as failure:
            # The inner quadrature knows the reason.
            point = {name: float(value) for name, value in at(failure.row, failure.x).items()}
            self._innermost(point, "raise")
            raise ConvergenceError(str(failure)) from None
        self._doubtful |= np.isinf(found.errors).any(axis=0)
        low, high = axis.point(np.array([found.panels.start.min(), found.panels.end.max()]))[0]
        before = self.covered.get(x, (low, high))
        self.covered[x] = min(low, before[0]), max(high, before[1])
        return found

    def _landmarks(self, outer: Outer) -> Iterator[tuple[int, Any]]:
        """Rows, each with some places in u where the next unknown needs a panel's edge."""
        terrain, integrand, left = self._terrain, self._terrain.integrand, self.order[len(outer) :]
        functions = self._functions[: -1 if self._sized else None]
        support = tuple(relation for relation in integrand.support if not relation.has(Indexed))
        for place in _upright_jumps((integrand.log_density, *support, *functions), left):
            points = elementwise(place)(self._values.with_(outer)) + np.zeros(_count(outer))
            yield from enumerate(terrain.placed(left[0])[0].u_of_x(points)[:, None])
        regions = {y: terrain.region(y) for y in left}
        # Nothing can hide in a log-concave density.
        for formula in functions if terrain.peak else (*functions, integrand.log_density):
            yield from corners(formula, support, regions, self._values, outer)

    def points(self) -> Any:
        """The values of an outermost unknown that is discrete."""
        x = self.order[0]
        space = self._terrain.integrand.space(x)
        if not space.has_density:
            return np.array([elementwise(atom.value)(self._values) for atom in space.atoms], float)
        lower, upper = (elementwise(end)(self._values) for end in (space.lower, space.upper))
        if upper - lower >= _MOST_POINTS and not space.atoms:
            boxes, k = self._terrain.survey, self._terrain.integrand.unknowns.index(x)
            low, high = self._terrain.axis(x).x_of_t(
                np.array([boxes.lows[:, k].min(), boxes.highs[:, k].max()])
            )
            # A range wider than the survey's keeps the digits of the tails.
            margin = 1 + max(min(high - low, (_MOST_POINTS - 5 - high + low) / 2), 0) // 1
            self.covered[x] = lower, upper = (
                max(lower, np.floor(low) - margin),
                min(upper, np.ceil(high) + margin),
            )
        if space.atoms or upper - lower >= _MOST_POINTS:
            raise ModelError(f"this needs a sum over {x}, which can have up to {_MOST_POINTS:,} values.")
        return np.arange(lower, upper + 1)

    def log_masses(self) -> tuple[Any, Any]:
        """The log-mass at each of those values, and the functions' means given it."""
        outer = {self.order[0].name: self.points()}
        with np.errstate(all="ignore"):
            logs, means = self._innermost(outer, "raise") if len(self.order) == 2 else self._inward(outer)
        if self._doubtful[0]:
            raise ConvergenceError(
                f"a tail of {self.order[1]} is too heavy, or an end too singular, to integrate."
            )
        atoms = self._terrain.integrand.space(self.order[0]).atoms
        return logs + ([evaluator(atom.log_mass, 1.0)(self._values) for atom in atoms] or 0), means

    def _summed(self) -> Integrals:
        logs, means = self.log_masses()
        log_total, possible = np.logaddexp.reduce(logs), logs > -np.inf
        # In logs, a mass that underflows still counts against a huge or infinite mean.
        sizes = np.exp(logs[possible, None] - log_total + np.log(np.abs(means[possible])))
        if (
            self.order[0] in self.covered
            and (sizes[-1] * len(logs) > 30 * self._tolerance * sizes.sum(axis=0)).any()
        ):
            raise ConvergenceError(f"the tail of {self.order[0]} is too heavy to sum.")
        errors = np.full((1, 1 + means.shape[1]), self._tolerance / 10)
        return Integrals(log_total[None], (np.sign(means[possible]) * sizes).sum(axis=0)[None], errors, None)

    def _innermost(self, outer: Outer, on_error: str) -> tuple[Any, Any]:
        """The log of the inner integral at values of the outer unknowns, and the functions' means."""
        values, shape = self._values.with_(outer), np.shape(outer[self.order[0].name])
        self._spent += int(np.prod(shape))
        if self._spent > _MOST_INNER:
            raise ConvergenceError(
                "the quadrature over three unknowns needs too many points: they are too closely tied."
            )
        logs = evaluator(self._rest, 1.0)(values) + np.zeros(shape)
        means = np.zeros((*shape, len(self._functions)))
        alive = (logs > -np.inf) & is_alive(self._terrain.integrand, self._measure, values)
        logs = np.where(alive | np.isnan(logs), logs, -np.inf)
        if alive.any():
            with options(on_error=on_error, route="quadrature"):
                inner = _Inner(self._measure, in_rows(self._values, outer, alive))
                logs[alive] += inner.log_normalizer()
                for k in range(len(self._functions)):
                    means[alive, k] = self._inner_mean(inner, k, logs[alive])
        return logs, means

    def _inner_mean(self, inner: "_Inner", k: int, logs: Any) -> Any:
        """Where a part of a function is just beginning, its mean has few digits, and needs no more."""
        function = self._functions[k]
        means, features = inner.mean_of(function), features_of(function, self.order[-1:])
        if not (features.jumps or features.bends):
            return means
        self._largest[k] = np.fmax.reduce(logs + np.log(np.abs(means)), initial=self._largest[k])
        if not np.isnan(means).any():
            return means
        sizes = np.exp(self._largest[k] - logs) if event_of(function) is None else 1
        return inner.mean_within(function, _SLIVER * sizes)


def is_alive(integrand: Integrand, inner: Measure, values: Mapping[str, Any]) -> Any:
    """Where the values of the other unknowns lie in the support, and leave room for the inner one."""
    room = elementwise(inner.upper)(values) - elementwise(inner.lower)(values)
    alive = room >= 0 if inner.is_summed else room > 0
    for relation in (r for r in integrand.support if not r.has(inner.variable)):
        alive = alive & elementwise(relation)(values)
    return alive


def in_rows(values: Values, outer: Outer, chosen: Any) -> Values:
    """One problem's values as a batch, with a row for each chosen value of the outer unknowns."""
    columns = {name: np.asarray(column)[chosen] for name, column in outer.items()}
    return replace(values.with_(columns), shape=(int(chosen.sum()),))


def event_of(function: Expr) -> Basic | None:
    """The event of which a function is the indicator, if it is one."""
    is_event = isinstance(function, Piecewise) and function.args[1:] == ((0, S.true),)
    return function.args[0].cond if is_event and function.args[0].expr == 1 else None


def _count(outer: Outer) -> int:
    return max(map(len, outer.values()), default=1)


@lru_cache(maxsize=256)
def _order(integrand: Integrand, outermost: Symbol | None) -> tuple[tuple[Symbol, ...], Measure, Expr]:
    """The unknowns from the outside in, and the innermost one's measure with the terms that it leaves out."""

    def depth(space: Measure) -> tuple[bool, int]:
        # Beside one other unknown a short sum goes outside. Any other is left to the one-unknown route.
        is_short = space.lattice and not space.atoms and not (space.upper - space.lower).is_infinite
        place = -1 if is_short and len(integrand.spaces) == 2 else int(space.is_summed)
        return space.variable != outermost, place

    spaces = sorted(integrand.spaces, key=depth)
    return (tuple(space.variable for space in spaces), *conditional(integrand, spaces[-1].variable))


@lru_cache(maxsize=256)
def _upright_jumps(formulas: tuple[Basic, ...], unknowns: tuple[Symbol, ...]) -> list[Expr]:
    """The values of the first unknown at which a formula jumps, whatever the others are."""
    jumps = {jump for formula in formulas for jump in features_of(formula, unknowns).jumps}
    limits = (limit_of(jump > 0, unknowns[0]) for jump in jumps if not jump.has(*unknowns[1:]))
    return [limit[0] for limit in limits if limit]


@lru_cache(maxsize=1024)
def _half_curvature(function: Expr, x: Symbol) -> Expr | None:
    """The coefficient of x², if the function is a polynomial of degree two at most."""
    if not function.is_polynomial(x) or function.has(Piecewise) or function.diff(x, 2).has(x):
        return None
    return function.diff(x, 2) / 2


class _Inner(Posterior):
    """The innermost unknown, given the others."""

    def mean_of(self, function: Expr) -> Any:
        """The mean of a function, from the moments if they determine it."""
        x = self.measure.variable
        if not function.has(x):
            return elementwise(function)(self.values)
        if (event := event_of(function)) is not None:
            return self.probability(event)
        if (curvature := _half_curvature(function, x)) is None:
            return self.expect(function)
        at_mean = elementwise(function)(self.values.with_({x.name: self.mean()}))
        return at_mean + elementwise(curvature)(self.values) * self.var() if curvature != 0 else at_mean

    def mean_within(self, function: Expr, allowed: Any) -> Any:
        """The mean, if it meets the tolerance or has no more than the error allowed."""
        answer = self._route.expect(slice(0, self.shape[0]), function)
        status = Status.DONE if answer.status is None else answer.status
        is_good = (status == Status.DONE) | ((status == Status.IMPRECISE) & (answer.error[:, 0] < allowed))
        return np.where(is_good, answer.value[:, 0], np.nan)
