"""The steps from a law to one of its summaries or estimators, recorded as data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite

from sympy import Add, Derivative, Expr, Float, Symbol, log

from bayeskit.derive.narrative import normaliser_names, stated, with_products
from bayeskit.derive.pieces import first_switch
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.losses import BaseLoss
from bayeskit.symbolic import steps
from bayeskit.symbolic.solving import coefficients
from bayeskit.symbolic.steps import Chain, Step, chain, step
from bayeskit.symbolic.tidy import tidy

_DIGITS = 6


def result_step(
    summaries: Summaries, subject: str, result: Result, *labels: Expr | None, key: str = "result"
) -> Step:
    """The result, with any conditions that the law's own step has not stated."""
    said = tuple(map(tidy, summaries.match.conditions)) if summaries.match else ()
    conditions = stated(condition for condition in result.conditions if condition not in said)
    expr = with_products(
        (result.expr.lhs if result.root else result.expr).xreplace(normaliser_names(summaries))
    )
    if result.root is None:
        terms = [term for label in labels if label is not None for term in (label, "=")]
        sentence = "The {subject} is" if result.kind == "closed" else "With no closed form, the {subject} is"
        return step(key, sentence, chain(*terms, expr), conditions=conditions, subject=subject)
    is_peak = not result.expr.has(steps.Form) and subject.endswith(("mode", "likelihood estimate"))
    value = "at a limit of the support, or the best value" if is_peak else "the value"
    sentence = f"With no closed form, the {{subject}} is {value} of {{root}} at which"
    line = chain(expr, "=", result.expr.rhs)
    return step(key, sentence, line, conditions=conditions, subject=subject, root=result.root)


def working_for(
    question: str, arguments: tuple[Expr, ...], summaries: Summaries, given: tuple[Expr, ...]
) -> Iterator[Step]:
    """The line from which a closed quantile or mode is read."""
    measure, d = summaries.measure, summaries.root
    x = measure.variable
    if measure.is_summed or not measure.has_density:
        return
    if question == "quantile":
        cdf = summaries.assuming(d > measure.lower, d < measure.upper).cdf(d).expr
        line = chain(steps.probability(x <= d, given), "=", cdf, "=", arguments[0])
        yield step("estimator", "Solve for {d} in", line, brief=False, d=d)
    if question == "mode":
        yield slope_step("log-density", steps.density(x, given), measure.log_density, x)


def slope_step(words: str, density: Expr, log_density: Expr, x: Symbol) -> Step:
    """The slope of a log, term by term."""
    terms = [tidy(c * part.diff(x)) for part, c in coefficients(log_density, x).items() if part != 1]
    whole = tidy(log_density.diff(x))
    slope = whole if len(terms) < 2 or log_density.is_polynomial(x) else Add(*terms)
    line = chain(Derivative(log(density), x, evaluate=False), "=", slope)
    places = ", at a kink" if first_switch(log_density, x) is not None else ""
    sentence = f"The {{words}} is highest where its slope is zero{places} or at a limit of the support:"
    return step("estimator", sentence, line, brief=False, words=words)


def loss_step(loss: BaseLoss, x: Symbol, d: Symbol, given: tuple[Expr, ...]) -> Step:
    """What a Bayes estimator minimises."""
    cost = steps.applied("L", x, d)
    least = chain(steps.hat(x), "=", steps.extremum("argmin", steps.expectation(cost, given), d))
    sentence = "The Bayes estimator has the least expected loss:"
    return step("loss", sentence, chain(cost, "=", loss.expr(x, d)), least, blankable=False)


def with_number(working: Sequence[Step], value: float, root: Symbol | None) -> tuple[Step, ...]:
    """The steps, with the value of a formula that has no symbols added to its result."""
    places = [
        k for k, each in enumerate(working) if each.key in ("result", "risk", "evidence") and each.lines
    ]
    if not places or not isfinite(value) or value == 0:
        return tuple(working)
    last, number = working[places[-1]], Float(f"{value:.{_DIGITS}g}", _DIGITS)
    line = last.lines[-1]
    if root is not None:
        lines = (*last.lines, chain(root, "approx", number))
    else:
        lines = (*last.lines[:-1], Chain((*line.terms, number), (*line.relations, "approx"), line.where))
    return (*working[: places[-1]], replace(last, lines=lines), *working[places[-1] + 1 :])
