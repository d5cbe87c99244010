"""Intervals as rows ``(lower, upper)``, with Gauss nodes on each."""

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from bayeskit.decide.evaluation import Array

NODES, _WEIGHTS = legendre.leggauss(16)

# Extrapolates from the nodes to both ends of a panel: a kink anywhere inside spoils the match there.
_TO_ENDS = (legendre.legvander([-1, 1], 15) @ np.linalg.inv(legendre.legvander(NODES, 15))).T


def gauss_nodes(panels: Array) -> tuple[Array, Array]:
    """A row of nodes for each panel, and the logs of their weights."""
    half = np.diff(panels) / 2
    with np.errstate(divide="ignore"):
        nodes = np.clip(panels[:, :1] + half * (1 + NODES), *np.hsplit(inner_ends(panels), 2))
        return nodes, np.log(half * _WEIGHTS)


def inner_ends(panels: Array) -> Array:
    """Points a hair inside the ends, where a formula has its limit from within the panel."""
    return np.nextafter(panels + np.diff(panels) * [2.0**-60, -(2.0**-60)], panels[:, ::-1])


def subdivided(panels: Array, pieces: NDArray[np.int_]) -> Array:
    """Each panel as a number of equal pieces."""
    lower, upper = np.repeat(panels, pieces, axis=0).T
    count = np.repeat(pieces, pieces)
    rank = np.arange(len(count)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    width = (upper - lower) / count
    return np.column_stack(
        [lower + rank * width, np.where(rank + 1 == count, upper, lower + (rank + 1) * width)]
    )


def cut_at(panels: Array, points: Array) -> Array:
    """Ordered panels, cut at those of the points that lie in one."""
    edges = np.union1d(panels, points)
    parent = np.searchsorted(panels[:, 0], edges[:-1], side="right") - 1
    inside = (parent >= 0) & (edges[1:] <= panels[parent, 1])
    return np.column_stack([edges[:-1], edges[1:]])[inside]


def is_smooth(samples: Array, graininess: Array, slack: float) -> NDArray[np.bool_]:
    """Which panels a polynomial fits, given samples at their nodes and then at their two ends."""
    mismatch = np.abs(samples[:, :-2] @ _TO_ENDS - samples[:, -2:]).max(axis=1)
    allowed = np.ptp(samples, axis=1) * (1e-9 + 16 * graininess) + 1e-11 * np.abs(samples).max(axis=1) + slack
    return np.isfinite(allowed) & (mismatch <= allowed)
