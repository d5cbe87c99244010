"""The log-density at single points: its curvature at the mode, and its change from the bulk."""

from functools import lru_cache
from typing import Any

import numpy as np

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE, ZERO, apply, select, substituted
from bayeskit.compile.integrand import BASE, OFFSET, REFERENCE, centred
from bayeskit.compile.rounding import STEEP, rounding_error
from bayeskit.evaluate.answers import ULP
from bayeskit.evaluate.batch import Batch, Floats, Rows, count, shaped
from bayeskit.evaluate.expression import names_in
from bayeskit.evaluate.launch import integrand_of
from bayeskit.evaluate.routine import Routine
from bayeskit.evaluate.values import Values
from bayeskit.symbolic.measure import Measure


@lru_cache(maxsize=256)
def _derivatives(measure: Measure) -> Routine:
    slope = derivative(integrand_of(measure).log_density, OFFSET, ONE)
    return Routine([slope, derivative(slope, OFFSET, ONE)])


def curvature_at(measure: Measure, values: Values, mode: Any) -> Any:
    """Minus the second derivative, or NaN where the mode is not a smooth peak with a level top."""
    if measure.is_summed:
        return np.nan * mode
    routine, series = _derivatives(measure), names_in(measure.log_density)[1]
    known = {name: values[name] for name in routine.names if name in values} | {str(BASE.label): mode}

    def at(offset: Any) -> Any:
        batch = Batch(known | {str(OFFSET.label): offset}, routine.names, series, values.shape)
        return routine(batch, slice(0, batch.size)).reshape(2, *values.shape)

    with np.errstate(all="ignore"):
        curvature = -at(0.0)[1]
        step = np.nan_to_num(1e-6 / np.sqrt(curvature) + 256 * ULP * np.abs(mode), posinf=0)
        # On both sides the slope must be what the curvature predicts: at a kink or a boundary it is not.
        level = [np.abs(at(side * step)[0] / (side * step * curvature) + 1) < 0.5 for side in (-1, 1)]
    return shaped(np.where(level[0] & level[1] & (curvature > 0), curvature, np.nan).ravel(), values.shape)


@lru_cache(maxsize=256)
def _change(measure: Measure) -> Routine:
    [change] = substituted([centred(integrand_of(measure).log_density)], {OFFSET: ZERO})
    is_sound = rounding_error(change, STEEP).of(change) < 1e-8 * apply("max", abs(change), 1)
    return Routine([select(is_sound, change, np.nan)])


def change_at(measure: Measure, batch: Batch, rows: Rows, start: Floats, points: Floats) -> Floats:
    """The log-density's change from a start in each row to some points, or NaN where it is doubtful."""
    batch = batch.at(rows, str(REFERENCE.label), start).at(slice(0, count(rows)), str(BASE.label), points)
    return _change(measure)(batch, slice(0, points.size)).reshape(points.shape)
