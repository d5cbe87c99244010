"""Gaussian laws of a vector: their discriminants, and their log ratio as a sum of independent squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayeskit.errors import DataError

Array = NDArray[np.float64]

# Rows are scored in blocks whose whitened copies stay in cache.
_BLOCK_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal vector ``mean + root @ z``, where ``root`` is lower triangular and ``z`` is white."""

    mean: Array
    root: Array

    @classmethod
    def of(cls, mean: Array, cov: Array) -> "Gaussian":
        """The law with a given covariance."""
        try:
            return cls(mean, np.linalg.cholesky(cov))
        except np.linalg.LinAlgError:
            raise DataError(f"the covariance {cov.tolist()} is not positive definite.") from None

    def whiten(self, columns: Array) -> Array:
        """``root⁻¹ @ columns``."""
        from scipy.linalg import solve_triangular

        return solve_triangular(self.root, columns, lower=True)

    @property
    def log_peak(self) -> float:
        """The log-density at the mean."""
        return -float(np.log(np.diag(self.root)).sum() + len(self.mean) * np.log(2 * np.pi) / 2)

    def log_pdf(self, points: Array) -> Array:
        """The log-density of the vectors on the last axis."""
        white = self.whiten((points - self.mean).reshape(-1, len(self.mean)).T)
        return self.log_peak - np.square(white).sum(axis=0).reshape(points.shape[:-1]) / 2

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

    def scores(self, rows: Array) -> Array:
        """One row for each class, and one column for each of the ``rows``."""
        with np.errstate(invalid="ignore", over="ignore"):
            return self._linear(rows) if self._pooled else self._quadratic(rows)

    def map(self, rows: Array, *, log: bool) -> Array:
        """The posterior probabilities or their logs, with the classes on the last axis."""
        result = np.empty((len(rows), len(self.laws)))
        width = rows.shape[1] * (1 if self._pooled else len(self.laws))
        block = max(64, _BLOCK_VALUES // max(width, len(self.laws)))
        with np.errstate(invalid="ignore"):
            for first in range(0, len(rows), block):
                scores = self.scores(rows[first : first + block])
                result[first : first + block] = (log_softmax(scores) if log else softmax(scores)).T
        return result

    @cached_property
    def _pooled(self) -> bool:
        return all(np.array_equal(law.root, self.laws[0].root) for law in self.laws)

    @cached_property
    def _planes(self) -> tuple[Array, Array]:
        # Measuring from the first mean keeps a large common offset from being squared.
        first = self.laws[0]
        white = first.whiten(np.array([law.mean - first.mean for law in self.laws]).T)
        weights = white.T @ first.whiten(np.eye(len(first.mean)))
        return weights, self.log_priors - np.square(white).sum(axis=0) / 2 - weights @ first.mean

    def _linear(self, rows: Array) -> Array:
        weights, offsets = self._planes
        scores = np.ascontiguousarray((rows @ weights.T).T)
        scores += offsets[:, None]
        return scores

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        eye = np.eye(len(self.laws[0].mean))
        matrix = np.concatenate([law.whiten(eye) for law in self.laws]) / np.sqrt(2)
        centres = np.concatenate([law.whiten(law.mean) for law in self.laws]) / np.sqrt(2)
        peaks = self.log_priors + [law.log_peak for law in self.laws]
        return np.column_stack([matrix, -centres]), peaks[:, None]

    def _quadratic(self, rows: Array) -> Array:
        matrix, peaks = self._whitening
        columns = np.ones((rows.shape[1] + 1, len(rows)))
        columns[:-1] = rows.T
        white = (matrix @ columns).reshape(len(self.laws), rows.shape[1], len(rows))
        return peaks - np.einsum("kmn,kmn->kn", white, white)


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
