"""What one pass over an array tells: its least and greatest values, and whether all are finite or whole."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

_BUFFER = 1 << 15


class Extent(NamedTuple):
    """Both ends are NaN unless every value is finite."""

    least: float
    most: float
    whole: bool

    @property
    def is_finite(self) -> bool:
        """Whether every value is."""
        return not math.isnan(self.least)

    @classmethod
    def joined(cls, extents: Iterable[tuple[float, float, bool]]) -> "Extent":
        """The extent of several arrays together."""
        least, most, whole = np.array([(math.inf, -math.inf, True), *extents]).T
        return cls(float(least.min()), float(most.max()), bool(whole.all()))


def extent_of(value: Any) -> Extent:
    """The extent of a number, or of an array of any layout and real type, which is not copied."""
    if type(value) is float:
        end = value if math.isfinite(value) else math.nan
        return Extent(end, end, value.is_integer())
    from bayeskit.kernels.columns import READABLE, extent

    value = np.asarray(value)
    if value.dtype in READABLE and value.flags.aligned and (value.ndim == 1 or value.flags.forc):
        return Extent(*extent(value if value.ndim == 1 else value.ravel("K")))
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    pieces: Any = np.nditer(
        value, flags, ["readonly", "aligned"], float, casting="unsafe", buffersize=_BUFFER
    )
    return Extent.joined(map(extent, pieces))
