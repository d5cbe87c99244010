"""How an estimator fares over the data, as numbers: its bias, variance, risk and Bayes risk.

Each is an average over the one observation or statistic that the estimator depends on. An estimator is an
expression in the data, or None for the Bayes estimator under the loss.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sympy import Eq, Expr, Piecewise, Symbol

from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.sampling import data_in, sampling_of
from bayeskit.derive.support import restricted
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.averages import Spread, average
from bayeskit.evaluate.expected_loss import DECISION
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.values import Values, as_number
from bayeskit.losses import BaseLoss
from bayeskit.symbolic.measure import Measure

_GUIDES = np.array([1e-4, 0.02, 0.16, 0.5, 0.84, 0.98, 1 - 1e-4])


class _Experiment(NamedTuple):
    """One random number y: its law given the unknown, the posterior given it, and the estimator in it."""

    data: Measure
    log_likelihood: Expr
    posterior: Measure
    estimator: Expr | None

    def given(self, values: Values, y: Any) -> Values:
        return replace(values.with_({self.data.variable.name: y}), shape=np.shape(y))

    def decide(self, loss: BaseLoss | None, values: Values) -> Any:
        if self.estimator is None:
            return Posterior(self.posterior, values).estimate(loss)
        return evaluator(self.estimator)(values)


@lru_cache(maxsize=128)
def _experiment(joint: Joint, estimator: Expr | None) -> _Experiment:
    # An estimator that ignores the data may be averaged over any of them.
    uses_data = estimator is not None and data_in(joint, estimator)
    sampling = sampling_of(joint, *([estimator] if uses_data else [joint.log_kernel, *joint.support]))
    theta = joint.prior.variable
    if sampling is None or any(atom.value.has(theta) for atom in sampling.measure.atoms):
        raise ModelError(
            "this estimator depends on more than one observation or statistic, or on one whose law is not "
            "known, so its average over the data is not a single integral. Estimate it with Model.simulate."
        )
    data, y = sampling.measure, Symbol("the data", **sampling.measure.variable.assumptions0)
    data = replace(data, variable=y, log_density=data.log_density.xreplace({data.variable: y}))
    log_likelihood = Piecewise(*((mass, Eq(y, at)) for at, mass in data.atoms), (data.log_density, True))
    limits = [relation for relation in (y >= data.lower, y <= data.upper) if relation.has(theta)]
    posterior = restricted(weighted(joint.prior, log_likelihood), limits, joint.facts)
    rule = None if estimator is None else sampling.replace(estimator).xreplace({sampling.measure.variable: y})
    return _Experiment(data, log_likelihood, posterior, rule)


def _mean_over_data(joint: Joint, estimator: Expr, function: Expr, values: Values) -> Any:
    """The mean of a function of the estimate, which it holds as ``DECISION``."""
    if not data_in(joint, estimator):
        return evaluator(function.xreplace({DECISION: estimator}))(values)
    experiment = _experiment(joint, estimator)
    try:
        return Posterior(experiment.data, values).expect(function.xreplace({DECISION: experiment.estimator}))
    except (ConvergenceError, ModelError):
        # An estimator whose terms cancel cannot be bounded as a formula, but it has a value at each point.
        return _mean_by_points(joint, experiment, None, function, values)


def _mean_by_points(
    joint: Joint, experiment: _Experiment, loss: BaseLoss | None, function: Expr, values: Values
) -> Any:
    theta = joint.prior.variable

    def of_row(row: Values) -> float:
        def integrand(y: Any) -> tuple[Any, Any]:
            given = experiment.given(row, y)
            decided = given.with_({DECISION.name: experiment.decide(loss, given)})
            return evaluator(experiment.log_likelihood, 1.0)(given), evaluator(function)(decided)

        return average(integrand, _spread(experiment.data, row, theta, [row[theta.name]]))

    return _by_row(of_row, values)


def bias(joint: Joint, estimator: Expr, values: Values) -> Any:
    """The mean error, at the value of the unknown that ``values`` holds."""
    return _mean_over_data(joint, estimator, DECISION - joint.prior.variable, values)


def variance(joint: Joint, estimator: Expr, values: Values) -> Any:
    """The variance of the estimator, at the value of the unknown that ``values`` holds."""
    offset, known = Symbol("the bias", real=True), bias(joint, estimator, values)
    square = (DECISION - joint.prior.variable - offset) ** 2
    return _mean_over_data(
        joint, estimator, square, values.with_({offset.name: np.where(np.isinf(known), 0, known)})
    )


def risk_at(joint: Joint, loss: BaseLoss, estimator: Expr | None, values: Values) -> Any:
    """The mean loss, at the value of the unknown that ``values`` holds."""
    cost = loss.expr(joint.prior.variable, DECISION)
    if estimator is not None:
        return _mean_over_data(joint, estimator, cost, values)
    return _mean_by_points(joint, _experiment(joint, None), loss, cost, values)


def bayes_risk(joint: Joint, loss: BaseLoss, estimator: Expr | None, values: Values) -> Any:
    """The mean loss over the prior and the data: that is, the mean of the posterior expected loss."""
    if estimator is not None and not data_in(joint, estimator):
        return Posterior(joint.prior, values).expected_loss(loss, evaluator(estimator)(values))
    experiment, theta = _experiment(joint, estimator), joint.prior.variable

    def of_row(row: Values) -> float:
        prior = Posterior(joint.prior, row)
        log_total, typical = prior.log_normalizer(), prior.quantile(_GUIDES)
        if estimator is not None:
            at_median = row.with_({theta.name: prior.median()})
            if np.isposinf(risk_at(joint, loss, estimator, at_median)):
                return np.inf

        def integrand(y: Any) -> tuple[Any, Any]:
            given = experiment.given(row, y)
            post = Posterior(experiment.posterior, given)
            return post.log_normalizer() - log_total, post.expected_loss(loss, experiment.decide(loss, given))

        extremes = [evaluator(end)(row) for end in _extent(joint.prior)]
        return average(integrand, _spread(experiment.data, row, theta, typical, extremes))

    return _by_row(of_row, values)


def _extent(measure: Measure) -> list[Expr]:
    """The ends of the support, and the atoms."""
    return [
        *([measure.lower, measure.upper] if measure.has_density else []),
        *(at for at, _ in measure.atoms),
    ]


def _spread(data: Measure, row: Values, theta: Symbol, typical: Any, extremes: Any = ()) -> Spread:
    """Where the data fall when the unknown has these typical values, and may have these extreme ones."""
    atoms = np.array([evaluator(atom.value)(row) for atom in data.atoms])
    if not data.has_density:
        return Spread(atoms)
    anywhere = row.with_({theta.name: np.array([*typical, *extremes], float)})
    lower, upper = (evaluator(end, np.inf)(anywhere) for end in (data.lower, data.upper))
    likely = replace(row.with_({theta.name: np.unique(typical)}), shape=np.unique(typical).shape)
    guides = Posterior(replace(data, atoms=()), likely).quantile(_GUIDES[:, None])
    return Spread(atoms, np.unique(guides), np.nanmin(lower), np.nanmax(upper), data.lattice)


def _by_row(function: Callable[[Values], float], values: Values) -> Any:
    found = [function(values.row(index)) for index in np.ndindex(values.shape)]
    return values.mask(as_number(np.reshape(found, values.shape)))
