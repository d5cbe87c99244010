"""A graph run over the rows of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeskit.compile.emit import emit, expanded, hoisted
from bayeskit.compile.graph import Node, in_order
from bayeskit.evaluate.batch import Batch, Floats, Rows, count
from bayeskit.kernels.interpreter import run
from bayeskit.program import Program

_FIRST = slice(0, 1)
_NOTHING = np.empty(0)


class _Stage(NamedTuple):
    program: Program
    inputs: list[str]
    series: list[str]

    @classmethod
    def of(cls, outputs: list[Node], uniform: Sequence[Node] = ()) -> "_Stage":
        given = set(uniform)
        leaves = [node for node in in_order(outputs, given.__contains__) if node not in given]
        inputs = [node for node in leaves if node.op == "input"]
        series = sorted({str(node.label) for node in leaves if node.op == "series"})
        return cls(emit(outputs, uniform, inputs, series), [str(node.label) for node in inputs], series)

    def run(self, batch: Batch, rows: Rows, uniform: Floats, strained: bytearray | None) -> Floats:
        out = np.empty((len(self.program.outputs), count(rows)))
        inputs = [batch.column(name, rows) for name in self.inputs]
        run(self.program, uniform, inputs, [batch.column(name, rows) for name in self.series], out, strained)
        return out


class Routine:
    """Some nodes, compiled on first use. What all the rows of a batch share is computed once."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self._outputs = expanded(outputs)
        self.names = frozenset[str]().union(*(node.inputs for node in self._outputs))
        self._stages: dict[frozenset[str] | None, tuple[_Stage | None, _Stage]] = {}

    def __call__(self, batch: Batch, rows: Rows, strained: bytearray | None = None) -> Floats:
        """A row for each output. `strained` marks the rows in which a value may have left the doubles' range."""
        shared = self.names & batch.shared if batch.size > 1 else None
        if shared not in self._stages:
            common = hoisted(self._outputs, lambda node: node.inputs <= shared) if shared is not None else []
            self._stages[shared] = (_Stage.of(common) if common else None, _Stage.of(self._outputs, common))
        once, each = self._stages[shared]
        if once is None:
            return each.run(batch, rows, _NOTHING, strained)
        everywhere = bytearray(1)
        out = each.run(batch, rows, once.run(batch, _FIRST, _NOTHING, everywhere)[:, 0], strained)
        if strained is not None and everywhere[0]:
            strained[:] = b"\1" * len(strained)
        return out
