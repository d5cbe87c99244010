"""Bayes estimates and expected losses, as numbers."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, Symbol, exp

from bayeskit.derive.estimators import Questions
from bayeskit.derive.pieces import first_switch
from bayeskit.derive.risk import DECISION
from bayeskit.errors import DataError, UndefinedError
from bayeskit.evaluate.batch import PART, by_parts
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.expected_loss import ExpectedLoss
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.evaluate.search import global_minimum
from bayeskit.evaluate.values import as_number

if TYPE_CHECKING:
    from bayeskit.evaluate.posterior import Posterior

_SEARCHED_ROWS = PART // 256


def expected_loss(post: "Posterior", loss: Any, decision: Any, values: Mapping[str, Any]) -> Any:
    """The posterior mean of a loss. ``values`` holds the loss's own symbols."""
    decision = as_numbers("the decision", decision)
    if post.options.on_error == "raise" and not np.isfinite(decision).all():
        raise DataError("the decision must be a finite number.")
    risk = ExpectedLoss.of(post, loss, values)
    if math.prod(risk.shape) <= PART or np.shape(decision) not in ((), risk.shape):
        return post.values.mask(as_number(risk.mean_of(risk.cost, decision, post)))

    def work(rows: Any) -> Any:
        part = risk.rows(rows)
        return part.mean_of(part.cost, np.broadcast_to(decision, risk.shape).flat[rows], part.post)

    return by_parts(work, post.values, risk.shape)


def estimate(post: "Posterior", loss: Any, values: Mapping[str, Any]) -> Any:
    """The decision with the least expected loss. ``values`` holds the loss's own symbols."""
    risk = ExpectedLoss.of(post, loss, values)
    size = math.prod(risk.shape)
    if size <= _SEARCHED_ROWS or size <= (most := _rows_at_once(risk)):
        return _best(risk)
    return by_parts(lambda rows: _best(risk.rows(rows)), post.values, risk.shape, most)


def _rows_at_once(risk: ExpectedLoss) -> int:
    """A search holds the slope at a few hundred decisions in each row, or at a few if the loss is convex."""
    if risk.loss.minimiser(Questions(risk.theta, ())) is not None:
        return PART
    return PART // 8 if risk.loss.convex else _SEARCHED_ROWS


def _best(risk: ExpectedLoss) -> Any:
    best = _from_summaries(risk)
    best = _from_parabola(risk) if best is None else best
    best = global_minimum(risk) if best is None else best
    # Log odds are rightly infinite for a label that is certain.
    failed = np.isnan(best) if risk.loss.labels else ~np.isfinite(best)
    if failed.any() and risk.post.options.on_error == "raise":
        place = f"at index {list(first(failed))}: " if np.ndim(failed) else ""
        raise UndefinedError(
            f"{place}no decision is best under {risk.loss}: the expected loss is infinite, "
            "or it has no single minimum as the decision goes to an end of its range."
        )
    return as_number(np.where(failed, np.nan, best) + np.zeros(risk.shape))


def _from_summaries(risk: ExpectedLoss) -> Any:
    """The estimate, if the loss knows it as a formula in the posterior's summaries."""
    questions = Questions(risk.theta, ())
    if (rule := risk.loss.minimiser(questions)) is None:
        return None
    symbols = {term: Symbol(f"answer {k}", real=True) for k, term in enumerate(questions.asked)}
    answers = {symbols[term].name: _answer(risk, *question) for term, question in questions.asked.items()}
    return risk.value(rule.xreplace(symbols), answers)


def _answer(risk: ExpectedLoss, question: str, arguments: tuple[Expr, ...]) -> Any:
    if question == "expect":
        return risk.post.mean()
    numbers = map(risk.value, arguments)
    if question == "log_mgf":
        return _log_mgf(risk, arguments[0])
    return getattr(risk.post, "log_pdf" if question == "log_mass" else question)(*numbers)


def _log_mgf(risk: ExpectedLoss, t: Expr) -> Any:
    """log E[exp(t theta)], about the median, so that neither a small t nor a far posterior loses digits."""
    median, tilt = risk.post.median(), t * (risk.theta - DECISION)
    found = np.log1p(risk.mean_of(exp(tilt) - 1, median, risk.lenient))
    if not np.isfinite(found).all():
        # The mean may only have overflowed. The tilted posterior's total is held as a logarithm.
        found = np.where(np.isfinite(found), found, risk.log_mean_exp(tilt, median))
    return found + risk.value(t) * median


def _from_parabola(risk: ExpectedLoss) -> Any:
    """The estimate, if the loss is quadratic in the decision: one step of Newton's method is then exact."""
    if first_switch(risk.cost, DECISION) is not None or not risk.cost.is_polynomial(DECISION):
        return None
    if (curvature := risk.derivative.diff(DECISION)).has(DECISION):
        return None
    start = risk.post.median()
    bend = risk.mean_of(curvature, start, risk.post)
    slope = risk.mean_of(risk.derivative, start, risk.lenient if np.isposinf(bend).any() else risk.post)
    with np.errstate(all="ignore"):
        best = np.where(np.isfinite(bend) & (bend > 0), start - slope / bend, np.nan)
    # A weight with a pole at an end of the support can leave that end as the one decision of finite loss.
    for end in (risk.post.quantile(0), risk.post.quantile(1)) if np.isposinf(bend).any() else ():
        best = np.where(np.isposinf(bend) & np.isfinite(risk(end)), end, best)
    return best
