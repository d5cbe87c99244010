"""Which features of a table carry anything new, judged in a way that does not depend on their units."""

from typing import Any

import numpy as np

from bayeskit.decide.evaluation import Array


def centred(rows: Array) -> tuple[Array, Array]:
    """The mean row and the deviations from it. A constant feature has deviations of exactly zero."""
    deviations = rows - rows[0]
    shift = deviations.mean(axis=0)
    return rows[0] + shift, deviations - shift


def independent(deviations: Array, sizes: Array) -> list[int]:
    """The columns that are not linear combinations of those before them.

    ``sizes`` holds the largest magnitude of each feature before centring, which sets its rounding error.
    """
    triangle: Any = np.linalg.qr(deviations / np.where(sizes > 0, sizes, 1), mode="r")
    noise = 4 * np.finfo(float).eps * np.sqrt(len(deviations))
    kept: list[int] = []
    basis = np.empty((len(triangle), 0))
    inherited = np.empty((0, 0))  # each vector of the basis as a combination of the kept columns
    for index, column in enumerate(triangle.T):
        along = basis.T @ column
        rest = column - basis @ along
        rest -= basis @ (basis.T @ rest)
        combination = np.append(-inherited @ along, 1)
        length = np.linalg.norm(rest)
        if length > max(noise * np.abs(combination).sum(), 1e-11 * np.linalg.norm(column)):
            kept.append(index)
            basis = np.column_stack([basis, rest / length])
            inherited = np.column_stack([np.vstack([inherited, np.zeros(len(along))]), combination / length])
    return kept


def covariance_root(deviations: Array, divisor: float) -> Array:
    """The Cholesky factor of the covariance, found without squaring the data."""
    triangle: Any = np.linalg.qr(deviations, mode="r")
    return triangle.T * np.sign(np.diag(triangle)) / np.sqrt(divisor)
