"""A batch of problems that are solved one at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayeskit.derive.elimination import Integrand
from bayeskit.errors import BayeskitError
from bayeskit.evaluate.several.density import Density, is_sampled
from bayeskit.evaluate.values import Values, as_number
from bayeskit.options import Options

_KEPT = 16


class Densities:
    """One density for each row of a batch. The first rows keep what they have found."""

    def __init__(self, integrand: Integrand, values: Values, settings: Options) -> None:
        self.integrand, self.values, self.settings = integrand, values, settings
        self.route = "sampled (importance)" if is_sampled(integrand) else "nested quadrature"
        self._rows: dict[tuple[int, ...], Density] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Densities, (self.integrand, self.values, self.settings)

    def ask(self, index: tuple[int, ...], question: Callable[[Density], Any]) -> Any:
        """The answer of the row at an index, or NaN if it fails and the options allow that."""
        row = self._rows.get(index) or Density(
            self.integrand, self.values.row(index) if index else self.values
        )
        if len(self._rows) < _KEPT:
            self._rows[index] = row
        try:
            with self.settings.in_force(on_error="raise"), np.errstate(all="ignore"):
                return question(row)
        except BayeskitError as error:
            if self.settings.on_error == "nan":
                return np.nan
            raise (type(error)(f"at index {list(map(int, index))}: {error}") if index else error) from None

    def each(self, question: Callable[[Density], Any], own: tuple[int, ...] = ()) -> Any:
        """An answer of shape ``own`` from every row."""
        found = np.empty(self.values.shape + own)
        for index in np.ndindex(self.values.shape):
            found[index] = self.ask(index, question)
        return as_number(found)
