"""The vectors and matrices of the notation: lists, products and functions."""

from collections.abc import Sequence
from math import isqrt
from typing import Any

import sympy
from sympy import Expr, ImmutableMatrix
from sympy.matrices.expressions.matexpr import MatrixElement

from bayeskit.errors import ModelError
from bayeskit.symbolic import parse_limits as limits

_OF_A_SQUARE = {"inv": sympy.Inverse, "det": sympy.Determinant, "trace": sympy.Trace}
MATRIX_FUNCTIONS = ("diag", "eye", *_OF_A_SQUARE)


def matrix(items: Sequence[Any]) -> ImmutableMatrix:
    """A column from scalars, or a matrix from its rows."""
    if items and all(is_scalar(item) for item in items):
        return ImmutableMatrix(items)
    if items and all(isinstance(row, ImmutableMatrix) and row.shape == (items[0].rows, 1) for row in items):
        return ImmutableMatrix([list(row) for row in items])
    raise ModelError("a list must hold numbers or expressions, or rows of them that are equally long.")


def is_scalar(value: Any) -> bool:
    """Whether the value is one number, and not a matrix or a condition."""
    return isinstance(value, Expr) and not value.is_Matrix


def multiplied(left: Any, operator: str, right: Any) -> Expr:
    """A product or a quotient, in which either side may be a matrix."""
    if operator == "/" and right.is_Matrix:
        raise ModelError("nothing can be divided by a matrix. Write inv(A) @ b.")
    if (operator == "@") != (left.is_Matrix and right.is_Matrix):
        raise ModelError("write @ between two vectors or matrices, and * with a number.")
    if operator != "@":
        return left / right if operator == "/" else left * right
    if left.cols == 1 and right.cols == 1:
        left = left.T
    product = left * right
    if product.shape != (1, 1):
        return product
    return product[0, 0] if isinstance(product, ImmutableMatrix) else MatrixElement(product, 0, 0)


def matrix_function(name: str, arguments: list[Any]) -> Expr:
    """One of the ``MATRIX_FUNCTIONS``. ``diag`` takes a vector, or its entries."""
    if name == "diag" and len(arguments) > 1:
        arguments = [matrix(arguments)]
    if len(arguments) != 1 or arguments[0].is_Matrix == (name == "eye"):
        raise ModelError(f"{name} takes one {'size' if name == 'eye' else 'vector or matrix'}.")
    (value,) = arguments
    if name == "eye":
        if value.is_number and not (value.is_Integer and 1 <= value <= limits.MAX_SIZE):
            raise ModelError(f"the size of eye must be a whole number from 1 to {limits.MAX_SIZE:,}.")
        return sympy.Identity(value)
    if name != "diag":
        return _OF_A_SQUARE[name](value)
    if not isinstance(value, ImmutableMatrix):
        return sympy.DiagMatrix(value)
    if len(value) > isqrt(limits.MAX_TERMS):
        raise ModelError(f"diag is limited to {isqrt(limits.MAX_TERMS)} entries. Pass the vector as a value.")
    return sympy.diag(*value).as_immutable()
