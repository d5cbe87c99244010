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

_DRAWS, _DRAWS_WITHOUT_FORMULA = 2**18, 2**14
_PILOTS = ((2**6, 1.0), (2**12, 0.3))  # draws and largest shares, to pass over hopeless points cheaply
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
        last = _DRAWS if self.estimator.numeric is None else _DRAWS_WITHOUT_FORMULA
        for size, share in (*_PILOTS, (last, _LARGEST_SHARE)):
            terms = self._draws(values, size)
            if not _is_even(terms, share):
                raise UndefinedError("a simulation does not settle, as rare draws carry the mean.")
        tolerance = _STANDARD_ERRORS * terms.std() / np.sqrt(terms.size)
        if tolerance > _COARSEST * np.abs(terms).mean():
            raise ConvergenceError("a simulation is too coarse to tell.")
        return Reference(terms.mean(), tolerance + RTOL * abs(terms.mean()))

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


def _is_even(terms: Any, share: float) -> bool:
    """Whether the terms are finite and vary, and none brings more than a share of their variance."""
    if not np.isfinite(terms).all():
        return False
    squares = (terms - terms.mean()) ** 2
    return bool(squares.max() < share * squares.sum())
