"""The numeric routes to the mean of a function of an estimate: quadrature, and a simulation to check it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import Abs, Expr

from bayeskit.derive.risk import DECISION, Estimator
from bayeskit.errors import ConvergenceError, UndefinedError
from bayeskit.evaluate.binding import bind
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import name_of
from bayeskit.verify.numeric import RTOL, UNDERFLOW, Reference

_DRAWS, _DRAWS_WITHOUT_FORMULA, _PILOT_DRAWS = 2**18, 2**14, 2**6
_STANDARD_ERRORS = 5
_COARSEST = 0.15  # the tolerance, as a share of the function's mean size
_LARGEST_SHARE = 0.05  # of the variance that one draw may bring, for the standard error to be trusted


@dataclass(frozen=True)
class Average:
    """The mean of a function of ``DECISION`` over the data, and for a Bayes risk over the prior too."""

    estimator: Estimator
    function: Expr
    over_prior: bool = False

    def __call__(self, values: Values) -> Any:
        """The mean, by quadrature."""
        from bayeskit.evaluate.risk import mean_over_both, mean_over_data

        return (mean_over_both if self.over_prior else mean_over_data)(self.estimator, self.function, values)

    def reference(self, values: Values) -> Reference:
        """The mean of a function that changes sign may be zero, so it is judged beside its mean size."""
        size = Average(self.estimator, Abs(self.function), self.over_prior)(values)
        return Reference(self(values), RTOL * size + UNDERFLOW)

    def simulated(self, values: Values) -> Reference:
        """The mean over seeded draws of the raw data, which owe nothing to the law of any statistic."""
        if self.estimator.costly:
            raise ConvergenceError("each estimate needs a search, so that a simulation would take too long.")
        # A few draws show whether the estimator has a value, which is slow to find out where it has not.
        is_defined = np.isfinite(self._draws(values, _PILOT_DRAWS)).all()
        size = _DRAWS if self.estimator.numeric is None else _DRAWS_WITHOUT_FORMULA
        if not is_defined or not np.isfinite(terms := self._draws(values, size)).all():
            raise UndefinedError("the loss is not finite for all data.")
        mean = terms.mean()
        squares = (terms - mean) ** 2
        tolerance = _STANDARD_ERRORS * np.sqrt(squares.sum()) / terms.size
        if not (
            squares.max() < _LARGEST_SHARE * squares.sum() and tolerance < _COARSEST * np.abs(terms).mean()
        ):
            raise ConvergenceError("a simulation does not settle, as rare draws carry the mean.")
        return Reference(mean, tolerance + RTOL * abs(mean))

    def _draws(self, values: Values, size: int) -> Any:
        from bayeskit.evaluate.expression import evaluator
        from bayeskit.evaluate.simulate import simulate

        joint, expr, numeric = self.estimator.joint, self.estimator.expr, self.estimator.numeric
        unknown, observed = joint.prior.variable.name, {each.name for each in joint.declaration.observed}
        declared = {name_of(each) for each in joint.declaration.symbols} | {unknown}
        known = {name: value for name, value in values.given.items() if name in declared - observed}
        own = {name: values[name] for name in values.given if name not in declared}
        drawn = simulate(joint, size, 0, known)
        sample = bind(joint, known | drawn, (), extra=[unknown]).with_(own)
        decisions = (numeric or evaluator(expr, 1.0))(sample)
        return np.atleast_1d(evaluator(self.function, 1.0)(sample.with_({DECISION.name: decisions})))
