"""The numeric marginal of one unknown among several, with the whole interface of a one-unknown posterior."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, S, Symbol

from bayeskit.derive.support import limit_of
from bayeskit.errors import ConvergenceError, UndefinedError
from bayeskit.evaluate.answers import Answer, Route
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.batch import Floats, Rows, indices
from bayeskit.evaluate.posterior import LaplaceApproximation, Posterior
from bayeskit.evaluate.several.density import Density
from bayeskit.evaluate.several.importance import Estimate
from bayeskit.evaluate.several.profiles import profile
from bayeskit.evaluate.several.quadrature import event_of
from bayeskit.evaluate.several.rows import Densities
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values, as_number
from bayeskit.kernels.report import Status

if TYPE_CHECKING:
    from bayeskit.evaluate.several.interface import JointPosterior


class Integrated(Route):
    """The route of a marginal with no formula. ``values`` may have more rows than the problems."""

    values: Values

    def __init__(self, problems: Densities, x: Symbol, values: Values) -> None:
        # The measure shows only the support: there is no formula for the density.
        measure = problems.integrand.space(x).weighted(S.NaN)
        super().__init__(measure, values, values.shape, problems.settings.rtol)
        self.problems, self.x = problems, x

    def given(self, values: Mapping[str, Any], shape: tuple[int, ...]) -> "Integrated":
        assert isinstance(values, Values)
        problems, own = self.problems, self.problems.values.shape
        if len(shape) < len(own):
            problems = Densities(problems.integrand, values, problems.settings)
        return Integrated(problems, self.x, replace(values, shape=shape))

    def _each(self, rows: Rows, question: Callable[[Density, int, Values], Any], width: int = 1) -> Answer:
        """Ask each row, giving its position among these rows and its own values."""
        own = self.problems.values.shape
        value, error = np.empty((2, len(indices(rows)), width))
        answer = Answer(value, error, self.problems.route)
        for position, flat in enumerate(indices(rows)):
            index = np.unravel_index(flat, self.shape)
            problem = tuple(
                int(k) if n > 1 else 0 for k, n in zip(index[len(index) - len(own) :], own, strict=True)
            )
            values = self.values.row(index) if index else self.values
            found = self.problems.ask(problem, lambda row: _or_undefined(question, row, position, values))  # noqa: B023
            answer.value[position], answer.error[position] = (
                found if isinstance(found, tuple) else (np.nan, np.nan)
            )
            answer.refuse((np.arange(len(answer.value)) == position) & (found is None), Status.UNDEFINED)
        return answer

    def log_total(self, rows: Rows, offset: Expr) -> Answer:
        return self._each(rows, lambda row, *_: row.log_total())

    def mean(self, rows: Rows) -> Answer:
        return self._each(rows, lambda row, *_: row.mean(self.x))

    def var(self, rows: Rows) -> Answer:
        return self._each(rows, lambda row, *_: row.var(self.x))

    def mode(self, rows: Rows) -> Answer:
        return self._each(rows, lambda row, *_: profile(row, self.x).mode())

    def quantile(self, rows: Rows, levels: Floats, upper: bool) -> Answer:
        return self._each(
            rows, lambda row, k, _: profile(row, self.x).quantile(levels[k], upper), levels.shape[1]
        )

    def draws(self, rows: Rows, levels: Floats) -> Answer:
        """Quantiles whose levels need only be right to a small absolute error."""
        return self._each(rows, lambda row, k, _: (profile(row, self.x).draws(levels[k]), 0), levels.shape[1])

    def tail(self, rows: Rows, points: Floats, upper: bool) -> Answer:
        return self._each(
            rows, lambda row, k, _: profile(row, self.x).tail(points[k], upper), points.shape[1]
        )

    def log_pdf(self, rows: Rows, points: Floats) -> Answer:
        return self._each(rows, lambda row, k, _: profile(row, self.x).log_pdf(points[k]), points.shape[1])

    def expect(self, rows: Rows, function: Expr) -> Answer:
        event = event_of(function)
        limit = None if event is None or self.measure.is_summed else limit_of(event, self.x)

        def mean(row: Density, _: int, values: Values) -> Estimate:
            if limit:
                return profile(row, self.x).tail(np.array([elementwise(limit[0])(values)], float), limit[1])
            return row.average(function, values.known, 0.0, self.x)

        return self._each(rows, mean)

    def outline(self, row: int) -> Floats:
        return self.problems.ask(
            tuple(map(int, np.unravel_index(row, self.shape))), lambda each: profile(each, self.x).outline()
        )


def _or_undefined(question: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return question(*arguments)
    except UndefinedError:
        return None


class Marginal(Posterior):
    """One unknown's posterior, as ``post["mu"]`` gives it. Its evidence is that of the whole model."""

    def __init__(self, *arguments: Any, whole: "JointPosterior | None" = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._whole = whole

    def _log_normalizer(self, errors: bool = True) -> Entry:
        return self._whole.log_normalizer_entry() if self._whole else super()._log_normalizer(errors)

    def _log_evidence(self, errors: bool = True) -> Entry:
        return self._whole.log_evidence_entry() if self._whole else super()._log_evidence(errors)

    def central_entries(self) -> dict[str, Entry]:
        """The part of :meth:`summary` that is shown for each of several unknowns."""
        route = self._route
        variance = self._entry("the variance", route.var)
        std = variance.value**0.5
        return {
            "mean": self._entry("the mean", route.mean),
            "std": Entry(std, variance.error / (2 * std + 1e-300), variance.route),
            "median": self._entry("the median", route.quantile, 0.5, False),
            "2.5%": self._entry("a quantile", route.quantile, 0.025, False),
            "97.5%": self._entry("a quantile", route.quantile, 0.025, True),
        }

    def _ask(self, what: str, question: Callable[..., Answer], *arguments: Any, **keywords: Any) -> Entry:
        entry = super()._ask(what, question, *arguments, **keywords)
        # A search for a decision tries points so far out that some fail, and needs the density at the rest.
        is_strict = question == self._route.log_pdf and self.options.on_error == "raise"
        if is_strict and np.isnan(entry.value).any():
            raise ConvergenceError(f"the density of {self.measure.variable} cannot be integrated so far out.")
        return entry

    def _mean_of(self, function: Expr, rows: Rows) -> Answer:
        # Tails and moments cost as much here as the mean itself, and may be refused where it is not.
        if isinstance(self._route, Integrated):
            return self._route.expect(rows, function)
        return super()._mean_of(function, rows)

    def _draws(self, rows: Rows, levels: Floats) -> Answer:
        if isinstance(self._route, Integrated):
            return self._route.draws(rows, levels)
        return super()._draws(rows, levels)

    def hdi(self, mass: float = 0.95, /) -> Any:
        route = self._route
        if not isinstance(route, Integrated) or not route.problems.route.startswith("sampled"):
            return super().hdi(mass)
        self.interval(mass)
        ends = route.problems.each(lambda row: profile(row, route.x).shortest(mass), (2,))
        regions = np.empty(self.shape, object)
        for index in np.ndindex(self.shape):
            regions[index] = [tuple(map(float, ends[index]))]
        return regions if self.shape else regions.item()

    def laplace(self) -> LaplaceApproximation:
        if not isinstance(self._route, Integrated):
            return super().laplace()
        # Second differences at two steps, which agree only at a smooth peak, and Richardson's extrapolation.
        mode, step = self.mode(), (self.quantile(0.75) - self.quantile(0.25)) / 50
        logs = [self.log_pdf(mode + k * step) for k in (-2, -1, 0, 1, 2)]
        near, far = ((2 * logs[2] - logs[2 - k] - logs[2 + k]) / (k * step) ** 2 for k in (1, 2))
        smooth = np.isfinite(far) & (np.abs(near - far) < 0.02 * np.asarray(near))
        if self.options.on_error == "raise" and not smooth.all():
            raise UndefinedError(
                f"there is no Laplace approximation: the mode of {self._route.x} is not a smooth peak."
            )
        return LaplaceApproximation(mode, as_number(np.where(smooth, 3 / (4 * near - far), np.nan)))
