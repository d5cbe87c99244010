"""The route for a measure with point masses, with or without a density beside them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, S

from bayeskit.evaluate.answers import ULP, Answer, Route
from bayeskit.evaluate.batch import Floats, Rows, count
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.quadrature import Quadrature, log_error, precise_log
from bayeskit.kernels.report import Status
from bayeskit.symbolic.measure import Measure

_TIE = 1e-12  # a probability this close to a level, relatively, has reached it


class _Shares(NamedTuple):
    """The atoms in rising order, their probabilities, that of the density, and the log of the total."""

    points: Floats
    masses: Floats
    log_masses: Floats
    rest: Floats
    total: Answer

    @property
    def doubt(self) -> Floats:
        """The relative error of each probability: none if one part holds everything."""
        largest = np.maximum(self.masses.max(axis=1, keepdims=True), self.rest)
        return 2 * self.total.error * np.sqrt(np.abs(1 - largest)) + 8 * ULP


class Atoms(Route):
    """Numbers from a measure with atoms. Its density, if it has one, goes to quadrature."""

    def __init__(
        self, measure: Measure, values: Mapping[str, Any], shape: tuple[int, ...], rtol: float
    ) -> None:
        super().__init__(measure, values, shape, rtol)
        self._density = (
            Quadrature(replace(measure, atoms=()), values, shape, rtol) if measure.has_density else None
        )

    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        return self._shares(rows, offset).total

    def mean(self, rows: Rows) -> Answer:
        shares = self._shares(rows)
        return self._average(shares, shares.points, self._density.mean(rows) if self._density else None)

    def var(self, rows: Rows) -> Answer:
        shares, mean = self._shares(rows), self.mean(rows)
        within = self._density.var(rows) if self._density else None
        if self._density and within:
            offset = self._density.mean(rows).value - mean.value
            within = replace(within, value=within.value + np.where(np.isfinite(offset), offset**2, 0))
        return self._average(shares, (shares.points - mean.value) ** 2, within)

    def expect(self, rows: Rows, function: Expr) -> Answer:
        shares = self._shares(rows)
        heaviest = np.take_along_axis(shares.points, shares.masses.argmax(axis=1)[:, None], axis=1)
        points = np.where(shares.masses > 0, shares.points, heaviest)
        at_atoms = evaluator(function).rows(*self.at(function, rows, points)).reshape(points.shape)
        answer = self._average(
            shares, at_atoms, self._density.expect(rows, function) if self._density else None
        )
        return answer.refuse(np.isnan(answer.value[:, 0]), Status.UNDEFINED)

    def mode(self, rows: Rows) -> Answer:
        """A point mass beats any density."""
        shares, spread = self._shares(rows), self._density.mode(rows) if self._density else None
        candidates = np.sort(np.hstack([shares.points, spread.value])) if spread else shares.points
        heights = self._log_mass_at(shares, rows, candidates)
        best = (heights >= heights.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
        mode = np.take_along_axis(candidates, best[:, None], axis=1)
        answer = Answer(mode, np.zeros_like(mode), shares.total.route).inherit(shares.total)
        if spread and (bare := np.flatnonzero(np.isneginf(heights).all(axis=1))).size:
            answer.value[bare], answer.error[bare] = spread.value[bare], spread.error[bare]
        return answer

    def log_pdf(self, rows: Rows, points: Floats) -> Answer:
        """At an atom, the log of its probability."""
        shares = self._shares(rows)
        value = self._log_mass_at(shares, rows, points)
        if self._density and not self.measure.lattice:
            density = self._density.log_pdf(rows, points).value + np.log(shares.rest)
            value = np.where(np.isneginf(value) & (shares.rest > 0), density, value)
        return Answer(value, log_error(value) + shares.doubt, shares.total.route).inherit(shares.total)

    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        return self._tail(self._shares(rows), rows, points, upper)

    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        """The first atom that reaches the level, unless the density gets there before it."""
        shares = self._shares(rows)
        tails = self._tail(shares, rows, shares.points, upper)
        wanted = levels[:, :, None]
        reached = (
            tails.value[:, None] <= wanted * (1 + _TIE)
            if upper
            else tails.value[:, None] >= wanted * (1 - _TIE)
        )
        reached &= shares.masses[:, None] > 0
        first = np.where(reached.any(axis=2), reached.argmax(axis=2), shares.points.shape[1])
        atom = np.take_along_axis(
            np.pad(shares.points, ((0, 0), (0, 1)), constant_values=np.inf), first, axis=1
        )
        answer = Answer(atom, np.zeros_like(atom), tails.route).inherit(tails)
        if self._density is None:
            return answer
        left = (levels - np.take_along_axis(_running(shares.masses, upper), first, axis=1)) / shares.rest
        beyond = ~(left > _TIE * levels) if upper else ~(left <= 1)
        beyond = (beyond & np.isfinite(atom)) | (shares.rest == 0)
        within = self._density.quantile(rows, np.where(beyond, np.nan, np.clip(left, 0, 1)), upper)
        sooner = ~beyond & (within.value < atom)
        answer.value, answer.error = np.where(sooner, within.value, atom), np.where(sooner, within.error, 0)
        return answer.inherit(within, ~beyond.all(axis=1))

    def outline(self, row: int) -> Floats:
        shares = self._shares(slice(row, row + 1))
        spread = self._density.outline(row) if self._density else np.empty(0)
        return np.union1d(shares.points[shares.masses > 0], spread)

    def _shares(self, rows: Rows, offset: Expr = S.Zero) -> _Shares:
        atoms, size = self.measure.atoms, count(rows)
        batch = self.batch(*(part for atom in atoms for part in atom), offset)
        points = np.column_stack([_column(atom.value, evaluator, batch, rows) for atom in atoms])
        logs = np.column_stack([_column(atom.log_mass + offset, precise_log, batch, rows) for atom in atoms])
        spread = self._density.log_total(rows, offset) if self._density else None
        rest = np.full((size, 1), -np.inf) if spread is None else spread.value
        log_total = np.logaddexp.reduce(np.hstack([logs, rest]), axis=1, keepdims=True)
        total = Answer(log_total, log_error(log_total), "sum" if spread is None else spread.route)
        if spread is not None:
            total.inherit(spread, spread.status != Status.EMPTY)
            total.error += np.nan_to_num(spread.error * np.exp(rest - log_total))
        total.refuse(np.isneginf(log_total[:, 0]), Status.EMPTY)
        total.refuse(
            np.isposinf(log_total[:, 0]), Status.DIVERGENT, points[np.arange(size), logs.argmax(axis=1)]
        )
        total.refuse(np.isnan(log_total[:, 0]), Status.NOT_REAL, points[np.arange(size), logs.argmax(axis=1)])
        # Dividing by the sum, rather than subtracting its rounded log, makes the probabilities total one.
        peak = np.maximum(logs.max(axis=1, keepdims=True), rest)
        order = np.argsort(points, axis=1, kind="stable")
        logs = np.take_along_axis(logs, order, axis=1) - peak
        whole = np.exp(logs).sum(axis=1, keepdims=True) + np.exp(rest - peak)
        points = np.take_along_axis(points, order, axis=1)
        return _Shares(points, np.exp(logs) / whole, logs - np.log(whole), np.exp(rest - peak) / whole, total)

    def _average(self, shares: _Shares, at_atoms: Floats, spread: Answer | None) -> Answer:
        terms = np.where(shares.masses > 0, shares.masses * at_atoms, 0)
        value, error = (
            terms.sum(axis=1, keepdims=True),
            np.abs(terms).sum(axis=1, keepdims=True) * shares.doubt,
        )
        answer = Answer(value, error, shares.total.route).inherit(shares.total)
        if spread is not None:
            # However light the density is, an infinite moment of it is infinite.
            counts = (shares.rest > 0) | np.isinf(spread.value)
            value += np.where(counts, np.where(np.isinf(spread.value), 1, shares.rest) * spread.value, 0)
            error += np.where(counts, shares.rest * (spread.error + np.abs(spread.value) * shares.doubt), 0)
            answer.inherit(spread, spread.status != Status.EMPTY)
        error[np.isinf(value)] = 0
        return answer.refuse(shares.doubt[:, 0] > 100 * self.rtol, Status.IMPRECISE)

    def _tail(self, shares: _Shares, rows: Rows, points: Floats, upper: bool) -> Answer:
        passed = (shares.points[:, None] <= points[:, :, None]).sum(axis=2)
        value = np.take_along_axis(_running(shares.masses, upper), passed, axis=1)
        answer = Answer(value, value * shares.doubt, shares.total.route).inherit(shares.total)
        if self._density:
            spread = self._density.tail(rows, points, upper)
            value += np.where(shares.rest > 0, shares.rest * spread.value, 0)
            answer.error += np.where(
                shares.rest > 0, shares.rest * (spread.error + spread.value * shares.doubt), 0
            )
            answer.inherit(spread, shares.rest[:, 0] > 0)
        np.minimum(value, 1, out=value)
        return answer

    def _log_mass_at(self, shares: _Shares, rows: Rows, points: Floats) -> Floats:
        same = shares.points[:, None] == points[:, :, None]
        logs: Floats = np.logaddexp.reduce(np.where(same, shares.log_masses[:, None], -np.inf), axis=2)
        if self._density and self.measure.lattice:
            spread = self._density.log_pdf(rows, points).value + np.log(shares.rest)
            logs = np.logaddexp(logs, np.where(shares.rest > 0, spread, -np.inf))
        return logs


def _running(masses: Floats, upper: bool) -> Floats:
    """For k from none to all of the atoms, the mass of the first k, or that of the others."""
    if upper:
        return _running(masses[:, ::-1], False)[:, ::-1]
    return np.pad(np.cumsum(masses, axis=1), ((0, 0), (1, 0)))


def _column(expr: Expr, compile_: Any, batch: Any, rows: Rows) -> Floats:
    return np.full(count(rows), float(expr)) if expr.is_Number else compile_(expr).rows(batch, rows)
