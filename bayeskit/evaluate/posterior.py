"""The numeric posterior of one unknown."""

import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Expr, Indexed, S

from bayeskit.derive.recognise import Match
from bayeskit.errors import DataError, ImproperPosteriorError, ModelError, UndefinedError
from bayeskit.evaluate import decisions
from bayeskit.evaluate.answers import Answer, Route, joined, refusal
from bayeskit.evaluate.arguments import (
    as_levels,
    as_points,
    by_row,
    check_draws,
    function_of,
    indicator_of,
    own_values,
)
from bayeskit.evaluate.atoms import Atoms
from bayeskit.evaluate.batch import PART, Batch, Floats, Rows, by_parts, in_chunks, indices
from bayeskit.evaluate.closed import ClosedForm
from bayeskit.evaluate.containers import Layout, keeps_containers
from bayeskit.evaluate.expression import names_in
from bayeskit.evaluate.pointwise import curvature_at
from bayeskit.evaluate.quadrature import Quadrature
from bayeskit.evaluate.reductions import mean_of
from bayeskit.evaluate.summary import Entry, Summary
from bayeskit.evaluate.values import Values
from bayeskit.kernels.report import Status
from bayeskit.options import current
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse_tokens import canonical_name

_remembered = lru_cache(maxsize=1024)(operator.call)


class LaplaceApproximation(NamedTuple):
    """The normal law that has a posterior's mode and its curvature there."""

    mean: Any
    var: Any

    @property
    def std(self) -> Any:
        """The standard deviation."""
        return self.var**0.5


def numeric_route(measure: Measure, values: Mapping[str, Any], shape: tuple[int, ...], rtol: float) -> Route:
    """The route that needs no closed form."""
    return (Atoms if measure.atoms else Quadrature)(measure, values, shape, rtol)


