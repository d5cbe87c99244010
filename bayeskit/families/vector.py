"""What the laws of vectors have in common."""

from typing import Annotated, Any

import numpy as np
from sympy import Add, Basic, Eq, Expr, MatrixBase, S

from bayeskit.errors import ModelError
from bayeskit.families.law import Array, Law, Numbers, Size
from bayeskit.symbolic.domains import Condition, Domain, as_exact
from bayeskit.symbolic.polynomials import cancelled


def _as_matrix(value: Any) -> Expr:
    matrix = as_exact(value)
    if not matrix.is_Matrix:
        raise ModelError(f"{value} is not a vector or a matrix. Write a list, such as [1, 2].")
    return matrix


def _as_column(value: Any) -> Expr:
    column = _as_matrix(value)
    if column.cols != 1:
        raise ModelError(f"{value} has {column.cols} columns, but a vector has one.")
    return column


def _as_cells(value: Any) -> Expr:
    column = _as_column(value)
    if S(column.rows - 1).is_zero:
        raise ModelError(f"{value} must list two or more entries, as in [a1, a2, a3].")
    return column


def entries(column: Expr) -> list[Expr]:
    """The entries of a column, whose length must be known."""
    if not S(column.rows).is_Integer:
        raise ModelError(f"the length of {column} is not known. List its entries, as in [a1, a2, a3].")
    return [column[row, 0] for row in range(column.rows)]


Column = Annotated[Expr, Domain("a vector", read=_as_column)]
Cells = Annotated[Expr, Domain("a vector", read=_as_cells)]
Square = Annotated[Expr, Domain("a square matrix", read=_as_matrix)]


class Vector(Law, abstract=True):
    """The law of a column vector. Its draws have the components on their last axis."""

    #: Whether the components are integers.
    lattice = False

    @property
    def dimension(self) -> Any:
        """The number of components."""
        raise NotImplementedError

    def log_pdf(self, x: Expr) -> Expr:
        """The log of the density or mass at a column in the support."""
        raise NotImplementedError

    def contains(self, x: Expr) -> Basic:
        """The condition that a column lies in the support."""
        raise NotImplementedError


def probability_conditions(law: Law, probabilities: Expr) -> tuple[Condition, ...]:
    """That none of the probabilities is negative, and that they total one."""
    if not isinstance(probabilities, MatrixBase):
        return ()
    total = cancelled(Add(*probabilities))
    each = (
        Condition(p >= 0, law.name, "probabilities", p, "0 or more", ("nonnegative",)) for p in probabilities
    )
    return (*each, Condition(Eq(total, 1), law.name, "probabilities", total, "1 in total"))


def stacked(column: Expr, size: Size, numbers: Numbers) -> Array:
    """The numbers of a listed column, with its entries on the last axis."""
    return np.stack([np.broadcast_to(numbers(entry), size) for entry in entries(column)], axis=-1)
