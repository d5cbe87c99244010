"""A linear Gaussian model as one least-squares problem, with each normal variable whitened into rows."""

import math
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sympy import DiagMatrix, Expr, Identity, MatMul, S

from bayeskit.derive.linear import Block, LinearModel
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.matrices import covariance_root, matrix_value, require_covariance
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import Declaration, Variable

# A linear function at a step this large, over the step, is its slope: the intercept is lost in rounding.
_STEP = 2.0**300


class Rows(NamedTuple):
    """The log-density ``log_factor - |target - design θ|² / 2``, of ``length`` scalar variables."""

    design: Any
    target: Any
    log_factor: Any
    length: int


class Fit(NamedTuple):
    """Rows reduced to ``log_factor - (residual + |root (θ - mean)|²) / 2``. The root is triangular."""

    root: Any
    projected: Any
    residual: Any
    log_factor: Any
    length: int

    @property
    def is_singular(self) -> Any:
        """Whether some coefficient is lost in the rounding of the others. The units do not matter."""
        pivots = np.abs(np.diagonal(self.root, axis1=-2, axis2=-1))
        return (pivots <= 1e-9 * np.linalg.norm(self.root, axis=-2)).any(axis=-1)

    @property
    def mean(self) -> Any:
        """The least-squares solution."""
        return solved(self.root, self.projected[..., None], lower=False)[..., 0]

    @property
    def spread(self) -> Any:
        """A matrix ``S`` for which the covariance is ``S Sᵀ``."""
        return solved(self.root, np.eye(self.root.shape[-1]), lower=False)

    @property
    def log_volume(self) -> Any:
        """The log of the integral over θ, but for the factor ``exp(-residual / 2)``."""
        pivots = np.abs(np.diagonal(self.root, axis1=-2, axis2=-1))
        return self.log_factor + np.log(math.sqrt(2 * math.pi) / pivots).sum(axis=-1)


def solved(triangle: Any, right: Any, *, lower: bool) -> Any:
    """A triangular solve. One triangle that serves a whole batch is used once."""
    from scipy.linalg import solve_triangular

    if math.prod(triangle.shape[:-2]) > 1:
        return np.linalg.solve(triangle, right)
    columns = np.moveaxis(right, -2, 0)
    found = solve_triangular(
        triangle.reshape(triangle.shape[-2:]), columns.reshape(len(columns), -1), lower=lower
    )
    return np.moveaxis(found.reshape(columns.shape), 0, -2)


def widths(variables: Iterable[Variable], values: Mapping[str, Any]) -> list[int]:
    """How many scalars each variable has."""
    return [int(elementwise(S(v.symbol.rows))(values)) if v.symbol.is_Matrix else 1 for v in variables]


def fitted(parts: Sequence[Rows]) -> Fit:
    """The QR reduction of some rows."""
    size = parts[0].design.shape[-1]
    # Rows of zeros keep the triangle square where there are fewer rows than coefficients.
    design = _stacked([*(part.design for part in parts), np.zeros((size, size))], 2)
    target = _stacked([*(part.target for part in parts), np.zeros(size)], 1)
    # Householder's method needs the heavy rows first where the weights differ by many orders.
    order = np.argsort(-np.abs(design).max(axis=(*range(design.ndim - 2), -1)), kind="stable")
    basis, root = np.linalg.qr(design[..., order, :])
    target = target[..., order]
    projected = _times(basis.mT, target)
    residual = np.square(target - _times(basis, projected)).sum(axis=-1)
    exact = residual <= 1e-28 * np.square(target).sum(axis=-1)
    log_factor = sum(part.log_factor for part in parts)
    return Fit(root, projected, np.where(exact, 0, residual), log_factor, sum(part.length for part in parts))


def _times(matrix: Any, vectors: Any) -> Any:
    return vectors @ matrix.T if matrix.ndim == 2 else (matrix @ vectors[..., None])[..., 0]


def _stacked(arrays: Sequence[Any], own: int) -> Any:
    batch = np.broadcast_shapes(*(array.shape[:-own] for array in arrays))
    return np.concatenate([np.broadcast_to(a, batch + a.shape[-own:]) for a in arrays], axis=-own)


def rows_of(block: Block, model: LinearModel, declaration: Declaration, values: Values) -> Rows:
    """The whitened rows of one variable. From only the mean of repeated vectors, the factor is NaN."""
    variable, sizes = block.variable, widths(model.coefficients, values)
    total, (width,) = sum(sizes), widths([variable], values)
    count = int(elementwise(variable.range.size)(values)) if variable.range else 1

    def value(expr: Expr, point: Any = None) -> Any:
        """The expression's value, with axes for the observations, the components and one more."""
        parts = [] if point is None else np.split(point, np.cumsum(sizes)[:-1], axis=-1)
        pairs = zip(model.coefficients, parts, strict=False)
        at = {v.name: part if v.symbol.is_Matrix else part[..., 0] for v, part in pairs}
        found = matrix_value(expr, ChainMap(at, values), variable.range, dict(declaration.rows))  # type: ignore[arg-type]
        found = found if expr.is_Matrix else found[..., None, None]
        return found if variable.range and found.ndim > 2 else found[..., None, :, :]

    summarised = variable in declaration.observed and variable.name not in values
    steps = _STEP * np.eye(total).reshape(total, *[1] * len(values.shape), total)
    slopes = (value(block.mean, steps) - value(block.mean, np.zeros(total))) / _STEP
    if variable in model.coefficients:
        slopes, data = slopes - value(variable.symbol, steps) / _STEP, 0.0
    else:
        data = values[f"{variable.name}_mean"][..., None, :, None] if summarised else value(variable.symbol)
    tall = 1 if summarised else count
    slopes = slopes + np.zeros((total, *[1] * len(values.shape), tall, width, 1))
    design = np.moveaxis(slopes[..., 0], 0, -1)
    design = design.reshape(design.shape[-3:]) if math.prod(design.shape[:-3]) == 1 else design
    target = data - value(block.mean, np.zeros(total)) + np.zeros((tall, width, 1))
    (design, target), log_scale = _whitened(block, value, design, target)
    weight = math.sqrt(count / tall)
    log_scale = np.broadcast_to(log_scale, (*log_scale.shape[:-2], count, width))
    log_factor = -log_scale.sum(axis=(-2, -1)) - count * width * math.log(2 * math.pi) / 2
    return Rows(
        weight * design.reshape(*design.shape[:-3], tall * width, total),
        weight * target.reshape(*target.shape[:-3], tall * width),
        log_factor * (math.nan if summarised else 1),
        count * width,
    )


def _whitened(block: Block, value: Any, *arrays: Any) -> tuple[list[Any], Any]:
    """The arrays over a square root of the covariance, and the logs of that root's diagonal."""
    spread, name = block.spread, block.variable.name
    scalar, matrix = spread.as_coeff_mmul() if spread.is_Matrix else (spread, None)
    inner = matrix.args[0] if isinstance(matrix, MatMul) and len(matrix.args) == 1 else matrix
    if inner is None or isinstance(inner, Identity | DiagMatrix):
        variances = value(scalar) * (value(inner.args[0]) if isinstance(inner, DiagMatrix) else 1)
        require_covariance((variances > 0).all(axis=(-3, -2, -1)), name, "positive definite")
        return [array / np.sqrt(variances) for array in arrays], np.log(variances[..., 0]) / 2
    root = covariance_root(value(spread), name)
    logs = np.log(np.diagonal(root, axis1=-2, axis2=-1))
    return [solved(root, array, lower=True) for array in arrays], logs
