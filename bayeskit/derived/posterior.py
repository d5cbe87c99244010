"""The posterior of one unknown, and all that a course derives from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sympy import Expr, Integral, S, Sum

from bayeskit.derive import narrative
from bayeskit.derive.conclusions import result_step, slope_step
from bayeskit.derive.likelihood import likelihood_of
from bayeskit.derive.modes import mode_of
from bayeskit.derive.predictive import experiment_of
from bayeskit.derive.repetition import data_in
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.frequentist import Frequentist
from bayeskit.derived.predictive import Predictive
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.values import Values, as_number
from bayeskit.families import Truncated
from bayeskit.formula import Formula
from bayeskit.notation.declaration import plain
from bayeskit.symbolic import steps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.steps import Step
from bayeskit.symbolic.tidy import exponential, size
from bayeskit.verify import proofs

_SHARPENING = 8


@dataclass(frozen=True, repr=False)
class Derived(Frequentist):
    """The posterior of a model, in symbols. ``Model.derive`` makes it.

    Examples
    --------
    >>> import bayeskit as bk
    >>> derived = bk.Model("rate ~ Gamma(a, rate=b); x[i] ~ Poisson(rate)").derive()
    >>> derived.distribution
    Gamma(a + x_sum, rate=N + b)
    >>> derived.mean()
    (a + x_sum)/(N + b)
    >>> derived.risk(bk.Squared())
    a/(b*(N + b))
    """

    @property
    def measure(self) -> Measure:
        """The posterior, not yet normalised."""
        return self.joint.measure()

    @cached_property
    def summaries(self) -> Summaries:
        prior = self.joint.declaration.unknowns[0].law
        family = type(prior.law if isinstance(prior, Truncated) else prior)
        return Summaries(self.measure, self.joint.facts.conditions, self._root, family)

    @property
    def given(self) -> tuple[Expr, ...]:
        return narrative.data_of(self.joint)

    @cached_property
    def working(self) -> tuple[Step, ...]:
        return narrative.posterior_steps(self.joint, self.summaries)

    def __getitem__(self, name: Any) -> "Derived":
        """The marginal of an unknown, which for the only one is this posterior."""
        if str(name) != self.variable.name:
            raise ModelError(f"the model has no unknown {name}. Its unknown is {self.variable}.")
        return self

    def evidence(self) -> Formula:
        """The density or mass of the declared data, averaged over the prior, which must be proper."""
        summaries, prior = self.summaries, self._proper_prior("the evidence")
        if summaries.match and (prior is None or prior.match):
            log_prior_total = prior.match.log_total if prior and prior.match else S.Zero
            expr = exponential(self.joint.log_constant) * exponential(
                summaries.match.log_total - log_prior_total
            )
        else:
            expr = exponential(self.joint.log_constant) * summaries.total / (prior.total if prior else 1)
        result = summaries.closed(expr, prior.match.conditions if prior and prior.match else ())
        proof = None
        if summaries.match and prior is None:
            unit = exponential(self.joint.log_constant)
            proof = partial(
                proofs.is_total, self.measure, summaries.match.law, summaries.facts.conditions, unit
            )
        return self._formula(
            "evidence",
            result,
            self._evidence_steps,
            number=self._evidence,
            reference=self._evidence_reference,
            proof=proof,
        )

    def mle(self) -> Formula:
        """The maximum-likelihood estimate. The prior sets its range only where the likelihood does not."""
        if not self.given:
            raise ModelError("a model of one statement has no data, so it has no likelihood to maximise.")
        return self._formula(
            "maximum-likelihood estimate",
            self._likeliest,
            self._mle_steps,
            number=self._mle,
            reference=self._mle_reference,
        )

    def predictive(self, experiment: Any = None, /) -> Predictive:
        """The law of one more observation, or of another experiment such as ``"z ~ Binomial(M, p)"``."""
        return Predictive(self.joint, self, experiment_of(self.joint, experiment), settings=self.settings)

    def _audit(self, posterior: Any, values: Values) -> None:
        from bayeskit.verify.references import audit

        if self.measure == self.joint.measure():
            audit(self.joint, posterior, values)

    def _proof(self, question: str, arguments: tuple[Any, ...]) -> proofs.Proof | None:
        match, given, x = self.summaries.match, self.summaries.facts.conditions, self.variable
        if match is None:
            return None
        if (question, arguments) in (("expect", (x,)), ("var", ())):
            return partial(proofs.is_moment, self.measure, given, 2 if question == "var" else 1)
        if (question, arguments) == ("pdf", (plain(x),)):
            return partial(proofs.is_pdf, self.measure, match.law, given)
        if question == "quantile":
            return partial(proofs.is_quantile, self.measure, match.law, given, arguments[0])
        return partial(proofs.is_mode, self.measure, given) if question == "mode" else None

    def _summary_steps(
        self, name: str, label: Expr, question: str, arguments: tuple[Any, ...], result: Result
    ) -> tuple[Step, ...]:
        moment = {"mean": "mean", "variance": "var"}.get(name) if result.kind == "closed" else None
        short = moment and narrative.in_named_parts(self.summaries, moment, self.joint)
        if short and size(short) < size(result.expr):
            result = result._replace(expr=short)
        return super()._summary_steps(name, label, question, arguments, result)

    def _remarks(self, question: str, arguments: tuple[Any, ...], result: Result) -> Iterable[Step]:
        if (question, arguments) != ("expect", (self.variable,)) or result.kind != "closed" or not self.given:
            return
        prior_mean = self._prior.known("mean")
        if (
            prior_mean is None
            or prior_mean.expr == 0
            or self._likeliest.kind != "closed"
            or not result.expr.is_rational_function()
        ):
            return
        data = data_in(self.joint, result.expr, self._likeliest.expr)
        if data and (
            average := narrative.weighted_average(
                result.expr, prior_mean.expr, self._likeliest.expr, data, self.joint
            )
        ):
            yield average

    def _evidence_steps(self, result: Result) -> tuple[Step, ...]:
        x, prior = self.variable, self.joint.prior
        both = steps.product(steps.density(self.given, x), steps.density(x))
        total = (
            None if prior.atoms else (Sum if prior.lattice else Integral)(both, (x, prior.lower, prior.upper))
        )
        return (
            *self.working,
            result_step(self.summaries, "evidence", result, steps.density(self.given), total, key="evidence"),
        )

    def _log_evidence(self, values: Values) -> Any:
        from bayeskit.evaluate.posterior import Posterior

        constant, priors = self.joint.log_constant, self.joint.unnormalised
        return Posterior(self.measure, values, log_constant=constant, priors=priors).log_evidence()

    def _evidence(self, values: Values) -> Any:
        with np.errstate(over="ignore"):
            return as_number(np.exp(self._log_evidence(values)))

    def _evidence_reference(self, values: Values) -> Any:
        from bayeskit.verify.references import of_logarithm

        self._audit(self._quadrature(values), values)
        return of_logarithm(self._log_evidence(values))

    @cached_property
    def _likelihood(self) -> Measure:
        return likelihood_of(self.joint)

    @cached_property
    def _likeliest(self) -> Result:
        found = mode_of(self._likelihood, self.joint.facts)
        if found is not None:
            return Result(*found)
        return Summaries(self._likelihood, self.joint.facts.conditions, self._root).mode()

    def _mle_steps(self, result: Result) -> tuple[Step, ...]:
        x = self.variable
        highest = steps.extremum("argmax", steps.density(self.given, x), x)
        last = result_step(self.summaries, "maximum-likelihood estimate", result, steps.hat(x, "ML"), highest)
        middle = slope_step("log-likelihood", steps.density(self.given, x), self.joint.log_kernel, x)
        smooth = self._likelihood.has_density and not self._likelihood.lattice
        return (
            narrative.model_step(self.joint),
            *narrative.likelihood_steps(self.joint),
            *[middle] * smooth,
            last,
        )

    def _mle(self, values: Values) -> Any:
        return self._peak(values)[0]

    def _peak(self, values: Values) -> tuple[Any, Any]:
        """The likeliest value, and a law whose mode it is."""
        measure = self._likelihood
        try:
            return (law := self._quadrature(values, measure)).mode(), law
        except ImproperPosteriorError:
            # A likelihood may fall too slowly to have an integral. A power of it has the same peak.
            law = self._quadrature(values, replace(measure, log_density=_SHARPENING * measure.log_density))
            return law.mode(), law

    def _mle_reference(self, values: Values) -> Any:
        from bayeskit.verify.references import of_place

        return of_place(*self._peak(values), sharp=False)
