"""Evaluates a log ratio on data that nobody has searched for NaN, where mpmath would only waste time."""

from functools import lru_cache
from typing import Any

import numpy as np

from bayeskit.evaluate.batch import Batch, Floats, Rows
from bayeskit.evaluate.expression import Evaluator


class _CompiledOnly(Evaluator):
    def rows(self, batch: Batch, rows: Rows) -> Floats:
        value, error = self.bounded(batch, rows)
        value[~(error <= self.tolerance * np.maximum(np.abs(value), 1))] = np.nan
        return value


_evaluator = lru_cache(maxsize=256)(_CompiledOnly)


def finite_logarithms(expr: Any, values: Any) -> Any:
    """The numbers of a logarithm if compiled code vouches for them all as finite, and otherwise None."""
    result = _evaluator(expr, 1.0)(values)
    return result if np.isfinite(result).all() else None
