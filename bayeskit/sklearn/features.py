"""The mean and spread of a table, and which of its features carry anything new, whatever their units."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array

_BLOCK_VALUES = 1 << 17
_COLLINEAR = 1e-11  # the sine of an angle that counts as none
_WELL_CONDITIONED = 1e-3  # an eigenvalue of the correlations below which squaring the data costs digits


def blocks(count: int, width: int, values: int = _BLOCK_VALUES) -> Iterator[slice]:
    """The rows of a table, so many at a time that their copy in doubles stays in cache."""
    step = max(values // width, min(8 * width, 2048))
    return (slice(start, start + step) for start in range(0, count, step))


class Scatter(NamedTuple):
    """How many rows there are, their mean, and a few rows with the same products as their deviations.

    For ``diagonal`` scatter there is one such row, and only its squares are right.
    """

    size: int
    mean: Array
    spread: Array
    diagonal: bool

    @classmethod
    def of(cls, rows: Array, chosen: Array, diagonal: bool = False) -> "Scatter":
        """The scatter of the rows at some positions. A constant feature has a spread of exactly zero."""

        def of_block(block: slice) -> Scatter:
            deviations = rows[chosen[block]].astype(float, copy=False)
            origin = deviations[0].copy()
            deviations -= origin
            shift = np.ones(len(deviations)) @ deviations / len(deviations)
            deviations -= shift
            return cls(len(deviations), origin + shift, _condensed(deviations, diagonal), diagonal)

        return reduce(cls.joined, map(of_block, blocks(len(chosen), rows.shape[1])))

    def joined(self, other: "Scatter") -> "Scatter":
        """The scatter of both sets of rows about their common mean."""
        size, gap = self.size + other.size, other.mean - self.mean
        spread = np.vstack([self.spread, other.spread, gap * np.sqrt(self.size * other.size / size)])
        return Scatter(
            size, self.mean + gap * (other.size / size), _condensed(spread, self.diagonal), self.diagonal
        )

    @property
    def magnitudes(self) -> Array:
        """Each feature's root mean square before centring, which sets its rounding error."""
        return np.hypot(self.mean, _lengths(self.spread) / np.sqrt(self.size))

    def informative(self, among: Array, magnitudes: Array) -> Array:
        """Those of some features that vary and, unless diagonal, are no combination of those before them."""
        columns = self.spread[:, among] / np.where(magnitudes > 0, magnitudes, 1)[among]
        noise = 8 * np.finfo(float).eps * np.sqrt(self.size)
        return among[columns[0] > noise if self.diagonal else _independent(columns, noise)]

    def root(self, features: Array, divisor: float) -> Array:
        """The Cholesky factor of the covariance of some informative features."""
        spread = _condensed(self.spread[:, features], self.diagonal) / np.sqrt(divisor)
        return np.diag(spread[0]) if self.diagonal else spread.T * np.sign(np.diag(spread))

    def covariance(self, divisor: float) -> Array:
        """The covariance of all the features."""
        return (np.diag(self.spread[0] ** 2) if self.diagonal else self.spread.T @ self.spread) / divisor


def _lengths(columns: Array) -> Array:
    with np.errstate(over="ignore"):
        squares = np.einsum("ij,ij->j", columns, columns)
    return np.sqrt(squares) if _is_moderate(squares) else np.hypot.reduce(columns, initial=0)


def _is_moderate(squares: Array) -> bool:
    return bool(((squares > 1e-280) & (squares < 1e280)).all())


def _condensed(rows: Array, diagonal: bool) -> Array:
    """An upper triangle with the same products as some rows, or one row with the same squares."""
    if diagonal:
        return _lengths(rows)[None]
    # Squaring is five times quicker than a QR factorisation, and serves unless features are nearly collinear.
    with np.errstate(over="ignore", invalid="ignore"), suppress(np.linalg.LinAlgError):
        products = rows.T @ rows
        if _is_moderate(squares := np.diag(products)):
            np.linalg.cholesky(products - np.diag(_WELL_CONDITIONED * squares))
            return np.linalg.cholesky(products, upper=True)
    return np.linalg.qr(rows, mode="r")  # type: ignore[return-value]


def _independent(columns: Array, noise: float) -> list[int]:
    """The columns that are not linear combinations of those before them, to within an error ``noise``."""
    triangle = _condensed(columns, diagonal=False)
    with suppress(np.linalg.LinAlgError), np.errstate(over="ignore"):
        # Usually all are kept, which the inverse shows at once: its columns are the combinations below.
        errors = np.maximum(noise, _COLLINEAR * _lengths(triangle))
        if (errors @ np.abs(np.linalg.inv(triangle)) < 1).all():
            return list(range(len(triangle)))
    kept: list[int] = []
    basis = np.empty((len(triangle), 0))
    inherited = np.empty((0, 0))  # each vector of the basis as a combination of the kept columns
    for index, column in enumerate(triangle.T):
        along = basis.T @ column
        rest = column - basis @ along
        rest -= basis @ (basis.T @ rest)
        combination = np.append(-inherited @ along, 1)
        length = np.linalg.norm(rest)
        if length > max(noise * np.abs(combination).sum(), _COLLINEAR * np.linalg.norm(column)):
            kept.append(index)
            basis = np.column_stack([basis, rest / length])
            inherited = np.column_stack([np.vstack([inherited, np.zeros(len(along))]), combination / length])
    return kept
