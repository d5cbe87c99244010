"""Gaussian laws of a vector: their discriminants, and their log ratio as a sum of independent squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeskit.decide.atoms import Array

# Rows are scored in blocks whose whitened copies stay in cache.
_BLOCK_VALUES = 1 << 15


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal vector ``mean + root @ z``, where ``root`` is lower triangular and ``z`` is white."""

    mean: Array
    root: Array

    def whiten(self, columns: Array) -> Array:
        """``root⁻¹ @ columns``."""
        from scipy.linalg import solve_triangular

        return solve_triangular(self.root, columns, lower=True)

    @property
    def log_peak(self) -> float:
        """The log-density at the mean."""
        return -float(np.log(np.diag(self.root)).sum() + len(self.mean) * np.log(2 * np.pi) / 2)

    def quadratic_under(self, law: "Gaussian") -> tuple[Array, Array, float]:
        """``(A, b, c)`` such that this log-density is ``z'Az + b'z + c`` at ``law.mean + law.root @ z``."""
        stretch, offset = self.whiten(law.root), self.whiten(law.mean - self.mean)
        return -stretch.T @ stretch / 2, -stretch.T @ offset, self.log_peak - float(offset @ offset) / 2


def ratio_in_squares(null: Gaussian, other: Gaussian, law: Gaussian) -> tuple[Array, Array, float]:
    """``(a, b, c)`` such that under ``law`` the log ratio is ``Σ (a z² + b z) + c``, with ``z`` white."""
    (a0, b0, c0), (a1, b1, c1) = null.quadratic_under(law), other.quadratic_under(law)
    curvatures, axes = np.linalg.eigh(a1 - a0)
    slopes = axes.T @ (b1 - b0)
    noise = 8 * len(slopes) * np.finfo(float).eps
    curvatures[np.abs(curvatures) < noise * max(np.abs(a0).max(), np.abs(a1).max())] = 0
    slopes[np.abs(slopes) < noise * np.abs(slopes).max()] = 0
    return curvatures, slopes, c1 - c0


@dataclass(frozen=True, eq=False)
class Discriminants:
    """Log prior plus log-density for several Gaussian classes, less whatever they all share."""

    laws: Sequence[Gaussian]
    log_priors: Array

    def posterior(self, rows: Array, *, log: bool) -> Array:
        """The probabilities of the classes, or their logs, on the last axis."""
        result = np.empty((len(rows), len(self.laws)))
        block = max(256, _BLOCK_VALUES // max(rows.shape[1], len(self.laws)))
        with np.errstate(invalid="ignore", over="ignore"):
            for first in range(0, len(rows), block):
                scores = self.scores(rows[first : first + block])
                result[first : first + block] = (log_softmax(scores) if log else softmax(scores)).T
        return result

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
    from scipy.special import logsumexp

    scores = scores - scores.max(axis=0)
    return scores - logsumexp(scores, axis=0)
