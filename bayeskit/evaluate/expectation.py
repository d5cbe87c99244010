"""The posterior mean of a function, as a ratio of integrals.

The function's positive and negative parts are integrated apart, each as a density of its own. So the bounds
that keep mass from hiding hold for them too, and neither part can hide the other's divergence.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sympy import Abs, Add, Expr, Piecewise, S, cosh, exp, expand_mul, factorial, log, sinh

from bayeskit.compile.fused import log1p
from bayeskit.compile.logarithms import signed_logs
from bayeskit.evaluate.answers import ULP, Answer
from bayeskit.evaluate.batch import Batch, Floats, Rows, among, count
from bayeskit.evaluate.launch import answer_from, doubt_of, panels_of
from bayeskit.kernels.report import Field, Status, Task
from bayeskit.symbolic.measure import Measure


@lru_cache(maxsize=256)
def _signed_logs(function: Expr) -> dict[int, Expr]:
    """The logs of a function's two parts. A multiple of exp(z) - z - 1 takes its series near z = 0."""
    size, last = function.as_independent(cosh, as_Add=False)
    if isinstance(last, log) and isinstance(last.args[0], cosh):  # which cancels near zero in the same way
        u = last.args[0].args[0]
        return signed_logs(size * Piecewise((log1p(2 * sinh(u / 2) ** 2), Abs(u) < 1), (last, True)))
    for term in Add.make_args(function):
        size, power = term.as_independent(exp, as_Add=False)
        if isinstance(power, exp) and expand_mul(function - term + size * (1 + (z := power.args[0]))) == 0:
            excess = Piecewise(
                (
                    2 * log(Abs(z)) + log(Add(*(z**k / factorial(k + 2) for k in range(12)))),
                    Abs(z) < S.One / 4,
                ),
                (z + log1p(-(1 + z) * exp(-z)), z > 0),
                (log(exp(z) - z - 1), True),
            )
            return {sign: part + excess for sign, part in signed_logs(size).items()}
    return signed_logs(function)


def expectation(measure: Measure, function: Expr, batch: Batch, rows: Rows, rtol: float) -> Answer:
    """Each row takes the first way that meets the tolerance."""
    terms = Add.make_args(function)
    ways = [(terms, False)] if len(terms) > 1 and not function.is_polynomial(measure.variable) else []
    ways += [((function,), False), ((function,), True)]
    answer, place = _Ratio(measure, batch, rows, rtol, None).mean_of(ways[0][0])
    for parts, centred in ways[1:]:
        if answer.status is None:
            break
        # Terms may diverge where their sum does not. Centring helps only with rounding.
        hopeful = answer.status == Status.IMPRECISE if centred else answer.status != Status.DONE
        if (again := np.flatnonzero(hopeful)).size:
            answer.status[again] = Status.DONE
            ratio = _Ratio(measure, batch, among(rows, again), rtol, place[again] if centred else None)
            answer.put(again, ratio.mean_of(parts)[0])
    return answer


class _Ratio(NamedTuple):
    measure: Measure
    batch: Batch
    rows: Rows
    rtol: float
    reference: Floats | None

    def total(self, log_weight: Expr, log_least: Floats | None = None) -> Floats:
        least = np.empty((count(self.rows), 0)) if log_least is None else log_least[:, None]
        panels = panels_of(self.measure, log_weight)
        return panels.run(Task.TOTAL, self.batch, self.rows, least, False, self.rtol, self.reference).fields

    def parts(self, term: Expr) -> list[tuple[int, Floats]]:
        """The integrals of a term's two parts. One that cannot be told from zero leans on the other."""
        weights = _signed_logs(term)
        found: dict[int, Floats] = {}
        for sign, weight in weights.items():
            found[sign] = self.total(weight, _log_size(found[-sign]) if -sign in found else None)
        if len(found) == 2 and (found[first := next(iter(found))][Field.STATUS] == Status.TOO_ROUGH).any():
            found[first] = self.total(weights[first], _log_size(found[-first]))
        return list(found.items())

    def mean_of(self, terms: tuple[Expr, ...]) -> tuple[Answer, Floats]:
        """The mean of a sum of terms, and a point in the bulk."""
        whole = self.total(S.Zero)
        value, error, size = np.zeros((3, count(self.rows)))
        answer = answer_from(whole, value, error, doubt_of(whole) <= 4 * self.rtol)
        for sign, part in (each for term in terms for each in self.parts(term)):
            status = part[Field.STATUS]
            share, doubt = np.exp(part[[Field.LOG_TOTAL, Field.LOG_ERROR]] - whole[Field.LOG_TOTAL])
            answer.refuse((status == Status.DONE) & ~(share < np.inf), Status.IMPRECISE)
            infinite = status == Status.DIVERGENT
            answer.refuse((status != Status.DONE) & ~infinite, status, part[Field.PLACE])
            value += sign * np.where(infinite, np.inf, share)
            error += np.where(infinite, 0, doubt + share * doubt_of(whole))
            size += np.where(infinite, np.inf, share)
        # A jump that the formula does not place is found to within a sliver of some ulp.
        sliver = 256 * ULP * np.abs(whole[Field.PLACE]) / np.maximum(whole[Field.SPREAD], 1e-300)
        allowed = (10 * self.rtol + np.minimum(sliver, 1e-6)) * (size if len(terms) == 1 else np.abs(value))
        precise = (error <= allowed + 1e-300) | ((size == 0) & (error < 1e-12 + sliver))
        answer.refuse(np.isnan(value), Status.UNDEFINED).refuse(~precise, Status.IMPRECISE)
        return answer, whole[Field.PLACE]


def _log_size(fields: Floats) -> Floats:
    return np.where(fields[Field.STATUS] == Status.DONE, fields[Field.LOG_TOTAL], -np.inf)
