"""A graph run over the rows of a batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeskit.compile.emit import emit, expanded, hoisted
from bayeskit.compile.graph import Node, in_order
from bayeskit.evaluate.batch import Batch, Floats, Rows, count
from bayeskit.kernels.interpreter import run
from bayeskit.program import Program

_FIRST = slice(0, 1)


class _Stage(NamedTuple):
    program: Program
    inputs: list[str]
    series: list[str]

    @classmethod
    def of(cls, outputs: list[Node], common: Sequence[Node] | None) -> "_Stage":
        """A stage that takes some nodes as uniform inputs, or else takes all its inputs so, for one row."""
        given = set(common or ())
        leaves = [node for node in in_order(outputs, given.__contains__) if node not in given]
        inputs = [node for node in leaves if node.op == "input"]
        series = sorted({str(node.label) for node in leaves if node.op == "series"})
        program = (
            emit(outputs, inputs, (), series) if common is None else emit(outputs, common, inputs, series)
        )
        return cls(program, [str(node.label) for node in inputs], series)

    def run_once(self, batch: Batch, out: Floats, strained: bytearray | None) -> None:
        uniform = np.array([batch.arrays[name].item() for name in self.inputs], float)
        run(self.program, uniform, [], [batch.column(name, _FIRST) for name in self.series], out, strained)

    def run(self, batch: Batch, rows: Rows, common: Floats, out: Floats, strained: bytearray | None) -> None:
        inputs = [batch.column(name, rows) for name in self.inputs]
        run(self.program, common, inputs, [batch.column(name, rows) for name in self.series], out, strained)


class Routine:
    """Some nodes, compiled on first use. What all the rows of a batch share is computed once."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self._outputs = expanded(outputs)
        self.names = frozenset[str]().union(*(node.inputs for node in self._outputs))
        self._stages: dict[frozenset[str], tuple[_Stage, _Stage]] = {}

    @cached_property
    def _alone(self) -> _Stage:
        return _Stage.of(self._outputs, None)

    def __call__(
        self, batch: Batch, rows: Rows, strained: bytearray | None = None, out: Floats | None = None
    ) -> Floats:
        """A row for each output. `strained` marks the rows that may have overflowed or underflowed."""
        out = np.empty((len(self._outputs), count(rows))) if out is None else out
        if batch.size == out.shape[1] == 1:
            self._alone.run_once(batch, out, strained)
            return out
        if (shared := self.names & batch.shared) not in self._stages:
            common = hoisted(self._outputs, lambda node: node.inputs <= shared)
            self._stages[shared] = (_Stage.of(common, None), _Stage.of(self._outputs, common))
        once, each = self._stages[shared]
        common_values, everywhere = np.empty((len(once.program.outputs), 1)), bytearray(1)
        once.run_once(batch, common_values, everywhere)
        each.run(batch, rows, common_values[:, 0], out, strained)
        if strained is not None and everywhere[0]:
            strained[:] = everywhere * len(strained)
        return out
