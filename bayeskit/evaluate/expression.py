"""Any formula, compiled, and right in doubles.

The compiled formula also bounds its own rounding error. Rows where the bound is too large are tried with
more digits (see `compensation`), and then go to mpmath. In a large batch, one bound serves most rows:
see `screening`.
"""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sympy import Basic, Expr, Indexed, Sum, Symbol

from bayeskit.compile.graph import ZERO, Node, Operand, apply, select
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.compile.rounding import SILENT, TINY, UNBOUNDED, Error, rounding_error
from bayeskit.compile.shortcuts import with_gathered_factors, with_shared_exponentials
from bayeskit.evaluate.batch import Batch, Floats, Rows, among, count, in_chunks, shaped
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.extents import extent_of
from bayeskit.evaluate.values import Values
from bayeskit.options import current

if TYPE_CHECKING:
    from bayeskit.evaluate.routine import Routine
    from bayeskit.evaluate.screening import Screen

#: The largest relative error that a compiled value may have, by its own worst-case bound.
TOLERANCE = 1e-10
_CHUNK = 1 << 18
_NO_ROWS = np.empty(0, np.intp)
_SCREENED_FROM = 1 << 16  # rows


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
        A value smaller than this need only be right to a fraction of this. It may be a formula, and is one
        for a logarithm. If it is infinite, only results that are not numbers are recomputed.
    data
        The names that are likely to differ from row to row.

    Examples
    --------
    >>> from sympy import exp, symbols
    >>> x = symbols("x")
    >>> Evaluator((exp(x) - 1 - x) / x**2)({"x": 1e-20})
    0.5
    """

    def __init__(
        self,
        expr: Basic,
        floor: float | Expr = 0.0,
        tolerance: float = TOLERANCE,
        data: frozenset[str] = frozenset(),
    ) -> None:
        self.expr, self.floor, self.tolerance, self.data = expr, floor, tolerance, data
        self.names, self.series = names_in(expr, floor) if isinstance(floor, Expr) else names_in(expr)
        # Outside a sum, each observation gives a value of its own.
        if not expr.has(Sum):
            self.expr = expr.xreplace({x: Symbol(x.base.name, **x.assumptions0) for x in expr.atoms(Indexed)})
            self.series -= names_in(expr)[1]
        self._is_checked = floor != math.inf
        self._routines: dict[tuple[bool, bool], Routine] = {}
        self._screens: dict[frozenset[str], Screen] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.expr, self.floor, self.tolerance, self.data)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self.with_gaps(values)[0]

    def with_gaps(self, values: Mapping[str, Any]) -> tuple[Any, bool]:
        """The result, and whether it holds a NaN."""
        batch = Batch(values, self.names, self.series)
        result, gaps = np.empty(batch.size), list[bool]()
        least = (
            self._least_size(batch, values)
            if batch.size >= _SCREENED_FROM and not batch.is_deferred
            else math.nan
        )

        def work(rows: Rows) -> None:
            nonlocal least
            out = result[rows]
            again = self._bare.doubtful(batch, rows, out[None], least) if least < math.inf else rows
            if again is not None and count(again) > len(out) / 8:
                least = math.nan  # The screen does not pay here.
                gaps.append(self._fill(batch, rows, out))
            elif again is not None:
                gaps.append(self._fill(batch, among(rows, again), found := np.empty(count(again))))
                out[again] = found

        chunk = _CHUNK * 16 // (15 + batch.observations) // (8 if batch.is_converted else 1)
        in_chunks(work, slice(0, batch.size), chunk, current().threads)
        return shaped(result, batch.shape), any(gaps)

    def rows(self, batch: Batch, rows: Rows) -> Floats:
        """The values in some rows of a batch."""
        self._fill(batch, rows, result := np.empty(count(rows)))
        return result

    def vouched(self, batch: Batch, rows: Rows) -> Floats:
        """The values that compiled code can vouch for, with NaN for the others; and error bounds."""
        self._compiled(batch, rows, result := np.empty((2, count(rows))))
        return result

    def _fill(self, batch: Batch, rows: Rows, out: Floats) -> bool:
        """Write the values, and say whether one is NaN."""
        self._compiled(batch, rows, out[None])
        has_gaps = False
        for position in missing(out):
            row = rows.start + position if isinstance(rows, slice) else rows[position]
            out[position] = float(exact(self.expr, batch.row(row)))
            has_gaps |= math.isnan(out[position])
        return has_gaps

    def _compiled(self, batch: Batch, rows: Rows, out: Floats) -> None:
        """Write a row of values, and a row of bounds if there is room for it."""
        if self._graph is None:
            return out.fill(np.nan)
        again = self._routine(len(out) > 1, False).doubtful(batch, rows, out)
        if self._is_checked and again is not None:
            out[:, again] = self._routine(len(out) > 1, True)(batch, among(rows, again))
        if self._is_checked and len(gaps := missing(out[0])) and self._compensated:
            closer = np.empty((2, len(gaps)))
            if (again := self._compensated.doubtful(batch, among(rows, gaps), closer)) is not None:
                closer[:, again] = np.nan
            out[:, gaps] = closer[: len(out)]
        return None

    def _least_size(self, batch: Batch, values: Mapping[str, Any]) -> float:
        """The size from which results need no bound of their own, or NaN if they all do."""
        from bayeskit.evaluate.screening import Screen

        if self._graph is None or self.series or not self._is_checked or isinstance(self.floor, Expr):
            return math.nan
        value, error = self._quick
        if self._is_always_right(error):
            return 0.0
        if (varying := self.names - batch.shared) not in self._screens:
            self._screens[varying] = Screen(value, error.of(value), self.tolerance, self.floor, varying)
        extents = {
            x: values.extent(x) if isinstance(values, Values) else extent_of(values[x]) for x in varying
        }
        return self._screens[varying].least_size(batch, extents)

    @cached_property
    def _graph(self) -> Node | None:
        try:
            return Lowering()(self.expr)
        except NotCompilable:
            return None

    @cached_property
    def _quick(self) -> tuple[Node, Error]:
        """The form that is right while nothing overflows or underflows, and its error."""
        assert self._graph is not None
        value = self._graph
        if self._is_checked:
            value = with_gathered_factors(with_shared_exponentials(value), self.data)
        return value, rounding_error(value, SILENT)

    @cached_property
    def _bare(self) -> "Routine":
        from bayeskit.evaluate.routine import Routine

        return Routine(self._quick[:1])

    @cached_property
    def _compensated(self) -> "Routine | None":
        from bayeskit.compile.compensation import compensated
        from bayeskit.evaluate.routine import Routine

        if self._graph is None or (value := compensated(self._graph)) is None:
            return None
        return Routine(self._outputs(value, rounding_error(value, SILENT)))

    def _is_always_right(self, error: Error) -> bool:
        return error.absolute is ZERO and error.relative <= self.tolerance

    def _routine(self, with_bound: bool, guarded: bool) -> "Routine":
        if (with_bound, guarded) not in self._routines:
            from bayeskit.evaluate.routine import Routine

            assert self._graph is not None
            value, error = (self._graph, rounding_error(self._graph, UNBOUNDED)) if guarded else self._quick
            self._routines[with_bound, guarded] = Routine(self._outputs(value, error)[: 1 + with_bound])
        return self._routines[with_bound, guarded]

    def _outputs(self, value: Node, error: Error) -> list[Node]:
        """The value, with NaN wherever its error may be too large, and the bound on that error."""
        bound = select(abs(value) < math.inf, error.of(value), error.absolute)
        if not self._is_checked or self._is_always_right(error):
            return [value, bound]
        # A finite allowance refuses an infinite error even where the value is infinite too.
        allowed = apply("min", self.tolerance * apply("max", abs(value), self._floor()) + 64 * TINY, 1e301)
        too_large = (error.absolute if error.relative <= self.tolerance else bound) > allowed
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


def missing(values: Floats) -> NDArray[np.intp]:
    """The positions of NaNs. A minimum finds that there are none in a fraction of the time."""
    if values.size == 0 or not math.isnan(values[0] if values.size == 1 else values.min()):
        return _NO_ROWS
    return np.flatnonzero(np.isnan(values))


#: The evaluator of a formula, compiled once.
evaluator = lru_cache(maxsize=1024)(Evaluator)
