"""The trapezoidal rule about a smooth, log-concave peak: the quick way to its total and its moments.

On the whole plane the rule converges geometrically, so agreement with every second node vouches for it.
Concavity bounds what lies beyond the last nodes. Where either test fails, the nested quadrature takes over.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayeskit.evaluate.several.peak import Peak
from bayeskit.evaluate.several.surface import Surface

_REACH = 4.5  # sinh of this is 45 standard deviations
_MOST_NODES = 500_000
_EDGE = -45.0  # the log-density at the last nodes, below the peak
_LARGEST_HEIGHT = 1e5  # beyond which rounding in the log-density would show


class PeakMoments(NamedTuple):
    """The log of the total with its error, and the means with their covariance."""

    log_total: float
    total_error: float
    mean: Any
    covariance: Any


@lru_cache(maxsize=6)
def _nodes(size: int, steps: int) -> tuple[Any, Any, Any, Any]:
    """Rows of ones and of coordinates, the weights, the coarser rule's nodes, and those at the edge."""
    index = np.indices((2 * steps + 1,) * size).reshape(size, -1) - steps
    u = index * (_REACH / steps)
    weights = np.cosh(u).prod(axis=0) * (_REACH / steps) ** size
    coarse = np.flatnonzero(~(index % 2).any(axis=0))
    edge = np.flatnonzero((np.abs(index) == steps).any(axis=0))
    return np.vstack([np.ones(u.shape[1]), np.sinh(u)]), weights, coarse, edge


def moments_about(surface: Surface, peak: Peak, tolerance: float) -> PeakMoments | None:
    """The moments, or None if this rule cannot vouch for them."""
    size, root, steps = len(peak.point), peak.root, 36
    if surface.kinks or surface.integrand.support or not all(axis.is_line for axis in surface.axes):
        return None
    while (2 * steps + 1) ** size <= _MOST_NODES and abs(peak.height) < _LARGEST_HEIGHT:
        z, weights, coarse, edge = _nodes(size, steps)
        logs = surface.heights((root @ z[1:] + peak.point[:, None]).T) - peak.height
        if not logs[edge].max() < _EDGE:
            return None
        weighted = z * (weights * np.exp(logs))
        sums, rough = weighted @ z.T, weighted[:, coarse] @ z[:, coarse].T * 2**size
        errors = np.abs(sums - rough) / sums[0, 0] + 1e-15 * (1 + abs(peak.height))
        if errors.max() < tolerance:
            mean = sums[0, 1:] / sums[0, 0]
            covariance = root @ (sums[1:, 1:] / sums[0, 0] - np.outer(mean, mean)) @ root.T
            log_total = np.log(sums[0, 0]) + peak.height + np.linalg.slogdet(root).logabsdet
            return PeakMoments(log_total, errors[0, 0], peak.point + root @ mean, covariance)
        steps *= 2
    return None
