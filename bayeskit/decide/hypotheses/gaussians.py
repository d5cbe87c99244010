"""Gaussian laws of a vector: their densities, and their log ratio as a sum of independent squares."""

from dataclasses import dataclass

import numpy as np

from bayeskit.decide.evaluation import Array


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
