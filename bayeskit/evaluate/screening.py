"""A formula's rounding error, bounded once for a whole batch.

The range of the inputs is cut into boxes, and interval arithmetic bounds the error in each. Where that is too
large for some value that the box can give, it still is small enough for the values above a certain size. So
only the rows with smaller results need a bound of their own.
"""

import math
from collections.abc import Mapping

import numpy as np

from bayeskit.compile.graph import ZERO, Node, apply, in_order, leaf, select
from bayeskit.compile.intervals import enclosure
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.extents import Extent
from bayeskit.evaluate.routine import Routine

_BOXES = 512


class Screen:
    """Finds the size above which a value is right to a tolerance, while some inputs vary."""

    def __init__(
        self, value: Node, bound: Node, tolerance: float, floor: float, varying: frozenset[str]
    ) -> None:
        inputs = (node for node in in_order([value]) if node.op == "input" and node.label in varying)
        ranges = {x: (leaf(f"low {x.label}"), leaf(f"high {x.label}")) for x in inputs}
        size, error = enclosure([abs(value), bound], ranges)
        # The factor 2 leaves the doubtful cases to each row's own bound, as in a small batch.
        needed = error.high * (2 / tolerance)
        self._needed = Routine([select(needed > apply("max", size.low, floor), needed, ZERO)])
        self._varying = sorted(varying)

    def least_size(self, batch: Batch, extents: Mapping[str, Extent]) -> float:
        """The size, or NaN if the error has no bound."""
        cuts = max(1, math.floor(_BOXES ** (1 / len(self._varying))))
        values = {name: batch.arrays[name].item() for name in batch.shared}
        for axis, name in enumerate(self._varying):
            least, most, _ = extents[name]
            # The boxes widen with their distance from zero, as data do.
            edges = np.sinh(
                math.asinh(least) + (math.asinh(most) - math.asinh(least)) / cuts * np.arange(cuts + 1)
            )
            edges[0], edges[-1] = least, most
            edges = edges.reshape(-1, *[1] * axis)
            values[f"low {name}"], values[f"high {name}"] = edges[:-1], edges[1:]
        boxes = Batch(values, self._needed.names)
        return float(self._needed(boxes, slice(0, boxes.size)).max())
