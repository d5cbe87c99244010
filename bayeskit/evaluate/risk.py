"""How an estimator fares over the data, as numbers.

Each is the mean of a function of the estimate: an integral over the one or two observations or statistics
that the estimator depends on, and for a Bayes risk over the unknown too.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sympy import Abs, Eq, Expr, Function, Piecewise, Symbol, sign

from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.risk import DECISION, Estimator
from bayeskit.derive.sampling import Sampling, sampling_of
from bayeskit.derive.support import restricted
from bayeskit.errors import BayeskitError, ConvergenceError, DataError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.averages import Spread, average
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.values import Values, as_number
from bayeskit.options import current
from bayeskit.symbolic.measure import Measure

_GUIDES = np.array([1e-4, 0.02, 0.16, 0.5, 0.84, 0.98, 1 - 1e-4])
_MOST_VARIABLES = 2
_MANY_COUNTS = 1000
_SIMPLE = (Abs, Piecewise, sign)
_LOG_TOTAL = Symbol("the log of the prior's total", real=True)


def mean_over_data(estimator: Estimator, function: Expr, values: Values) -> Any:
    """The mean of a function of ``DECISION``, at the value of the unknown that ``values`` holds."""
    sampling = _sampling(estimator, values)
    return _mean(sampling.measures, estimator, sampling, function, values)


def mean_over_both(estimator: Estimator, function: Expr, values: Values) -> Any:
    """The mean of a function of ``DECISION`` and the unknown, over the prior and the data."""
    sampling, prior = _sampling(estimator, values), estimator.joint.prior
    values = values.with_({_LOG_TOTAL.name: Posterior(prior, values).log_normalizer()})
    prior, measures = prior.weighted(-_LOG_TOTAL), sampling.measures
    places = (*sampling.values.values(), *(atom.value for each in measures for atom in each.atoms))
    if len(measures) != 1 or any(place.has(prior.variable) for place in places):
        return _mean((prior, *measures), estimator, sampling, function, values)
    return _by_row(partial(_mean_of_posterior_means, prior, estimator, sampling, function), values)


def _sampling(estimator: Estimator, values: Values) -> Sampling:
    sampling = _named_sampling(estimator.joint, estimator.formulas)
    if sampling is None:
        raise ModelError(
            "this estimator does not depend on the data through one or two statistics whose law is known, "
            "so its average over the data cannot be integrated. Estimate it with Model.simulate."
        )
    for condition in sampling.conditions:
        if not np.all(elementwise(condition)(values)):
            raise DataError(f"this average over the data needs {condition}.")
    return sampling


@lru_cache(maxsize=128)
def _named_sampling(joint: Joint, formulas: tuple[Expr, ...]) -> Sampling | None:
    """The law of the data in the formulas, in variables whose names no model has."""
    sampling = sampling_of(joint, *formulas)
    if sampling is None or len(sampling.measures) > _MOST_VARIABLES:
        return None
    names = {
        measure.variable: Symbol(measure.variable.name + "'" * k, **measure.variable.assumptions0)
        for k, measure in enumerate(sampling.measures, 1)
    }
    measures = (
        replace(
            each,
            variable=names[each.variable],
            log_density=each.log_density.xreplace(names),
            upper=each.upper.xreplace(names),
        )
        for each in sampling.measures
    )
    values = {datum: value.xreplace(names) for datum, value in sampling.values.items()}
    return Sampling(tuple(measures), values, sampling.conditions)


def _decided(estimator: Estimator, sampling: Sampling, values: Values) -> Any:
    """The estimate, at values of the sampling's variables."""
    if estimator.numeric is None:
        return evaluator(sampling.replace(estimator.expr))(values)
    data = {datum.name: evaluator(value)(values) for datum, value in sampling.values.items()}
    return estimator.numeric(values.with_(data))


def _mean(
    measures: Sequence[Measure], estimator: Estimator, sampling: Sampling, function: Expr, values: Values
) -> Any:
    # A formula whose terms cancel cannot be bounded, and with several variables that is slow to find out.
    is_simple = estimator.expr is not None and all(
        isinstance(f, _SIMPLE) for f in estimator.expr.atoms(Function)
    )
    if len(measures) > _MOST_VARIABLES:
        if not is_simple:
            raise ModelError(
                "this Bayes risk is a triple integral of an estimator that is not algebraic, which would "
                "take too long. Estimate it with Model.simulate."
            )
        return _mean_of_formula(measures, _in_data(function, estimator, sampling), values)
    if measures and (is_simple or (estimator.expr is not None and len(measures) == 1)):
        with suppress(ConvergenceError, ModelError):
            return _mean_of_formula(measures, _in_data(function, estimator, sampling), values)

    def at_points(at: Values) -> Any:
        return evaluator(function)(at.with_({DECISION.name: _decided(estimator, sampling, at)}))

    return _nested(measures, at_points, values)


