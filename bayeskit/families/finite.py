"""Laws on a few listed values."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
from sympy import Add, Basic, Eq, Expr, MatrixBase, Max, Min, Or, Piecewise, S, Symbol, exp

from bayeskit.errors import ModelError
from bayeskit.families.law import Array, Generator, Numbers, Scalar, Size
from bayeskit.families.logs import log_of
from bayeskit.symbolic.declaration import spelt
from bayeskit.symbolic.domains import Condition, Domain, Real, as_scalar
from bayeskit.symbolic.measure import Atom, Measure


def list_of(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    """A reader of a list whose entries ``read`` reads."""

    def read_list(values: Any) -> tuple[Any, ...]:
        listed = isinstance(values, Iterable | MatrixBase) and not isinstance(values, str)
        if not listed or not (entries := tuple(map(read, values))):
            raise ModelError(f"{values} is not a list with something in it, such as [1, 2].")
        return entries

    return read_list


Reals = Annotated[tuple[Expr, ...], Domain("a list of numbers", read=list_of(as_scalar))]


class Weighted(Scalar, abstract=True):
    """A law that picks one of several things, in proportion to their weights."""

    weights: tuple[Expr, ...]

    def _weight_conditions(self, things: tuple[Any, ...]) -> tuple[Condition, ...]:
        if len(things) != len(self.weights):
            raise ModelError(f"{self.name} has {len(self.weights)} weights for {len(things)} choices.")
        total = Add(*self.weights)
        each = (
            Condition(w >= 0, self.name, "weights", w, "0 or more", ("nonnegative",)) for w in self.weights
        )
        return (*each, Condition(total > 0, self.name, "weights", total, "above 0 in total"))

    @property
    def probabilities(self) -> tuple[Expr, ...]:
        """The weights over their total."""
        total = Add(*self.weights)
        return tuple(weight / total for weight in self.weights)

    def _average(self, terms: Iterable[Expr | None]) -> Expr | None:
        pairs = [(p, term) for p, term in zip(self.probabilities, terms, strict=True) if p != 0]
        return None if any(term is None for _, term in pairs) else Add(*(p * term for p, term in pairs))

    def _pick(self, rng: Generator, size: Size, numbers: Numbers, choices: list[Array]) -> Array:
        reached = np.cumsum([np.broadcast_to(numbers(p), size) for p in self.probabilities], axis=0)
        chosen = (rng.random(size) * reached[-1] >= reached[:-1]).sum(axis=0)
        return np.select([chosen == index for index in range(len(choices))], choices)


def indicator(event: Basic) -> Expr:
    """One where the event holds, and zero elsewhere."""
    return Piecewise((1, event), (0, True))


class Listed(Weighted, abstract=True):
    """A law with all its mass on a few values."""

    points: Any

    continuous = False

    def constraints(self) -> tuple[Condition, ...]:
        return self._weight_conditions(self.points)

    @property
    def masses(self) -> dict[Expr, Expr]:
        """The probability of each distinct value that has any."""
        masses: dict[Expr, Expr] = {}
        for point, probability in zip(self.points, self.probabilities, strict=True):
            masses[point] = masses.get(point, S.Zero) + probability
        return {point: mass for point, mass in masses.items() if mass != 0}

    @property
    def support(self) -> tuple[Expr, Expr]:
        return Min(*self.masses), Max(*self.masses)

    def contains(self, x: Expr) -> Basic:
        return Or(*(Eq(x, point) for point in self.masses))

    def measure(self, x: Symbol) -> Measure:
        return Measure(x, atoms=tuple(Atom(point, log_of(mass)) for point, mass in self.masses.items()))

    def log_pdf(self, x: Expr) -> Expr:
        return log_of(self._average(indicator(Eq(x, point)) for point in self.points))

    def mean(self) -> Expr:
        return self._average(self.points)

    def var(self) -> Expr:
        masses = list(self.masses.items())
        if len(masses) == 2:
            (a, p), (b, q) = masses
            return p * q * (a - b) ** 2
        mean = self.mean()
        return self._average((point - mean) ** 2 for point in self.points)

    def _first(self, wins: Callable[[Expr], Basic]) -> Expr | None:
        """The smallest value that passes a test which some value must pass, if their order is known."""
        if len(self.masses) > 1 and not all(point.is_number for point in self.masses):
            return None
        *earlier, last = sorted(self.masses)
        return Piecewise(*((point, wins(point)) for point in earlier), (last, True))

    def mode(self) -> Expr | None:
        masses = self.masses
        return self._first(lambda x: masses[x] >= Max(*(mass for point, mass in masses.items() if point > x)))

    def cdf(self, x: Expr) -> Expr:
        return self._average(indicator(point <= x) for point in self.points)

    def sf(self, x: Expr) -> Expr:
        return self._average(indicator(point > x) for point in self.points)

    def quantile(self, q: Expr) -> Expr | None:
        return self._first(lambda x: self.cdf(x) >= q)

    def upper_quantile(self, q: Expr) -> Expr | None:
        return self._first(lambda x: self.sf(x) <= q)

    def mgf(self, t: Expr) -> Expr:
        return self._average(exp(t * point) for point in self.points)

    def mass_anywhere(self, lo: Expr, hi: Expr) -> Expr:
        return self.mass_between(lo, hi)

    def mass_between(self, lo: Expr, hi: Expr) -> Expr:
        return self._average(indicator((point >= lo) & (point <= hi)) for point in self.points)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return self._pick(rng, size, numbers, [numbers(point) for point in self.points])


class Finite(Listed):
    """Listed values, with probabilities in proportion to the weights.

    Examples
    --------
    >>> Finite([-1, 1], [1, 3]).mean()
    1/2
    """

    points: Reals = spelt("values")
    weights: Reals

    def shifted(self, offset: Expr) -> "Finite":
        return Finite([point + offset for point in self.points], self.weights)


class PointMass(Listed):
    """All the probability on one value.

    Examples
    --------
    >>> PointMass(3).var()
    0
    """

    value: Real

    weights = (S.One,)
    locations = ("value",)

    @property
    def points(self) -> tuple[Expr, ...]:
        return (self.value,)
