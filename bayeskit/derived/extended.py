"""A formula with numeric routes to fall back on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from bayeskit.derive.integration import open_parts
from bayeskit.errors import DataError
from bayeskit.evaluate.values import Values
from bayeskit.formula import Formula
from bayeskit.options import options
from bayeskit.symbolic.steps import Form
from bayeskit.verify.numeric import Reference, agreement, shown
from bayeskit.verify.verdict import Verdict

_SIMULATED_POINTS = 3


@dataclass(frozen=True, repr=False)
class Extended(Formula):
    """A formula that answers beyond its conditions, or that can be checked beyond quadrature.

    Attributes
    ----------
    general
        The same result by quadrature, without the conditions that only its written form needs. A gamma
        density cut off above zero is proper for any shape, but ``gamma_q`` needs a positive one.
    simulation
        The value at one point by simulation, for a verdict where quadrature gives none.
    """

    general: Formula | None = field(default=None, kw_only=True, compare=False)
    simulation: Callable[[Values], Reference] | None = field(default=None, kw_only=True, compare=False)

    @classmethod
    def of(cls, formula: Formula, general: Formula | None, simulation: Any) -> Self:
        """The formula, with these to fall back on."""
        return cls(**_parts(formula), general=general, simulation=simulation)

    def __call__(self, /, **keywords: Any) -> Any:
        """The value, as a float or an array. The keywords broadcast."""
        if self.general is None:
            return super().__call__(**keywords)
        try:
            return self._strict(**keywords)
        except DataError:
            return self.general(**keywords)

    def verify(self) -> Verdict:
        """Check the formula by routes other than the one that gave it."""
        if self.simulation is None:
            return super().verify()
        parts = open_parts(self.expr)
        is_nested = any(len(part.limits) > 1 or open_parts(part.function) for part in parts)
        if not (is_nested or self.expr.has(Form)) and (verdict := super().verify()).status != "undecided":
            return verdict
        return self._simulated_verdict

    @cached_property
    def _strict(self) -> Formula:
        return replace(Formula(**_parts(self)), settings=replace(self.settings, on_error="raise"))

    @cached_property
    def _simulated_verdict(self) -> Verdict:
        routes = "a simulation gives the same numbers, within its own error,"
        with options(**vars(self._strict.settings)):
            points = replace(self._strict, costly=True)._points()
            return agreement(self._differs_from_simulation, points, _SIMULATED_POINTS, routes)

    def _differs_from_simulation(self, point: Mapping[str, Any]) -> str | None:
        assert self.simulation is not None
        value, expected = self._strict(**point), self.simulation(self._bind(point))
        difference = f"the formula gives {shown(value)} but a simulation gives {shown(expected.value)}"
        return None if expected.admits(value) else difference


def _parts(formula: Formula) -> dict[str, Any]:
    return {each.name: getattr(formula, each.name) for each in fields(Formula)}