def _in_data(function: Expr, estimator: Estimator, sampling: Sampling) -> Expr:
    return function.xreplace({DECISION: sampling.replace(estimator.expr)})


def _mean_of_formula(measures: Sequence[Measure], formula: Expr, values: Values) -> Any:
    """The innermost integral goes to the quadrature kernel."""
    return _nested(measures[:-1], lambda at: Posterior(measures[-1], at).expect(formula), values)


def _nested(measures: Sequence[Measure], function: Callable[[Values], Any], values: Values) -> Any:
    """The mean of a function that is known only through its values, over one variable inside another."""
    if not measures:
        return function(values)
    measure, *inner = measures

    def of_row(row: Values) -> float:
        def integrand(points: Any) -> tuple[Any, Any]:
            at = _with(row, measure.variable, points)
            return evaluator(_log_mass(measure), 1.0)(at), _nested(inner, function, at)

        return average(integrand, _spread(measure, row, row))

    return _by_row(of_row, values)


def _mean_of_posterior_means(
    prior: Measure, estimator: Estimator, sampling: Sampling, function: Expr, row: Values
) -> float:
    """With the unknown innermost, the estimate is needed only once for each value of the data."""
    (data,), theta, typical = sampling.measures, prior.variable, Posterior(prior, row).quantile(_GUIDES)
    if estimator.expr is not None:
        at_median = row.with_({theta.name: np.median(typical)})
        if np.isposinf(mean_over_data(estimator, function, at_median)):
            return np.inf
    ends = [*([prior.lower, prior.upper] if prior.has_density else []), *(at for at, _ in prior.atoms)]
    anywhere = np.array([*typical, *(evaluator(end)(row) for end in ends)], float)
    spread = _spread(data, _with(row, theta, np.unique(typical)), _with(row, theta, anywhere))
    if estimator.expr is not None and spread.lattice and np.ptp(spread.guides) > _MANY_COUNTS:
        # Over the prior, the counts may have too heavy a tail to add up.
        with suppress(ConvergenceError):
            return _mean_of_formula((prior, data), _in_data(function, estimator, sampling), row)
    y = data.variable
    limits = [relation for relation in (y >= data.lower, y <= data.upper) if relation.has(theta)]
    posterior = restricted(weighted(prior, _log_mass(data)), limits, estimator.joint.facts)

    def integrand(points: Any) -> tuple[Any, Any]:
        at = _with(row, y, points)
        decisions = _decided(estimator, sampling, at)
        known = np.isfinite(decisions)
        post = Posterior(posterior, at.with_({DECISION.name: np.where(known, decisions, 1.0)}))
        return post.log_normalizer(), np.where(known, post.expect(function), np.nan)

    return average(integrand, spread)


def _with(row: Values, variable: Symbol, points: Any) -> Values:
    return replace(row.with_({variable.name: points}), shape=np.shape(points))


def _log_mass(measure: Measure) -> Expr:
    atoms = ((mass, Eq(measure.variable, at)) for at, mass in measure.atoms)
    return Piecewise(*atoms, (measure.log_density, True))


def _spread(measure: Measure, likely: Values, possible: Values) -> Spread:
    """Where a variable falls, given likely values of the other symbols, and may fall, given possible ones."""
    atoms = np.array([evaluator(atom.value)(likely) for atom in measure.atoms])
    if not measure.has_density:
        return Spread(atoms)
    lower, upper = (evaluator(end, np.inf)(possible) for end in (measure.lower, measure.upper))
    try:
        guides = Posterior(replace(measure, atoms=()), likely).quantile(_GUIDES[:, None])
    except ConvergenceError:
        if not (measure.lattice and np.isfinite(lower).all()):
            raise
        guides = lower  # A mass that quadrature cannot bound can still be added up from its start.
    return Spread(atoms, np.unique(guides), np.nanmin(lower), np.nanmax(upper), measure.lattice)


def _by_row(function: Callable[[Values], float], values: Values) -> Any:
    found = np.full(values.shape, np.nan)
    for index in np.ndindex(values.shape):
        try:
            found[index] = function(values.row(index))
        except BayeskitError:
            if current().on_error == "raise":
                raise
    return values.mask(as_number(found))
