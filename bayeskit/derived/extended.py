"""A formula with numeric routes to fall back on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from bayeskit.derive.integration import is_nested
from bayeskit.errors import ConvergenceError, DataError, ModelError, UndefinedError
from bayeskit.evaluate.values import Values
from bayeskit.formula import Formula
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
        density cut off above zero is proper for any shape, but ``gamma_q`` needs a positive one. It also
        answers where SymPy's integral is 0/0 at special values of the symbols.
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
        except (ConvergenceError, DataError, UndefinedError):
            return self.general(**keywords)

    def verify(self) -> Verdict:
        """Check the formula by routes other than the one that gave it."""
        if self.simulation is None:
            return super().verify()
        is_shown = not (is_nested(self.expr) or self.expr.has(Form))
        if is_shown and (verdict := super().verify()).status != "undecided":
            return verdict
        return self._simulated_verdict

    def _points(self) -> Iterable[Mapping[str, Any]]:
        """An average over the data takes none, and those drawn at random could be impossible."""
        data = {each.name for each in self.joints[0].declaration.observed} if self.simulation else set()
        return ({name: x for name, x in point.items() if name not in data} for point in super()._points())

    @cached_property
    def _strict(self) -> Formula:
        return replace(Formula(**_parts(self)), settings=replace(self.settings, on_error="raise"))

    @cached_property
    def _simulated_verdict(self) -> Verdict:
        routes = "a simulation gives the same numbers, within its own error,"
        with self._strict.settings.in_force():
            points = replace(self, costly=True)._points()
            return agreement(self._differs_from_simulation, points, _SIMULATED_POINTS, routes)

    def _differs_from_simulation(self, point: Mapping[str, Any]) -> str | None:
        assert self.simulation is not None
        expected = self.simulation(self._bind(point))
        try:
            value = self._strict(**point)
        except ModelError as refusal:  # The formula has no numbers, so more points would be no use.
            raise ConvergenceError(str(refusal)) from refusal
        difference = f"the formula gives {shown(value)} but a simulation gives {shown(expected.value)}"
        return None if expected.admits(value) else difference


def _parts(formula: Formula) -> dict[str, Any]:
    return {each.name: getattr(formula, each.name) for each in fields(Formula)}
