"""The posterior of several scalar unknowns: exact integrals where there are any, and numbers for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from sympy import Basic, Symbol

from bayeskit.derive.elimination import Integrand, blocks_of
from bayeskit.derive.joint import Joint
from bayeskit.errors import ModelError, UndefinedError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.listing import SAMPLERS
from bayeskit.evaluate.several.density import Density, Moments, centre_of
from bayeskit.evaluate.several.interface import PARTIAL_MODE, JointPosterior, Problem
from bayeskit.evaluate.several.rows import Densities
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values


class ScalarsPosterior(JointPosterior):
    """Independent groups of unknowns are handled apart."""

    def __init__(self, joint: Joint, values: Values) -> None:
        super().__init__(joint, values, [1] * len(joint.priors))
        self._integrand = Integrand.of(joint)

    def _marginal_problem(self, x: Symbol) -> tuple[Integrand, Values]:
        return self._integrand, self._values

    def _problem(self, function: Basic, values: Values) -> Problem:
        return Problem(self._integrand, values, function)

    def _split(self, symbols: Sequence[Symbol]) -> list[tuple[Symbol, ...]]:
        """The symbols, split by the independent factors that they lie in."""
        groups = (tuple(x for x in block.unknowns if x in symbols) for block in blocks_of(self._integrand))
        return [group for group in groups if group]

    def _gathered(
        self, symbols: Sequence[Symbol], part: Callable[[tuple[Symbol, ...]], Any], axes: int = 1
    ) -> Any:
        found: Any = np.zeros((*self.shape, *[len(symbols)] * axes))
        for group in self._split(symbols):
            places = [symbols.index(x) for x in group]
            found[(..., *np.ix_(*[places] * axes))] = part(group)
        return found

    def _is_exact(self, x: Symbol) -> bool:
        return len(self._solver.reduced(self._integrand, [x]).spaces) == 1

    def _from_moments(
        self,
        symbols: Sequence[Symbol],
        pick: Callable[[Moments], Any],
        otherwise: Callable[[tuple[Symbol, ...]], Any],
        axes: int = 1,
    ) -> Any:
        """One numeric problem serves a whole group, unless a marginal is a formula or a moment not finite."""

        def part(group: tuple[Symbol, ...]) -> Any:
            if len(group) > 1 and not any(map(self._is_exact, group)):
                rows = self._solver.densities(self._solver.reduced(self._integrand, group), self._values)
                found = rows.each(lambda row: pick(row.moments(group)), (len(group),) * axes)
                if np.isfinite(found).all():
                    return found
            return otherwise(group)

        return self._gathered(symbols, part, axes)

    def _means(self, symbols: Sequence[Symbol]) -> Any:
        return self._from_moments(symbols, lambda moments: moments.mean, super()._means)

    def _covariance(self, symbols: Sequence[Symbol]) -> Any:
        return self._from_moments(symbols, lambda moments: moments.covariance, self._pair_by_pair, 2)

    def _variances(self, symbols: Sequence[Symbol]) -> Any:
        return self._from_moments(symbols, lambda moments: moments.covariance.diagonal(), self._one_by_one)

    def _one_by_one(self, group: tuple[Symbol, ...]) -> Any:
        return self._of_marginals(group, lambda marginal: marginal.var())

    def _pair_by_pair(self, group: tuple[Symbol, ...]) -> Any:
        variances, means = self._one_by_one(group), self._means(group)
        found = np.where(np.eye(len(group)), variances[..., None], np.nan)
        if np.isinf(variances).any() and len(group) > 1 and self.options.on_error == "raise":
            raise UndefinedError("a variance is infinite, so the covariances need not exist. Use var().")
        for (j, x), (k, y) in combinations(enumerate(group), 2):
            values = self._values.with_({centre_of(x).name: means[..., j], centre_of(y).name: means[..., k]})
            product = (x - centre_of(x)) * (y - centre_of(y))
            spread = np.sqrt(variances[..., j] * variances[..., k])
            found[..., j, k] = found[..., k, j] = self._solver.average(
                self._integrand, values, product, spread
            )
        return found

    def _whole(self, group: tuple[Symbol, ...]) -> Densities:
        return self._solver.densities(self._integrand.around(group), self._values)

    def _mode(self, symbols: Sequence[Symbol]) -> Any:
        def part(group: tuple[Symbol, ...]) -> Any:
            if len(group) == 1:
                return np.expand_dims(self._marginal(group[0]).mode(), -1)
            if len(group) < len(self._integrand.around(group).spaces):
                raise ModelError(PARTIAL_MODE)
            self._require_proper(group)
            return self._whole(group).each(Density.mode, (len(group),))

        return self._gathered(symbols, part)

    def _require_proper(self, group: tuple[Symbol, ...]) -> None:
        """An improper density can have a highest point too. A marginal in a formula tells at little cost."""
        if any(map(self._is_exact, group)):
            self._solver.log_total(self._integrand.around(group), self._values)

    def _curvature(self) -> Any:
        def part(group: tuple[Symbol, ...]) -> Any:
            if len(group) == 1:
                return np.expand_dims(self._marginal(group[0]).laplace().var, (-1, -2))
            return self._whole(group).each(Density.laplace_covariance, (len(group),) * 2)

        return self._gathered(self._symbols, part, 2)

    def _draws(self, size: int, rng: np.random.Generator) -> Any:
        found = np.empty((size, *self.shape, len(self._symbols)))
        for block in blocks_of(self._integrand):
            for x, draws in self._chained(block, self._values, size, rng).items():
                found[..., [each.name for each in self._symbols].index(x)] = draws
        return found

    def _chained(
        self, block: Integrand, values: Values, size: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Draw one unknown from its marginal, and each of the others given those before it."""
        first = min(block.unknowns, key=lambda x: len(self._solver.reduced(block, [x]).spaces))
        if len(self._solver.reduced(block, [first]).spaces) > 2:
            draws = self._whole(block.unknowns).each(
                lambda row: row.draws(size, rng), (size, len(block.unknowns))
            )
            return {x.name: np.moveaxis(draws[..., k], -1, 0) for k, x in enumerate(block.unknowns)}
        drawn = {first.name: self._marginal(first).sample(size, rng)}
        while len(drawn) < len(block.spaces):
            rest = block.given_values_of([x for x in block.unknowns if x.name in drawn])
            x = min(rest.unknowns, key=lambda x: len(self._solver.reduced(rest, [x]).spaces))
            if len(self._solver.reduced(rest, [x]).spaces) > 1:
                raise ModelError(f"drawing from this posterior is not possible. {SAMPLERS}")
            conditional = self._solver.marginal(
                rest, replace(values.with_(drawn), shape=(size, *self.shape), bad=None), x
            )
            drawn[x.name] = conditional.sample(1, rng)[0]
        return drawn

    def _log_pdf(self, points: Any) -> Any:
        integrand = self._integrand
        if any(space.atoms for space in integrand.spaces):
            raise ModelError("with point masses there is no joint density. Use the marginals.")
        at = self._values.with_({x.name: points[..., k] for k, x in enumerate(self._symbols)})
        inside = np.ones((), bool)
        for space in integrand.spaces:
            x, lower, upper = (
                at[space.variable.name],
                elementwise(space.lower)(at),
                elementwise(space.upper)(at),
            )
            inside = inside & (lower <= x) & (x <= upper) & (x == np.floor(x) if space.lattice else True)
        for relation in integrand.support:
            inside = inside & elementwise(relation)(at)
        # Outside the support the formula has no value, and would be tried in vain at higher precision.
        bulk = self.median() if not inside.all() else points
        safe = np.where(inside[..., None], points, bulk)
        logs = evaluator(integrand.log_density, 1.0)(
            at.with_({x.name: safe[..., k] for k, x in enumerate(self._symbols)})
        )
        return np.where(inside, logs - self._solver.log_total(integrand, self._values).value, -np.inf)

    def _log_normalizer(self) -> Entry:
        return self._solver.log_total(self._integrand, self._values, self._joint.log_constant)