class Posterior:
    """The posterior of one unknown, or a batch of them, as numbers. ``Model.posterior`` makes one.

    Each method gives a float, or an array of the batch's shape, against which its arguments broadcast.

    Examples
    --------
    >>> import bayeskit as bk
    >>> post = bk.Model("t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))").posterior(n=20, y=[3, 15])
    >>> post.mean().round(6)
    array([-1.576184,  1.03252 ])
    """

    def __init__(
        self,
        measure: Measure,
        values: Mapping[str, Any],
        match: Match | None = None,
        *,
        assumed: tuple[Basic, ...] = (),
        log_constant: Expr = S.Zero,
        priors: tuple[Measure, ...] = (),
        names: Mapping[str, Basic] | None = None,
        route: Route | None = None,
    ) -> None:
        self.measure, self.options = measure, current()
        self.values = values if isinstance(values, Values) else _plain_values(measure, values)
        self.shape = self.values.shape
        self._log_constant, self._priors, self._names = log_constant, priors, names
        source = (measure, self.values, self.shape, self.options.rtol)
        if route is None and match is not None:
            route = ClosedForm(*source, match, assumed, numeric_route, self.options.route == "closed")
        self._route = route or numeric_route(*source)

    def __repr__(self) -> str:
        batch = f", a batch of shape {self.shape}" if self.shape else ""
        return f"<Posterior of {self.measure.variable.name}{batch}>"

    def _repr_html_(self) -> str | None:
        return None if self.shape else self.summary()._repr_html_()

    def __getitem__(self, name: str) -> "Posterior":
        """The marginal of the only unknown, which is this posterior."""
        if canonical_name(name) != self.measure.variable.name:
            raise ModelError(f"there is no unknown {name}: the only one is {self.measure.variable.name}.")
        return self

    def mean(self) -> Any:
        """The mean: the estimate under squared loss. It may be infinite; if it is undefined, this raises."""
        return self._ask("the mean", self._route.mean).value

    def var(self) -> Any:
        """The variance."""
        return self._ask("the variance", self._route.var).value

    def std(self) -> Any:
        """The standard deviation."""
        return _overwritten(np.sqrt, self.var())

    def median(self) -> Any:
        """The median: the estimate under absolute loss."""
        return self._ask("the median", self._route.quantile, 0.5, False).value

    def mode(self) -> Any:
        """The global mode. A point mass beats any density, and of tied modes the smallest is given."""
        return self._ask("the mode", self._route.mode).value

    @keeps_containers
    def quantile(self, level: Any, /) -> Any:
        """The least value at which the cdf reaches the level."""
        return self._ask("a quantile", self._route.quantile, as_levels("the level", level), False).value

    @keeps_containers
    def upper_quantile(self, level: Any, /) -> Any:
        """The least value with at most this probability above it. Levels such as 1e-100 keep their digits."""
        return self._ask("a quantile", self._route.quantile, as_levels("the level", level), True).value

    @keeps_containers
    def interval(self, mass: Any = 0.95, /) -> tuple[Any, Any]:
        """The ends of the central interval that holds this mass."""
        tail = (1 - as_levels("the interval's mass", mass).astype(float)) / 2
        return self.quantile(tail), self.upper_quantile(tail)

    def hdi(self, mass: float = 0.95, /) -> Any:
        """The region of highest density that holds this mass, as a list of intervals ``(lower, upper)``.

        For a batch, an object array of such lists.
        """
        from bayeskit.evaluate.highest_density import regions_of

        if np.ndim(mass) or not 0 < as_levels("the region's mass", mass) < 1:
            raise DataError(f"the region's mass is {mass}, but it must be one number between 0 and 1.")
        regions = regions_of(self, self._route, mass)
        return regions if self.shape else regions.item()

    @keeps_containers
    def log_pdf(self, x: Any, /) -> Any:
        """The log of the density; for a discrete unknown, or at a point mass, the log of the probability."""
        return self._ask("the density", self._route.log_pdf, as_points(x)).value

    @keeps_containers
    def pdf(self, x: Any, /) -> Any:
        """The density; for a discrete unknown, or at a point mass, the probability."""
        return _overwritten(np.exp, self.log_pdf(x))

    @keeps_containers
    def cdf(self, x: Any, /) -> Any:
        """The probability of x or less."""
        return self._ask("the cdf", self._route.tail, as_points(x), False).value

    @keeps_containers
    def sf(self, x: Any, /) -> Any:
        """The probability of more than x, with all its digits however small it is."""
        return self._ask("the upper tail", self._route.tail, as_points(x), True).value

    @keeps_containers
    def probability(self, event: Any, /, **values: Any) -> Any:
        """The probability of an event such as ``"p > 0.5"``. Keywords give the event's own symbols."""
        chance = self._expect(self._read(indicator_of, event), values, "the probability")
        return _overwritten(np.minimum, chance, 1.0)

    @keeps_containers
    def expect(self, function: Any, /, **values: Any) -> Any:
        """The mean of a function such as ``"log(p)"``. Keywords give the function's own symbols."""
        return self._expect(self._read(function_of, function), values, "the mean of this function")

    @keeps_containers
    def estimate(self, loss: Any, /, **values: Any) -> Any:
        """The decision with the least expected loss. Keywords give the loss's own symbols."""
        return decisions.estimate(self, loss, values)

    @keeps_containers
    def expected_loss(self, loss: Any, decision: Any, /, **values: Any) -> Any:
        """The posterior mean of a decision's loss."""
        return decisions.expected_loss(self, loss, decision, values)

    def laplace(self) -> LaplaceApproximation:
        """The normal approximation at the mode, which must be a smooth peak inside the support."""
        mode = self.mode()
        if np.size(mode) <= PART:
            curvature = curvature_at(self.measure, self.values, mode)
        else:
            curvature = by_parts(
                lambda rows: curvature_at(self.measure, self.values.part(rows), mode.flat[rows]),
                self.values,
                self.shape,
            )
        if self.options.on_error == "raise" and (flat := np.flatnonzero(np.isnan(curvature))).size:
            raise UndefinedError(
                f"{self._place(flat[0])}there is no Laplace approximation: the mode of "
                f"{self.measure.variable}, {np.ravel(mode)[flat[0]]:g}, is not a smooth peak of a density "
                "inside its support."
            )
        return LaplaceApproximation(mode, _overwritten(np.reciprocal, curvature))

    def sample(self, size: int, rng: Any = None, /) -> Any:
        """Independent draws, along a new first axis. `rng` is a NumPy generator or a seed."""
        check_draws(size)
        rng = np.random.default_rng(rng)
        if isinstance(self._route, ClosedForm) and (draws := self._route.draws(size, rng)) is not None:
            return self.values.mask(draws)
        levels = rng.random((size, *self.shape)) + 2.0**-54
        return self._ask("a draw", self._draws, np.minimum(levels, 1 - 2.0**-53)).value

    def monte_carlo(self, size: int, rng: Any = None, /) -> Summary:
        """The mean and the median of some draws, with their standard errors."""
        check_draws(size, 10)
        draws, route = self.sample(size, rng), f"sampled ({size} draws)"
        # The rank of the true median is binomial, with standard deviation sqrt(size)/2.
        low, median, high = np.quantile(draws, 0.5 + np.array([-1, 0, 1]) / math.sqrt(size), axis=0)
        mean, variance = (self._entry("", moment).value for moment in (self._route.mean, self._route.var))
        error = np.where(np.isfinite(variance), draws.std(axis=0, ddof=1) / math.sqrt(size), np.inf)
        estimate = np.where(np.isfinite(mean), draws.mean(axis=0), mean)
        return Summary(
            {"mean": Entry(estimate[()], error[()], route), "median": Entry(median, (high - low) / 4, route)}
        )

    def log_normalizer(self) -> Any:
        """The log of the integral of prior times likelihood, exactly as they were typed."""
        return self._log_normalizer(errors=False).value

    def log_evidence(self) -> Any:
        """The log of the data's marginal density. It needs a proper prior, which is normalised if need be."""
        return self._log_evidence(errors=False).value

    def summary(self) -> Summary:
        """The usual values, each with a bound on its error and the route that gave it."""
        route = self._route
        median = self._entry("the median", route.quantile, 0.5, False)
        mean, variance = self._entry("the mean", route.mean), self._entry("the variance", route.var)
        std = variance.value**0.5
        spread = Entry(
            std, variance.error / (std + 1e-300) + np.nan_to_num(std, posinf=0) * 2e-16, variance.route
        )
        entries = {"mean": mean, "std": spread, "median": median, "mode": self._entry("the mode", route.mode)}
        for name, upper in (("2.5%", False), ("97.5%", True)):
            entries[name] = self._entry("a quantile", route.quantile, 0.025, upper)
        # An improper prior has no evidence, and statistics alone may not determine it.
        with suppress(ImproperPosteriorError, DataError):
            entries["log_evidence"] = self._log_evidence()
        return Summary(entries)

    @property
    def _layout(self) -> Layout:
        return Layout({0: (), 1: ()}, self.shape)

    def _log_normalizer(self, errors: bool = True) -> Entry:
        return self._ask(
            "the evidence", lambda rows: self._route.log_total(rows, self._log_constant), errors=errors
        )

    def _log_evidence(self, errors: bool = True) -> Entry:
        value, error, route = self._log_normalizer(errors)
        for prior in self._priors:
            with self.options.in_force(on_error="raise"):
                total = log_prior_total(prior, self.values, errors=errors)
            value, error = value - total.value, error + total.error if errors else None
        return Entry(value, error, route)

    def _draws(self, rows: Rows, levels: Floats) -> Answer:
        """A draw needs its level to be right, but not its place in a gap between modes."""
        answer = self._route.quantile(rows, levels, False)
        if answer.status is not None:
            answer.status[(answer.status == Status.IMPRECISE) & np.isfinite(answer.value).all(axis=1)] = (
                Status.DONE
            )
            answer.inherit(self._route.log_total(rows, S.Zero))
        return answer

    def _read(self, reader: Callable[..., Expr], source: Any) -> Expr:
        names = tuple(self._known_names().items())
        return (_remembered if isinstance(source, str) else operator.call)(
            reader, source, self.measure.variable, names
        )

    def _known_names(self) -> Mapping[str, Basic]:
        measure = self.measure
        own = (x for part in measure.formulas for x in part.free_symbols if not isinstance(x, Indexed))
        return {**(self._names or {x.name: x for x in own}), measure.variable.name: measure.variable}

    def given(self, values: Values) -> "Posterior":
        """The same posterior with other checked values, which may add symbols and widen the batch."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), values=values, shape=values.shape)
        other._route = self._route.given(values, values.shape)
        return other

    def _expect(self, function: Expr, keywords: Mapping[str, Any], what: str) -> Any:
        names, series = names_in(function)
        names -= {self.measure.variable.name}
        more = own_values(keywords, names, self.values, [self.measure.variable.name, *self.values])
        values = self.values.with_(more)
        values = replace(values, shape=Batch(values, names, series, self.shape).shape)
        post = self.given(values)
        return post._ask(what, partial(post._mean_of, function)).value

    def _mean_of(self, function: Expr, rows: Rows) -> Answer:
        return mean_of(function, self._route, rows)

    def _place(self, row: int) -> str:
        return Batch({}, (), shape=self.shape).place(row)

    def _entry(self, what: str, question: Callable[..., Answer], *arguments: Any) -> Entry:
        """An answer with its error, in which a moment that does not exist is NaN."""
        entry = self._ask(what, question, *arguments, errors=True, excused=Status.UNDEFINED)
        return entry._replace(route="undefined") if np.isnan(entry.value).all() else entry

    def _ask(
        self,
        what: str,
        question: Callable[..., Answer],
        asked: Any = None,
        *arguments: Any,
        errors: bool = False,
        excused: int = Status.DONE,
    ) -> Entry:
        """Put a question to every row, a chunk at a time, and raise for the first row that fails."""
        table, restored = by_row(asked, self.shape)

        def answer_for(rows: Rows) -> Answer:
            given = () if asked is None else (table[rows].astype(float, copy=False), *arguments)
            with np.errstate(all="ignore"):
                answer = question(rows, *given)
            return answer if answer.status is None else self._settled(answer, rows, what, excused)

        if len(table) == 1 and table.size and self.values.bad is None:
            whole = answer_for(slice(0, 1))
            return Entry(restored(whole.value.copy()), restored(whole.error), whole.route)
        value, error, routes = np.empty(table.shape), np.empty(table.shape if errors else 0), set()

        def work(rows: Rows) -> None:
            answer = answer_for(rows)
            value[rows] = answer.value
            routes.add(answer.route)
            if errors:
                error[rows] = answer.error

        if self.values.bad is None or not self.values.bad.all():
            size = min(self._route.chunk // max(1, table.shape[1]), max(256, len(table) // 4))
            in_chunks(work, slice(0, len(table) if table.size else 0), size, self.options.threads)
        mask = self.values.mask
        return Entry(mask(restored(value)), mask(restored(error)) if errors else None, joined(*routes))

    def _settled(self, answer: Answer, rows: Rows, what: str, excused: int) -> Answer:
        """The answer with NaN in the rows that failed, if the options do not make that an error."""
        assert answer.status is not None and answer.place is not None
        refused = np.flatnonzero((answer.status != Status.DONE) & (answer.status != excused))
        if refused.size and self.options.on_error == "raise":
            k, unknown = refused[0], self.measure.variable.name
            raise refusal(answer.status[k], answer.place[k], what, unknown, self._place(indices(rows)[k]))
        is_done = answer.status[:, None] == Status.DONE
        value, error = (np.where(is_done, each, np.nan) for each in (answer.value, answer.error))
        return replace(answer, value=value, error=error)


def log_prior_total(
    prior: Measure,
    values: Values,
    remedy: str = "use log_normalizer(), which integrates the densities as typed",
    errors: bool = False,
) -> Entry:
    """The log of a typed prior's integral, by which an evidence is divided."""
    try:
        return Posterior(prior, values)._log_normalizer(errors)
    except ImproperPosteriorError:
        raise ImproperPosteriorError(
            f"the prior of {prior.variable} is improper, so the evidence has no scale. "
            f"Give it a proper prior, or {remedy}."
        ) from None


def _overwritten(function: np.ufunc, values: Any, *more: float) -> Any:
    """A function of some fresh results, written over them to save their memory."""
    with np.errstate(under="ignore"):
        return function(values, *more, out=values) if np.ndim(values) else float(function(values, *more))


def _plain_values(measure: Measure, values: Mapping[str, Any]) -> Values:
    names, series = names_in(*measure.formulas)
    shape = Batch(values, names - {measure.variable.name}, series).shape
    return Values(dict(values), shape=shape, given=values, axes=dict.fromkeys(series, (0,)))
