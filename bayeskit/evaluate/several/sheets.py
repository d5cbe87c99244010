"""The two inner integrals of three by the trapezoidal rule, where the density is smooth.

That is tens of times quicker than nesting them. The rule converges geometrically, so agreement with every
second node vouches for it. The values of the outer unknown at which it fails are left to the nested rules.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sympy import Expr, S, Symbol

from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.several.features import features_of
from bayeskit.evaluate.several.spikes import spikes
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.evaluate.values import Values

_LEAST_STEPS, _MOST_NODES = 64, 300_000  # along a side, and in a sheet
_STEPS_IN_A_PANEL = 6  # at least, so that every box of the survey is seen
_REFINEMENTS = (1, 1.5, 2.25, 3.4, 5)
_CHUNK = 1 << 18  # nodes
_NEGLIGIBLE = 1e-2  # of the tolerance


def is_smooth(terrain: Terrain, functions: Sequence[Expr]) -> bool:
    """Whether three unknowns have a density with no feature that could lie between the nodes."""
    integrand, unknowns = terrain.integrand, terrain.integrand.unknowns
    if len(unknowns) != 3 or any(space.is_summed for space in integrand.spaces):
        return False
    if integrand.support or terrain.surface.kinks or not all(f.is_polynomial(*unknowns) for f in functions):
        return False
    if any(len(spikes(terrain, x)) for x in unknowns):
        return False
    return bool(terrain.single_peak) or not any(features_of(integrand.log_density, unknowns))


class Sheets:
    """Integrals over two unknowns, at values of the third, which is first in ``order``."""

    def __init__(
        self,
        terrain: Terrain,
        order: Sequence[Symbol],
        functions: Sequence[Expr],
        values: Values,
        tolerance: float,
    ) -> None:
        self._terrain, self._order, self._values, self._tolerance = terrain, order, values, tolerance
        self._functions = [elementwise(function) for function in (S.One, *functions)]
        self._regions = {y: terrain.region(y, 0.5) for y in order[1:]}
        least = [
            max(_LEAST_STEPS, _STEPS_IN_A_PANEL * (end - start) / np.diff(terrain.placed(y)[1]).min())
            for y, (_, start, end) in self._regions.items()
        ]
        grids = (tuple(2 * round(factor * steps / 2) for steps in least) for factor in _REFINEMENTS)
        #: For the steps along the sides of each grid, the logs of the largest integrals that it has resolved.
        self._largest = {
            steps: np.full(len(self._functions), -np.inf) for steps in grids if math.prod(steps) < _MOST_NODES
        }

    @property
    def covered(self) -> dict[Symbol, Any]:
        """The range of each inner unknown."""
        return {y: axis.point(np.array(ends))[0] for y, (axis, *ends) in self._regions.items()}

    def __call__(self, x: Any) -> tuple[Any, Any]:
        """The log of each integral, or NaN if it cannot be vouched for, and the functions' means."""
        logs, means = np.full(len(x), np.nan), np.zeros((len(x), len(self._functions) - 1))
        axis, left, best = self._terrain.placed(self._order[0])[0], np.arange(len(x)), -np.inf
        log_slopes = axis.point(axis.u_of_x(x))[1]
        for steps, largest in self._largest.items():
            if not len(left):
                break
            chunks = np.array_split(x[left], min(len(left), 1 + len(left) * math.prod(steps) // _CHUNK))
            tops, sums, sizes, errors = map(
                np.concatenate, zip(*(self._rule(c, steps) for c in chunks), strict=True)
            )
            units = (tops + log_slopes[left])[:, None]
            is_resolved = (errors <= self._tolerance * sizes).all(axis=1)
            resolved = np.fmax.reduce((units + np.log(sizes))[is_resolved], initial=-np.inf)
            largest[:] = best = np.fmax(np.fmax(largest, best), resolved)
            is_light = (units + np.log(errors) < best + np.log(_NEGLIGIBLE * self._tolerance)).all(axis=1)
            good = is_resolved | is_light
            logs[left[good]] = (tops + np.log(sums[:, 0]) + self._terrain.surface.constant)[good]
            means[left[good]] = (sums[:, 1:] / sums[:, :1])[good]
            left = left[~good]
        return logs, means

    def _rule(self, x: Any, steps: tuple[int, ...]) -> tuple[Any, Any, Any, Any]:
        """The log of a unit for each row, and in it the integrals, those of their sizes, and their errors."""
        at, logs = {self._order[0].name: x[:, None, None]}, np.zeros((len(x), 1, 1))
        for y, count, shape in zip(self._order[1:], steps, ((-1, 1), (-1,)), strict=True):
            axis, start, end = self._regions[y]
            at[y.name], log_slope = axis.point(np.linspace(start, end, count + 1).reshape(shape))
            logs = logs + log_slope + np.log((end - start) / count)
        columns = np.array(
            [np.broadcast_to(at[y.name], logs.shape) for y in self._terrain.integrand.unknowns]
        )
        logs += self._terrain.surface.heights(columns.reshape(3, -1).T).reshape(logs.shape)
        tops = logs.max(axis=(1, 2))
        density, values, found = np.exp(logs - tops[:, None, None]), self._values.with_(at), []
        for function in self._functions:
            terms = density * function(values)
            total, sizes = terms.sum(axis=(1, 2)), np.abs(terms)
            rim = sizes[:, [0, -1]].sum(axis=(1, 2)) + sizes[:, :, [0, -1]].sum(axis=(1, 2))
            error = np.abs(total - 4 * terms[:, ::2, ::2].sum(axis=(1, 2))) + max(steps) * rim
            found.append((total, sizes.sum(axis=(1, 2)), error))
        sums, sizes, errors = np.transpose(found, (1, 2, 0))
        return tops, sums, sizes, errors
