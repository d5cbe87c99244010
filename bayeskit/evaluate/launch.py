"""Runs a quadrature kernel over some rows of a batch."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr, Indexed, S

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import ZERO, Node, in_order
from bayeskit.compile.integrand import LOCAL, REFERENCE, Integrand
from bayeskit.compile.plans import GridPlans, Plan, panel_plan
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.answers import ULP, Answer
from bayeskit.evaluate.batch import Batch, Floats, Rows, among, count, in_chunks
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.routine import Routine
from bayeskit.kernels import grid, panels
from bayeskit.kernels.report import Field, Status, Task
from bayeskit.program import Program
from bayeskit.symbolic.measure import Measure

ROUTE = "quadrature"
#: The kernels estimate the likely error, and a stated one is a bound: this many times as large.
MARGIN = 6


class Report(NamedTuple):
    """A kernel's findings: a row of `fields` for each ``Field``, and each answer with its error."""

    fields: Floats
    answers: Floats

    @classmethod
    def blank(cls, asked: Floats) -> "Report":
        return cls(np.zeros((Field.FIELDS, len(asked))), np.zeros((2, *asked.shape)))

    def put(self, positions: Rows, other: "Report") -> None:
        self.fields[:, positions], self.answers[:, positions] = other


def doubt_of(fields: Floats) -> Floats:
    """The relative error of a report's totals."""
    return np.exp(fields[Field.LOG_ERROR] - fields[Field.LOG_TOTAL])


def answer_from(fields: Floats, value: Floats, error: Floats, precise: Any) -> Answer:
    """Some findings, refused where the kernel failed or they are not precise."""
    status = fields[Field.STATUS]
    answer = Answer(value.reshape(len(status), -1), MARGIN * error.reshape(len(status), -1), ROUTE)
    answer.refuse(status != Status.DONE, status, fields[Field.PLACE])
    answer.refuse(fields[Field.LOG_TOTAL] == -np.inf, Status.EMPTY)
    return answer.refuse(~precise, Status.IMPRECISE)


def _in_parts(work: Callable[[Rows, Report], None], asked: Floats, size: int) -> Report:
    """A report, filled in by calls short enough for Ctrl-C to be heard between them."""
    report = Report.blank(asked)

    def fill(part: Rows) -> None:
        own = report if count(part) == len(asked) else Report.blank(asked[part])
        work(part, own)
        if own is not report:
            report.put(part, own)

    in_chunks(fill, slice(0, len(asked)), size, 1)
    return report


