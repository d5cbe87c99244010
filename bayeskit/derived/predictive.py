"""The law of a future observation, whose summaries are formulas."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sympy import Expr, Integral, Piecewise, Sum
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.expectation import mean_under
from bayeskit.derive.integration import open_parts
from bayeskit.derive.joint import Joint
from bayeskit.derive.predictive import Experiment, predictive_measure
from bayeskit.derive.repetition import fixed_unknown
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.indirect import IndirectLaw
from bayeskit.derived.law import DerivedLaw
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.symbolic import steps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential


@dataclass(frozen=True, repr=False)
class Predictive(IndirectLaw):
    """The law of a future observation given the data. ``Derived.predictive`` makes it.

    Examples
    --------
    >>> from bayeskit import Model
    >>> Model("p ~ Beta(a, b); y ~ Binomial(N, p)").derive().predictive("z ~ Binomial(M, p)").distribution
    BetaBinomial(M, a + y, N + b - y)
    """

    posterior: DerivedLaw
    experiment: Experiment

    noun = "predictive"

    @cached_property
    def summaries(self) -> Summaries:
        measure = predictive_measure(self.experiment, self.posterior.summaries, self.joint.names)
        return Summaries(measure, self._conditions, self._root, normalised=True)

    @property
    def _conditions(self) -> tuple[Boolean, ...]:
        own = (c.relation for c in self.joints[1].conditions)
        return (*self.posterior.summaries.facts.conditions, *own)

    @property
    def _assumed(self) -> tuple[Boolean, ...]:
        match = self.posterior.summaries.match
        return match.conditions if match else ()

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        """The future observation is no datum, so its support is no condition."""
        own, name = self.experiment.joint, self.experiment.variable.name
        declaration = replace(
            own.declaration,
            observed=(),
            symbols=tuple(s for s in own.declaration.symbols if name_of(s) != name),
        )
        conditions = tuple(c for c in own.conditions if name not in map(name_of, leaves(c.relation)))
        return self.joint, replace(own, declaration=declaration, conditions=conditions)

    @property
    def given(self) -> tuple[Expr, ...]:
        return self.posterior.given

    @cached_property
    def working(self) -> tuple[Step, ...]:
        z, x, base = self.variable, self.posterior.variable, self._base
        future = step(
            "predictive",
            "A future observation has the law",
            steps.distributed(z, self.experiment.law, x),
            blankable=False,
        )
        both = steps.product(steps.density(z, x), steps.density(x, self.given))
        total = (
            steps.expectation(steps.density(z, x), self.given)
            if base.atoms
            else (Sum if base.lattice else Integral)(both, (x, base.lower, base.upper))
        )
        line = (
            chain(
                steps.density(z, self.given), "=", total, "=", exponential(self.summaries.measure.log_density)
            )
            if self.summaries.measure.has_density
            else chain(steps.density(z, self.given), "=", total)
        )
        averaged = step("predictive", "Average its density over the posterior:", line)
        named = narrative.named_law(self.summaries, self.given, self.joint, "predictive")
        return (*self.posterior.working, future, averaged, *named)

    @property
    def _base(self) -> Measure:
        return self.posterior.summaries.measure

    @property
    def _own_density(self) -> bool:
        measure = self.summaries.measure
        return not any(
            open_parts(each) for each in (measure.log_density, *(mass for _, mass in measure.atoms))
        )

    def _conditional(self, question: str, argument: Any) -> Expr | None:
        law, z = self.experiment.law, self.variable
        if question == "cdf":
            return law.cdf_anywhere(argument)
        if question == "pdf":
            return Piecewise((exponential(law.log_pdf(argument)), law.contains(argument)), (0, True))
        inside = (*self._conditions, *fixed_unknown(self.experiment.joint))
        found = mean_under(self._function(question, argument), z, law, inside)
        return None if found is None or found.conditions else found.expr

    def _base_mean(self, function: Expr, assumed: tuple[Boolean, ...]) -> Result:
        return self.posterior.summaries.assuming(*self._conditions, *assumed).expect(function)

    def _base_number(self, function: Expr, values: Values) -> Any:
        return self._quadrature(values, self._base).expect(function)

    def _base_reference(self, function: Expr, values: Values) -> Any:
        from bayeskit.verify.references import of_mean

        posterior = self._quadrature(values, self._base)
        return of_mean(posterior.expect(function), function, self._base.variable, posterior, values)
