"""The route by closed forms. Rows where a formula loses its digits, or does not hold, go to another route."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sympy import And, Dummy, Expr, Piecewise, S

from bayeskit.derive.recognise import Match
from bayeskit.errors import ModelError
from bayeskit.evaluate.answers import ULP, Answer, Route
from bayeskit.evaluate.batch import Floats, Rows, among, count
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.quadrature import Source
from bayeskit.symbolic.measure import Measure

ROUTE = "closed form"
_POINT = Dummy("the point", real=True)
_DEEPEST_LEVEL = 1e-15  # SciPy's inverse functions are not relied on further out


class Forms:
    """A law's formulas, each NaN wherever the law is not the posterior."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self.of = lru_cache(None)(self._of)

    def _of(self, question: str, *arguments: Expr) -> Expr | None:
        law = self._match.law
        if question == "log_total":
            expr = self._match.log_total + arguments[0]
        elif question == "log_pdf":
            is_plain = not law.measure(_POINT).atoms and law.measure(_POINT).has_density
            expr = (
                Piecewise((law.log_pdf(_POINT), law.contains(_POINT)), (-S.Infinity, True))
                if is_plain
                else None
            )
        else:
            expr = getattr(law, question)(*arguments)
        if expr is None or not self._match.conditions:
            return expr
        return Piecewise((expr, And(*self._match.conditions)), (S.NaN, True), evaluate=False)


forms_of = lru_cache(maxsize=256)(Forms)


class ClosedForm(Source):
    """Numbers from the formulas of a recognised law.

    Parameters
    ----------
    numeric
        Makes the route that takes the other rows.
    only
        Whether to refuse a question that the law has no formula for.
    """

    def __init__(
        self,
        measure: Measure,
        values: Mapping[str, Any],
        shape: tuple[int, ...],
        rtol: float,
        match: Match,
        numeric: Callable[..., Route],
        only: bool,
    ) -> None:
        super().__init__(measure, values, shape, rtol)
        self._match, self._forms, self._make_numeric, self._only = match, forms_of(match), numeric, only

    @cached_property
    def _numeric(self) -> Route:
        return self._make_numeric(self.measure, self.values, self.shape, self.rtol)

    def given(self, values: Mapping[str, Any], shape: tuple[int, ...]) -> "ClosedForm":
        return ClosedForm(self.measure, values, shape, self.rtol, self._match, self._make_numeric, self._only)

    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        answer = self._evaluated("log_total", (offset,), rows)
        return self._mended(
            answer, answer.error <= self.rtol + 16 * ULP * abs(answer.value), "log_total", rows, offset
        )

    def mean(self, rows: Rows) -> Answer:
        answer = self._evaluated("mean", (), rows)
        return self._mended(answer, self._is_placed(answer, rows), "mean", rows)

    def var(self, rows: Rows) -> Answer:
        answer = self._evaluated("var", (), rows)
        return self._mended(answer, answer.error <= self.rtol * answer.value, "var", rows)

    def mode(self, rows: Rows) -> Answer:
        answer = self._evaluated("mode", (), rows)
        return self._mended(answer, self._is_placed(answer, rows), "mode", rows)

    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        least, most = (levels.item(),) * 2 if levels.size == 1 else (levels.min(), levels.max())
        if least == most == 0.5 and levels.shape[1] == 1 and self._forms.of("median") is not None:
            answer = self._evaluated("median", (), rows)
        else:
            answer = self._evaluated("upper_quantile" if upper else "quantile", (_POINT,), rows, levels)
        sound = self._is_placed(answer, rows)
        if not _DEEPEST_LEVEL <= least <= most < 1:
            sound &= (levels >= _DEEPEST_LEVEL) & (levels < 1)
        return self._mended(answer, sound, "quantile", rows, levels, upper)

    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        answer = self._evaluated("sf_anywhere" if upper else "cdf_anywhere", (_POINT,), rows, points)
        return self._mended(
            answer, answer.error <= self.rtol * answer.value + 1e-300, "tail", rows, points, upper
        )

    def log_pdf(self, rows: Rows, points: Floats) -> Answer:
        answer = self._evaluated("log_pdf", (), rows, points)
        sound = answer.error <= self.rtol * np.maximum(1, np.abs(answer.value))
        return self._mended(answer, sound, "log_pdf", rows, points)

    def expect(self, rows: Rows, function: Expr) -> Answer:
        return self._numeric.expect(rows, function)

    def outline(self, row: int) -> Floats:
        return self._numeric.outline(row)

    def _evaluated(
        self, question: str, arguments: tuple[Expr, ...], rows: Rows, at: Floats | None = None
    ) -> Answer:
        expr, shape = self._forms.of(question, *arguments), (count(rows), 1) if at is None else at.shape
        if expr is None:
            if self._only:
                raise ModelError(f'{self._match.law} has no closed form for {question}. Use route="auto".')
            return Answer(np.full(shape, np.nan), np.full(shape, np.nan), ROUTE)
        batch = self.batch(expr, without=_POINT.name)
        if at is not None:
            batch, rows = batch.at(rows, _POINT.name, at), slice(0, at.size)
        value, error = evaluator(expr).bounded(batch, rows).reshape(2, *shape)
        return Answer(value, error, ROUTE)

    def _is_placed(self, answer: Answer, rows: Rows) -> Any:
        """Whether some values of the unknown are right to a few ulp, or to the tolerance of its spread."""
        size = np.abs(answer.value)
        sound = answer.error <= 16 * ULP * size
        if sound.all() or self._forms.of("var") is None:
            return sound
        variance = self._evaluated("var", (), rows)
        spread = np.where(variance.value == np.inf, size / 1e3, np.sqrt(variance.value - variance.error))
        return sound | (answer.error <= self.rtol * spread)

    def _mended(self, answer: Answer, sound: Any, question: str, rows: Rows, *arguments: Any) -> Answer:
        sound &= answer.error + 0 * np.sign(answer.value) < np.inf
        if sound.all():
            return answer
        again = np.flatnonzero(~sound.all(axis=1))
        picked = (each[again] if isinstance(each, np.ndarray) else each for each in arguments)
        return answer.put(again, getattr(self._numeric, question)(among(rows, again), *picked))
