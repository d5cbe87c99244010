"""Importance sampling of a log-concave posterior, on scrambled Sobol points about its mode.

The proposal is a multivariate t. A log-concave density has lighter tails, so the weights are bounded.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.listing import SAMPLERS
from bayeskit.evaluate.several.peak import Peak
from bayeskit.evaluate.several.surface import Surface

MOST_UNKNOWNS = 25
_SEED = 20_240_607
_REPLICATES, _POINTS = 16, 8192
_FREEDOM = 10
_MOST_ADAPTATIONS = 12
_LEAST_SHARE = 0.02  # the effective sample size, over the number of points
_HEAVIEST = 0.002  # the share of one point in the total weight


class Estimate(NamedTuple):
    """A value with its standard error."""

    value: Any
    error: Any


class Cloud(NamedTuple):
    """Weighted points in independent replicates, whose scatter gives the standard errors."""

    points: Any
    weights: Any
    log_unit: float

    @property
    def pooled(self) -> tuple[Any, Any]:
        """The points of all the replicates, with weights that total one."""
        return self.points.reshape(self.weights.size, -1), self.weights.ravel() / self.weights.sum()

    def moments(self, places: Any = slice(None)) -> tuple[Any, Any]:
        """The mean and the covariance of some components."""
        points, weights = self.pooled
        mean = weights @ points[:, places]
        offsets = points[:, places] - mean
        return mean, offsets.T * weights @ offsets

    def average(self, function: Callable[[Any], Any]) -> Estimate:
        """The mean of a function of the points. It is refused if a few of them would decide it."""
        inside = self.weights > 0
        terms = np.zeros(self.weights.shape)
        terms[inside] = self.weights[inside] * function(self.points[inside])
        sizes = np.abs(terms)
        if not (np.isfinite(sizes).all() and 0 < sizes.max() <= 10 * _HEAVIEST * sizes.sum()):
            raise ConvergenceError(
                "this posterior is sampled, and too few of the points bear on this mean or this probability."
            )
        parts = terms.sum(axis=1) / self.weights.sum(axis=1)
        return Estimate(terms.sum() / self.weights.sum(), parts.std(ddof=1) / np.sqrt(len(parts)))

    @property
    def log_total(self) -> Estimate:
        """The log of the density's integral."""
        parts = self.weights.mean(axis=1)
        return Estimate(
            self.log_unit + np.log(parts.mean()), parts.std(ddof=1) / parts.mean() / np.sqrt(len(parts))
        )

    @property
    def effective_size(self) -> float:
        """How many independent draws the weights are worth."""
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())


@lru_cache(maxsize=2)
def _standard_points(size: int) -> tuple[Any, Any]:
    """Points of a standard multivariate t, with their log-densities."""
    from scipy import special, stats

    engines = (stats.qmc.Sobol(size + 1, rng=rng) for rng in np.random.default_rng(_SEED).spawn(_REPLICATES))
    uniform = np.stack([engine.random(_POINTS) for engine in engines]) + 2.0**-31
    radii = np.sqrt(_FREEDOM / special.chdtri(_FREEDOM, uniform[..., :1]))
    points = special.ndtri(uniform[..., 1:]) * radii
    return points, stats.multivariate_t(np.zeros(size), df=_FREEDOM).logpdf(points)


def _cloud(surface: Surface, centre: Any, root: Any, replicates: int) -> Cloud:
    standard, log_proposal = (part[:replicates] for part in _standard_points(len(centre)))
    points = centre + standard @ root.T
    logs = surface.heights(points.reshape(-1, len(centre))).reshape(log_proposal.shape) - log_proposal
    if not np.isfinite(top := logs.max()):
        raise ConvergenceError("the density cannot be evaluated at the points that sample it.")
    return Cloud(points, np.exp(logs - top), top + np.linalg.slogdet(root).logabsdet)


def sampled(surface: Surface, peak: Peak) -> Cloud:
    """Points from a proposal that starts as the Laplace approximation, and adapts to the moments."""
    centre, root = peak.point, peak.root
    for _ in range(_MOST_ADAPTATIONS):
        pilot = _cloud(surface, centre, root, 1)
        # Flattened weights keep a poor pilot from collapsing onto its best few points.
        powers = (pilot._replace(weights=pilot.weights**power) for power in 0.5 ** np.arange(60))
        mean, covariance = next((p for p in powers if p.effective_size > 10 * len(centre)), pilot).moments()
        try:
            new_root = np.linalg.cholesky(covariance * (_FREEDOM - 1) / _FREEDOM)
        except np.linalg.LinAlgError:
            break
        stretch = np.linalg.svd(np.linalg.solve(root, new_root), compute_uv=False)
        shift = np.linalg.solve(root, mean - centre)
        centre, root = mean, new_root
        if np.abs([*np.log(stretch), *shift]).max() < 0.2:
            cloud = _cloud(surface, centre, root, _REPLICATES)
            if cloud.effective_size > _LEAST_SHARE * cloud.weights.size and cloud.pooled[1].max() < _HEAVIEST:
                return cloud
            break
    raise ConvergenceError(
        f"the importance weights cannot be trusted, as the posterior is too far from normal. {SAMPLERS}"
    )
