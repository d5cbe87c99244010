"""The Dirichlet family."""

import numpy as np
from sympy import Add, And, Basic, Eq, Expr, MatrixBase, diag, log

from bayeskit.families.beta import Beta
from bayeskit.families.law import Array, Generator, Numbers, Size, log_gamma_draws
from bayeskit.families.vector import Cells, Vector, entries, stacked
from bayeskit.symbolic.domains import Condition
from bayeskit.symbolic.functions import loggamma


class Dirichlet(Vector):
    """Proportions that total one: the conjugate prior of multinomial probabilities.

    Examples
    --------
    >>> Dirichlet([1, 2, 3]).marginal(0)
    Beta(1, 5)
    """

    alpha: Cells

    def constraints(self) -> tuple[Condition, ...]:
        if not isinstance(self.alpha, MatrixBase):
            return ()
        return tuple(Condition(a > 0, self.name, "alpha", a, "positive", ("positive",)) for a in self.alpha)

    @property
    def dimension(self) -> int:
        return self.alpha.rows

    @property
    def total(self) -> Expr:
        """The sum of the parameters."""
        return Add(*entries(self.alpha))

    def contains(self, x: Expr) -> Basic:
        return And(*(share >= 0 for share in entries(x)), Eq(Add(*entries(x)), 1))

    def log_pdf(self, x: Expr) -> Expr:
        shares = zip(entries(x), entries(self.alpha), strict=True)
        return loggamma(self.total) + Add(*((a - 1) * log(share) - loggamma(a) for share, a in shares))

    def marginal(self, index: int) -> Beta:
        """The law of one component, counted from 0."""
        return Beta(self.alpha[index, 0], self.total - self.alpha[index, 0])

    def mean(self) -> Expr:
        """The expected proportions."""
        return self.alpha / self.total

    def var(self) -> Expr:
        """The covariance matrix."""
        mean = self.mean()
        return (diag(*entries(mean)).as_immutable() - mean * mean.T) / (self.total + 1)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        logs = log_gamma_draws(rng, stacked(self.alpha, size, numbers))
        shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return shares / shares.sum(axis=-1, keepdims=True)
