"""Any formula, compiled, and right in doubles.

The compiled formula also bounds its own rounding error. Rows where the bound is too large go to mpmath.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Basic, Expr, Indexed, Sum, Symbol

from bayeskit.compile.graph import ZERO, Node, Operand, apply, select
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.compile.rounding import SILENT, TINY, UNBOUNDED, rounding_error
from bayeskit.compile.shortcuts import with_shared_exponentials
from bayeskit.evaluate.batch import Batch, Floats, Rows, count, in_chunks, indices, shaped
from bayeskit.evaluate.exact import exact
from bayeskit.options import current

if TYPE_CHECKING:
    from bayeskit.evaluate.routine import Routine

#: The largest relative error that a compiled value may have, by its own worst-case bound.
TOLERANCE = 1e-10
_CHUNK = 1 << 16


@lru_cache(maxsize=1024)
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
        A value smaller than this need only be right to a fraction of this. It may be a formula,
        and is one for a logarithm. If it
        is infinite, only results that are not numbers are recomputed.

    Examples
    --------
    >>> from sympy import exp, symbols
    >>> x = symbols("x")
    >>> Evaluator((exp(x) - 1 - x) / x**2)({"x": 1e-20})
    0.5
    """

    def __init__(self, expr: Basic, floor: float | Expr = 0.0, tolerance: float = TOLERANCE) -> None:
        self.expr, self.floor, self.tolerance = expr, floor, tolerance
        self.names, self.series = names_in(expr, floor) if isinstance(floor, Expr) else names_in(expr)
        # Outside a sum, each observation gives a value of its own.
        if not expr.has(Sum):
            self.expr = expr.xreplace({x: Symbol(x.base.name, **x.assumptions0) for x in expr.atoms(Indexed)})
            self.series -= names_in(expr)[1]
        self._is_checked = floor != math.inf
        self._routines: dict[tuple[bool, bool], Routine | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return evaluator, (self.expr, self.floor, self.tolerance)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        batch = Batch(values, self.names, self.series)
        chunk = _CHUNK * 64 // (63 + batch.observations)
        if batch.size <= chunk:
            return shaped(self.rows(batch, slice(0, batch.size)), batch.shape)
        result = np.empty(batch.size)

        def work(rows: Rows) -> None:
            self.rows(batch, rows, result[None, rows])

        in_chunks(work, slice(0, batch.size), chunk, current().threads)
        return shaped(result, batch.shape)

    def rows(self, batch: Batch, rows: Rows, out: Floats | None = None) -> Floats:
        """The values in some rows of a batch, written into `out` if it is given."""
        result: Floats = self._compiled(batch, rows, False, out)[0]
        for position in missing(result):
            result[position] = float(exact(self.expr, batch.row(indices(rows)[position])))
        return result

    def vouched(self, batch: Batch, rows: Rows) -> Floats:
        """The values that compiled code can vouch for, with NaN for the others; and error bounds."""
        return self._compiled(batch, rows, True, None)

    def _compiled(self, batch: Batch, rows: Rows, with_bound: bool, out: Floats | None) -> Floats:
        result = np.empty((1 + with_bound, count(rows))) if out is None else out
        if (routine := self._routine(with_bound, False)) is None:
            result.fill(np.nan)
            return result
        strained = bytearray(count(rows))
        routine(batch, rows, strained, result)
        if self._is_checked and 1 in strained and (guarded := self._routine(with_bound, True)):
            again = np.flatnonzero(np.frombuffer(strained, np.int8))
            result[:, again] = guarded(batch, indices(rows)[again])
        return result

    def _routine(self, with_bound: bool, guarded: bool) -> "Routine | None":
        if (with_bound, guarded) not in self._routines:
            from bayeskit.evaluate.routine import Routine

            try:
                outputs = self._outputs(guarded)
                self._routines[with_bound, guarded] = Routine(outputs[: 1 + with_bound])
            except NotCompilable:
                self._routines[with_bound, guarded] = None
        return self._routines[with_bound, guarded]

    def _outputs(self, guarded: bool) -> list[Node]:
        """The value, with NaN wherever its error may be too large, and the bound on that error."""
        value = Lowering()(self.expr)
        if self._is_checked and not guarded:
            value = with_shared_exponentials(value)
        error = rounding_error(value, UNBOUNDED if guarded else SILENT)
        bound = select(abs(value) < math.inf, error.of(value), error.absolute)
        if not self._is_checked or (error.absolute is ZERO and error.relative <= self.tolerance):
            return [value, bound]
        allowed = self.tolerance * apply("max", abs(value), self._floor()) + 64 * TINY
        # A finite allowance refuses an infinite error even where the value is infinite too.
        too_large = (error.absolute if error.relative <= self.tolerance else bound) > apply(
            "min", allowed, 1e301
        )
        return [select(too_large, math.nan, value), bound]

    def _floor(self) -> Operand:
        """The floor, less its own error. One that is not a number counts as zero."""
        if not isinstance(self.floor, Expr):
            return self.floor
        try:
            floor = Lowering()(self.floor)
        except NotCompilable:
            return 0.0
        return -apply("fmin", rounding_error(floor).of(floor) - floor, 0)


def missing(values: Floats) -> Sequence[int]:
    """The positions of NaNs. A minimum finds that there are none in a fraction of the time."""
    if values.size == 0 or not math.isnan(values[0] if values.size == 1 else values.min()):
        return ()
    return np.flatnonzero(np.isnan(values)).tolist()


@lru_cache(maxsize=1024)
def evaluator(expr: Basic, floor: float | Expr = 0.0, tolerance: float = TOLERANCE) -> Evaluator:
    """The evaluator of a formula, compiled once."""
    return Evaluator(expr, floor, tolerance)
