"""Means that follow from quicker answers: a range's mass from tails, and a quadratic's mean from moments."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from sympy import And, Expr, Piecewise, Symbol

from bayeskit.compile.lower import as_affine, root_of
from bayeskit.derive.support import is_inequality
from bayeskit.evaluate.answers import ULP, Answer, Route, joined
from bayeskit.evaluate.batch import Floats, Rows, among, count
from bayeskit.evaluate.expression import evaluator
from bayeskit.symbolic.polynomials import is_modest


def mean_of(function: Expr, route: Route, rows: Rows) -> Answer:
    """The mean of a function. Rows in which a reduction fails, or loses digits, are integrated."""
    x = route.measure.variable
    if (reduction := _as_range(function, x) or _as_quadratic(function, x)) is None:
        return route.expect(rows, function)
    found, size = reduction(route, rows)
    is_sound = (found.error <= 10 * route.rtol * size)[:, 0] & np.isfinite(found.value[:, 0])
    again = np.flatnonzero(~is_sound if found.status is None else ~is_sound | (found.status != 0))
    answer = Answer(found.value, found.error, found.route)
    return answer.put(again, route.expect(among(rows, again), function)) if again.size else answer


#: Gives the mean, and the size that its error is measured against.
_Reduction = Callable[[Route, Rows], tuple[Answer, Floats]]


class _Cut(NamedTuple):
    """A point, and whether its own mass lies above the cut."""

    point: Expr
    before: bool

    def at(self, route: Route, rows: Rows) -> Floats:
        points = evaluator(self.point).rows(route.batch(self.point), rows)[:, None]
        return np.nextafter(points, -np.inf) if self.before and route.measure.is_summed else points


@lru_cache(maxsize=256)
def _as_range(function: Expr, x: Symbol) -> _Reduction | None:
    if not isinstance(function, Piecewise) or [value for value, _ in function.args] != [1, 0]:
        return None
    cuts: dict[bool, _Cut] = {}
    for relation in And.make_args(function.args[0].cond):
        line = as_affine(relation.gts - relation.lts, x) if is_inequality(relation) else None
        if line is None or not (line[0].is_positive or line[0].is_negative):
            return None
        is_low = bool(line[0].is_positive)
        if is_low in cuts:
            return None
        cuts[is_low] = _Cut(root_of(*line), before=is_low == ("=" in relation.rel_op))
    return partial(_mass, cuts.get(True), cuts.get(False)) if function.args[1].cond == True else None  # noqa: E712


def _mass(low: _Cut | None, high: _Cut | None, route: Route, rows: Rows) -> tuple[Answer, Floats]:
    points = np.hstack([cut.at(route, rows) for cut in (low, high) if cut])
    if not (low and high):
        answer = route.tail(rows, points, low is not None)
        return answer, 10 * answer.value
    # Of the two differences of tails, that of the smaller ones keeps its digits.
    below, above = (route.tail(rows, points, upper) for upper in (False, True))
    from_below = below.value[:, 1:] <= above.value[:, :1]
    value = np.where(from_below, np.diff(below.value), -np.diff(above.value))
    error = np.where(from_below, below.error, above.error).sum(axis=1, keepdims=True)
    return Answer(value, error, joined(below.route, above.route)).inherit(below).inherit(above), 10 * value


@lru_cache(maxsize=256)
def _as_quadratic(function: Expr, x: Symbol) -> _Reduction | None:
    if not (function.is_polynomial(x) and is_modest(function)):
        return None
    slope = function.diff(x)
    return None if (bend := slope.diff(x) / 2).has(x) else partial(_from_moments, function, slope, bend)


def _from_moments(function: Expr, slope: Expr, bend: Expr, route: Route, rows: Rows) -> tuple[Answer, Floats]:
    mean = route.mean(rows)
    variance = route.var(rows)
    centre = np.nan_to_num(mean.value, posinf=0, neginf=0)
    level, tilt, curve = (
        evaluator(each).rows(*route.at(each, rows, centre)).reshape(count(rows), 1)
        for each in (function, slope, bend)
    )
    value = level + curve * variance.value + 0 * mean.value
    error = np.abs(tilt) * mean.error + np.abs(curve) * variance.error + 4 * ULP * np.abs(level)
    answer = Answer(value, error, joined(mean.route, variance.route)).inherit(mean).inherit(variance)
    # This is at most the mean of the function's absolute value.
    return answer, np.abs(value)
