"""The multivariate normal family."""

import numpy as np
from sympy import Basic, Determinant, Expr, Inverse, MatMul, S, Trace, log, pi

from bayeskit.errors import ModelError
from bayeskit.families.law import Array, Generator, Numbers, Size
from bayeskit.families.vector import Column, Square, Vector
from bayeskit.symbolic.declaration import spelt
from bayeskit.symbolic.domains import Condition


class MultivariateNormal(Vector):
    """The Gaussian law of a vector.

    Examples
    --------
    >>> MultivariateNormal([0, 1], [[2, 1], [1, 2]]).dimension
    2
    """

    loc: Column = spelt("mean")
    cov: Square

    locations = ("loc",)

    def constraints(self) -> tuple[Condition, ...]:
        if any(S(side - self.dimension).is_zero is False for side in self.cov.shape):
            rows, columns = self.cov.shape
            raise ModelError(
                f"{self.name} has a mean of length {self.dimension}, but its cov is {rows} by {columns}."
            )
        if self.cov.free_symbols or not all(S(side).is_Integer for side in self.cov.shape):
            return ()
        cov = self.cov.as_explicit()
        proper = bool(cov.is_symmetric() and cov.is_positive_definite)
        return (self.require(S(proper), "cov", "symmetric and positive definite"),)

    @property
    def dimension(self) -> Expr:
        return self.loc.rows

    def contains(self, x: Expr) -> Basic:
        return S.true

    def log_pdf(self, x: Expr) -> Expr:
        distance = Trace(MatMul((x - self.loc).T, Inverse(self.cov), x - self.loc))
        return -(distance + log(Determinant(self.cov)) + self.dimension * log(2 * pi)) / 2

    def mean(self) -> Expr:
        """The mean vector."""
        return self.loc

    def var(self) -> Expr:
        """The covariance matrix."""
        return self.cov

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        """``numbers`` must give a matrix expression its rows and columns as the last two axes."""
        root = np.linalg.cholesky(numbers(self.cov))
        return (numbers(self.loc) + root @ rng.standard_normal((*size, root.shape[-1], 1)))[..., 0]
