"""Seeded values for the symbols of a formula, at which two routes can be compared."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from random import Random
from typing import Any

from sympy import Basic, Eq, Expr, ImmutableMatrix, Indexed, Number, Rational, S, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.notation.declaration import Range, name_of
from bayeskit.symbolic.solving import isolate

_TRIES = 40
_SHARE_OF_ZEROS = 0.2  # No events at all is where many formulas change.
_MOST_OBSERVATIONS = 40


def draw_points(
    symbols: Sequence[Expr], conditions: Sequence[Boolean], ranges: Sequence[Range] = (), extreme: bool = True
) -> Iterator[dict[str, Any]]:
    """An endless run of values by name, the same on every call. A draw that found none is empty.

    Each meets the symbols' assumptions and every condition that holds only these symbols. With
    ``extreme``, every other point spreads over many orders of magnitude, to reach tails and limits.
    """
    relations = [(relation, _leaves(relation)) for relation in conditions]
    for seed in count():
        point = _Draw(Random(seed), extreme and seed % 2 == 1, relations, ranges).point(symbols)
        yield point or {}


def _leaves(relation: Basic) -> dict[Expr, str]:
    indexed = relation.atoms(Indexed)
    plain = relation.xreplace({leaf: Symbol(name_of(leaf)) for leaf in indexed}).free_symbols
    return {leaf: name_of(leaf) for leaf in (*indexed, *plain)}


class _Draw:
    """One point. Symbols take their values in turn, each tried until the conditions so far hold."""

    def __init__(
        self,
        random: Random,
        extreme: bool,
        relations: list[tuple[Boolean, dict[Expr, str]]],
        ranges: Sequence[Range],
    ) -> None:
        self.random, self.extreme, self.relations = random, extreme, relations
        self.sizes = {each.position: each.size for each in ranges}
        self.magnitudes: dict[str, float] = {}

    def point(self, symbols: Sequence[Expr]) -> dict[str, Any] | None:
        vectors = [s for s in symbols if isinstance(s, ImmutableMatrix)]
        singles = [s for s in symbols if s not in vectors and not isinstance(s, Indexed)]
        scalars = self._assign([entry for vector in vectors for entry in vector] + singles, {})
        if scalars is None:
            return None
        point: dict[str, Any] = {name: _plain(value) for name, value in scalars.items()}
        point |= {name_of(vector): [point.pop(entry.name) for entry in vector] for vector in vectors}
        for position, size in self.sizes.items():
            columns = [s for s in symbols if isinstance(s, Indexed) and s.indices == (position,)]
            length = size.xreplace({s: scalars[s.name] for s in size.free_symbols})
            for _ in range(int(length)):
                if (row := self._assign(columns, scalars)) is None:
                    return None
                for name, value in row.items():
                    point.setdefault(name, []).append(_plain(value))
        return point

    def _assign(self, symbols: Sequence[Expr], given: Mapping[str, Expr]) -> dict[str, Expr] | None:
        values: dict[str, Expr] = {}
        known = ChainMap(values, dict(given))
        for symbol in symbols:
            name = name_of(symbol)
            for candidate in islice(self._candidates(symbol, known), _TRIES):
                values[name] = candidate
                if _suits(symbol, candidate) and self._holds(name, known):
                    break
            else:
                return None
        return values

    def _holds(self, latest: str, known: Mapping[str, Expr]) -> bool:
        return all(
            _is_true(relation, {leaf: known[name] for leaf, name in leaves.items()})
            for relation, leaves in self.relations
            if latest in leaves.values() and all(name in known for name in leaves.values())
        )

    def _candidates(self, symbol: Expr, known: Mapping[str, Expr]) -> Iterator[Expr]:
        """Values of the symbol's own magnitude, then values at or between the numbers that may bound it."""
        name = name_of(symbol)
        for relation, leaves in self.relations:
            if isinstance(relation, Eq) and set(leaves.values()) - (known.keys() - {name}) == {name}:
                own = next(leaf for leaf in leaves if leaves[leaf] == name)
                gap = (relation.lhs - relation.rhs).xreplace(
                    {x: known[n] for x, n in leaves.items() if n != name}
                )
                if (root := isolate(gap, own, S.Zero)) is not None and root.is_Rational:
                    yield root
        for _ in range(_TRIES // 4):
            yield self._fresh(symbol)
        marks = {S.Zero}
        for relation, leaves in self.relations:
            if name in leaves.values():
                marks |= {number for number in relation.atoms(Number) if number.is_finite}
                marks |= {known[other] for other in leaves.values() if other in known and other != name}
        ordered = sorted(marks)
        while True:
            start, end = self.random.choice(ordered), self.random.choice(ordered)
            share = self.random.choice(
                [self.random.random(), 1 + self.random.random(), self._magnitude() / 4]
            )
            yield (
                _rounded(symbol, start + (end - start or 1) * share) if self.random.random() < 0.8 else start
            )

    def _fresh(self, symbol: Expr) -> Expr:
        if any(size.has(symbol) for size in self.sizes.values()):
            return S(self.random.randint(1, _MOST_OBSERVATIONS if self.extreme else 6))
        if symbol.is_integer and self.random.random() < _SHARE_OF_ZEROS:
            return S.Zero
        magnitude = self._magnitude()
        if isinstance(symbol, Indexed):
            magnitude = self.magnitudes.setdefault(name_of(symbol), magnitude)
        if symbol.is_integer:
            magnitude = 3 * max(magnitude, 1)
        negative = symbol.is_nonpositive or (not symbol.is_nonnegative and self.random.random() < 0.4)
        return _rounded(symbol, (-1 if negative else 1) * magnitude * self.random.uniform(0.05, 3))

    def _magnitude(self) -> float:
        return 10 ** self.random.uniform(-3, 3) if self.extreme and self.random.random() < 0.6 else 1.0


def _rounded(symbol: Expr, value: float) -> Expr:
    """Few digits, so that a counterexample is easy to try by hand."""
    return S(int(value)) if symbol.is_integer else Rational(f"{float(value):.3g}")


def _suits(symbol: Expr, value: Expr) -> bool:
    facts = ("integer", "positive", "nonnegative", "negative", "nonpositive", "nonzero")
    return all(getattr(value, f"is_{fact}") for fact in facts if getattr(symbol, f"is_{fact}"))


def _is_true(relation: Boolean, values: dict[Expr, Expr]) -> bool:
    try:
        return relation.xreplace(values) is not S.false
    except TypeError:  # A side is complex or undefined here.
        return False


def _plain(value: Expr) -> float:
    return int(value) if value.is_Integer else float(value)
