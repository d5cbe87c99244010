"""The Bayes estimator under a loss."""

from dataclasses import replace
from typing import NamedTuple

from sympy import (
    Abs,
    Derivative,
    Eq,
    Expr,
    Function,
    Piecewise,
    Pow,
    S,
    Symbol,
    atan,
    log,
    sign,
    tanh,
    together,
)

from bayeskit.derive import estimators
from bayeskit.derive.estimators import Questions
from bayeskit.derive.pieces import interior
from bayeskit.derive.summaries import Result, Summaries, where_finite
from bayeskit.errors import UndefinedError
from bayeskit.families.logs import log_of
from bayeskit.losses import BaseLoss, Squared
from bayeskit.symbolic import steps
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential


class Decision(NamedTuple):
    """An estimator, and how it was reached.

    Attributes
    ----------
    rule
        The estimator in terms of the posterior's summaries, if it has such a form.
    certain
        False for a stationary point that is not known to be the minimum: it must be checked.
    """

    result: Result
    reasoning: Step
    rule: Expr | None = None
    certain: bool = True


def bayes_decision(loss: BaseLoss, summaries: Summaries, given: tuple[Expr, ...]) -> Decision:
    """The decision with the least posterior expected loss, given these data."""
    x, d, facts = summaries.measure.variable, summaries.root, summaries.facts
    questions, cost = Questions(x, given), loss.expr(x, d)
    rule = loss.minimiser(questions)
    if rule is None and (level := estimators.quantile_level(cost, x, d, facts)) is not None:
        rule = questions.quantile(level)
    if rule is not None:
        return Decision(_answered(rule, questions, summaries), _reasoning(loss, questions, d, rule), rule)
    if (width := estimators.window_width(cost, x, d, facts)) is not None:
        return _window(width, summaries, given)
    return (
        _weighted_quantile(cost, summaries, given)
        or _from_expectations(loss, summaries, given)
        or _by_symmetry(loss, summaries)
        or _solved(stationary_decision(loss, summaries, given), summaries)
    )


def _from_expectations(loss: BaseLoss, summaries: Summaries, given: tuple[Expr, ...]) -> Decision | None:
    """The stationary point, where the decision separates from the unknown in the loss's slope."""
    measure, d = summaries.measure, summaries.root
    x = measure.variable
    questions, cost = Questions(x, given), loss.expr(x, d)
    if (rule := estimators.stationary_point(loss.slope(x, d), d, questions)) is None:
        return None
    logged = (each.args[0] > 0 for each in cost.atoms(log))
    inside = summaries.facts.given(x > measure.lower, x < measure.upper, *logged)
    result, curvature = _answered(rule, questions, summaries), cost.diff(d, 2)
    convex = not measure.atoms and inside.positive(curvature)
    if not convex and not curvature.has(d) and (bend := summaries.expect(curvature)).kind == "closed":
        result, convex = _where_upward(result, bend, loss, summaries), True
    return Decision(result, _reasoning(loss, questions, d, rule), rule, convex)


def _by_symmetry(loss: BaseLoss, summaries: Summaries) -> Decision | None:
    """The centre of a symmetric law, under an even loss that is shaped like a bowl."""
    measure, d = summaries.measure, summaries.root
    x = measure.variable
    cost = loss.expr(x, d)
    is_bowl = loss.convex or estimators.rises_away(cost, measure, d, summaries.facts)
    median = summaries.known("median") if is_bowl and estimators.is_even(cost, x, d) else None
    if median is None or not estimators.is_symmetric(measure, median.expr):
        return None
    sentence = (
        "The loss is even and convex, and the posterior is symmetric"
        if loss.convex
        else "The loss is even and grows with the error, and the posterior is symmetric with one peak"
    )
    reasoning = step("estimator", f"{sentence}, so the best decision is its centre.")
    return Decision(median, reasoning, certain=loss.convex or _is_mild(loss, x, d))


def _solved(equation: Decision, summaries: Summaries) -> Decision:
    """The root in place of the equation, if it is found. It has yet to be checked."""
    root = estimators.only_root(equation.result.expr.lhs, summaries.root, summaries.facts)
    if root is None:
        return equation
    return equation._replace(result=summaries.closed(root, equation.result.conditions), certain=False)


def _weighted_quantile(cost: Expr, summaries: Summaries, given: tuple[Expr, ...]) -> Decision | None:
    """A weight on a loss made of two straight lines joins the density."""
    measure, d = summaries.measure, summaries.root
    x, inside = measure.variable, summaries.facts.given(*interior(measure))
    cost = cost.replace(Abs, lambda error: Abs(together(error)))
    weight, lines = cost.as_independent(d, as_Add=False)
    level = (
        estimators.quantile_level(lines, x, d, inside) if weight.has(x) and inside.positive(weight) else None
    )
    tilted = replace(summaries, measure=measure.weighted(log_of(weight)), normalised=False) if level else None
    if tilted is None or (result := tilted.quantile(level)).kind != "closed":
        return None
    sentence = "The loss's weight joins the density, and the best decision is that law's quantile at {level}:"
    line = chain(steps.applied("g", x), "propto", steps.product(weight, steps.density(x, given)))
    return Decision(result, step("estimator", sentence, line, level=level))


