"""Two fully specified hypotheses about scalar observations."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Abs, Add, And, Expr, Max, Min, Piecewise, S, Sum, Symbol, log, nan, oo, sign
from sympy.logic.boolalg import Boolean

from bayeskit.decide.evaluation import evaluate, law_of
from bayeskit.decide.hypotheses.pair import VALUE, Link, Pair
from bayeskit.decide.hypotheses.reduction import linked, own_support, possible, split, summed
from bayeskit.decide.laws.declared import observations
from bayeskit.decide.laws.family import has_tails
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.terms import Observation
from bayeskit.derive.joint import Joint
from bayeskit.derive.statistics import Reducer, definition
from bayeskit.derive.sums import law_of_sum
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families import Multinomial
from bayeskit.notation.declaration import Condition, Statistic, Variable, leaves, name_of
from bayeskit.symbolic.parse import by_name


def _guarded(ratio: Expr, under_null: Boolean, under_other: Boolean) -> Expr:
    """A log ratio that is infinite where only one of the hypotheses allows the data."""
    return Piecewise((ratio, under_null & under_other), (oo, under_other), (-oo, under_null), (nan, True))


def _reducer_for(joints: Sequence[Joint]) -> Reducer:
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
    def telltale(self) -> Expr | None:
        (variable, _), *more = self.variables
        x, over = variable.symbol, variable.range
        # Statistics, and limits on the data, need a pass of their own anyway.
        is_limited = any(condition.subject for joint in self.joints for condition in joint.conditions)
        if more or over is None or x.is_Matrix or self.statistics or is_limited:
            return None
        # log(1 + x²) and |x| grow without bound on both sides, whatever they are shifted or scaled by.
        terms = (
            term.as_coeff_Mul()[1] for total in self.expr.atoms(Sum) for term in Add.make_args(total.function)
        )
        inner = (term.args[0] for term in terms if isinstance(term, log | Abs))
        if any(u.has(x) and u.is_polynomial(x) for u in inner) and not self.expr.has(
            Piecewise, Min, Max, sign
        ):
            return self.expr
        return Piecewise((self.expr, Sum(x, over.limits) ** 2 < 10**300), (oo, True))

    @property
    def statistic_needs(self) -> tuple[Expr, ...]:
        return (self.link.statistic,)

    @cached_property
    def law_needs(self) -> tuple[set[Expr], ...]:
        if self.term is None:
            return self.all_parameters, self.all_parameters
        in_term = leaves(self.term) - self._data
        return self.parameters(0) | in_term, self.parameters(1) | in_term

    def family(self, which: int) -> Any:
        return self.closed_laws[which] if has_tails(self.closed_laws[which]) else None

    def tabulated(self, which: int, values: Values) -> SumLaw:
        parts, terms = [], self._guarded_terms if self.term is None else [self.term]
        for both, term in zip(self.variables, terms, strict=True):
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
        totals = {s: Symbol(name, real=True) for s, name in sums.items() if name not in taken}
        return self.expr.xreplace({s.symbol: total / s.range.size for s, total in totals.items()})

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
        return [_guarded(term, allowed(0, a.name), allowed(1, a.name)) for (a, _), term in pairs]

    @cached_property
    def _formulas(self) -> _Formulas:
        reducer, ratio, link, summand = _reducer_for(self.joints), S.Zero, None, None
        for (variable, _), term in zip(self.variables, self.terms, strict=True):
            if variable.symbol.is_Matrix:
                ratio += term
                continue
            found = split(term, variable.symbol, variable.range and variable.range.position)
            if len(self.variables) == 1 and not any(self._supports):
                link, summand = linked(found, variable, reducer, self.facts)
            if link:
                ratio += link.ratio.xreplace({VALUE: link.statistic})
            else:
                ratio += summed(term, found, variable, reducer)
        allowed = [
            possible(own, joint, reducer) for own, joint in zip(self._supports, self.joints, strict=True)
        ]
        ratio = self.spelled_out if None in allowed else _guarded(ratio, *allowed)
        return _Formulas(ratio, link, summand, reducer.within(ratio))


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
