"""Two fully specified hypotheses about scalar observations."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Dummy,
    Expr,
    Max,
    Min,
    Mul,
    Piecewise,
    S,
    Sum,
    Symbol,
    besseli,
    cancel,
    expand_log,
    factor_terms,
    log,
    nan,
    oo,
    sign,
)
from sympy.logic.boolalg import Boolean

from bayeskit.decide.closed import ClosedLaw, has_tails
from bayeskit.decide.laws import StatisticLaw, SumLaw
from bayeskit.decide.observations import evaluate, law_of, observations
from bayeskit.decide.pairs import VALUE, Link, Pair, joined_logs
from bayeskit.decide.terms import Observation
from bayeskit.derive.joint import Joint
from bayeskit.derive.separation import separated
from bayeskit.derive.statistics import Reducer, definition
from bayeskit.derive.sums import law_of_sum
from bayeskit.derive.support import is_inequality
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families import Multinomial
from bayeskit.notation.declaration import Condition, Statistic, Variable, leaves, name_of
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.tidy import tidy


class Split(NamedTuple):
    """``offset + Σ coefficient * part``, where only the parts hold the observation."""

    offset: Expr
    parts: tuple[tuple[Expr, Expr], ...]


def split(term: Expr, x: Expr, index: Basic | None) -> Split:
    """One observation's log ratio, in as few functions of the observation as can be found."""
    found = []
    for keep_squares in (False, True):
        pairs = [
            (joined_logs(tidy(c)), g)
            for c, g in separated(term, x if index is None else index, keep_squares=keep_squares)
        ]
        parts = [(c, g) for c, g in pairs if g.has(x) and c != 0]
        if len(parts) > 1 and all(not (g / x).has(x) for _, g in parts):
            # Several known signals multiply the same observation: that is one correlator.
            scale = parts[0][0] if all((c / parts[0][0]).is_number for c, _ in parts) else S.One
            parts = [(scale, Add(*(c / scale * g / x for c, g in parts)) * x)]
        found.append(Split(Add(*(c * g for c, g in pairs if not g.has(x))), tuple(parts)))
    return min(found, key=lambda each: len(each.parts))


def own_support(joint: Joint, others: Iterable[Joint]) -> list[Condition]:
    """The limits that a hypothesis puts on the data and some other does not."""
    shared = set.intersection(*({c.relation for c in other.conditions} for other in others))
    return [c for c in joint.conditions if c.subject is not None and c.relation not in shared]


def possible(conditions: Sequence[Condition], joint: Joint, reducer: Reducer) -> Boolean | None:
    """That every observation meets the conditions, if the least and the greatest of them can say so."""
    parts = []
    for condition in conditions:
        relation, over = (
            by_name(condition.relation, joint.names),
            condition.subject and condition.subject.range,
        )
        if over and relation.has(over.position):
            if not is_inequality(relation):
                return None
            gap = relation.gts - relation.lts
            if not gap.as_independent(over.position, as_Add=True)[1].as_coeff_Mul()[1].is_Indexed:
                return None
            least = reducer.extreme("min", gap, over)
            relation = least > 0 if relation.rel_op in "<>" else least >= 0
        parts.append(relation)
    return And(*parts)


def where_possible(ratio: Expr, under_null: Boolean, under_other: Boolean) -> Expr:
    """A log ratio that is infinite where only one of the hypotheses allows the data."""
    return Piecewise((ratio, under_null & under_other), (oo, under_other), (-oo, under_null), (nan, True))


def reducer_for(joints: Sequence[Joint]) -> Reducer:
    """A reducer that keeps clear of the hypotheses' names, and prefers the statistics that the user named."""
    taken = {name for joint in joints for name in joint.declaration.names}
    return Reducer((), [s for joint in joints for s in joint.declaration.statistics], taken)


class _Formulas(NamedTuple):
    ratio: Expr
    link: Link | None
    term: Expr | None  # what the statistic adds up
    statistics: tuple[Statistic, ...]


