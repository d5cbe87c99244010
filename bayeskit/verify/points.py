"""Seeded values for the symbols of a formula, at which two routes can be compared."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, cycle, islice
from random import Random
from typing import Any, TypeAlias

from sympy import Add, Basic, Eq, Expr, ImmutableMatrix, Indexed, Number, Pow, Rational, S, Symbol, floor
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.notation.declaration import Range, name_of
from bayeskit.symbolic.solving import isolate

Point: TypeAlias = Mapping[str, Any]

#: How many powers of ten the values spread over, either side of one, in successive draws.
_DECADES = (0, 3, 0, 3, 0, 6)
_TRIES = 40
_AIMED_DRAWS = 24
_SHARE_OF_ZEROS = 0.2  # No events at all is where many formulas change.
_DISTINCT_OBSERVATIONS = 40  # A longer sample repeats them.
_MOST_OBSERVATIONS = 2_000_000
_LARGEST = 10**300


@dataclass(frozen=True)
class Space:
    """The values that meet the symbols' assumptions, and every condition that holds only these symbols."""

    symbols: tuple[Expr, ...]
    conditions: tuple[Boolean, ...]
    ranges: tuple[Range, ...] = ()

    def points(self, extreme: bool = True) -> Iterator[Point]:
        """An endless run of values by name, the same on every call. A draw that found none is empty.

        With ``extreme``, every other point spreads over many orders of magnitude, to reach tails and limits.
        """
        decades = cycle(_DECADES if extreme else (0,))
        return (_point(self, seed, next(decades), ()) for seed in count())

    def points_where(self, aims: tuple[Boolean, ...]) -> Iterator[Point]:
        """A few points that meet further conditions, found from the places where those change."""
        return filter(None, (_point(self, seed, 0, aims) for seed in range(_AIMED_DRAWS)))


@lru_cache(maxsize=512)
def _point(space: Space, seed: int, decades: int, aims: tuple[Boolean, ...]) -> Point:
    return _Draw(space, Random(seed), decades, aims).point() or {}


@lru_cache(maxsize=512)
def _leaves(relation: Basic) -> dict[Expr, str]:
    indexed = relation.atoms(Indexed)
    plain = relation.xreplace({leaf: Symbol(name_of(leaf)) for leaf in indexed}).free_symbols
    return {leaf: name_of(leaf) for leaf in (*indexed, *plain)}


