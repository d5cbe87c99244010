"""How probable each class is beforehand, beside what each decision costs."""

from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr, ImmutableMatrix, Integer

from bayeskit.decide.costs import BOTH_WAYS, Costs, position, read_amount
from bayeskit.decide.evaluation import Array, Numbers
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.checks import first


def _in_order(priors: Any, labels: Sequence[Hashable]) -> list[Any]:
    # A pandas Series is read by its labels too, unless its index only counts the rows.
    keys = list(priors.keys()) if hasattr(priors, "keys") else []
    if isinstance(priors, Mapping) or keys != list(range(len(keys))) or set(keys) == set(labels):
        by_position = {position(label, labels): prior for label, prior in priors.items()}
        priors = [by_position[k] for k in sorted(by_position)]
    if isinstance(priors, str | Set) or not np.iterable(priors) or len(list(priors)) != len(labels):
        raise ModelError(f"give one prior probability for each of {', '.join(map(repr, labels))}.")
    return list(priors)


def checked_priors(priors: Any, labels: Sequence[Hashable]) -> Array:
    """Numeric priors as an array with the classes on its first axis."""
    numbers = np.array(_in_order(priors, labels), dtype=float)
    fits = (numbers >= 0).all(axis=0) & (np.abs(numbers.sum(axis=0) - 1) <= 1e-6)
    if not fits.all():
        faulty = np.moveaxis(numbers, 0, -1)[first(~fits)]
        raise DataError(f"the priors {faulty.tolist()} must be probabilities that total one.")
    return numbers / numbers.sum(axis=0)


def prior_formulas(priors: Any, labels: Sequence[Hashable]) -> tuple[Expr, ...]:
    """Priors given as numbers or text, in the order of the labels. ``None`` makes them equal."""
    if priors is None:
        return (Integer(1) / len(labels),) * len(labels)
    formulas = tuple(map(read_amount, _in_order(priors, labels)))
    if not all(prior.is_number for prior in formulas):
        return formulas
    checked_priors(formulas, labels)
    return tuple(prior / sum(formulas) for prior in formulas)


@dataclass(frozen=True)
class Stakes:
    """The prior of each class and the costs, as formulas."""

    labels: tuple[Hashable, ...]
    priors: tuple[Expr, ...]
    costs: ImmutableMatrix

    @classmethod
    def of(cls, priors: Any, costs: Costs | None, labels: Sequence[Hashable]) -> "Stakes":
        """From the arguments of a test or a classifier."""
        if not isinstance(costs, Costs | None):
            raise ModelError(BOTH_WAYS)
        return cls(tuple(labels), prior_formulas(priors, labels), (costs or Costs()).matrix(labels))

    @cached_property
    def formulas(self) -> tuple[Expr, ...]:
        """Every prior and cost."""
        return (*self.priors, *self.costs)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The names in them."""
        return tuple(sorted({str(symbol) for formula in self.formulas for symbol in formula.free_symbols}))

    def mapped(self, change: Callable[[Expr], Expr]) -> "Stakes":
        """The stakes with every formula changed."""
        priors = prior_formulas(list(map(change, self.priors)), self.labels)
        return Stakes(self.labels, tuple(map(change, priors)), self.costs.applyfunc(change))

    def numbers(self, values: Numbers) -> tuple[Array, Array]:
        """The priors and the costs, with the classes on their first axes."""
        return self._numbers(values) if self.symbols else self._constants

    @cached_property
    def _constants(self) -> tuple[Array, Array]:
        return self._numbers({})

    def _numbers(self, values: Numbers) -> tuple[Array, Array]:
        count = len(self.labels)
        numbers = np.array(np.broadcast_arrays(*(elementwise(f)(values) for f in self.formulas)), dtype=float)
        if not np.isfinite(numbers).all():
            raise DataError("every prior and every cost must be a finite number.")
        priors, costs = np.split(numbers, [count])
        return checked_priors(priors, self.labels), costs.reshape(count, count, *costs.shape[1:])