class _Loaded:
    """A plan, with the routine that fills its table."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._table = plan, Routine(plan.table)

    def arguments(self, batch: Batch, rows: Rows) -> tuple[list[Program], Floats, list[Floats]]:
        return (
            self._plan.programs,
            self._table(batch, rows),
            [batch.column(x, rows) for x in self._plan.series],
        )


@lru_cache(maxsize=256)
def integrand_of(measure: Measure) -> Integrand:
    """The density part of a measure, rewritten once."""
    integrand = Integrand(measure)
    _lowered(integrand, integrand.terms.varying)
    return integrand


def _lowered(integrand: Integrand, expr: Expr) -> Node:
    x, root = integrand.measure.variable, integrand.lowered(expr)
    for node in (node for node in in_order([root]) if node.op in FUNCTIONS):
        if any(not LOCAL.isdisjoint(parameter.inputs) for parameter in node.args[:-1]):
            raise ConvergenceError(
                f"quadrature cannot bound a special function whose order or shape holds {x}."
            )
    return root


class Grid:
    """The quick kernel, for the problems that are proved log-concave."""

    def __init__(self, integrand: Integrand) -> None:
        self.plans = GridPlans(integrand)
        self._loaded = lru_cache(None)(lambda *variant: _Loaded(self.plans.plan(*variant)))
        self._proof = lru_cache(None)(lambda for_mode: Routine([self.plans.is_concave(for_mode)]))

    def is_concave(self, batch: Batch, rows: Rows, for_mode: bool) -> Any:
        """For each row, whether the kernel may take it."""
        return self._proof(for_mode)(batch, rows)[0] == 1

    def run(self, task: Task, batch: Batch, rows: Rows, asked: Floats, rtol: float, centred: bool) -> Report:
        """The report in the coordinate's y."""
        loaded, kind = self._loaded(task == Task.MODE, centred), self.plans.coordinate.kind

        def work(part: Rows, own: Report) -> None:
            arguments = loaded.arguments(batch, among(rows, part))
            grid.integrate(task, *arguments, kind, centred, rtol, own.fields, asked[part], own.answers)

        return _in_parts(work, asked, (1 << 18) // batch.observations)

    def to_x(self, report: Report, task: Task, batch: Batch, rows: Rows) -> None:
        """Carry a report from y to x = origin + scale*y, and count the rounding of that."""
        coordinate, (fields, answers) = self.plans.coordinate, report
        if task != Task.MODE:
            fields[Field.PLACE] = fields[Field.MEAN]
        if coordinate.is_plain:
            return
        origin, scale = self._line(batch, rows)
        stretch = np.abs(scale[:, 0])
        fields[Field.MEAN_ERROR] = stretch * (fields[Field.MEAN_ERROR] + 2 * ULP * fields[Field.PLACE])
        fields[[Field.MEAN, Field.PLACE]] = origin[:, 0] + scale[:, 0] * fields[[Field.MEAN, Field.PLACE]]
        fields[[Field.VARIANCE, Field.VARIANCE_ERROR]] *= stretch**2
        fields[Field.SPREAD] *= stretch
        if task == Task.QUANTILES:
            answers[:] = origin + scale * answers[0], np.abs(scale) * (answers[1] + 2 * ULP * answers[0])

    def to_y(self, points: Floats, batch: Batch, rows: Rows) -> Floats:
        """Some values of x, in the coordinate's y."""
        origin, scale = self._line(batch, rows)
        return (points - origin) / scale

    def _line(self, batch: Batch, rows: Rows) -> tuple[Floats, Floats]:
        coordinate = self.plans.coordinate
        return _points([coordinate.origin], batch, rows), _points([coordinate.scale], batch, rows)


@lru_cache(maxsize=256)
def grid_of(measure: Measure) -> Grid | None:
    """The quick kernel, if the measure may suit it."""
    integrand = integrand_of(measure)
    return Grid(integrand) if GridPlans.suit(integrand) else None


class Panels:
    """The general kernel, for a density times a weight."""

    def __init__(self, integrand: Integrand, log_weight: Expr) -> None:
        self._integrand, self._weight = integrand, integrand.weight(log_weight)
        self._poles, self._kinks = integrand.breaks(integrand.terms.varying + self._weight)

    @cached_property
    def _plain(self) -> _Loaded:
        weighted = _lowered(self._integrand, self._integrand.weighted(self._weight))
        return _Loaded(panel_plan(weighted, ZERO, False))

    @cached_property
    def _centred(self) -> _Loaded:
        return _Loaded(panel_plan(self._integrand.log_density, _lowered(self._integrand, self._weight), True))

    def run(
        self,
        task: Task,
        batch: Batch,
        rows: Rows,
        asked: Floats,
        upper: bool,
        rtol: float,
        reference: Floats | None = None,
    ) -> Report:
        """The report. With a reference point for each row, totals are relative to the density there."""

        def work(part: Rows, own: Report) -> None:
            arguments = self._arguments(
                batch, among(rows, part), None if reference is None else reference[part]
            )
            panels.integrate(task, *arguments, upper, rtol, own.fields, asked[part], own.answers)

        return _in_parts(work, asked, 4096 // (15 + batch.observations + asked.shape[1] // 8))

    def outline(self, batch: Batch, row: int, rtol: float) -> Floats:
        """The nodes of one problem's panels."""
        return np.array(panels.outline(*self._arguments(batch, slice(row, row + 1), None), rtol))

    def _arguments(
        self, batch: Batch, rows: Rows, reference: Floats | None
    ) -> tuple[list[Program], Floats, list[Floats], Floats, Floats, bool]:
        lattice = self._integrand.measure.lattice
        anchors, kinks = self._anchors(batch, rows), _points([] if lattice else self._kinks, batch, rows)
        kinks = np.sort(np.where(np.isnan(kinks), np.inf, kinks))
        if reference is None:
            return *self._plain.arguments(batch, rows), anchors, kinks, lattice
        batch = batch.at(rows, str(REFERENCE.label), reference[:, None])
        return *self._centred.arguments(batch, slice(0, count(rows))), anchors, kinks, lattice

    def _anchors(self, batch: Batch, rows: Rows) -> Floats:
        lower, upper = limits(self._integrand.measure, batch, rows)
        if self._integrand.measure.lattice:
            lower, upper, inner = lower - 0.5, upper + 0.5, np.full_like(lower, -0.5)
        else:
            inner = np.nan_to_num(_points([S.Zero, *self._poles], batch, rows), posinf=0, neginf=0)
        upper = np.maximum(lower, upper)
        return np.hstack([lower, np.sort(np.clip(inner, lower, upper)), upper])


@lru_cache(maxsize=1024)
def panels_of(measure: Measure, log_weight: Expr = S.Zero) -> Panels:
    """The general kernel, compiled once."""
    return Panels(integrand_of(measure), log_weight)


def limits(measure: Measure, batch: Batch, rows: Rows) -> tuple[Floats, Floats]:
    """The least and greatest values of the density part, as columns."""
    lower, upper = (_points([end], batch, rows) for end in (measure.lower, measure.upper))
    return (np.ceil(lower), np.floor(upper)) if measure.lattice else (lower, upper)


def _points(exprs: list[Expr], batch: Batch, rows: Rows) -> Floats:
    """A column for each expression, or one for each observation if it holds any."""
    columns = [np.empty((count(rows), 0))]
    for expr in exprs:
        compiled = evaluator(expr, np.inf)
        if expr.is_Number:
            columns.append(np.full((count(rows), 1), float(expr)))
        elif expr.has(Indexed) and not compiled.series:
            own = {name: batch.column(name, rows).reshape(count(rows), -1) for name in compiled.names}
            columns.append(compiled(own))
        else:
            columns.append(compiled.vouched(batch, rows)[0][:, None])
    return np.hstack(columns)
