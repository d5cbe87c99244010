"""The narrow bumps that observations add to a density, as under a mixture with one very narrow part.

The survey finds those that are high. A low one lies where an observation's residual vanishes, or between two
of its limits, and shows there as a height that its neighbours do not predict.
"""

from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from sympy import Add, Expr, Indexed, S, Symbol, log
from sympy.core.relational import Relational

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.several.survey import SMOOTH
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.symbolic.solving import isolate

_OFFSETS = np.array([-4, -2, -1, 0, 1, 2, 4]) / 100  # in u
# The middle height less its cubic interpolant, from the nearer neighbours and from the farther ones.
_EXCESS = np.array([[0, 1, -4, 6, -4, 1, 0], [1, -4, 0, 6, 0, -4, 1]]) / 6


def spikes(terrain: Terrain, x: Symbol) -> Any:
    """Their places in u along one unknown. Low ones that move with another unknown are refused."""
    unknowns, found = terrain.integrand.unknowns, [np.empty(0)]
    for centre in () if terrain.peak or terrain.axis(x).whole else _centres(terrain.integrand.log_density, x):
        bulk = {y.name: (np.round if terrain.axis(y).whole else float)(terrain.bulk(y)[0]) for y in unknowns}
        axis, start, end = terrain.region(x, 0)
        u = np.unique(axis.u_of_x(elementwise(centre)(terrain.values.with_(bulk))))
        if not len(u := u[(start < u) & (u < end)]):
            continue
        points = np.tile(list(bulk.values()), (len(u) * len(_OFFSETS), 1))
        points[:, unknowns.index(x)] = axis.point(u + _OFFSETS[:, None])[0].ravel()
        heights = terrain.surface.heights(points).reshape(-1, len(u))
        near, far = _EXCESS @ heights
        is_spike = near > np.maximum(0.7 * np.abs(far), 1e-7 + 1e-13 * np.abs(heights[0]))
        if centre.has(*unknowns) and (near[is_spike] < SMOOTH).any():
            raise ConvergenceError(
                f"each observation puts a faint, narrow ridge in the density of {x} and the other unknowns, "
                "and quadrature could miss where those cross. Widen the narrowest part of the likelihood."
            )
        found.append(u[is_spike])
    return np.concatenate(found)


@lru_cache(maxsize=256)
def _centres(log_density: Expr, x: Symbol) -> set[Expr]:
    def zeros(gaps: Any) -> set[Expr]:
        return {isolate(gap, x, S.Zero) for gap in gaps if gap.has(x) and gap.has(Indexed)} - {None}

    found: set[Expr] = set()
    for total in (each.args[0] for each in log_density.atoms(log) if each.args[0].has(Add)):
        limits = zeros(relation.lhs - relation.rhs for relation in total.atoms(Relational))
        found |= zeros(part for part in total.atoms(Add) if not any(term.has(Add) for term in part.args))
        found |= {(a + b) / 2 for a, b in combinations(limits, 2)}
    return found
