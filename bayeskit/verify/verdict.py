"""The outcome of a check."""

import html
import reprlib
from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["proved", "agreed", "undecided", "failed"]

_ABRIDGED = reprlib.Repr()
_ABRIDGED.maxlist = 40


@dataclass(frozen=True)
class Verdict:
    """The outcome of checking a formula by a route other than the one that gave it.

    A verdict is true when its status is "proved" or "agreed".

    Attributes
    ----------
    status
        "proved" by algebra, "agreed" numerically, "undecided" or "failed".
    reason
        What was compared, as a phrase.
    counterexample
        For a failure, the values at which the two routes differ, by name.

    Examples
    --------
    >>> Verdict("failed", "the answer gives 2 but the formula gives 3", {"y": 1})
    failed: the answer gives 2 but the formula gives 3 at y = 1
    """

    status: Status
    reason: str = ""
    counterexample: dict[str, Any] | None = None

    def __bool__(self) -> bool:
        return self.status in ("proved", "agreed")

    def __hash__(self) -> int:
        return hash((self.status, self.reason))

    def __repr__(self) -> str:
        point = ", ".join(
            f"{name} = {_ABRIDGED.repr(value)}" for name, value in (self.counterexample or {}).items()
        )
        return self.status + (f": {self.reason}" if self.reason else "") + (f" at {point}" if point else "")

    def _repr_html_(self) -> str:
        rest = html.escape(repr(self).removeprefix(self.status))
        return f"<p><b>{'✓' if self else '✗' if self.status == 'failed' else '?'} {self.status}</b>{rest}</p>"


def weakest(*verdicts: Verdict) -> Verdict:
    """The verdict on a claim that needs all of these."""
    return min(
        verdicts, key=lambda verdict: ("failed", "undecided", "agreed", "proved").index(verdict.status)
    )
