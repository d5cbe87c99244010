"""Averages over the data, and over the prior too: bias and risk."""

from collections.abc import Iterable

from sympy import Expr, Piecewise, S
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found, expectation, integral
from bayeskit.derive.integration import open_parts, written_integral
from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.pieces import interior
from bayeskit.derive.sampling import data_in, fixed_unknown, quadratic_mean, sampling_of
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.symbolic import steps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.tidy import size, tidy


def over_data(function: Expr, joint: Joint, assumed: tuple[Boolean, ...] = ()) -> Result:
    """The mean of a function of the data, with the unknown held fixed."""
    if not data_in(joint, function):
        return Result(tidy(function))
    if found := quadratic_mean(function, joint):
        return Result(*found)
    sampling = sampling_of(joint, function)
    if sampling is None:
        return Result(steps.expectation(function, joint.prior.variable))
    given = (*joint.facts.conditions, *fixed_unknown(joint), *assumed)
    function = sampling.replace(function)
    if found := expectation(function, sampling.measure, given):
        return Result(*found)
    return Result(written_integral(function, sampling.measure))


def over_both(function: Expr, joint: Joint, prior: Summaries) -> Result:
    """The mean of a function of the unknown and the data, in whichever order comes out simpler."""
    first = _data_first(function, joint, prior)
    if first is not None and first.kind == "closed":
        return first
    return simplest(each for each in (first, _unknown_first(function, joint, prior)) if each is not None)


def simplest(results: Iterable[Result]) -> Result:
    """A closed form if there is one, and otherwise the one with the fewest integrals."""

    def complexity(result: Result) -> tuple[bool, int, int]:
        return result.expr.has(steps.Form), len(open_parts(result.expr)), size(result.expr)

    return min(results, key=complexity)


def _data_first(function: Expr, joint: Joint, prior: Summaries) -> Result | None:
    inside = interior(prior.measure)
    at_fixed = over_data(function, joint, (*prior.assumed, *inside))
    conditions = tuple(c for c in at_fixed.conditions if prior.facts.given(*inside).decide(c) is not S.true)
    if at_fixed.kind != "closed" or any(condition.has(prior.measure.variable) for condition in conditions):
        return None
    outer = prior.expect(at_fixed.expr)
    return Result(outer.expr, outer.conditions + conditions)


def _unknown_first(function: Expr, joint: Joint, prior: Summaries) -> Result:
    x, sampling = prior.measure.variable, sampling_of(joint, function)
    if sampling is None or sampling.measure.atoms:
        return Result(steps.expectation(function))
    data, function = sampling.measure, sampling.replace(function)
    if not (data.lower.has(x) or data.upper.has(x)):
        inside = (data.variable >= data.lower, data.variable <= data.upper)
        inner = integral(
            function, weighted(prior.measure, data.log_density), (*prior.facts.conditions, *inside)
        )
        if inner is not None and not inner.conditions:
            everywhere = Measure(data.variable, S.Zero, data.lower, data.upper, data.lattice)
            outer = integral(inner.expr, everywhere, prior.facts.conditions)
            found = outer or Found(written_integral(inner.expr, everywhere))
            return Result(tidy(found.expr / prior.total), found.conditions)
    inner_integral = written_integral(function, data)
    if inner_integral.has(Piecewise):  # SymPy would lift its cases out of the inner integral.
        return Result(steps.expectation(function))
    return Result(written_integral(inner_integral, prior.measure) / prior.total)
