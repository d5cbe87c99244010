"""Put a formula or an answer to the test: at seeded points, in each of its branches, and by algebra."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

from sympy import And, Basic, Eq, Expr, Indexed, Piecewise, floor

from bayeskit.derive.joint import Joint
from bayeskit.errors import BayeskitError, ConvergenceError
from bayeskit.evaluate.exact import exact
from bayeskit.evaluate.stand_ins import catalogue
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import Statistic
from bayeskit.options import current
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.inverses import from_the_nearer_tail
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.precision import mp
from bayeskit.symbolic.printing import text
from bayeskit.verify.branches import Region, branches, is_empty, turns
from bayeskit.verify.digits import Gap
from bayeskit.verify.identities import Identity, holds_by_simplifying, holds_evidently
from bayeskit.verify.numeric import UNDERFLOW, Comparison, Reference, agreement, shown
from bayeskit.verify.points import Point, Space
from bayeskit.verify.proofs import Proof
from bayeskit.verify.shown import shown_value
from bayeskit.verify.verdict import Verdict

_ANSWER_POINTS = 60
_POINTS_IN_A_REGION = 2
_POINTS_FOR_AN_IDENTITY = 4
_MOST_REGIONS = 64


@dataclass(frozen=True)
class Trial:
    """The places at which one result can be checked.

    Attributes
    ----------
    bind
        Turns a point into checked values.
    points
        Gives the seeded points.
    space
        Where to look for further points, if they can be drawn at random.
    """

    name: str
    joints: tuple[Joint, ...]
    bind: Callable[[Point], Values]
    points: Callable[[], Iterable[Point]]
    space: Space | None

    def of_formula(
        self, expr: Basic, compare: Comparison | None, wanted: int, proof: Proof | None
    ) -> Verdict:
        """The verdict on a formula, from a comparison with a second route and from a proof."""
        verdict = Verdict("undecided", "there is no second route to this result")
        if compare:
            compare = _remembered(compare)
            verdict = self._agreement(compare, wanted, "a numeric route gives the same")
            # Where the numeric route cannot follow at all, more points would only take longer.
            for region in _some(branches(expr)) if verdict else ():
                if (local := self._within(region, compare, wanted)).status == "failed":
                    return local
        if verdict.status == "failed" or not proof or not current().time_limit:
            return verdict
        if (identities := proof(expr)) is None:
            return verdict
        doubtful = [each for each in identities if not holds_evidently(each)]
        if compare and self._is_exact:
            for identity in doubtful:
                test = partial(self._breaks, Gap(*identity.instance, self._statistics), compare)
                if (found := agreement(test, self.points(), _POINTS_FOR_AN_IDENTITY, "")).status == "failed":
                    return found
        if all(map(holds_by_simplifying, doubtful)):
            return Verdict("proved", "by algebra" + f", and {verdict.reason}" * bool(verdict))
        return verdict

    def of_answer(
        self, answer: Expr, expr: Basic, number: Callable[[Values], Any] | None, exactly: bool
    ) -> Verdict:
        """The verdict on somebody's answer, against a closed form or else against its ``number``.

        With ``exactly`` the answer must match a closed form in far more digits than a double has.
        """
        sides = from_the_nearer_tail(answer), from_the_nearer_tail(expr)
        gap = Gap(*sides, self._statistics) if exactly and not number and self._is_exact else None
        compare = _remembered(partial(self._differs, *sides, number, gap))
        verdict = self._agreement(compare, _ANSWER_POINTS, "the answer gives the same")
        if verdict.status == "failed":
            return verdict
        tried: set[Region] = set()
        for region in _some(chain(branches(answer), branches(expr), turns(answer, expr))) if verdict else ():
            if (local := self._within(region, compare, _ANSWER_POINTS)).status == "failed":
                return local
            if local:
                tried.add(region)
        identity = Identity(answer, expr)
        if (
            not number
            and current().time_limit
            and (holds_evidently(identity) or holds_by_simplifying(identity))
        ):
            return Verdict("proved", "the answer and the formula are equal by algebra")
        # Where a threshold is slightly off, a case of the answer overlaps the wrong case of the formula.
        overlaps = (own + other for own in branches(answer) for other in branches(expr))
        for region in _some(overlaps) if verdict else ():
            if (local := self._within(region, compare, _ANSWER_POINTS)).status == "failed":
                return local
        # A case that the answer shares with the formula may well be one that never arises.
        tried.update(branches(expr))
        if verdict and (missed := next((each for each in branches(answer) if each not in tried), None)):
            return Verdict("undecided", f"the answer could not be tried where {text(And(*missed))}")
        return verdict

    def _agreement(self, compare: Comparison, wanted: int, routes: str) -> Verdict:
        """The verdict at the usual points or, if their data are impossible, at data that are aimed."""
        verdict = agreement(compare, self.points(), wanted, routes)
        if verdict.status != "undecided" or not self.space:
            return verdict
        extremes = [each.symbol for each in self._statistics.values() if each.reduction in ("min", "max")]
        named = (by_name(each, {x.name: x for x in extremes}) for each in self.space.conditions)
        aims = tuple(dict.fromkeys(self._for_each_row(each) for each in named if each.has(*extremes)))
        aimed = agreement(compare, self.space.points_where(aims) if aims else (), wanted, routes)
        return verdict if aimed.status == "undecided" else aimed

    def _within(self, region: Region, compare: Comparison, usual: int) -> Verdict:
        """The verdict in a region, from those of the usual points that lie in it or else from new ones."""
        if any(each.has(Indexed) for each in region):
            return Verdict("undecided")
        points = self._inside(region, islice(self.points(), usual))
        if (verdict := agreement(compare, points, _POINTS_IN_A_REGION, "")).status != "undecided":
            return verdict
        if is_empty(region, self._facts):
            return Verdict("proved")
        aimed = self.space.points_where(tuple(map(self._for_each_row, region))) if self.space else ()
        return agreement(compare, self._inside(region, aimed), _POINTS_IN_A_REGION, "")

    def _inside(self, region: Region, points: Iterable[Point]) -> Iterator[Point]:
        indicator = Piecewise((1, And(*region)), (0, True))
        for point in points:
            try:
                if exact(indicator, self.bind(point)) == 1:
                    yield point
            except BayeskitError:
                continue

    def _for_each_row(self, condition: Basic) -> Basic:
        """A condition on statistics as it reads if all the observations are alike."""
        for statistic in reversed(self._statistics.values()):
            times = statistic.range.size if statistic.reduction == "sum" else 1
            condition = condition.xreplace({statistic.symbol: times * statistic.term})
        return condition

    @cached_property
    def _statistics(self) -> dict[str, Statistic]:
        return {each.name: each for each in catalogue(self.joints) if not each.symbol.is_Matrix}

    @cached_property
    def _facts(self) -> Facts:
        known = chain.from_iterable(joint.facts.conditions for joint in self.joints)
        return Facts((*known, *(self.space.conditions if self.space else ())))

    @cached_property
    def _is_exact(self) -> bool:
        """Whether the points meet the conditions as exact decimals. An equation may hold only in doubles."""
        conditions = self.space.conditions if self.space else ()
        return bool(self.space) and all(each.has(floor) or not isinstance(each, Eq) for each in conditions)

    def _breaks(self, gap: Gap, compare: Comparison, point: Point) -> str | None:
        compare(point)  # It raises where the result does not exist.
        size = gap.at(self.bind(point))
        is_real = abs(size) > UNDERFLOW  # Below that, one side may have been taken for zero.
        return f"the formula misses an equation that defines it by {shown(abs(size), 3)}" if is_real else None

    def _differs(
        self, answer: Expr, expr: Expr, number: Callable[[Values], Any] | None, gap: Gap | None, point: Point
    ) -> str | None:
        values = self.bind(point)
        size = gap.at(values) if gap else mp.nan
        if size == 0:
            return None
        expected = Reference.of(number(values) if number else shown_value(expr, values))
        if not number:
            expected = expected._replace(tolerance=expected.tolerance / 1000)
        if not expected.admits(expected.value):
            raise ConvergenceError(f"the {self.name} is undefined here.")
        if not expected.admits(value := shown_value(answer, values)):
            return f"the answer gives {shown(value)} but the {self.name} is {shown(expected.value)}"
        if mp.isnan(size):
            return None
        return f"the answer is off by {shown(size, 3)} where the {self.name} is {shown(expected.value)}"


def _some(regions: Iterable[Region]) -> Iterable[Region]:
    return islice(dict.fromkeys(regions), _MOST_REGIONS)


def _remembered(compare: Comparison) -> Comparison:
    """The comparison, made only once at a point where it comes to an answer."""
    outcomes: dict[str, str | None] = {}

    def once(point: Point) -> str | None:
        if (key := repr(point)) not in outcomes:
            outcomes[key] = compare(point)
        return outcomes[key]

    return once
