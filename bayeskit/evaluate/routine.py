"""A graph run over the rows of a batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeskit.compile.emit import emit, expanded, hoisted
from bayeskit.compile.graph import Node, in_order
from bayeskit.evaluate.batch import Batch, Floats, Rows, count
from bayeskit.kernels.columns import READABLE
from bayeskit.kernels.sweep import run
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

    def run_once(self, batch: Batch, out: Floats, marks: bytearray | None) -> int:
        uniform = np.array([batch.arrays[name].item() for name in self.inputs], float)
        return run(self.program, uniform, [], [batch.column(x, _FIRST) for x in self.series], out, marks)


class Routine:
    """Some nodes, compiled on first use. What all the rows of a batch share is computed once."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self._outputs = expanded(outputs)
        self.names = frozenset[str]().union(*(node.inputs for node in self._outputs))
        self._stages: dict[frozenset[str], tuple[_Stage, _Stage]] = {}

    @cached_property
    def _alone(self) -> _Stage:
        return _Stage.of(self._outputs, None)

    def __call__(self, batch: Batch, rows: Rows) -> Floats:
        """A row for each output."""
        out = np.empty((len(self._outputs), count(rows)))
        self._run(batch, rows, out, None, None)
        return out

    def doubtful(self, batch: Batch, rows: Rows, out: Floats, least: float | None = None) -> Rows | None:
        """Fill `out`, and give the positions, if any, at which a value may have overflowed or underflowed.

        With `least`, those at which the first output is NaN or smaller than that are given too.
        """
        marks = bytearray(out.shape[1])
        if not (marked := self._run(batch, rows, out, marks, least)):
            return None
        return slice(0, marked) if marked == len(marks) else np.flatnonzero(np.frombuffer(marks, bool))

    def _run(
        self, batch: Batch, rows: Rows, out: Floats, marks: bytearray | None, least: float | None
    ) -> int:
        if batch.size == out.shape[1] == 1 and least is None:
            return self._alone.run_once(batch, out, marks)
        if (shared := self.names & batch.shared) not in self._stages:
            common = hoisted(self._outputs, lambda node: node.inputs <= shared)
            self._stages[shared] = (_Stage.of(common, None), _Stage.of(self._outputs, common))
        once, each = self._stages[shared]
        uniform = np.empty((len(once.program.outputs), 1))
        everywhere = once.run_once(batch, uniform, bytearray(1))
        inputs = [batch.column(name, rows, READABLE) for name in each.inputs]
        series = [batch.column(name, rows) for name in each.series]
        marked = run(each.program, uniform[:, 0], inputs, series, out, marks, least)
        return count(rows) if everywhere else marked
