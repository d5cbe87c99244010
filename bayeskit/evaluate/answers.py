"""What a route says about some rows of a batch, and the errors that its refusals become."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sympy import Expr

from bayeskit.errors import (
    BayeskitError,
    ConvergenceError,
    DataError,
    ImproperPosteriorError,
    ModelError,
    UndefinedError,
)
from bayeskit.evaluate.batch import Batch, Floats, Rows
from bayeskit.evaluate.expression import names_in
from bayeskit.kernels.report import Status
from bayeskit.symbolic.measure import Measure

ULP = float(np.finfo(float).eps)


@dataclass
class Answer:
    """Values and bounds on their errors, with a row for each problem and a column for each thing asked.

    Attributes
    ----------
    route
        In words, how they were computed.
    status, place
        For each problem, a ``Status`` and the point that it concerns. None if all are done.
    """

    value: Floats
    error: Floats
    route: str
    status: NDArray[np.intp] | None = None
    place: Floats | None = None

    def refuse(self, where: Any, status: Any, place: Any = np.nan) -> "Answer":
        """Mark some problems as failed, unless they have failed already."""
        if np.any(where):
            if self.status is None or self.place is None:
                self.status, self.place = np.zeros(len(self.value), np.intp), np.full(len(self.value), np.nan)
            fresh = where & (self.status == Status.DONE)
            self.status, self.place = (
                np.where(fresh, status, self.status).astype(np.intp),
                np.where(fresh, place, self.place),
            )
        return self

    def inherit(self, other: "Answer", where: Any = True) -> "Answer":
        """Fail wherever an answer that this one rests on has failed."""
        if other.status is not None:
            self.refuse(where & (other.status != Status.DONE), other.status, other.place)
        return self

    def put(self, positions: NDArray[np.intp], other: "Answer") -> "Answer":
        """Take some problems' answers from another route."""
        self.value[positions], self.error[positions] = other.value, other.error
        self.route = other.route if len(positions) == len(self.value) else joined(self.route, other.route)
        if other.status is not None:
            status, place = np.zeros(len(self.value), np.intp), np.zeros(len(self.value))
            status[positions], place[positions] = other.status, other.place
            self.refuse(status != Status.DONE, status, place)
        return self


def joined(*routes: str) -> str:
    """The name of several routes together."""
    return ", ".join(sorted({part for route in routes for part in route.split(", ") if part}))


class Route(ABC):
    """A way to get the numbers of a measure at some values. Rows count through the flattened batch."""

    #: How many answers to ask for at once.
    chunk = 1 << 14

    def __init__(
        self, measure: Measure, values: Mapping[str, Any], shape: tuple[int, ...], rtol: float
    ) -> None:
        self.measure, self.values, self.shape, self.rtol = measure, values, shape, rtol

    def given(self, values: Mapping[str, Any], shape: tuple[int, ...]) -> "Route":
        """The same route with further values, over a batch that may be larger."""
        return type(self)(self.measure, values, shape, self.rtol)

    def batch(self, *exprs: Expr) -> Batch:
        """The values that some expressions need."""
        names, series = names_in(*exprs)
        return Batch(self.values, names - {self.measure.variable.name}, series, self.shape)

    def at(self, expr: Expr, rows: Rows, points: Floats) -> tuple[Batch, slice]:
        """The values that an expression in the unknown needs, at several points for each row."""
        return self.batch(expr).at(rows, self.measure.variable.name, points), slice(0, points.size)

    @abstractmethod
    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        """The log of the measure's total, plus a formula against which it may cancel."""

    @abstractmethod
    def mean(self, rows: Rows) -> Answer: ...

    @abstractmethod
    def var(self, rows: Rows) -> Answer: ...

    @abstractmethod
    def mode(self, rows: Rows) -> Answer: ...

    @abstractmethod
    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        """The least values with at least these masses at or below them, or at most these above them."""

    @abstractmethod
    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        """The masses at or below the points, or above them."""

    @abstractmethod
    def log_pdf(self, rows: Rows, points: Floats) -> Answer: ...

    @abstractmethod
    def expect(self, rows: Rows, function: Expr) -> Answer: ...

    @abstractmethod
    def outline(self, row: int) -> Floats:
        """Rising points that show every feature of one posterior that carries mass."""


def refusal(status: int, place: float, what: str, unknown: str, where: str) -> BayeskitError:
    """The error for a failed row. `what` was asked, and `where` locates the row."""
    near = f"as {unknown} -> {place:g}".replace("inf", "oo")
    match status:
        case Status.DIVERGENT:
            return ImproperPosteriorError(
                f"{where}the density of {unknown} has an infinite integral {near}. Use a proper prior."
            )
        case Status.NOT_REAL:
            return ModelError(
                f"{where}{what} needs a formula that is negative under a log or a root, or is not a "
                f"number, near {unknown} = {place:.6g}. Check the formula and the limits of {unknown}."
            )
        case Status.EMPTY:
            return DataError(
                f"{where}the data are impossible at every value of {unknown} that the prior allows."
            )
        case Status.UNDEFINED:
            return UndefinedError(
                f"{where}{what} of {unknown} does not exist: the integral diverges to both oo and -oo."
            )
        case Status.TOO_ROUGH:
            reason = f"the density is too rough to bound, or its terms cancel, near {unknown} = {place:.6g}"
        case Status.UNCERTAIN_END:
            reason = f"the density takes no clear course {near}, within the range of doubles"
        case _:
            reason = "doubles do not determine it to the tolerance. A larger rtol, in options(), may be met"
    return ConvergenceError(f"{where}cannot vouch for {what} of {unknown}: {reason}.")