def least_loss(loss: BaseLoss, estimate: Expr, summaries: Summaries) -> Result | None:
    """The posterior expected loss of the Bayes estimate, if it is closed."""
    measure, d = summaries.measure, summaries.root
    x = measure.variable
    cost = loss.expr(x, d)
    if isinstance(loss, Squared):
        result = summaries.var()
    elif summaries.within(d) and estimators.quantile_level(cost, x, d, summaries.facts) is not None:
        # A quantile lies inside the support, and the expected slope there is zero.
        inside = summaries.assuming(*summaries.within(d)).expect(cost - d * loss.slope(x, d))
        expr, *conditions = (each.xreplace({d: estimate}) for each in (inside.expr, *inside.conditions))
        result = summaries.closed(expr, tuple(conditions))
    else:
        result = summaries.expect(loss.expr(x, estimate))
    if result.kind != "closed" or result.expr in (S.Infinity, S.NaN):
        return None
    finite = where_finite(result.expr)
    return Result(finite.expr, result.conditions + finite.conditions)


def _is_mild(loss: BaseLoss, x: Symbol, d: Symbol) -> bool:
    """Whether the loss has no pole and grows like a power, so that a log-concave law gives it a mean."""
    slope = loss.slope(x, d)
    slow = all(isinstance(each, Abs | sign | tanh | atan | log) for each in slope.atoms(Function))
    powers = all(not each.exp.has(x) for each in slope.atoms(Pow))
    return slow and powers and bool(loss.expr(x, x).is_finite)


def _where_upward(vertex: Result, curvature: Result, loss: BaseLoss, summaries: Summaries) -> Result:
    """The vertex of a parabola is its minimum only if it opens upward."""
    upward = summaries.facts.given(*curvature.conditions).decide(curvature.expr > 0)
    if upward is S.false:
        raise UndefinedError(f"no decision is best under {loss}: the expected loss falls for ever.")
    further = (*vertex.conditions, *curvature.conditions, upward)
    return vertex._replace(conditions=tuple(each for each in further if each is not S.true))


def stationary_decision(loss: BaseLoss, summaries: Summaries, given: tuple[Expr, ...]) -> Decision:
    """The equation that the decision solves."""
    x, d = summaries.measure.variable, summaries.root
    slope = summaries.expect(loss.slope(x, d))
    result = Result(Eq(slope.expr, 0, evaluate=False), slope.conditions, d)
    return Decision(result, _reasoning(loss, Questions(x, given), d, None))


def _answered(rule: Expr, questions: Questions, summaries: Summaries) -> Result:
    answers = {
        term: getattr(summaries, name)(*arguments) for term, (name, arguments) in questions.asked.items()
    }
    if rule in answers:
        return answers[rule]
    conditions = tuple(condition for answer in answers.values() for condition in answer.conditions)
    return summaries.closed(
        rule.xreplace({term: answer.expr for term, answer in answers.items()}), conditions
    )


def _reasoning(loss: BaseLoss, questions: Questions, d: Symbol, rule: Expr | None) -> Step:
    """The slope of the expected loss, set to zero."""
    x, given = questions.variable, questions.given
    risk = steps.expectation(steps.applied("L", x, d), given)
    asked = dict(questions.asked.values()) if rule in questions.asked else {}
    if "mode" in asked:
        sentence = "Only an exact hit costs nothing, so the best decision is the most probable value."
        return step("estimator", sentence)
    derivative = Derivative(risk, d, evaluate=False)
    if "quantile" in asked:
        below = steps.probability(x <= d, given)
        sentence = "The slope of the expected loss rises with the posterior mass below {d}, and is zero where"
        return step("estimator", sentence, chain(below, "=", asked["quantile"][0]), d=d)
    line = chain(derivative, "=", steps.expectation(loss.slope(x, d), given), "=", 0)
    if loss.convex:
        return step(
            "estimator",
            "The expected loss is convex in {d}, so it is least where its slope is zero:",
            line,
            d=d,
        )
    return step("estimator", "At an interior minimum, the slope of the expected loss is zero:", line)


def _window(width: Expr, summaries: Summaries, given: tuple[Expr, ...]) -> Decision:
    measure, d = summaries.measure, summaries.root
    x = measure.variable
    inside = steps.probability((x >= d - width) & (x <= d + width), given)
    if measure.is_summed:
        result = Result(Eq(d, steps.extremum("argmax", inside, d), evaluate=False), root=d)
        return Decision(result, step("estimator", "The best window holds the most posterior mass."))
    sentence = "The best window holds the most mass. Unless it touches a limit, its ends are equally high:"
    ends = chain(steps.density(d + width, given), "=", steps.density(d - width, given))
    reasoning = step("estimator", sentence, ends)
    median = summaries.known("median")
    if median and estimators.is_symmetric_peak(measure, median.expr, summaries.facts):
        return Decision(median, reasoning)
    if (centre := estimators.best_window(measure, width, d, summaries.facts)) is not None:
        return Decision(summaries.closed(centre), reasoning)
    right, left = (
        Piecewise(
            (
                exponential(measure.log_density).xreplace({x: end}),
                (end > measure.lower) & (end < measure.upper),
            ),
            (0, True),
        )
        for end in (d + width, d - width)
    )
    return Decision(Result(Eq(right, left, evaluate=False), root=d), reasoning)
