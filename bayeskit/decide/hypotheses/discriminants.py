"""The scores of several Gaussian classes for many rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.gaussians import Gaussian


@dataclass(frozen=True, eq=False)
class Discriminants:
    """Log prior plus log-density for several Gaussian classes, less whatever they all share."""

    laws: Sequence[Gaussian]
    log_priors: Array

    def scores(self, rows: Array) -> Array:
        """One row for each class, and one column for each of the ``rows``."""
        if self._planes is not None:
            weights, offsets = self._planes
            return np.add((rows @ weights).T, offsets, order="C")
        if self._bowls is not None:
            curvatures, slopes, offsets = self._bowls
            centred = rows - self.laws[0].mean
            scores = centred @ slopes
            scores += np.square(centred, out=centred) @ curvatures
            return np.add(scores.T, offsets, order="C")
        columns = np.ones((1 + rows.shape[1], len(rows)))
        columns[1:] = rows.T
        scores = np.repeat(self._peaks, len(rows), axis=1)
        for band in self._bands:
            white = (band @ columns[: band.shape[1]]).reshape(len(self.laws), -1, len(rows))
            scores -= np.einsum("kmn,kmn->kn", white, white)
        return scores

    @cached_property
    def _peaks(self) -> Array:
        return (self.log_priors + np.array([law.log_peak for law in self.laws]))[:, None]

    @cached_property
    def _planes(self) -> tuple[Array, Array] | None:
        """With one covariance for all, the scores are linear."""
        first = self.laws[0]
        if not all(np.array_equal(law.root, first.root) for law in self.laws):
            return None
        # Measuring from the first mean keeps a large common offset from being squared.
        white = first.whiten(np.array([law.mean - first.mean for law in self.laws]).T)
        weights = first.whiten(np.eye(len(first.mean))).T @ white
        return weights, (self.log_priors - np.square(white).sum(axis=0) / 2 - first.mean @ weights)[:, None]

    @cached_property
    def _bowls(self) -> tuple[Array, Array, Array] | None:
        """With independent features the squares can be multiplied out, unless that would cancel digits."""
        if any(np.tril(law.root, -1).any() for law in self.laws):
            return None
        sds = np.array([np.diag(law.root) for law in self.laws]).T
        white = np.array([law.mean - self.laws[0].mean for law in self.laws]).T / sds
        distances = np.square(white).sum(axis=0)[:, None]
        if distances.max() > 1e5 or np.abs(np.log10(sds)).max() > 100:
            return None
        return -0.5 / sds**2, white / sds, self._peaks - distances / 2

    @cached_property
    def _bands(self) -> list[Array]:
        """The maps from ``(1, x)`` to each class's white vector, in bands that skip most of their zeros."""
        size = len(self.laws[0].mean)
        maps = (
            np.array([law.whiten(np.column_stack([-law.mean, np.eye(size)])) for law in self.laws]) / 2**0.5
        )
        bands = np.array_split(np.arange(size), min(4, 1 + size // 8))
        return [maps[:, band, : band[-1] + 2].reshape(-1, band[-1] + 2) for band in bands]


def softmax(scores: Array) -> Array:
    """Probabilities from scores with the classes on the first axis. The scores are overwritten."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores *= 1 / scores.sum(axis=0)
    return scores


def log_softmax(scores: Array) -> Array:
    """The logs of :func:`softmax`, right even for a probability within 1e-16 of one."""
    scores -= scores.max(axis=0)
    is_top = scores == 0
    scores -= np.log1p((np.exp(scores) - is_top).sum(axis=0) + (is_top.sum(axis=0) - 1))
    return scores
