"""A prior must stay where the likelihood makes sense. Where that is not proved, a search looks for a breach.

Boxes in which interval arithmetic shows the condition to hold are dropped. The rest are halved, worst first.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Add, And, Indexed, S, Symbol

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.joint import Joint
from bayeskit.derive.support import stray_message
from bayeskit.evaluate.arithmetic import aligned, elementwise
from bayeskit.evaluate.boxes import Bounds, middles
from bayeskit.evaluate.checks import Fault, first, shown
from bayeskit.evaluate.expression import evaluator
from bayeskit.notation.declaration import Condition, leaves, name_of
from bayeskit.symbolic.parse import by_name

_FARTHEST = 1e100
_ROUNDING = 1e-12  # 0.6 + 0.4 may be above one in doubles
_ROUNDS = 70  # for each unknown
_MOST_BOXES = 1 << 14
_ROWS = 1 << 10  # searched together


class Stray:
    """One condition on the unknowns, to be checked at the values of the other symbols."""

    def __init__(self, joint: Joint, condition: Condition) -> None:
        self._reason = condition.reason
        gap = by_name(condition.relation.gts - condition.relation.lts, joint.names)
        priors = Integrand.of(replace(joint, log_kernel=S.Zero, support=()))
        priors = priors.around([x for x in joint.unknowns if gap.has(x)])
        self._spaces, self._unknowns = priors.spaces, priors.unknowns
        parts = [gap, Add(priors.log_density, *(s.log_density for s in priors.spaces)), And(*priors.support)]
        ends = (end for space in self._spaces for end in (space.lower, space.upper))
        self._symbols = sorted(leaves(*parts, *ends) - set(self._unknowns), key=str)
        self.names = [name_of(x) for x in self._symbols]
        scalars = {x: Symbol(name_of(x), real=True) for x in self._symbols if isinstance(x, Indexed)}
        self._indexed, self._gap = bool(scalars), gap.xreplace(scalars)
        lowered = Lowering()
        nodes = [lowered(part.xreplace(scalars)) for part in parts]
        slopes = [derivative(nodes[0], lowered(x), ONE) for x in self._unknowns]
        self._bounds, self._slopes = Bounds(nodes, self._unknowns), Bounds(slopes, self._unknowns)
        self._whole = np.array([space.lattice for space in self._spaces])

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Whether no breach is found."""
        return self.fault(values) is None

    def fault(self, values: Mapping[str, Any], *_: Any) -> Fault | None:
        """The rows in which the prior has mass where the condition fails, if there are any."""
        arrays = aligned(self._symbols, values, self._indexed)
        shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
        flat = {name: np.broadcast_to(array, shape).ravel() * 1.0 for name, array in arrays.items()}
        points = np.empty((*shape, len(self._unknowns)))
        rows = points.reshape(-1, len(self._unknowns))
        with np.errstate(all="ignore"):
            for part in (slice(start, start + _ROWS) for start in range(0, len(rows), _ROWS)):
                rows[part] = self._breaches({name: a[part] for name, a in flat.items()}, len(rows[part]))
        if not (failing := ~np.isnan(points[..., 0])).any():
            return None
        index = first(failing)
        given = " and ".join(
            shown(name_of(x), values[name_of(x)], index[: -1 if self._indexed and x.is_Symbol else None])
            for x in self._symbols
        )
        point = {x: f"{value:.6g}" for x, value in zip(self._unknowns, points[index], strict=True)}
        message = f"with {given}, " * bool(given) + stray_message(point, self._reason)
        return Fault(failing.any(axis=-1) if self._indexed else failing, message)

    def _breaches(self, known: Mapping[str, Any], size: int) -> Any:
        """For each row, a point with prior mass at which the condition fails, or else NaN."""
        ends = [[elementwise(e)(known) + np.zeros(size) for e in (s.lower, s.upper)] for s in self._spaces]
        lows, highs = np.clip(ends, -_FARTHEST, _FARTHEST).transpose(1, 2, 0)
        row, found = np.arange(size), np.full(lows.shape, np.nan)
        for turn in range(_ROUNDS * len(self._unknowns)):
            least = self._least({name: a[row] for name, a in known.items()}, lows, highs)
            live = np.flatnonzero((least < -_ROUNDING) & np.isnan(found[row, 0]))
            live = live[np.lexsort((least[live], row[live]))]
            rank = np.arange(len(live)) - np.searchsorted(row[live], row[live])
            if not len(live := live[rank < _MOST_BOXES // max(size, 16)]):
                break
            row, lows, highs = row[live], lows[live], highs[live]
            centres = np.where(self._whole, np.floor(middles(lows, highs)), middles(lows, highs))
            failing = self._fails({name: a[row] for name, a in known.items()}, centres)
            found[row[failing]] = centres[failing]
            cut = np.arange(len(self._unknowns)) == turn % len(self._unknowns)
            row = np.tile(row, 2)
            lows = np.vstack([lows, np.where(cut, centres + self._whole, lows)])
            highs = np.vstack([np.where(cut, centres, highs), highs])
        return found

    def _least(self, known: Mapping[str, Any], lows: Any, highs: Any) -> Any:
        """A lower bound on the gap. Along a side where it only rises or falls, it is least at an end."""
        _, (_, density, inside) = self._bounds(known, lows, highs)
        gentlest, steepest = self._slopes(known, lows, highs)
        rising, falling = gentlest.T >= 0, (steepest.T <= 0) & ~(gentlest.T >= 0)
        least = self._bounds(known, np.where(falling, highs, lows), np.where(rising, lows, highs))[0][0]
        empty = (density == -np.inf) | (inside == 0) | (lows > highs).any(axis=1)
        return np.where(empty, np.inf, np.where(np.isnan(least), -np.inf, least))

    def _fails(self, known: Mapping[str, Any], points: Any) -> Any:
        _, (gap, density, inside) = self._bounds(known, points, points)
        if (failing := (gap < -_ROUNDING) & (density > -np.inf) & (inside != 0)).any():
            # Those bounds take no account of rounding.
            at = {**known, **{x.name: points[:, k] for k, x in enumerate(self._unknowns)}}
            failing[failing] = evaluator(self._gap, 1.0)({n: a[failing] for n, a in at.items()}) < -_ROUNDING
        return failing


@lru_cache(maxsize=256)
def strays_of(joint: Joint) -> tuple[Stray, ...]:
    """The searches for a joint's unproved conditions. One that cannot be compiled keeps only its corners."""
    found = []
    for condition in joint.unproved:
        try:
            found.append(Stray(joint, condition))
        except NotCompilable:
            continue
    return tuple(found)
