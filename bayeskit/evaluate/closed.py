"""The route by closed forms. Rows where a formula loses its digits, or does not hold, go to another route."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sympy import And, Basic, Dummy, Expr, Mul, Piecewise, Pow, S, oo

from bayeskit.derive.expectation import expectation
from bayeskit.derive.recognise import Match
from bayeskit.errors import ModelError
from bayeskit.evaluate.answers import ULP, Answer, Route
from bayeskit.evaluate.batch import Batch, Floats, Rows, among, count
from bayeskit.evaluate.expression import Evaluator, evaluator, missing
from bayeskit.symbolic.measure import Measure

_ROUTE = "closed form"
_POINT = Dummy("the point", real=True)
_DERIVED_FROM = 2048  # rows, whose quadrature takes about as long as deriving a mean does
_FEW_ULP = 16 * ULP
_DEEPEST_LEVEL = 1e-15  # SciPy's inverse functions are not relied on further out


@lru_cache(maxsize=1024)
def _compiled(match: Match, rtol: float, question: str, *arguments: Expr) -> Evaluator | None:
    """A formula of the law, with NaN wherever it misses the tolerance, or the law is not the posterior."""
    law = match.law
    if question == "log_total":
        expr = match.log_total + arguments[0]
    elif question == "log_pdf":
        is_plain = not law.measure(_POINT).atoms
        expr = Piecewise((law.log_pdf(_POINT), law.contains(_POINT)), (-oo, True)) if is_plain else None
    else:
        expr = getattr(law, question)(*arguments)
    if expr is None:
        return None
    expr = _where(expr, match.conditions)
    if question in ("var", "cdf_anywhere", "sf_anywhere", "log_pdf"):
        return evaluator(expr, float(question == "log_pdf"), rtol)
    # The others must be right to a few ulp, or to the tolerance of one unit: for a place, of the spread.
    variance = S.One if question == "log_total" else law.var()
    unit = S.Zero if variance is None else Pow(variance, S.Half, evaluate=False)
    return evaluator(expr, Mul(rtol / _FEW_ULP, unit, evaluate=False), _FEW_ULP)


@lru_cache(maxsize=256)
def _mean_of(function: Expr, measure: Measure, assumed: tuple[Basic, ...], rtol: float) -> Evaluator | None:
    found = expectation(function, measure, assumed)
    return found and evaluator(_where(found.expr, found.conditions), 0.0, rtol)


def _where(expr: Expr, conditions: tuple[Basic, ...]) -> Expr:
    return Piecewise((expr, And(*conditions)), (S.NaN, True), evaluate=False) if conditions else expr


class ClosedForm(Route):
    """Numbers from the formulas of a recognised law.

    Parameters
    ----------
    assumed
        What the values are known to meet.
    numeric
        Makes the route that takes the other rows.
    only
        Whether to refuse a question that the law has no formula for.
    """

    chunk = 1 << 16

    def __init__(
        self,
        measure: Measure,
        values: Mapping[str, Any],
        shape: tuple[int, ...],
        rtol: float,
        match: Match,
        assumed: tuple[Basic, ...],
        numeric: Callable[..., Route],
        only: bool,
    ) -> None:
        super().__init__(measure, values, shape, rtol)
        self._match, self._assumed, self._make_numeric, self._only = match, assumed, numeric, only

    @cached_property
    def _numeric(self) -> Route:
        return self._make_numeric(self.measure, self.values, self.shape, self.rtol)

    def given(self, values: Mapping[str, Any], shape: tuple[int, ...]) -> "ClosedForm":
        own = self._match, self._assumed, self._make_numeric, self._only
        return ClosedForm(self.measure, values, shape, self.rtol, *own)

    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        return self._mended(self._evaluated(rows, "log_total", offset), "log_total", rows, offset)

    def mean(self, rows: Rows) -> Answer:
        return self._mended(self._evaluated(rows, "mean"), "mean", rows)

    def var(self, rows: Rows) -> Answer:
        return self._mended(self._evaluated(rows, "var"), "var", rows)

    def mode(self, rows: Rows) -> Answer:
        return self._mended(self._evaluated(rows, "mode"), "mode", rows)

    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        least, most = (levels.item(),) * 2 if levels.size == 1 else (levels.min(), levels.max())
        if least == most == 0.5 and levels.shape[1] == 1:
            answer = self._evaluated(rows, "median")
        else:
            answer = self._evaluated(rows, "upper_quantile" if upper else "quantile", _POINT, at=levels)
        if not _DEEPEST_LEVEL <= least <= most < 1:
            answer.value[~((levels >= _DEEPEST_LEVEL) & (levels < 1))] = np.nan
        return self._mended(answer, "quantile", rows, levels, upper)

    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        answer = self._evaluated(rows, "sf_anywhere" if upper else "cdf_anywhere", _POINT, at=points)
        return self._mended(answer, "tail", rows, points, upper)

    def log_pdf(self, rows: Rows, points: Floats) -> Answer:
        return self._mended(self._evaluated(rows, "log_pdf", at=points), "log_pdf", rows, points)

    def expect(self, rows: Rows, function: Expr) -> Answer:
        is_worth_deriving = math.prod(self.shape) >= _DERIVED_FROM
        compiled = _mean_of(function, self.measure, self._assumed, self.rtol) if is_worth_deriving else None
        if compiled is None:
            return self._numeric.expect(rows, function)
        return self._mended(self._answer(compiled, rows), "expect", rows, function)

    def draws(self, size: int, rng: np.random.Generator) -> Floats | None:
        """Draws from the law's own sampler, if it has one and is the posterior in every row."""

        def numbers(expr: Any) -> Any:
            return evaluator(S(expr))(self.values)

        if not np.all(numbers(And(*self._match.conditions)) == 1):
            return None
        try:
            draws = self._match.law.draw(rng, (size, *self.shape), numbers)
        except ValueError:  # NumPy refuses extreme parameters.
            return None
        return None if draws is None else np.asarray(draws, float)

    def outline(self, row: int) -> Floats:
        return self._numeric.outline(row)

    def _evaluated(self, rows: Rows, question: str, *arguments: Expr, at: Floats | None = None) -> Answer:
        compiled = _compiled(self._match, self.rtol, question, *arguments)
        if compiled is None and self._only:
            raise ModelError(f'{self._match.law} has no closed form for {question}. Use route="auto".')
        return self._answer(compiled, rows, at)

    def _answer(self, compiled: Evaluator | None, rows: Rows, at: Floats | None = None) -> Answer:
        shape = (count(rows), 1) if at is None else at.shape
        if compiled is None:
            return Answer(np.full(shape, np.nan), np.full(shape, np.nan), _ROUTE)
        batch = Batch(self.values, compiled.names - {_POINT.name}, compiled.series, self.shape)
        if at is not None:
            batch, rows = batch.at(rows, _POINT.name, at), slice(0, at.size)
        found = compiled.vouched(batch, rows).reshape(2, *shape)
        return Answer(found[0], found[1], _ROUTE)

    def _mended(self, answer: Answer, question: str, rows: Rows, *arguments: Any) -> Answer:
        if not len(gaps := missing(answer.value.ravel())):
            return answer
        again = np.unique(gaps // answer.value.shape[1])
        picked = (each[again] if isinstance(each, np.ndarray) else each for each in arguments)
        return answer.put(again, getattr(self._numeric, question)(among(rows, again), *picked))
