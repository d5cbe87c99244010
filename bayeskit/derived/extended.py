"""A formula that still gives a number beyond the conditions of its closed form."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from sympy.logic.boolalg import Boolean

from bayeskit.errors import DataError
from bayeskit.formula import Formula


@dataclass(frozen=True, repr=False)
class Extended(Formula):
    """A formula whose conditions are only those of the way that it is written.

    A gamma density cut off above zero is proper for any shape, but ``gamma_q`` needs a positive one.

    Attributes
    ----------
    general
        The same result by quadrature, without those conditions.
    """

    general: Formula = field(kw_only=True, compare=False)

    @classmethod
    def of(cls, formula: Formula, essential: tuple[Boolean, ...], number: Callable[[Any], Any]) -> Self:
        """The formula, with ``number`` to answer wherever only the essential conditions hold."""
        general = replace(formula, conditions=essential, numeric=number)
        return cls(**_parts(formula), general=general)

    def __call__(self, /, **keywords: Any) -> Any:
        """The value, as a float or an array. The keywords broadcast."""
        try:
            return self._strict(**keywords)
        except DataError:
            return self.general(**keywords)

    @cached_property
    def _strict(self) -> Formula:
        return replace(Formula(**_parts(self)), settings=replace(self.settings, on_error="raise"))


def _parts(formula: Formula) -> dict[str, Any]:
    return {each.name: getattr(formula, each.name) for each in fields(Formula)}