class _Draw:
    """One point. Symbols take their values in turn, each tried until the conditions so far hold."""

    def __init__(self, space: Space, random: Random, decades: int, aims: tuple[Boolean, ...]) -> None:
        self.symbols, self.random, self.decades, self.aims = space.symbols, random, decades, aims
        self.relations = (*aims, *space.conditions)
        self.sizes = {each.position: each.size for each in space.ranges}
        self.magnitudes: dict[str, float] = {}

    def point(self) -> dict[str, Any] | None:
        vectors = [s for s in self.symbols if isinstance(s, ImmutableMatrix)]
        singles = [entry for vector in vectors for entry in vector]
        singles += [s for s in self.symbols if not isinstance(s, ImmutableMatrix | Indexed)]
        if self.aims:  # For y > 1000 and y <= N, it is y that must come first.
            self.random.shuffle(singles)
        if (scalars := self._assign(singles, {})) is None:
            return None
        point: dict[str, Any] = {name: _plain(value) for name, value in scalars.items()}
        point |= {name_of(vector): [point.pop(entry.name) for entry in vector] for vector in vectors}
        for position, size in self.sizes.items():
            columns = [s for s in self.symbols if isinstance(s, Indexed) and s.indices == (position,)]
            length = int(size.xreplace({s: scalars[s.name] for s in size.free_symbols}))
            if length > _MOST_OBSERVATIONS:
                return None
            rows = []
            for _ in range(min(length, _DISTINCT_OBSERVATIONS)):
                if (row := self._assign(columns, scalars)) is None:
                    return None
                rows.append(row)
            for name in map(name_of, columns):
                point[name] = list(islice(cycle(_plain(row[name]) for row in rows), length))
        return point

    def _assign(self, symbols: Sequence[Expr], given: Mapping[str, Expr]) -> dict[str, Expr] | None:
        values: dict[str, Expr] = {}
        known = ChainMap(values, dict(given))
        for symbol in symbols:
            name = name_of(symbol)
            relations = [each for each in self.relations if name in _leaves(each).values()]
            for candidate in islice(self._candidates(symbol, relations, known), _TRIES):
                values[name] = candidate
                if _suits(symbol, candidate) and all(_may_hold(each, known) for each in relations):
                    break
            else:
                return None
        return values

    def _candidates(
        self, symbol: Expr, relations: list[Boolean], known: Mapping[str, Expr]
    ) -> Iterator[Expr]:
        """First what an equation or an aim calls for, then any value, then values near possible bounds."""
        name = name_of(symbol)
        others = {other: value for other, value in known.items() if other != name}
        # An equation under a "not" calls for nothing: meeting it would put every point in one corner.
        equations = [e for each in relations for e in each.to_nnf(False).atoms(Eq) if not e.has(floor)]
        roots = sorted({r for each in equations for r in _roots(each, name, others) if r.is_Rational})
        yield from self.random.sample(roots, len(roots)) if len(roots) > 1 else roots
        if aims := [each for each in relations if each in self.aims]:
            yield from islice(self._aimed(symbol, aims, others), _TRIES // 2)
        for _ in range(_TRIES // 4):
            yield self._fresh(symbol)
        marks = {S.Zero, *(number for each in relations for number in _numbers(each))}
        marks |= {others[other] for each in relations for other in _leaves(each).values() if other in others}
        ordered = sorted(marks)
        while True:
            start, end = self.random.choice(ordered), self.random.choice(ordered)
            shares = [self.random.random(), 1 + self.random.random(), self._magnitude() / 4]
            value = start + (end - start or 1) * self.random.choice(shares)
            yield _rounded(symbol, value) if self.random.random() < 0.8 else start

    def _aimed(self, symbol: Expr, aims: list[Boolean], others: Mapping[str, Expr]) -> Iterator[Expr]:
        """Values ever closer to where an aim changes. If that is not yet known, to the numbers in it."""
        places = sorted({root for aim in aims for root in _roots(aim, name_of(symbol), others)})
        if not places and self.random.random() < 0.5:
            places = sorted({abs(number) for aim in aims for number in _numbers(aim)})
        for digits in count(1) if places else ():
            place = self.random.choice(places)
            step = Rational(abs(place) or 1, 10**digits)
            for side in self.random.sample([-1, 0, 1] if symbol.is_integer else [-1, 1], 2):
                if symbol.is_integer:
                    yield floor(place) + side
                else:
                    yield _rounded(symbol, place + side * step, digits + 2)

    def _fresh(self, symbol: Expr) -> Expr:
        if any(size.has(symbol) for size in self.sizes.values()):
            return S(self.random.randint(1, _DISTINCT_OBSERVATIONS if self.decades else 6))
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
        spreads = self.decades and self.random.random() < 0.6
        return 10 ** self.random.uniform(-self.decades, self.decades) if spreads else 1.0


def _numbers(relation: Boolean) -> set[Expr]:
    return {number for number in relation.atoms(Number) if abs(number) < _LARGEST}


def _roots(relation: Boolean, name: str, others: Mapping[str, Expr]) -> Iterator[Expr]:
    """The values of one symbol at which a comparison, or a sum inside it, changes sign."""
    own = Symbol(name, real=True)
    values = {leaf: own if key == name else others.get(key, leaf) for leaf, key in _leaves(relation).items()}
    for gap in (*(each.lhs - each.rhs for each in relation.atoms(Relational)), *relation.atoms(Add)):
        root = isolate(_at(gap, values), own, S.Zero)
        if root is not None and root.is_comparable and abs(root) < _LARGEST:
            yield root if root.is_Rational else Rational(float(root))


def _at(expr: Basic, values: Mapping[Expr, Expr]) -> Basic:
    """The expression at some values. A varying power is rounded, as its exact value can take for ever."""
    powers = [each for each in expr.atoms(Pow) if not each.exp.is_number]
    rounded = {leaf: value.evalf(30) for leaf, value in values.items()} if powers else {}
    return expr.xreplace({**values, **{each: each.xreplace(rounded) for each in powers}})


def _rounded(symbol: Expr, value: float, digits: int = 3) -> Expr:
    """Few digits, so that a counterexample is easy to try by hand."""
    return S(int(value)) if symbol.is_integer else Rational(f"{float(value):.{min(digits, 17)}g}")


def _suits(symbol: Expr, value: Expr) -> bool:
    facts = ("integer", "positive", "nonnegative", "negative", "nonpositive", "nonzero")
    return all(getattr(value, f"is_{fact}") for fact in facts if getattr(symbol, f"is_{fact}"))


def _may_hold(relation: Boolean, known: Mapping[str, Expr]) -> bool:
    leaves = _leaves(relation)
    if not all(name in known for name in leaves.values()):
        return True
    try:
        return _at(relation, {leaf: known[name] for leaf, name in leaves.items()}) is not S.false
    except (TypeError, ValueError):  # A side is complex or undefined here.
        return False


def _plain(value: Expr) -> float:
    return int(value) if value.is_Integer else float(value)
