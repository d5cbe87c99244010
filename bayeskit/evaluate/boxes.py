"""Bounds on formulas over boxes of the unknowns, by interval arithmetic."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sympy import Symbol

from bayeskit.compile.graph import Node, leaf
from bayeskit.compile.intervals import enclosure
from bayeskit.compile.lower import Lowering
from bayeskit.evaluate.batch import Batch
from bayeskit.evaluate.routine import Routine


class Bounds:
    """Some nodes, compiled to be bounded over many boxes at once."""

    def __init__(self, nodes: Sequence[Node], unknowns: Sequence[Symbol]) -> None:
        self._ends = [f"{end} {x.name}" for end in ("low", "high") for x in unknowns]
        ranges = {Lowering()(x): (leaf(f"low {x.name}"), leaf(f"high {x.name}")) for x in unknowns}
        self._routine = Routine([end for interval in enclosure(nodes, ranges) for end in interval])

    def __call__(self, values: Mapping[str, Any], lows: Any, highs: Any) -> tuple[Any, Any]:
        """The least and the greatest value of each node in each box. NaN means no bound."""
        ends = dict(zip(self._ends, (*lows.T, *highs.T), strict=True))
        inputs = {name: values[name] for name in self._routine.names - ends.keys()} | ends
        found = self._routine(Batch(inputs, inputs), slice(0, len(lows)))
        return found[::2], found[1::2]


def middles(lows: Any, highs: Any) -> Any:
    """A box on the whole line may span many orders of magnitude, and is then cut by them."""
    by_order = np.sinh((np.arcsinh(lows) + np.arcsinh(highs)) / 2)
    return np.where(np.arcsinh(highs) - np.arcsinh(lows) > 0.5, by_order, (lows + highs) / 2)