class SimplePair(Pair):
    """The log ratio is a sum of one term for each observation."""

    @cached_property
    def variables(self) -> list[tuple[Variable, Variable]]:
        """Each observed variable under both hypotheses."""
        others = {variable.name: variable for variable in self.joints[1].declaration.observed}
        return [(variable, others[variable.name]) for variable in self.joints[0].declaration.observed]

    @cached_property
    def terms(self) -> list[Expr]:
        """log f1 - log f0 for one observation of each variable, where both allow it."""
        return [law_of(b).log_pdf(a.symbol) - law_of(a).log_pdf(a.symbol) for a, b in self.variables]

    @property
    def expr(self) -> Expr:
        """The log ratio, in statistics where there are any."""
        return self._formulas.ratio

    @property
    def needs(self) -> tuple[Expr, ...]:
        return (self.expr,)

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return self._formulas.statistics

    @property
    def term(self) -> Expr | None:
        """What the statistic adds up, if the statistic is simpler than the log ratio."""
        return self._formulas.term if self.reduced else None

    @cached_property
    def link(self) -> Link:
        return (self.reduced and self._formulas.link) or Link(self.expr)

    def log_ratio(self, values: Values) -> Any:
        ratio = evaluate(self._in_sums, values, logarithm=True)
        if np.isnan(ratio).any() and all(a.name in values for a, _ in self.variables):
            # At the edge of a parameter's range, as with p = 0, collecting terms can leave inf - inf.
            ratio = np.where(np.isnan(ratio), evaluate(self.spelled_out, values, logarithm=True), ratio)
        return ratio

    def statistic(self, values: Values) -> Any:
        return self.log_ratio(values) if self.term is None else evaluate(self.link.statistic, values)

    @cached_property
    def spelled_out(self) -> Expr:
        """The log ratio as the plain sum over the observations."""
        terms = zip(self.variables, self._guarded_terms, strict=True)
        return Add(*(Sum(term, a.range.limits) if a.range else term for (a, _), term in terms))

    @cached_property
    def closed_laws(self) -> tuple[Any, Any]:
        if self.term is None:
            return None, None
        null, other = (
            law_of_sum(law_of(v), v.symbol, self.term, v.range, self.facts.conditions)
            for v in self.variables[0]
        )
        named = {definition(s): s.symbol for s in self.statistics if s.reduction == "sum"}
        return null and null.xreplace(named), other and other.xreplace(named)

    @cached_property
    def spoiling(self) -> tuple[str, ...]:
        if self.statistics or self.expr.has(Piecewise, Min, Max, sign):
            return ()
        terms = [term for total in self.expr.atoms(Sum) for term in Add.make_args(total.function)]
        # log(1 + x²) and |x| grow without bound on both sides, whatever they are shifted or scaled by.
        inner = [f.args[0] for term in terms if isinstance(f := term.as_coeff_Mul()[1], log | Abs)]
        return tuple(name_of(x) for x in self._data if any(u.has(x) and u.is_polynomial(x) for u in inner))

    @property
    def statistic_needs(self) -> tuple[Expr, ...]:
        return (self.link.statistic,)

    def law_needs(self, which: int) -> set[Expr]:
        if self.term is None:
            return super().law_needs(which)
        return self.parameters(which) | leaves(self.term) - {self.variables[0][0].symbol}

    def law(self, which: int, values: Values) -> StatisticLaw:
        if has_tails(self.closed_laws[which]):
            return ClosedLaw(self.closed_laws[which], values)
        return self.tabulated(which, values)

    def tabulated(self, which: int, values: Values) -> SumLaw:
        """The law of the statistic by the numeric route."""
        parts = []
        for both, term in zip(
            self.variables, self._guarded_terms if self.term is None else [self.term], strict=True
        ):
            if isinstance(both[which].law, Multinomial):
                parts.append(_draws(both, which, values))
            elif both[which].symbol.is_Matrix or any(v.inputs & self._data for v in both):
                raise ModelError(
                    f"the law of a log ratio is not available for {both[which]}. Simulate the rule."
                )
            else:
                parts += observations(both[which], term, values, self.term is None or term.has(log))
        return SumLaw.of(parts)

    @cached_property
    def _in_sums(self) -> Expr:
        """The log ratio with sums for means, which saves making an array of them."""
        taken = {name for declaration in self.declarations for name in declaration.names}
        means = (s for s in self.statistics if s.reduction == "mean" and s.term.is_Indexed)
        sums = {s: f"{name_of(s.term)}_sum" for s in means if name_of(s.term) in map(name_of, self._data)}
        return self.expr.xreplace(
            {
                s.symbol: Symbol(name, real=True) / s.range.size
                for s, name in sums.items()
                if name not in taken
            }
        )

    @property
    def _data(self) -> set[Expr]:
        return {variable.symbol for variable, _ in self.variables}

    @cached_property
    def _supports(self) -> list[list[Condition]]:
        return [own_support(joint, self.joints) for joint in self.joints]

    @cached_property
    def _guarded_terms(self) -> list[Expr]:
        def allowed(which: int, name: str) -> Boolean:
            own = (c.relation for c in self._supports[which] if c.subject and c.subject.name == name)
            return by_name(And(*own), self.joints[which].names)

        pairs = zip(self.variables, self.terms, strict=True)
        return [where_possible(term, allowed(0, a.name), allowed(1, a.name)) for (a, _), term in pairs]

    @cached_property
    def _formulas(self) -> _Formulas:
        reducer, ratio, link, summand = reducer_for(self.joints), S.Zero, None, None
        for (variable, _), term in zip(self.variables, self.terms, strict=True):
            if variable.symbol.is_Matrix:
                ratio += term
                continue
            found = split(term, variable.symbol, variable.range and variable.range.position)
            if len(self.variables) == 1 and not any(self._supports):
                link, summand = _linked(found, variable, reducer, self.facts)
            ratio += (
                link.ratio.xreplace({VALUE: link.statistic})
                if link
                else _total(term, found, variable, reducer)
            )
        allowed = [
            possible(own, joint, reducer) for own, joint in zip(self._supports, self.joints, strict=True)
        ]
        ratio = self.spelled_out if None in allowed else where_possible(ratio, *allowed)
        return _Formulas(ratio, link, summand, reducer.within(ratio))


