"""The route by quadrature, for a density or a mass on the integers.

Each row takes the first way that meets the tolerance: the grid, if the row is proved log-concave, and
otherwise the panels; each first on the log-density as it is, and then on its change from the bulk.
"""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sympy import Dummy, Expr, Sum

from bayeskit.evaluate.answers import ULP, Answer, Route
from bayeskit.evaluate.batch import Floats, Rows, among, count
from bayeskit.evaluate.expectation import expectation
from bayeskit.evaluate.expression import TOLERANCE, Evaluator, evaluator
from bayeskit.evaluate.launch import (
    MARGIN,
    ROUTE,
    Grid,
    Report,
    answer_from,
    doubt_of,
    grid_of,
    integrand_of,
    limits,
    panels_of,
)
from bayeskit.evaluate.pointwise import change_at
from bayeskit.kernels.report import Field, Status, Task
from bayeskit.symbolic.measure import Measure

_KEPT_ROWS = 1 << 18  # the moments of a batch up to this size are computed only once
_FLAT = 1e4  # a spread at which the probabilities of neighbouring integers can agree to the last digits
_STEP = Dummy("the step", integer=True)
_CENTRAL = 1e-3  # the grid gives no quantile further out than this


class Way(IntEnum):
    GRID = 0
    CENTRED_GRID = 1
    PANELS = 2
    CENTRED_PANELS = 3


_CENTRED = (Way.CENTRED_GRID, Way.CENTRED_PANELS)


class Findings(NamedTuple):
    """A report, with the way that each row took and the point on which it was centred."""

    fields: Floats
    answers: Floats
    way: NDArray[np.int8]
    reference: Floats


def precise_log(expr: Expr) -> Evaluator:
    """The evaluator of a logarithm that must be right to 1e-10 or a few ulp, however large it is."""
    return evaluator(expr, 1.0) if expr.has(Sum) else evaluator(expr, TOLERANCE / 4e-15, 4e-15)


def log_error(value: Floats) -> Floats:
    """A bound on the error of such a logarithm. Its rounding bound is for the worst case."""
    return TOLERANCE / 10 + 8 * ULP * np.abs(np.where(np.isinf(value), 0, value))


