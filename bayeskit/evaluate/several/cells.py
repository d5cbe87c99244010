"""The posterior of Dirichlet proportions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Basic, ImmutableMatrix, Symbol

from bayeskit.derive.cells import cell_counts, log_normaliser, sticks
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.joint import Joint
from bayeskit.errors import UndefinedError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.expression import TOLERANCE, evaluator
from bayeskit.evaluate.several.interface import JointPosterior, Problem
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values
from bayeskit.families import Dirichlet


class CellsPosterior(JointPosterior):
    """A Dirichlet law, whose parameters are the prior's plus the counts."""

    def __init__(self, joint: Joint, values: Values) -> None:
        (unknown,) = joint.declaration.unknowns
        super().__init__(joint, values, [len(unknown.symbol)])
        self._shapes = ImmutableMatrix(
            [Symbol(f"shape {k}", real=True, positive=True) for k in range(len(unknown.symbol))]
        )
        totals = unknown.law.alpha + cell_counts(joint)  # type: ignore[attr-defined]
        self._numbers = {
            x.name: elementwise(total)(values) * 1.0 for x, total in zip(self._shapes, totals, strict=True)
        }

    @cached_property
    def _alpha(self) -> Any:
        return np.stack([np.broadcast_to(shape, self.shape) for shape in self._numbers.values()], axis=-1)

    def _marginal_problem(self, x: Symbol) -> tuple[Integrand, Values]:
        return sticks(self._joint, self._shapes, [x])[0], self._values.with_(self._numbers)

    def _problem(self, function: Basic, values: Values) -> Problem:
        integrand, meanings = sticks(self._joint, self._shapes, [x for x in self._symbols if function.has(x)])
        return Problem(integrand, values.with_(self._numbers), function.xreplace(meanings))

    def _means(self, symbols: Sequence[Symbol]) -> Any:
        return self._picked(self._alpha / self._alpha.sum(axis=-1, keepdims=True), symbols)

    def _covariance(self, symbols: Sequence[Symbol]) -> Any:
        return self._picked(
            _scatter(self._alpha) / (self._alpha.sum(axis=-1) + 1)[..., None, None], symbols, 2
        )

    def _mode(self, symbols: Sequence[Symbol]) -> Any:
        powers = self._alpha - 1
        if (powers < 0).any() or not powers.any(axis=-1).all():
            raise UndefinedError(
                "a Dirichlet law has no single mode if a parameter is below 1, or all are 1."
            )
        return powers / powers.sum(axis=-1, keepdims=True)

    def _curvature(self) -> Any:
        powers = self._alpha - 1
        if (powers <= 0).any():
            raise UndefinedError("the mode lies on the boundary, where there is no Laplace approximation.")
        return _scatter(powers) / powers.sum(axis=-1)[..., None, None]

    def _draws(self, size: int, rng: np.random.Generator) -> Any:
        return Dirichlet(self._shapes).draw(rng, (size, *self.shape), lambda shape: self._numbers[shape.name])

    def _log_pdf(self, points: Any) -> Any:
        from scipy.special import gammaln, xlogy

        alpha, inside = self._alpha, (points >= 0).all(axis=-1) & (np.abs(points.sum(axis=-1) - 1) < 1e-12)
        logs = (xlogy(alpha - 1, points) - gammaln(alpha)).sum(axis=-1) + gammaln(alpha.sum(axis=-1))
        return np.where(inside, logs, -np.inf)

    def _log_normalizer(self) -> Entry:
        value = evaluator(log_normaliser(self._joint), 1.0)(self._values)
        return Entry(value, TOLERANCE * np.maximum(np.abs(value), 1), "closed form")


def _scatter(weights: Any) -> Any:
    """``diag(p) - p pᵀ`` for the weights' shares. The diagonal sums the other cells, lest it cancel."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    off = shares[..., :, None] * shares[..., None, :] * (1 - np.eye(shares.shape[-1]))
    return off.sum(axis=-1)[..., None] * np.eye(shares.shape[-1]) - off
