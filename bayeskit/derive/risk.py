"""Averages over the data, and over the prior too: bias and risk."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from sympy import Dummy, Expr, Piecewise, S, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found, expectation, integral
from bayeskit.derive.integration import open_parts, written_integral
from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.moments import polynomial_mean
from bayeskit.derive.pieces import interior
from bayeskit.derive.repetition import data_in, held_fixed
from bayeskit.derive.sampling import Sampling, sampling_of
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.symbolic import steps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.tidy import size, tidy

#: Stands for the decision in a loss, or in any function of an estimate. No model can have this name.
DECISION = Symbol("the decision", real=True)
_ANY_VALUE = Dummy(real=True)


class Estimator(NamedTuple):
    """A rule from the data to a decision.

    Attributes
    ----------
    joint
        The model, with every statistic that the rule uses.
    expr
        The rule as a formula that holds for all data, or None.
    conditions
        What it needs of the other symbols.
    numeric
        Without a formula, gives the decision from the values of the model's statistics.
    costly
        Whether that takes a search.
    """

    joint: Joint
    expr: Expr | None
    conditions: tuple[Boolean, ...] = ()
    numeric: Callable[[Any], Any] | None = None
    costly: bool = False

    @property
    def formulas(self) -> tuple[Expr, ...]:
        """Those through which it depends on the data."""
        if self.expr is not None:
            return (self.expr,)
        # A posterior looks at the likelihood of every value, and not only at that of the true one.
        likelihood = (self.joint.log_kernel, *self.joint.support)
        return tuple(each.xreplace({self.joint.prior.variable: _ANY_VALUE}) for each in likelihood)

    def over_data(self, function: Expr, assumed: tuple[Boolean, ...]) -> Result:
        """The mean of a function of ``DECISION``, with the unknown held fixed."""
        joint, x = self.joint, self.joint.prior.variable
        if self.expr is not None:
            return _over_data(function.xreplace({DECISION: self.expr}), joint, assumed)
        if sampling := sampling_of(joint, *self.formulas):
            data = list(sampling.values.values())
            is_of_data = not any(each.has(x) for each in data)
            rule = steps.applied(
                steps.hat(x), *([m.variable for m in sampling.measures] if is_of_data else data)
            )
            if (written := _written(function.xreplace({DECISION: rule}), sampling.measures)) is not None:
                return Result(written, sampling.conditions)
        return Result(steps.expectation(function.xreplace({DECISION: steps.hat(x)}), x))

    def over_both(self, function: Expr, prior: Summaries) -> Result:
        """The mean of a function of ``DECISION`` and the unknown, in whichever order comes out simpler."""
        x, inside = prior.measure.variable, interior(prior.measure)
        inner = self.over_data(function, (*prior.assumed, *inside))
        facts = prior.facts.given(*inside)
        conditions = tuple(each for each in inner.conditions if facts.decide(each) is not S.true)
        function = function.xreplace({DECISION: steps.hat(x) if self.expr is None else self.expr})
        first = Result(steps.expectation(function))
        if inner.kind == "closed" and not any(each.has(x) for each in conditions):
            outer = prior.expect(inner.expr)
            if (first := Result(outer.expr, outer.conditions + conditions)).kind == "closed":
                return first
        elif open_parts(inner.expr) and (written := _written(inner.expr, [prior.measure])) is not None:
            first = Result(written / prior.total, tuple(each for each in conditions if not each.has(x)))
        second = None if self.expr is None else _unknown_first(function, self.joint, prior)
        return first if second is None else simplest([first, second])


def simplest(results: Iterable[Result]) -> Result:
    """A closed form if there is one, and otherwise the one with the fewest integrals."""

    def complexity(result: Result) -> tuple[bool, int, int]:
        return result.expr.has(steps.Form), len(open_parts(result.expr)), size(result.expr)

    return min(results, key=complexity)


def _over_data(function: Expr, joint: Joint, assumed: tuple[Boolean, ...]) -> Result:
    if not data_in(joint, function):
        return Result(tidy(function))
    if found := polynomial_mean(function, joint):
        return Result(*found)
    sampling = sampling_of(joint, function)
    result = sampling and _iterated(sampling.replace(function), sampling, (*held_fixed(joint), *assumed))
    return result or Result(steps.expectation(function, joint.prior.variable))


def _iterated(function: Expr, sampling: Sampling, given: tuple[Boolean, ...]) -> Result | None:
    """The mean over one variable after another, from the last, in closed form for as long as possible."""
    measures, conditions = list(sampling.measures), sampling.conditions
    while measures:
        *outer, last = measures
        found = expectation(function, last, (*given, *sampling.inside(len(outer))))
        if found is None or any(c.has(each.variable) for c in found.conditions for each in outer):
            break
        function, conditions, measures = found.expr, conditions + found.conditions, outer
    written = _written(function, measures)
    return None if written is None else Result(written, conditions)


def _written(function: Expr, measures: Sequence[Measure]) -> Expr | None:
    """The mean as integrals, one inside another."""
    for measure in reversed(measures):
        if open_parts(function) and function.has(Piecewise):
            return None  # SymPy would lift the cases out of the inner integral.
        function = written_integral(function, measure)
    return function


def _unknown_first(function: Expr, joint: Joint, prior: Summaries) -> Result | None:
    """The mean as one integral over the data, if that over the unknown is closed."""
    sampling = sampling_of(joint, function)
    if sampling is None or len(sampling.measures) != 1:
        return None
    (data,), x = sampling.measures, prior.measure.variable
    if data.atoms or data.lower.has(x) or data.upper.has(x):
        return None
    given = (*prior.facts.conditions, *sampling.conditions)
    inside = (data.variable >= data.lower, data.variable <= data.upper)
    inner = integral(sampling.replace(function), weighted(prior.measure, data.log_density), (*given, *inside))
    if inner is None or inner.conditions:
        return None
    everywhere = Measure(data.variable, S.Zero, data.lower, data.upper, data.lattice)
    found = integral(inner.expr, everywhere, given) or Found(written_integral(inner.expr, everywhere))
    return Result(tidy(found.expr / prior.total), sampling.conditions + found.conditions)
