"""The statistics that may be passed in place of raw data, and how each follows from the others."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from sympy import Basic, Indexed, MatrixSymbol, Max, Min

from bayeskit.derive.joint import Joint
from bayeskit.derive.statistics import spelled_out, vector_mean
from bayeskit.evaluate.values import Recipe
from bayeskit.notation.declaration import Condition, Statistic, plain


def catalogue(joints: Sequence[Joint]) -> list[Statistic]:
    """The joints' statistics, and the usual ones of each sample."""
    found = {s.name: s for joint in joints for s in joint.statistics}
    taken = {name for joint in joints for name in joint.declaration.names}
    for x, over in ((v.symbol, v.range) for joint in joints for v in joint.declaration.observed):
        if over and isinstance(x, MatrixSymbol):
            found.setdefault(f"{x.name}_mean", vector_mean(x, over))
        elif over and isinstance(x, Indexed):
            stem = x.base.label.name
            mean = Statistic.of(f"{stem}_mean", "mean", x, over)
            usual = [Statistic.of(f"{stem}_{kind}", kind, x, over) for kind in ("sum", "min", "max")]
            spread = Statistic.of(f"{stem}_ss", "sum", (x - mean.symbol) ** 2, over)
            squares = Statistic.of(f"{stem}_sq_sum", "sum", x**2, over)
            found |= {
                s.name: s for s in (mean, *usual, spread, squares) if s.name not in found.keys() | taken
            }
    return list(found.values())


def recipes(statistics: Sequence[Statistic]) -> Iterator[tuple[str, Recipe]]:
    """Ways to get each statistic, the most accurate first."""
    yield from ((s.name, Recipe.of(s)) for s in statistics if s.symbol.is_Matrix)
    statistics = [statistic for statistic in statistics if not statistic.symbol.is_Matrix]
    terms = {s: plain(spelled_out(s.term, statistics)) for s in statistics}
    totals = {s: s.symbol * (s.range.size if s.reduction == "mean" else 1) for s in statistics}
    for new, old in permutations(statistics, 2):
        if terms[new] == terms[old] and (new.reduction == old.reduction or _adds(new, old)):
            yield new.name, Recipe.of(totals[old] * new.symbol / totals[new], bool(new.symbol.is_integer))
    for statistic in statistics:
        yield statistic.name, Recipe.of(statistic)
    for mean in (s for s in statistics if s.reduction == "mean"):
        centred = plain(spelled_out((mean.term - mean.symbol) ** 2, statistics))
        offset = mean.range.size * mean.symbol**2
        for spread, squares in permutations([s for s in statistics if s.reduction == "sum"], 2):
            if terms[spread] == centred and terms[squares] == terms[mean] ** 2:
                yield squares.name, Recipe.of(spread.symbol + offset, bool(squares.symbol.is_integer))
                # Equal observations can round to a spread just below zero.
                gap = squares.symbol - offset
                slack = Min(0, gap + offset / 10**14, evaluate=False)
                yield spread.name, Recipe.of(Max(gap, slack, evaluate=False))


def _adds(*statistics: Statistic) -> bool:
    return all(statistic.reduction in ("sum", "mean") for statistic in statistics)


def order_conditions(statistics: Iterable[Statistic]) -> Iterator[Condition]:
    """A sample's mean lies between its least and its greatest value."""
    place = {"min": 0, "mean": 1, "max": 2}
    for low, high in permutations((s for s in statistics if s.reduction in place), 2):
        if low.term == high.term and place[low.reduction] < place[high.reduction]:
            relation: Basic = plain(low.symbol) <= plain(high.symbol)
            yield Condition(relation, f"possible data have {relation}", automatic=True)