def _total(term: Expr, found: Split, variable: Variable, reducer: Reducer) -> Expr:
    """A term summed over the observations: in statistics if they take all of it, or else in one pass."""
    over, x = variable.range, variable.symbol
    if over is None:
        constant, varying = term.as_independent(x, as_Add=True)
        return joined_logs(factor_terms(expand_log(constant))) + varying
    varying, fixed = Add(*(c * g for c, g in found.parts)), reducer.total(found.offset, over, invent=False)
    if varying.is_polynomial(x):
        return reducer.total(term, over, invent=False)
    if not (reduced := reducer.total(varying, over, invent=False)).has(Sum):
        return fixed + reduced
    scale = (
        tidy(abs(found.parts[0][0]))
        if all(abs(c) == abs(found.parts[0][0]) for c, _ in found.parts)
        else S.One
    )
    return fixed + scale * Sum(Add(*(cancel(c / scale) * g for c, g in found.parts)), over.limits)


def _linked(
    found: Split, variable: Variable, reducer: Reducer, facts: Facts
) -> tuple[Link | None, Expr | None]:
    """The statistic that one function of the observations gives, and what it adds up."""
    x, over = variable.symbol, variable.range
    if over is None:
        slope, shape = (
            found.parts[0] if len(found.parts) == 1 else (S.One, Add(*map(Mul.fromiter, found.parts)))
        )
        if trend := _trend(shape, variable, facts):
            return Link(x, found.offset + slope * shape.xreplace({x: VALUE}), slope * trend), x
        return (
            (Link(shape, found.offset + slope * VALUE, slope), shape)
            if len(found.parts) == 1
            else (None, None)
        )
    if len(found.parts) != 1:
        return None, None
    ((slope, part),) = found.parts
    offset = tidy(reducer.total(found.offset, over, invent=False))
    if part == x and law_of(variable).continuous:
        reducer.statistic("mean", x, over)
    statistic = reducer.total(part, over, invent=False)
    if (statistic / over.size).is_Symbol:
        statistic, part, slope = statistic / over.size, part / over.size, slope * over.size
    return Link(statistic, offset + slope * VALUE, slope), part


def _trend(function: Expr, variable: Variable, facts: Facts) -> int | None:
    """1 or -1 if a smooth function is certain to rise or to fall over the support."""
    x, law = variable.symbol, law_of(variable)
    if function == x:
        return 1
    if function.has(Piecewise) or not function.has(x):
        return None
    inside = facts.given(
        *([x > law.lower] * (law.lower is not -oo)), *([x < law.upper] * (law.upper is not oo))
    )
    point = Dummy(positive=True) if x.is_nonnegative else x
    slope = function.xreplace({x: point}).diff(point)
    bessels = (
        f for f in slope.atoms(besseli) if facts.nonnegative(f.order + 1) and f.argument.is_nonnegative
    )
    return inside.sign(slope.xreplace({f: Dummy(positive=True) for f in bessels})) or None


def _draws(both: tuple[Variable, Variable], which: int, values: Values) -> tuple[Any, int]:
    """A multinomial's log ratio is a sum over its draws."""
    null, other = map(law_of, both)
    if null.n != other.n or both[0].range:
        raise ModelError(
            f"the law of a log ratio needs one multinomial observation, with the same n: {both[0]}."
        )
    chances = np.array([[evaluate(p, values) for p in law.probabilities] for law in (null, other)])
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(chances / chances.sum(axis=1, keepdims=True))
        cells = tuple(zip(logs[1] - logs[0], logs[which], strict=True))
    return Observation(None, np.positive, spikes=cells), int(evaluate(null.n, values))