class Quadrature(Route):
    """Numbers from a measure without atoms."""

    def __init__(
        self, measure: Measure, values: Mapping[str, Any], shape: tuple[int, ...], rtol: float
    ) -> None:
        super().__init__(measure, values, shape, rtol)
        self._batch = self.batch(*measure.formulas)
        self._findings: dict[tuple[Task, int, int], Findings] = {}

    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        found = self._total_of(rows)
        value = found.fields[Field.LOG_TOTAL].copy()
        for way in _ways(found):
            chosen = np.flatnonzero((found.way == way) & (found.fields[Field.STATUS] == Status.DONE))
            value[chosen] += self._left_out(way, among(rows, chosen), found.reference[chosen], offset)
        doubt = doubt_of(found.fields)
        answer = answer_from(found.fields, value, doubt + log_error(value), doubt <= 4 * self.rtol)
        return answer.refuse(np.isnan(value), Status.NOT_REAL, found.fields[Field.PLACE])

    def mean(self, rows: Rows) -> Answer:
        found = self._kept(Task.MOMENTS, rows)
        mean, error = found.fields[Field.MEAN], found.fields[Field.MEAN_ERROR]
        if found.way.max() < Way.PANELS:  # the grid leaves every row that it cannot vouch for
            return Answer(mean[:, None], MARGIN * (error + ULP * np.abs(mean))[:, None], ROUTE)
        answer = answer_from(
            found.fields, mean, error + ULP * _size(mean), self._mean_is_precise(found.fields)
        )
        return answer.refuse(np.isnan(mean), Status.UNDEFINED)

    def var(self, rows: Rows) -> Answer:
        found = self._kept(Task.MOMENTS, rows)
        variance, error = found.fields[Field.VARIANCE], found.fields[Field.VARIANCE_ERROR]
        # Rounding moves the factors of the density by an ulp each, against one another.
        error = error + ULP * _size(found.fields[Field.MEAN]) * np.sqrt(_size(variance))
        answer = answer_from(found.fields, variance, error, self._variance_is_precise(found.fields))
        return answer.refuse(np.isnan(variance), Status.UNDEFINED)

    def mode(self, rows: Rows) -> Answer:
        found = self._find(Task.MODE, rows)
        mode, total = found.fields[Field.PLACE], self._total_of(rows)
        error = np.where(found.way == Way.GRID, found.fields[Field.MEAN_ERROR], 0)
        if self.measure.lattice:
            spread = total.fields[Field.SPREAD]
            if (flat := np.flatnonzero(np.isfinite(mode) & (spread > _FLAT) & (spread < np.inf))).size:
                mode[flat] = self._summit(among(rows, flat), mode[flat], spread[flat])
        else:
            error = error + 16 * ULP * (_size(mode) + total.fields[Field.SPREAD])
        proper = answer_from(total.fields, mode, error, np.True_)
        return proper.inherit(answer_from(found.fields, mode, error, ~np.isnan(mode)))

    def _summit(self, rows: Rows, mode: Floats, spread: Floats) -> Floats:
        """Climb the last steps of a peak so flat that the kernel took its top integers as tied."""
        x, height = self.measure.variable, self.measure.log_density
        rise, least = evaluator(height.xreplace({x: x + _STEP}) - height), 1e-6 / spread**2
        highest = limits(self.measure, self._batch, rows)[1][:, 0]

        def rises(start: Floats, end: Floats) -> Any:
            batch = self._batch.at(rows, x.name, start[:, None])
            batch = batch.at(whole := slice(0, len(start)), _STEP.name, (end - start)[:, None])
            return rise.rows(batch, whole) > least

        for power in range(int(np.log2(1 + 1e-6 * spread.max())) + 1, -1, -1):
            trial = np.minimum(mode + 2.0**power, highest)
            mode = np.where(rises(mode, trial) & rises(trial - 1, trial), trial, mode)
        return mode

    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        ends = (levels <= 0) | (levels >= 1)
        found = self._find(
            Task.QUANTILES, rows, np.where(ends, np.nan, levels) if ends.any() else levels, upper
        )
        value, error = found.answers
        precise = self._answers_are_precise(Task.QUANTILES, found.fields, found.answers)
        if ends.any():
            lowest, highest = limits(self.measure, self._batch, rows)
            value = np.where(ends, np.where((levels >= 1) == upper, lowest, highest), value)
        return answer_from(
            found.fields, value, error if self.measure.lattice else error + ULP * _size(value), precise
        )

    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        lowest, highest = limits(self.measure, self._batch, rows)
        before, after = points < lowest, points >= highest
        if not self.measure.lattice:
            before |= points == lowest
        inside = np.where(before | after, np.nan, np.floor(points) + 0.5 if self.measure.lattice else points)
        found = self._find(Task.TAILS, rows, inside, upper)
        value = np.where(before, float(upper), np.where(after, float(not upper), found.answers[0]))
        return answer_from(
            found.fields, value, found.answers[1], self._answers_are_precise(Task.TAILS, *found[:2])
        )

    def log_pdf(self, rows: Rows, points: Floats) -> Answer:
        lowest, highest = limits(self.measure, self._batch, rows)
        inside = (points >= lowest) & (points <= highest) & np.isfinite(points)
        if self.measure.lattice:
            inside &= points == np.floor(points)
        found = self._total_of(rows)
        value, bulk = np.full(points.shape, -np.inf), found.fields[Field.PLACE, :, None]
        for way in _ways(found):
            chosen = np.flatnonzero((found.way == way) & (found.fields[Field.STATUS] == Status.DONE))
            own, at = among(rows, chosen), np.where(inside, points, bulk)[chosen]
            exactly = partial(self._log_density_at, way, own, found.reference[chosen])
            logs = np.full(at.shape, np.nan)
            if way in _CENTRED or at.shape[1] > 8:  # the plain formula may need mpmath at many points
                logs = exactly(bulk[chosen]) + change_at(self.measure, self._batch, own, bulk[chosen], at)
            if (doubtful := np.isnan(logs)).any():
                logs = np.where(doubtful, exactly(np.where(doubtful, at, np.nan)), logs)
            value[chosen] = np.where(
                inside[chosen], logs - found.fields[Field.LOG_TOTAL, chosen, None], -np.inf
            )
        lost, doubt = np.isnan(value) & inside, doubt_of(found.fields)
        value[np.isnan(points)] = np.nan
        answer = answer_from(found.fields, value, doubt[:, None] + log_error(value), doubt <= 4 * self.rtol)
        return answer.refuse(lost.any(axis=1), Status.NOT_REAL, np.where(lost, points, np.inf).min(axis=1))

    def _log_density_at(self, way: Way, rows: Rows, reference: Floats, points: Floats) -> Floats:
        """The log-density less what a way leaves out of the total, at the points that are not NaN."""
        name, left_out = self._left_out_formula(way)
        batch = self._batch.at(rows, name, reference[:, None])
        batch = batch.at(slice(0, count(rows)), self.measure.variable.name, points)
        values = np.full(points.size, np.nan)
        for log_density in self._log_densities():
            wanted = np.flatnonzero(np.isnan(values) & ~np.isnan(points).ravel())
            values[wanted] = evaluator(log_density - left_out, 1.0).rows(batch, wanted)
            if not np.isnan(values[wanted]).any():
                break
        return values.reshape(points.shape)

    def _log_densities(self) -> Iterator[Expr]:
        """As declared, then with like terms merged: at zero, a prior's log(x) may oppose the data's."""
        yield self.measure.log_density
        integrand = integrand_of(self.measure)
        varying = integrand.in_x(integrand.terms.varying).xreplace({integrand.x: self.measure.variable})
        yield varying + integrand.terms.constant

    def expect(self, rows: Rows, function: Expr) -> Answer:
        return expectation(
            self.measure, function, self.batch(*self.measure.formulas, function), rows, self.rtol
        )

    def outline(self, row: int) -> Floats:
        return panels_of(self.measure).outline(self._batch, row, self.rtol)

    def _left_out_formula(self, way: Way) -> tuple[str, Expr]:
        """What a way leaves out of the log of the total, and the name of the reference point in that."""
        if way >= Way.PANELS:
            integrand = integrand_of(self.measure)
            x, constant, varying = (
                integrand.x,
                integrand.terms.constant,
                integrand.in_x(integrand.terms.varying),
            )
        else:
            plans = self._grid.plans
            x, constant, varying = plans.coordinate.t, plans.constant, plans.in_t
        return x.name, constant + varying if way in _CENTRED else constant

    def _left_out(self, way: Way, rows: Rows, reference: Floats, offset: Expr) -> Floats:
        name, expr = self._left_out_formula(way)
        batch = self.batch(*self.measure.formulas, offset).at(rows, name, reference[:, None])
        return precise_log(expr + offset).rows(batch, slice(0, count(rows)))

    @property
    def _grid(self) -> Grid:
        grid = grid_of(self.measure)
        assert grid is not None
        return grid

    def _kept(self, task: Task, rows: Rows) -> Findings:
        if not isinstance(rows, slice) or self._batch.size > _KEPT_ROWS:
            return self._find(task, rows)
        if (key := (task, rows.start, rows.stop)) not in self._findings:
            self._findings[key] = self._find(task, rows)
        return self._findings[key]

    def _total_of(self, rows: Rows) -> Findings:
        """Findings that hold the total: those of the moments, if they are at hand and none failed."""
        found = self._findings.get((Task.MOMENTS, rows.start, rows.stop)) if isinstance(rows, slice) else None
        return self._kept(Task.TOTAL, rows) if found is None or found.fields[Field.STATUS].any() else found

    def _find(self, task: Task, rows: Rows, asked: Floats | None = None, upper: bool = False) -> Findings:
        asked = np.empty((count(rows), 0)) if asked is None else asked
        found, left = self._on_the_grid(task, rows, asked, upper)
        panels = panels_of(self.measure) if left.size else None
        # A reference that was found in the noise may lie far from the bulk, so it gets a second try.
        for way in (Way.PANELS, Way.CENTRED_PANELS, Way.CENTRED_PANELS):
            if panels is None or not left.size:
                break
            reference = None if way == Way.PANELS else found.fields[Field.PLACE, left]
            # A quantile in a valley needs the mass on each side of it to the last digit.
            rtol = self.rtol / 1e3 if task == Task.QUANTILES and reference is not None else self.rtol
            report = panels.run(task, self._batch, among(rows, left), asked[left], upper, rtol, reference)
            # If centring breaks down, the first finding stands, and is refused as imprecise.
            kept = (report.fields[Field.STATUS] == Status.DONE) | (reference is None)
            Report(*found[:2]).put(left[kept], Report(report.fields[:, kept], report.answers[:, kept]))
            found.way[left[kept]], found.reference[left[kept]] = (
                way,
                0 if reference is None else reference[kept],
            )
            done = report.fields[Field.STATUS] == Status.DONE
            left = left[done & ~self._is_precise(task, report) & np.isfinite(report.fields[Field.PLACE])]
        return found

    def _on_the_grid(
        self, task: Task, rows: Rows, asked: Floats, upper: bool
    ) -> tuple[Findings, NDArray[np.intp]]:
        """What the grid finds, and the positions of the rows that it leaves."""
        size, grid = count(rows), grid_of(self.measure)
        way, rtol = np.zeros(size, np.int8), self.rtol
        suits = grid.is_concave(self._batch, rows, task == Task.MODE) if grid else np.zeros(size, bool)
        if task == Task.QUANTILES:
            suits &= (np.abs(asked - 0.5) <= 0.5 - _CENTRAL).all(axis=1)
        if grid is None or not suits.any():
            return Findings(*Report.blank(asked), way, np.zeros(size)), np.arange(size)
        # The grid knows lower tails in y. On a half-line that runs to the left, y falls as x rises.
        flipped = upper != (grid.plans.coordinate.scale == -1)
        if task == Task.QUANTILES and flipped:
            asked = 1 - asked
        if task == Task.TAILS:
            unasked, asked = np.isnan(asked), grid.to_y(asked, self._batch, rows)
        if suits.all():
            report = grid.run(task, self._batch, rows, asked, rtol, False)
        else:
            report, chosen = Report.blank(asked), np.flatnonzero(suits)
            report.put(chosen, grid.run(task, self._batch, among(rows, chosen), asked[chosen], rtol, False))
        done = suits & (report.fields[Field.STATUS] == Status.DONE)
        if (
            task != Task.MODE
            and (noisy := np.flatnonzero(done & ~(doubt_of(report.fields) <= 2 * rtol))).size
        ):
            report.put(noisy, grid.run(task, self._batch, among(rows, noisy), asked[noisy], rtol, True))
            way[noisy], done[noisy] = Way.CENTRED_GRID, doubt_of(report.fields[:, noisy]) <= 2 * rtol
            done &= report.fields[Field.STATUS] == Status.DONE
        reference = report.fields[Field.PLACE].copy()
        grid.to_x(report, task, self._batch, rows)
        if task == Task.TAILS:
            report.answers[0] = 1 - report.answers[0] if flipped else report.answers[0]
            report.answers[1][unasked] = 0
        if task == Task.MODE:
            done &= report.fields[Field.MEAN_ERROR] <= rtol * report.fields[Field.SPREAD] + 4 * ULP * _size(
                reference
            )
        elif task in (Task.QUANTILES, Task.TAILS) or not grid.plans.coordinate.is_plain:
            done &= self._is_precise(task, report)
        return Findings(*report, way, reference), np.flatnonzero(~done)

    def _is_precise(self, task: Task, report: Report) -> Any:
        if task == Task.MODE:
            return report.fields[Field.MEAN_ERROR] <= (1e-13 if self.measure.lattice else self.rtol)
        if task == Task.MOMENTS:
            return self._mean_is_precise(report.fields) & self._variance_is_precise(report.fields)
        return self._answers_are_precise(task, *report)

    def _mean_is_precise(self, fields: Floats) -> Any:
        mean, sd = fields[Field.MEAN], np.sqrt(_size(fields[Field.VARIANCE]))
        spread = np.maximum(np.maximum(fields[Field.SPREAD], sd), _size(mean - fields[Field.PLACE]))
        close = fields[Field.MEAN_ERROR] <= 4 * self.rtol * spread + 4 * ULP * _size(mean) + 1e-300
        return close & (doubt_of(fields) <= 4 * self.rtol)

    def _variance_is_precise(self, fields: Floats) -> Any:
        close = fields[Field.VARIANCE_ERROR] <= 10 * self.rtol * _size(fields[Field.VARIANCE])
        return close & (doubt_of(fields) <= 4 * self.rtol)

    def _answers_are_precise(self, task: Task, fields: Floats, answers: Floats) -> Any:
        value, error = answers
        if task == Task.TAILS:
            allowed = 100 * self.rtol * value + 1e-300
        else:
            spread = np.maximum(fields[Field.SPREAD, :, None], np.abs(value - fields[Field.PLACE, :, None]))
            allowed = 4 * self.rtol * spread + 4 * ULP * np.abs(value)
        # An integer quantile is exact unless the level lies within the cdf's error of a step.
        most = max(1e-8, self.rtol) if self.measure.lattice and task == Task.QUANTILES else 4 * self.rtol
        return ((error <= allowed) | (error == 0)).all(axis=1) & (doubt_of(fields) <= most)


def _ways(found: Findings) -> list[Way]:
    return [way for way in Way if (found.way == way).any()]


def _size(value: Floats) -> Floats:
    """The absolute value where it is finite, and otherwise zero."""
    return np.where(np.isfinite(value), np.abs(value), 0)
