"""Compare two routes to one number at many points."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from bayeskit.errors import BayeskitError, ConvergenceError
from bayeskit.symbolic.precision import mp
from bayeskit.verify.verdict import Verdict

RTOL = 1e-7
_FEWEST = 3
_DRAWS_PER_POINT = 12
UNDERFLOW = 1e-290


class Reference(NamedTuple):
    """A value from an independent route, the error allowed, and whether it ends a support."""

    value: Any
    tolerance: Any
    at_limit: bool = False

    @classmethod
    def of(cls, result: Any) -> "Reference":
        """A bare number allows a relative error. A double also allows for its own underflow."""
        if isinstance(result, Reference):
            return result
        if hasattr(result, "_mpf_"):
            return cls(mp.convert(result), RTOL * abs(mp.convert(result)))
        return cls(float(result), RTOL * abs(float(result)) + UNDERFLOW)

    def admits(self, value: Any) -> bool:
        """Whether a value is the same as this one. NaN never is."""
        if mp.isinf(self.value):
            return bool(value == self.value)
        return bool(abs(value - self.value) <= self.tolerance)


class Discrepancy(Exception):
    """A reference found that an earlier step, on which the formula rests, is wrong."""


# Gives None where the routes agree and says how they differ elsewhere. Raises where it cannot tell.
Comparison = Callable[[Mapping[str, Any]], str | None]


def agreement(compare: Comparison, points: Iterable[Mapping[str, Any]], wanted: int, routes: str) -> Verdict:
    """The verdict of a comparison at ``wanted`` points. One difference fails it."""
    agreed, refusals, obstacle = 0, 0, "no values that meet the conditions were found"
    seen: set[str] = set()
    for point in islice(points, wanted * _DRAWS_PER_POINT):
        if (key := repr(point)) in seen:
            continue
        seen.add(key)
        try:
            difference = compare(point)
        except Discrepancy as finding:
            difference = str(finding)
        except BayeskitError as error:
            obstacle = str(error).rstrip(".")
            # A route that gives up has usually tried for a long time.
            if (refusals := refusals + isinstance(error, ConvergenceError)) >= wanted:
                break
            continue
        if difference is not None:
            return Verdict("failed", difference, dict(point))
        if (agreed := agreed + 1) == wanted:
            break
    if agreed >= min(_FEWEST, wanted, len(seen)) and agreed:
        return Verdict("agreed", f"{routes} at {agreed} test point{'s' * (agreed > 1)}")
    return Verdict("undecided", obstacle)


def shown(value: Any, digits: int = 12) -> str:
    """A number for a message."""
    return "no real value" if mp.isnan(value) else mp.nstr(mp.convert(value), digits)
