"""The numbers of matrix expressions, batched, and by factorisation wherever an inverse is written."""

from collections import ChainMap
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from sympy import (
    Basic,
    Determinant,
    DiagMatrix,
    DiagonalOf,
    HadamardPower,
    Identity,
    ImmutableMatrix,
    Indexed,
    MatAdd,
    MatMul,
    MatPow,
    MatrixSymbol,
    OneMatrix,
    S,
    Symbol,
    Trace,
    Transpose,
    ZeroMatrix,
    log,
    preorder_traversal,
)
from sympy.matrices.expressions.matexpr import MatrixElement

from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.notation.declaration import Range, leaves, name_of

_SCALARS = (MatrixElement, Trace, Determinant)
_ASYMMETRY = 1e-12
_WORST_CONDITION = 1e9  # which leaves seven digits


def matrix_value(expr: Basic, values: Mapping[str, Any], over: Range | None = None, rows: Any = ()) -> Any:
    """The value of an expression in arrays. A matrix has its rows and columns last, so a vector is (…, M, 1).

    With a range, there is an axis for the observations before those. It is already there in each ``x[i]`` and
    in the vectors named in ``rows``.

    Examples
    --------
    >>> H, x = MatrixSymbol("H", 2, 2), MatrixSymbol("x", 2, 1)
    >>> matrix_value(H.inv() * x, {"H": np.diag([2.0, 4.0]), "x": np.ones(2)}).ravel()
    array([0.5 , 0.25])
    """
    arrays = {}
    for x in leaves(expr):
        array = np.asarray(values[name_of(x)], dtype=float)
        array = array[..., None] if x.is_Matrix and x.cols == 1 else array
        shared = over is not None and not isinstance(x, Indexed) and name_of(x) not in rows
        arrays[name_of(x)] = np.expand_dims(array, -3 if x.is_Matrix else -1) if shared else array
    try:
        return _Evaluation(arrays, values).of(expr)
    except np.linalg.LinAlgError:
        raise DataError(f"a matrix that {expr} inverts is singular, or too nearly so to invert.") from None


def covariance_root(cov: Any, name: str) -> Any:
    """The Cholesky factor of the covariance of a variable, which is checked to be one."""
    sizes = np.sqrt(np.abs(np.diagonal(cov, axis1=-2, axis2=-1)))
    is_symmetric = np.abs(cov - cov.mT) <= _ASYMMETRY * sizes[..., None] * sizes[..., None, :]
    require_covariance(is_symmetric.all(axis=(-2, -1)), name, "symmetric")
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(cov)[..., 0]
        require_covariance(least > max(least.min(), 0), name, "positive definite")
        raise


def require_covariance(holds: Any, name: str, wanted: str) -> None:
    """Name the first covariance in a batch that is not as wanted. Axes of length one have no index."""
    if not holds.all():
        index = "".join(f"[{k}]" for k in np.argwhere(~holds.squeeze())[0])
        raise DataError(f"the covariance of {name}{index} must be {wanted}, but it is not.")


def _solved(matrix: Any, right: Any) -> Any:
    """NumPy raises only at a pivot of exactly zero. Here the units of the rows and columns do not matter."""
    scaled = matrix
    for _ in range(4):
        rows, columns = (np.abs(scaled).max(axis=axis, keepdims=True) for axis in (-1, -2))
        scaled = scaled / np.sqrt(np.maximum(rows * columns, np.finfo(float).tiny))
    if not (np.linalg.cond(scaled) < _WORST_CONDITION).all():
        raise np.linalg.LinAlgError
    return np.linalg.solve(matrix, right)


def _is_log_determinant(expr: Basic) -> bool:
    return isinstance(expr, log) and isinstance(expr.args[0], Determinant)


class _Evaluation:
    def __init__(self, arrays: Mapping[str, Any], sizes: Mapping[str, Any]) -> None:
        self._arrays, self._sizes = arrays, sizes

    def of(self, expr: Basic) -> Any:
        return self._matrix(expr) if expr.is_Matrix else self._scalar(expr)

    def _size(self, size: Any) -> int:
        return int(elementwise(S(size))(self._sizes))

    def _scalar(self, expr: Basic) -> Any:
        if isinstance(expr, MatrixElement):
            return self.of(expr.parent)[..., int(expr.i), int(expr.j)]
        if isinstance(expr, Trace):
            return np.trace(self.of(expr.arg), axis1=-2, axis2=-1)
        if isinstance(expr, Determinant):
            return np.linalg.det(self.of(expr.arg))
        if _is_log_determinant(expr):
            sign, size = np.linalg.slogdet(self.of(expr.args[0].arg))
            return np.where(sign < 0, np.nan, size)
        parts: dict[Basic, Symbol] = {}
        for part in (walk := preorder_traversal(expr)):
            if isinstance(part, _SCALARS) or _is_log_determinant(part):
                parts.setdefault(part, Symbol(f"part {len(parts)}", real=True))
                walk.skip()
        numbers = {symbol.name: self.of(part) for part, symbol in parts.items()}
        return np.asarray(elementwise(expr.xreplace(parts))(ChainMap(numbers, self._arrays)))  # type: ignore[arg-type]

    def _matrix(self, expr: Any) -> Any:
        if isinstance(expr, MatrixSymbol):
            return self._arrays[expr.name]
        if isinstance(expr, ImmutableMatrix):
            entries = np.stack(np.broadcast_arrays(*map(self.of, expr)), axis=-1)
            return entries.reshape(*entries.shape[:-1], *expr.shape)
        if isinstance(expr, Identity | ZeroMatrix):
            return np.eye(self._size(expr.rows), self._size(expr.cols)) * isinstance(expr, Identity)
        if isinstance(expr, DiagMatrix):
            column = self.of(expr.args[0])
            return column * np.eye(column.shape[-2])
        if isinstance(expr, HadamardPower):
            return self.of(expr.base) ** float(expr.exp)
        if isinstance(expr, OneMatrix):
            return np.ones((self._size(expr.rows), self._size(expr.cols)))
        if isinstance(expr, DiagonalOf):
            return np.diagonal(self.of(expr.arg), axis1=-2, axis2=-1)[..., None]
        if isinstance(expr, Transpose):
            return self.of(expr.arg).mT
        if isinstance(expr, MatAdd):
            return reduce(np.add, map(self.of, expr.args))
        if isinstance(expr, MatMul | MatPow):
            return self._product(expr.args if isinstance(expr, MatMul) else (expr,), expr.cols)
        raise ModelError(f"bayeskit cannot evaluate the matrix expression {expr}.")

    def _product(self, factors: tuple[Any, ...], columns: Any) -> Any:
        """From right to left, so that an inverse is a solve."""
        result: Any = None
        scale = np.ones(())
        for factor in reversed(factors):
            base, power = (factor.base, factor.exp) if isinstance(factor, MatPow) else (factor, 1)
            value = self.of(base)
            if not factor.is_Matrix:
                scale = scale * value
                continue
            for _ in range(abs(power)):
                if power < 0:
                    result = _solved(value, np.eye(self._size(columns)) if result is None else result)
                else:
                    result = value if result is None else value @ result
        return scale[..., None, None] * result
