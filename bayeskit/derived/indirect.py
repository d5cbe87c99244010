"""Laws that are reached through another: a future observation's, and an estimator's.

A mean or a probability under such a law is the mean of some function under the other. That gives a formula
where the law itself has none, and a check that does not pass through the law's own density.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Dummy, Eq, Expr, Integral, Piecewise, Sum, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.integration import open_parts
from bayeskit.derive.joint import Joint
from bayeskit.derive.predictive import Experiment, predictive_measure
from bayeskit.derive.risk import over_data
from bayeskit.derive.sampling import Sampling, fixed_unknown, mean_under, pushed_forward, sampling_of
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.law import DerivedLaw
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.values import Values, as_number
from bayeskit.families.finite import indicator
from bayeskit.families.law import Scalar
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential, tidy

_AVERAGES = ("expect", "var", "probability", "cdf", "pdf")
_CENTRE, _EDGE = Symbol("centre of the law", real=True), Symbol("edge of the event", real=True)


@dataclass(frozen=True, repr=False)
class IndirectLaw(DerivedLaw):
    """A law that is reached through a base law."""

    @property
    def _base(self) -> Measure:
        raise NotImplementedError

    def _conditional(self, question: str, argument: Any) -> Expr | None:
        """The function of the base variable whose mean is the answer, if it is closed."""
        raise NotImplementedError

    def _average(self, question: str, argument: Any, assumed: tuple[Boolean, ...]) -> Result | None:
        raise NotImplementedError

    @property
    def _own_density(self) -> bool:
        """Whether the law has a density in closed form."""
        raise NotImplementedError

    def _result(self, question: str, arguments: tuple[Any, ...], assumed: tuple[Boolean, ...]) -> Result:
        own = super()._result(question, arguments, assumed) if self._own_density else None
        if own is not None and own.kind == "closed":
            return own
        found = None
        if question == "var":
            first, second = (self._average("expect", self.variable**k, assumed) for k in (1, 2))
            found = (
                first
                and second
                and Result(tidy(second.expr - first.expr**2), first.conditions + second.conditions)
            )
        elif question in _AVERAGES:
            found = self._average(question, arguments[0], assumed)
        elif question == "quantile" and own is None and (cdf := self._average("cdf", self._root, assumed)):
            found = Result(Eq(cdf.expr, arguments[0], evaluate=False), cdf.conditions, self._root)
        if (result := found or own) is None:
            raise self._no_density()
        return result

    def _no_density(self) -> ModelError:
        return ModelError(
            f"this needs the density of the {self.noun} law of {self.variable}, which has no closed form."
        )

    def _integrand(self, question: str, arguments: tuple[Any, ...]) -> Expr | None:
        if question == "var":
            return self._conditional("expect", (self.variable - _CENTRE) ** 2)
        return self._conditional(question, arguments[0]) if question in _AVERAGES else None

    def _number(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        if question == "var":
            values = values.with_({_CENTRE.name: self._number("expect", (self.variable,), values)})
        if (integrand := self._integrand(question, arguments)) is not None:
            return self._quadrature(values, self._base).expect(integrand)
        if self._own_density:
            return super()._number(question, arguments, values)
        if question != "quantile":
            raise self._no_density()
        return self._bisected(arguments[0], values)

    def _bisected(self, level: Expr, values: Values) -> Any:
        """A quantile from the cdf, starting from Chebyshev's bounds."""
        from bayeskit.evaluate.expression import evaluator

        q, mean = evaluator(level)(values), self._number("expect", (self.variable,), values)
        reach = 2 * np.sqrt(self._number("var", (), values) / np.minimum(q, 1 - q))
        if not np.isfinite(reach).all():
            raise ConvergenceError(f"a quantile of {self.variable} needs its density or a finite variance.")
        low, high = mean - reach, mean + reach
        for _ in range(54):
            middle = (low + high) / 2
            reached = self._number("cdf", (_EDGE,), values.with_({_EDGE.name: middle})) >= q
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return as_number(high)

    def _reference(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        from bayeskit.verify import references

        integrand = self._integrand(question, arguments)
        if integrand is None and self._own_density:
            return super()._reference(question, arguments, values)
        value = self._number(question, arguments, values)
        if question == "expect":
            return references.of_mean(
                value, integrand, self._base.variable, self._quadrature(values, self._base), values
            )
        return references.of_chance(value) if question in ("probability", "cdf", "pdf") else value

    def _function(self, question: str, argument: Any) -> Expr:
        """The function of this law's own variable whose mean is the answer."""
        if question in ("cdf", "pdf"):
            argument = self.variable <= argument if question == "cdf" else Eq(self.variable, argument)
        return argument if question == "expect" else indicator(argument)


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

    def _average(self, question: str, argument: Any, assumed: tuple[Boolean, ...]) -> Result | None:
        integrand = self._conditional(question, argument)
        return (
            None
            if integrand is None
            else self.posterior.summaries.assuming(*self._conditions, *assumed).expect(integrand)
        )


@dataclass(frozen=True, repr=False)
class SamplingLaw(IndirectLaw):
    """The law of an estimator given the unknown. ``Derived.law_of`` makes it.

    Its variable is called ``A_hat`` where the unknown is ``A``.

    Examples
    --------
    >>> from bayeskit import Model
    >>> Model("A ~ Flat(); x[i] ~ Normal(A, sigma)").derive().law_of("mean(x)").distribution
    Normal(A, var=sigma^2/N)
    """

    rule: Expr
    conditions: tuple[Boolean, ...] = ()

    noun = "sampling"

    @property
    def variable(self) -> Symbol:
        return Symbol(f"{self.joint.prior.variable.name}_hat", real=True)

    @property
    def given(self) -> tuple[Expr, ...]:
        return (self.joint.prior.variable,)

    @property
    def _assumed(self) -> tuple[Boolean, ...]:
        return (*self.conditions, *fixed_unknown(self.joint))

    @property
    def _inputs(self) -> tuple[Expr, ...]:
        return (*self.given, self.rule)

    @cached_property
    def _sampling(self) -> Sampling | None:
        return sampling_of(self.joint, self.rule)

    @cached_property
    def _measure(self) -> Measure | None:
        if (sampling := self._sampling) is None:
            return None
        facts = self.joint.facts.given(*self._assumed)
        return pushed_forward(sampling.replace(self.rule), sampling.measure, self.variable, facts)

    @cached_property
    def summaries(self) -> Summaries:
        given = (*self.joint.facts.conditions, *self._assumed)
        return Summaries(self._measure or Measure(self.variable), given, self._root)

    @property
    def distribution(self) -> Scalar:
        if self._measure is None:
            raise ModelError(
                f"the law of {printing.text(self.rule)} has no name, but its mean(), var() and cdf() may."
            )
        return super().distribution

    @cached_property
    def working(self) -> tuple[Step, ...]:
        setting = step(
            "estimator",
            "Hold {x} fixed, and consider the estimator",
            chain(self.variable, "=", self.rule),
            blankable=False,
            x=self.given[0],
        )
        named: Iterable[Step] = ()
        if self._measure and self._measure.atoms:
            named = [narrative.point_mass_step(self._measure, self.given)]
        elif self._measure:
            named = narrative.law_steps(self.summaries, self.given, self.joint, "law")
        return (narrative.model_step(self.joint), setting, *named)

    def __repr__(self) -> str:
        return (
            super().__repr__()
            if self._measure
            else f"the law of {printing.text(self.rule)} given {self.given[0]}"
        )

    @property
    def _base(self) -> Measure:
        if self._sampling is None:
            raise ConvergenceError(f"the law of the data in {printing.text(self.rule)} has no closed form.")
        return self._sampling.measure

    @property
    def _own_density(self) -> bool:
        return self._measure is not None

    def _places(self) -> tuple[Boolean, ...]:
        return super()._places() if self._measure else ()

    def _in_data(self, question: str, argument: Any) -> Expr | None:
        if question == "pdf" and (self._measure or not self._base.lattice):
            return None
        edge = Dummy(real=True)
        point = {edge: argument} if question in ("cdf", "pdf") else {}
        return (
            self._function(question, edge if point else argument)
            .xreplace({self.variable: self.rule})
            .xreplace(point)
        )

    def _conditional(self, question: str, argument: Any) -> Expr | None:
        function = self._in_data(question, argument)
        return None if function is None or self._sampling is None else self._sampling.replace(function)

    def _average(self, question: str, argument: Any, assumed: tuple[Boolean, ...]) -> Result | None:
        function = self._in_data(question, argument)
        return None if function is None else over_data(function, self.joint, assumed)
