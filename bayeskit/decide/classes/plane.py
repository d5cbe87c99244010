"""The decision probabilities of several Gaussian classes that differ in two dimensions at most.

Along a ray from a class's mean every discriminant is a quadratic in the distance, so the regions on the ray
and their probabilities are exact. What remains is one integral over the angle.
"""

from collections.abc import Sequence

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.gaussians import Gaussian
from bayeskit.errors import ConvergenceError


def confusion(laws: Sequence[Gaussian], log_weights: Array) -> Array | None:
    """P(class k has the greatest weighted density | class), or None if they differ in more dimensions."""
    rows = [_row(law, laws, log_weights) for law in laws]
    return None if any(row is None for row in rows) else np.array(rows)


def _row(true: Gaussian, laws: Sequence[Gaussian], log_weights: Array) -> Array | None:
    from scipy.integrate import quad_vec

    curvatures, slopes, heights = map(
        np.array, zip(*(law.quadratic_under(true) for law in laws), strict=True)
    )
    curvatures, heights = curvatures + np.eye(len(true.mean)) / 2, heights + log_weights
    _, spreads, axes = np.linalg.svd(np.concatenate([slopes, *curvatures]), full_matrices=False)
    if len(spreads) > 2 and spreads[2] > 1e-12 * max(spreads[0], 1):
        return None
    plane = np.pad(axes[:2], ((0, 2 - len(axes[:2])), (0, 0)))
    first, second = np.triu_indices(len(laws), 1)

    def on_ray(angle: float) -> Array:
        direction = np.array([np.cos(angle), np.sin(angle)]) @ plane
        a, b = curvatures @ direction @ direction, slopes @ direction
        with np.errstate(all="ignore"):
            roots = _roots(*(each[first] - each[second] for each in (a, b, heights)))
        radii = np.sort(np.concatenate([[0, 40], roots[(roots > 0) & (roots < 40)]]))
        middles = (radii[:-1, None] + radii[1:, None]) / 2
        masses = -np.exp(-(radii[:-1] ** 2) / 2) * np.expm1(-np.diff(radii**2) / 2)
        return np.bincount((a * middles**2 + b * middles + heights).argmax(axis=1), masses, len(laws))

    # A small or distant class is seen only over a narrow angle, around the direction of its mean.
    towards = np.array([plane @ true.whiten(law.mean - true.mean) for law in laws])
    offsets = np.outer([-1, 1], 4.0 ** -np.arange(1, 9)).ravel()
    bearings = np.arctan2(towards[:, 1], towards[:, 0])
    points = np.append(np.add.outer(bearings, offsets), np.arange(32) * np.pi / 16) % (2 * np.pi)
    # Only the wrong decisions are integrated, so that the tolerance is relative to the error and not to one.
    wrong = np.arange(len(laws)) != next(k for k, law in enumerate(laws) if law is true)

    def errors(angle: float) -> Array:
        return on_ray(angle) * wrong

    row, error = quad_vec(
        errors, 0, 2 * np.pi, epsabs=1e-300, epsrel=1e-9, points=np.unique(points), limit=3000
    )
    if not error <= 1e-7 * row.sum():
        raise ConvergenceError("the probabilities of the decision regions did not settle to six digits.")
    return np.where(wrong, row, 2 * np.pi - row.sum()) / (2 * np.pi)


def _roots(a: Array, b: Array, c: Array) -> Array:
    half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    return np.append(half / a, c / half)
