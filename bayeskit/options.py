"""Settings, which an object captures when it is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Literal

from bayeskit.errors import ModelError


@dataclass(frozen=True)
class Options:
    """The settings in force. See :func:`options`."""

    route: Literal["auto", "closed", "quadrature"] = "auto"
    threads: int | None = None
    rtol: float = 1e-10
    time_limit: float = 10.0
    on_error: Literal["raise", "nan"] = "raise"

    def __post_init__(self) -> None:
        self._require("route", self.route in ("auto", "closed", "quadrature"), "auto, closed or quadrature")
        self._require("on_error", self.on_error in ("raise", "nan"), "raise or nan")
        whole = isinstance(self.threads, Integral) and self.threads >= 1
        self._require("threads", self.threads is None or whole, "a whole number from 1, or None for all")
        self._require(
            "rtol", isinstance(self.rtol, Real) and 1e-12 <= self.rtol <= 1e-3, "from 1e-12 to 1e-3"
        )
        self._require("time_limit", isinstance(self.time_limit, Real) and self.time_limit >= 0, "0 or more")

    @contextmanager
    def in_force(self, **changes: Any) -> Iterator["Options"]:
        """Work under these settings, as an object does with those that it captured."""
        token = _current.set(replace(self, **changes) if changes else self)
        try:
            yield current()
        finally:
            _current.reset(token)

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ModelError(f"the option {name} is {getattr(self, name)!r}, but it must be {wanted}.")


_current: ContextVar[Options] = ContextVar("bayeskit.options", default=Options())  # noqa: B039 (it is frozen)


def current() -> Options:
    """The settings in force in this thread."""
    return _current.get()


@contextmanager
def options(**settings: Any) -> Iterator[Options]:
    """Change settings for the objects made inside a ``with`` block.

    Parameters
    ----------
    route : {"auto", "closed", "quadrature"}
        How a posterior gets its numbers. "auto" takes a closed form where there is one.
    threads : int, optional
        How many threads share a large batch. By default, one for each core.
    rtol : float
        The error allowed, as a fraction of the posterior's spread. By default 1e-10.
    time_limit : float
        The seconds allowed to each open-ended SymPy call. With 0 none is made.
    on_error : {"raise", "nan"}
        With "nan", a bad row of a batch gives NaN and the other rows are still computed.

    Examples
    --------
    >>> with options(route="quadrature", threads=1) as settings:
    ...     settings.route
    'quadrature'
    """
    known = [field.name for field in fields(Options)]
    for name in settings:
        if name not in known:
            raise ModelError(f"there is no option {name}. The options are {', '.join(known)}.")
    with current().in_force(**settings) as changed:
        yield changed
