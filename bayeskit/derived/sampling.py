"""The law of an estimator given the unknown, whose summaries are formulas."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sympy import Dummy, Expr, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.pushforward import pushed_forward
from bayeskit.derive.repetition import fixed_unknown, held_fixed
from bayeskit.derive.risk import DECISION, Estimator
from bayeskit.derive.sampling import Sampling, sampling_of
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.averaging import Average
from bayeskit.derived.indirect import IndirectLaw
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families.law import Scalar
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.steps import Step, chain, step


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

    rule: Estimator

    noun = "sampling"

    @property
    def variable(self) -> Symbol:
        return Symbol(f"{self.joint.prior.variable.name}_hat", real=True)

    @property
    def given(self) -> tuple[Expr, ...]:
        return (self.joint.prior.variable,)

    @property
    def _assumed(self) -> tuple[Boolean, ...]:
        needs = self._sampling.conditions if self._sampling and self._own_density else ()
        return (*self.rule.conditions, *fixed_unknown(self.joint), *needs)

    @property
    def _inputs(self) -> tuple[Expr, ...]:
        return self.given if self.rule.expr is None else (*self.given, self.rule.expr)

    @cached_property
    def _sampling(self) -> Sampling | None:
        return sampling_of(self.joint, *self.rule.formulas)

    @cached_property
    def _measure(self) -> Measure | None:
        sampling = self._sampling
        if self.rule.expr is None or sampling is None or len(sampling.measures) != 1:
            return None
        facts = Facts((*held_fixed(self.joint), *self.rule.conditions, *sampling.conditions))
        return pushed_forward(sampling.replace(self.rule.expr), *sampling.measures, self.variable, facts)

    @cached_property
    def summaries(self) -> Summaries:
        given = (*self.joint.facts.conditions, *self._assumed)
        return Summaries(self._measure or Measure(self.variable), given, self._root)

    @property
    def distribution(self) -> Scalar:
        if self._measure is None:
            raise ModelError(f"the law of {self._subject} has no name, but its mean(), var() and cdf() may.")
        return super().distribution

    @cached_property
    def working(self) -> tuple[Step, ...]:
        x = self.joint.prior.variable
        estimate = steps.applied(steps.hat(x), *narrative.data_of(self.joint))
        line = chain(self.variable, "=", estimate if self.rule.expr is None else self.rule.expr)
        setting = step("estimator", "Hold {x} fixed, and consider the estimator", line, blankable=False, x=x)
        named: Iterable[Step] = ()
        if self._measure and self._measure.atoms:
            named = [narrative.point_mass_step(self._measure, self.given)]
        elif self._measure:
            named = narrative.law_steps(self.summaries, self.given, self.joint, "law")
        return (narrative.model_step(self.joint), setting, *named)

    def __repr__(self) -> str:
        return super().__repr__() if self._measure else f"the law of {self._subject} given {self.given[0]}"

    @property
    def _subject(self) -> str:
        return printing.text(self.variable if self.rule.expr is None else self.rule.expr)

    @property
    def _own_density(self) -> bool:
        return self._measure is not None

    def _places(self) -> tuple[Boolean, ...]:
        return super()._places() if self._measure else ()

    def _conditional(self, question: str, argument: Any) -> Expr | None:
        is_counted = self._sampling is not None and all(each.lattice for each in self._sampling.measures)
        if question == "pdf" and (self._measure or not is_counted):
            return None
        # The point may be the variable itself, which must then stay.
        edge = Dummy(real=True)
        point = {edge: argument} if question in ("cdf", "pdf") else {}
        function = self._function(question, edge if point else argument)
        return function.xreplace({self.variable: DECISION}).xreplace(point)

    def _base_mean(self, function: Expr, assumed: tuple[Boolean, ...]) -> Result:
        return self.rule.over_data(function, assumed)

    def _base_number(self, function: Expr, values: Values) -> Any:
        return Average(self.rule, function)(values)

    def _base_reference(self, function: Expr, values: Values) -> Any:
        return Average(self.rule, function).reference(values)

    def _simulation(self, question: str, arguments: tuple[Any, ...]) -> Callable[[Values], Any] | None:
        function = self._integrand(question, arguments)
        if function is None:
            return None
        return self._simulated_variance if question == "var" else Average(self.rule, function).simulated

    def _simulated_variance(self, values: Values) -> Any:
        centre = Average(self.rule, DECISION).simulated(values).value
        return Average(self.rule, (DECISION - centre) ** 2).simulated(values)
