"""The categorical family."""

from sympy import Expr, Integer

from bayeskit.families.finite import Listed
from bayeskit.families.vector import Cells, entries, probability_conditions
from bayeskit.symbolic.declaration import spelt
from bayeskit.symbolic.domains import Condition


class Categorical(Listed):
    """The number of the cell that one trial falls in. Cells are numbered from 1.

    Examples
    --------
    >>> Categorical([0.2, 0.5, 0.3]).mode()
    2
    """

    weights: Cells = spelt("probabilities")

    def constraints(self) -> tuple[Condition, ...]:
        return probability_conditions(self, self.weights)

    @property
    def points(self) -> tuple[Expr, ...]:
        return tuple(Integer(cell + 1) for cell in range(len(entries(self.weights))))

    @property
    def probabilities(self) -> tuple[Expr, ...]:
        return tuple(entries(self.weights))
