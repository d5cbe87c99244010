"""Marginals, means and totals of a density: exactly as far as that goes, and then by numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Expr, S, Symbol

from bayeskit.derive.elimination import Integrand, blocks_of, joint_expectation, reduced
from bayeskit.derive.expectation import Found
from bayeskit.derive.recognise import Match, normalise
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.answers import joined
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several.density import Density
from bayeskit.evaluate.several.marginal import Integrated, Marginal
from bayeskit.evaluate.several.quadrature import MOST_UNKNOWNS
from bayeskit.evaluate.several.rows import Densities
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values
from bayeskit.families import StudentT
from bayeskit.notation.declaration import plain
from bayeskit.options import Options
from bayeskit.symbolic.measure import Measure

_MOST_ELIMINATED = 8  # in one group; with more, the formulas would be too long


@lru_cache(maxsize=512)
def _reduced(integrand: Integrand, keep: frozenset[Symbol], exactly: bool) -> Integrand:
    integrand = integrand.around(keep)
    if not exactly or len(integrand.spaces) > _MOST_ELIMINATED:
        return integrand
    found = reduced(integrand, keep)
    # What is left would have to be sampled in any case, and is better left log-concave.
    return found if len(found.spaces) <= MOST_UNKNOWNS else integrand


@lru_cache(maxsize=512)
def _as_measure(integrand: Integrand, exactly: bool) -> tuple[Integrand, Measure, Expr, Match | None]:
    """The integrand of one unknown with all that it needs, its measure, the terms left out, and its law."""
    measure, rest = integrand.conditional(integrand.unknowns[0])
    match = normalise(measure, (*integrand.given, *integrand.needs)) if exactly else None
    if match and isinstance(match.law, StudentT):
        # With no spread or no degrees of freedom, this kernel has no finite integral.
        integrand = replace(integrand, needs=integrand.needs + tuple(map(plain, match.conditions)))
    return integrand, measure, rest, match


@lru_cache(maxsize=256)
def _as_formula(integrand: Integrand, function: Basic) -> Found | None:
    """The mean of a polynomial, if it is closed. Its conditions include those for the mean of its square."""
    if not function.is_polynomial(*integrand.unknowns) or len(integrand.spaces) > MOST_UNKNOWNS:
        return None
    found = joint_expectation(integrand, function)
    # Conditional means can cancel where the mean does not exist. A finite mean square rules that out.
    square = found and joint_expectation(integrand, function**2)
    if not found or not square or square.expr.has(S.Infinity, S.NaN):
        return None
    return Found(found.expr, (*found.conditions, *square.conditions))


class Solver:
    """Chooses the route for each question, and keeps the numeric work for the next one."""

    def __init__(self, settings: Options) -> None:
        self._settings, self._exactly = settings, settings.route != "quadrature"
        self._kept: dict[Integrand, Densities] = {}

    def reduced(self, integrand: Integrand, keep: Iterable[Symbol]) -> Integrand:
        """The factor that holds some unknowns, with the others integrated out where that is exact."""
        return _reduced(integrand, frozenset(keep), self._exactly)

    def densities(self, integrand: Integrand, values: Values) -> Densities:
        """The numeric problems of an integrand with several unknowns left."""
        if self._settings.route == "closed":
            raise ModelError(f'there is no closed form over {integrand.unknowns}. Use route="auto".')
        kept = self._kept.get(integrand)
        if kept is None or kept.values.known is not values.known:
            kept = self._kept[integrand] = Densities(
                integrand, self._proper(integrand, values), self._settings
            )
        return kept

    def _proper(self, integrand: Integrand, values: Values) -> Values:
        """The values, once the integrals already done are seen to be finite at them."""
        for need in integrand.needs:
            with np.errstate(all="ignore"):
                failing = np.broadcast_to(np.logical_not(elementwise(need)(values)), values.shape)
            if failing.any() and self._settings.on_error == "raise":
                place = f"at index {list(first(failing))}: " if values.shape else ""
                raise ImproperPosteriorError(
                    f"{place}the posterior has a finite integral only if {need}. Use proper priors."
                )
            values = values.failing(failing) if failing.any() else values
        return values

    def marginal(
        self,
        integrand: Integrand,
        values: Values,
        x: Symbol,
        whole: Any = None,
        names: Mapping[str, Basic] = {},
    ) -> Marginal:
        """The posterior of one unknown."""
        integrand = self.reduced(integrand, [x])
        with self._settings.in_force():
            if len(integrand.spaces) == 1:
                integrand, measure, _, match = _as_measure(integrand, self._exactly)
                return Marginal(measure, self._proper(integrand, values), match, names=names, whole=whole)
            problems = self.densities(integrand, values)
            route = Integrated(problems, x, problems.values)
            return Marginal(route.measure, problems.values, names=names, route=route, whole=whole)

    def average(self, integrand: Integrand, values: Values, function: Basic, floor: Any = 0.0) -> Any:
        """The mean of a function. Below ``floor`` it needs no relative accuracy."""
        held = [x for x in integrand.unknowns if function.has(x)]
        if not held:
            return evaluator(function)(values)
        if len(held) == 1:
            return self.marginal(integrand, values, held[0]).expect(function)
        if self._exactly and (found := _as_formula(integrand, function)):
            with np.errstate(all="ignore"):
                holds = all(np.all(elementwise(condition)(values)) for condition in found.conditions)
            if holds and np.isfinite(value := evaluator(found.expr)(values)).all():
                return value
        problems = self.densities(self.reduced(integrand, held), values.with_({"the floor": floor}))
        return problems.values.mask(
            problems.each(lambda row: row.average(function, {}, row.values["the floor"]).value)
        )

    def log_total(self, integrand: Integrand, values: Values, offset: Expr = S.Zero) -> Entry:
        """The log of the whole integral, plus a formula."""
        free = integrand.log_density.as_independent(*integrand.unknowns, as_Add=True)[0]
        constant = evaluator(offset + free, 1.0)(values)
        totals, errors, routes = zip(
            *(self._log_factor(block, values) for block in blocks_of(integrand)), strict=True
        )
        return Entry(constant + sum(totals), sum(errors), joined(*routes))

    def _log_factor(self, integrand: Integrand, values: Values) -> Entry:
        integrand = min(
            (self.reduced(integrand, [x]) for x in integrand.unknowns), key=lambda each: len(each.spaces)
        )
        if len(integrand.spaces) > 1:
            problems = self.densities(integrand, values)
            value, error = np.moveaxis(problems.each(Density.log_total, (2,)), -1, 0)
            return Entry(problems.values.mask(value), error, problems.route)
        integrand, measure, rest, match = _as_measure(integrand, self._exactly)
        with self._settings.in_force():
            return Posterior(
                measure, self._proper(integrand, values), match, log_constant=rest
            )._log_normalizer()
