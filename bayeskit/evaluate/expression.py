"""Any formula, compiled, and right in doubles.

The compiled formula also bounds its own rounding error. Rows where the bound is too large go to mpmath.
"""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sympy import Basic, Indexed, Sum, Symbol

from bayeskit.compile.graph import ZERO, Node, apply, select
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.compile.rounding import TINY, UNBOUNDED, rounding_error
from bayeskit.evaluate.batch import Batch, Floats, Rows, count, in_chunks, indices, shaped
from bayeskit.evaluate.exact import exact
from bayeskit.options import current

if TYPE_CHECKING:
    from bayeskit.evaluate.routine import Routine

#: The largest relative error that a compiled value may have, by its own worst-case bound.
TOLERANCE = 1e-10
_CHUNK = 1 << 16


def names_in(*exprs: Basic) -> tuple[frozenset[str], frozenset[str]]:
    """All the names that some expressions need, and those of them that are series of observations."""
    observations = {x for expr in exprs for x in expr.atoms(Indexed)}
    series = frozenset(x.base.name for x in observations)
    positions = {index for x in observations for index in x.indices}
    free = {x for expr in exprs for x in expr.free_symbols if isinstance(x, Symbol)} - positions
    return series | {x.name for x in free}, series


class Evaluator:
    """A formula as a function of named values, which broadcast.

    Parameters
    ----------
    floor
        A value smaller than this need only be right to a fraction of this. It is one for a logarithm. If it
        is infinite, only results that are not numbers are recomputed.

    Examples
    --------
    >>> from sympy import exp, symbols
    >>> x = symbols("x")
    >>> Evaluator((exp(x) - 1 - x) / x**2)({"x": 1e-20})
    0.5
    """

    def __init__(self, expr: Basic, floor: float = 0.0) -> None:
        self.expr, self.floor = expr, floor
        self.names, self.series = names_in(expr)
        # Outside a sum, each observation gives a value of its own.
        if not expr.has(Sum):
            self.expr = expr.xreplace({x: Symbol(x.base.name, **x.assumptions0) for x in expr.atoms(Indexed)})
            self.series = frozenset()

    def __reduce__(self) -> tuple[Any, ...]:
        return evaluator, (self.expr, self.floor)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        batch = Batch(values, self.names, self.series)
        result = np.empty(batch.size)

        def work(rows: Rows) -> None:
            result[rows] = self.rows(batch, rows)

        in_chunks(work, slice(0, batch.size), max(_CHUNK * 8 // (7 + batch.observations), 1), current().threads)
        return shaped(result, batch.shape)

    def rows(self, batch: Batch, rows: Rows) -> Floats:
        """The values in some rows of a batch."""
        result = self.quickly(batch, rows)
        for position in missing(result):
            result[position] = float(exact(self.expr, batch.row(indices(rows)[position])))
        return result

    def quickly(self, batch: Batch, rows: Rows) -> Floats:
        """The values that compiled code can vouch for, with NaN in the other rows."""
        if self._plain is None:
            return np.full(count(rows), np.nan)
        strained = np.empty(count(rows), np.int8)
        result: Floats = self._plain(batch, rows, strained)[0]
        if self.floor < math.inf and strained.any():
            again = np.flatnonzero(strained)
            result[again] = self._guarded(batch, indices(rows)[again])[0]
        return result

    @cached_property
    def _node(self) -> Node:
        return Lowering()(self.expr)

    @cached_property
    def _plain(self) -> "Routine | None":
        try:
            return self._checked(frozenset())
        except NotCompilable:
            return None

    @cached_property
    def _guarded(self) -> "Routine":
        return self._checked(UNBOUNDED)

    def _checked(self, guarded: frozenset[str]) -> "Routine":
        from bayeskit.evaluate.routine import Routine

        value = self._node
        if self.floor == math.inf:
            return Routine([value])
        error = rounding_error(value, guarded)
        if error.absolute is ZERO:
            return Routine([value])
        allowed = TOLERANCE * (apply("max", abs(value), self.floor) if self.floor else abs(value))
        doubtful = (error.absolute > allowed + 64 * TINY) + apply("equal", error.absolute, math.inf)
        return Routine([select(doubtful, math.nan, value)])


def missing(values: Floats) -> NDArray[np.intp]:
    """The positions of NaNs. A minimum finds that there are none in a fraction of the time."""
    return np.flatnonzero(np.isnan(values)) if values.size and math.isnan(values.min()) else np.empty(0, np.intp)


@lru_cache(maxsize=1024)
def evaluator(expr: Basic, floor: float = 0.0) -> Evaluator:
    """The evaluator of a formula, compiled once."""
    return Evaluator(expr, floor)
