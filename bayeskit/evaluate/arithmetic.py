"""Conditions and terms of statistics in plain NumPy: no compilation, and a microsecond for scalars."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Indexed, Symbol

from bayeskit.notation.declaration import leaves, name_of

Function = Callable[[Mapping[str, Any]], Any]

_BLOCK = 32_768
_FOLDS: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: np.power,
    sympy.Min: np.minimum,
    sympy.Max: np.maximum,
    sympy.And: operator.and_,
    sympy.Or: operator.or_,
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    sympy.floor: np.floor,
    sympy.ceiling: np.ceil,
    sympy.Abs: np.abs,
    sympy.exp: np.exp,
    sympy.log: np.log,
    sympy.sin: np.sin,
    sympy.cos: np.cos,
    sympy.Not: np.logical_not,
}


@lru_cache(maxsize=2048)
def elementwise(expr: Basic) -> Function:
    """The expression as a function of floats or float arrays by name, with ``x[i]`` one more array.

    Examples
    --------
    >>> elementwise(Symbol("y") <= 2 * Symbol("N"))({"y": 3.0, "N": 2.0})
    True
    """
    if isinstance(expr, Symbol | Indexed):
        return operator.itemgetter(name_of(expr))
    if not expr.free_symbols:
        constant = float(expr) if isinstance(expr, sympy.Expr) else bool(expr)
        return lambda _: constant
    if expr.func in _FOLDS:
        # Plain terms go first: x[i] - x_mean is exact, and what is added to it then keeps its digits.
        args = sorted(expr.args, key=sympy.count_ops) if expr.is_Add else expr.args
        fold, parts = _FOLDS[expr.func], [elementwise(arg) for arg in args]
        if len(parts) == 2:
            left, right = parts
            return lambda values: fold(left(values), right(values))
        return lambda values: reduce(fold, [part(values) for part in parts])
    if expr.func in _UNARY:
        function, inner = _UNARY[expr.func], elementwise(expr.args[0])
        return lambda values: function(inner(values))
    from bayeskit.evaluate.expression import evaluator

    compiled = evaluator(expr.xreplace({x: Symbol(name_of(x), real=True) for x in leaves(expr)}))
    return compiled if isinstance(expr, sympy.Expr) else lambda values: np.not_equal(compiled(values), 0)


def aligned(symbols: Sequence[Basic], values: Mapping[str, Any], indexed: bool) -> dict[str, Any]:
    """The values of the symbols. If some are ``indexed``, the others get an axis for the observations."""
    found = {name_of(x): (values[name_of(x)], isinstance(x, Indexed)) for x in symbols}
    return {n: v[..., None] if indexed and not own and np.ndim(v) else v for n, (v, own) in found.items()}


def blocks(arrays: Mapping[str, Any], shape: tuple[int, ...]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The arrays in pieces that fit in cache, as doubles, each with its place along the leading axes."""
    views = {name: np.broadcast_to(a, shape) if np.ndim(a) else a for name, a in arrays.items()}
    for place in _places(shape):
        yield (
            place,
            {name: a[place].astype(float, copy=False) if np.ndim(a) else a for name, a in views.items()},
        )


def _places(shape: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    axis = next((k for k in range(len(shape)) if np.prod(shape[k + 1 :]) <= _BLOCK), 0)
    step = max(1, _BLOCK // max(1, int(np.prod(shape[axis + 1 :]))))
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))
