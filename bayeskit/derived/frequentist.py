"""How an estimator fares over the data: its law, bias and risk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.conclusions import result_step
from bayeskit.derive.joint import Joint
from bayeskit.derive.pieces import interior
from bayeskit.derive.risk import over_both, over_data, simplest
from bayeskit.derive.sampling import data_in, fixed_unknown, sampling_of, with_random_data
from bayeskit.derive.summaries import Result, Summaries, where_finite
from bayeskit.derive.vocabulary import read
from bayeskit.derived.indirect import SamplingLaw
from bayeskit.derived.law import DerivedLaw
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families.law import Scalar
from bayeskit.formula import Formula
from bayeskit.losses import BaseLoss, Squared
from bayeskit.notation.declaration import leaves
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.parse import by_name, is_scalar
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.verify.numeric import RTOL, Reference


class _Estimator(NamedTuple):
    """A formula in the data (None if it is not closed), with the model that knows its statistics."""

    expr: Expr | None
    joint: Joint
    conditions: tuple[Boolean, ...]
    formula: Formula | None


@dataclass(frozen=True, repr=False)
class Frequentist(DerivedLaw):
    """The part of :class:`Derived` that averages over the data.

    An estimator is a closed :class:`Formula`, or text such as ``"y/N"`` or ``"Min(A0, mean(x))"``.
    """

    def risk(self, loss: BaseLoss, estimator: Any = None, /) -> Formula:
        """The Bayes risk: the mean loss over the prior and the data. By default, of the Bayes estimator."""
        if self._unfixed is not self:
            return self._unfixed.risk(loss, estimator)
        loss, assumed = self._loss(loss)
        prior = self._proper_prior("the Bayes risk") or self._prior
        rule = self._estimator_of(self.estimator(loss) if estimator is None else estimator, estimator is None)
        assumed += rule.conditions
        cost = loss.expr(self.variable, steps.hat(self.variable) if rule.expr is None else rule.expr)
        if rule.expr is None:
            result = Result(steps.expectation(cost))
        else:
            least = self._least_loss(loss, cost, assumed) if estimator is None else None
            result = _bayes_risk(cost, least, rule.joint, prior.assuming(*assumed))
        label = steps.expectation(steps.applied("L", self.variable, steps.hat(self.variable)))
        number = partial(_numeric, "bayes_risk", rule.joint, loss, rule.expr)
        return self._averaged("Bayes risk", label, result, rule, loss, assumed, number)

    def risk_at(self, loss: BaseLoss, estimator: Any = None, /) -> Formula:
        """The mean loss over the data, as a function of the unknown. By default, of the Bayes estimator."""
        if self._unfixed is not self:
            return self._unfixed.risk_at(loss, estimator)
        loss, assumed = self._loss(loss)
        rule = self._estimator_of(self.estimator(loss) if estimator is None else estimator, estimator is None)
        x, assumed = self.variable, (*assumed, *rule.conditions, *fixed_unknown(self.joint))
        cost = loss.expr(x, steps.hat(x) if rule.expr is None else rule.expr)
        result = (
            Result(steps.expectation(cost, x)) if rule.expr is None else over_data(cost, rule.joint, assumed)
        )
        label = steps.expectation(steps.applied("L", x, steps.hat(x)), x)
        return self._averaged(
            "risk",
            label,
            result,
            rule,
            loss,
            assumed,
            partial(_numeric, "risk_at", rule.joint, loss, rule.expr),
        )

    def bias(self, estimator: Any = None, /) -> Formula:
        """The mean error, as a function of the unknown. By default, of the posterior mean."""
        rule = self._unfixed._estimator_of(self._unfixed.mean() if estimator is None else estimator)
        x, assumed = self.variable, (*rule.conditions, *fixed_unknown(self.joint))
        result = over_data(rule.expr - x, rule.joint, assumed)
        label = steps.total(steps.expectation(steps.hat(x), x), -x)
        return self._averaged(
            "bias", label, result, rule, None, assumed, partial(_numeric, "bias", rule.joint, rule.expr)
        )

    def law_of(self, estimator: Any = None, /) -> SamplingLaw:
        """The sampling law of an estimator, given the unknown. By default, of the posterior mean."""
        rule = self._unfixed._estimator_of(self._unfixed.mean() if estimator is None else estimator)
        return SamplingLaw(rule.joint, rule.expr, rule.conditions, settings=self.settings)

    @cached_property
    def _unfixed(self) -> "Frequentist":
        joint = with_random_data(self.joint)
        return self if joint is self.joint else replace(self, joint=joint)

    @property
    def _prior(self) -> Summaries:
        return Summaries(self.joint.prior, self.joint.facts.conditions, self._root, self.summaries.prefer)

    def _proper_prior(self, purpose: str) -> Summaries | None:
        """The prior, if it has yet to be normalised."""
        if not self.given:
            raise ModelError(f"{purpose} needs data, and a model of one statement has none.")
        if not self.joint.unnormalised:
            return None
        prior = self._prior
        if prior.match is None and not leaves(prior.total):
            try:
                self._quadrature(Values({}), prior.measure).log_normalizer()
            except ImproperPosteriorError:
                raise ImproperPosteriorError(
                    f"{purpose} needs a proper prior, but that of {self.variable} has an infinite integral."
                ) from None
        return prior

    def _least_loss(self, loss: BaseLoss, cost: Expr, assumed: tuple[Boolean, ...]) -> Result | None:
        """The posterior expected loss of the Bayes estimator, if it is closed and holds for all data."""
        summaries = self.summaries.assuming(*assumed)
        result = summaries.var() if isinstance(loss, Squared) else summaries.expect(cost)
        if result.kind != "closed" or result.expr in (S.Infinity, S.NaN):
            return None
        finite = where_finite(result.expr)
        conditions = self._given_proper_prior(result.conditions + finite.conditions, self.joint)
        result = Result(finite.expr, conditions)
        return None if data_in(self.joint, *result.conditions) else result

    def _given_proper_prior(self, conditions: Sequence[Boolean], joint: Joint) -> tuple[Boolean, ...]:
        """Trade conditions on the data, such as ``a + x_sum > 0``, for those of a typed prior itself."""
        proper = match.conditions if joint.unnormalised and (match := self._prior.match) else ()
        facts = joint.facts.given(*proper)
        implied = [c for c in conditions if proper and data_in(joint, c) and facts.decide(c) is S.true]
        return (*(c for c in conditions if c not in implied), *(proper if implied else ()))

    def _estimator_of(self, source: Any, may_be_open: bool = False) -> _Estimator:
        if not self.given:
            raise ModelError("an estimator needs data, and a model of one statement has none.")
        if not isinstance(source, Formula):
            expr, joint = read(source, self.joint, strict=False)
            if not is_scalar(expr) or expr.has(self.variable):
                raise ModelError(
                    f"an estimator is a formula in the data alone, but this is {printing.text(expr)}."
                )
            return _Estimator(expr, joint, (), None)
        joint = source.joints[0]
        if with_random_data(joint) is not joint:
            raise ModelError(
                f"the {source.name} was derived for fixed data. Derive it with the data left free."
            )
        further = [c for c in source.conditions if joint.facts.decide(by_name(c, joint.names)) is not S.true]
        further = [by_name(c, joint.names) for c in further if c not in joint.facts.conditions]
        further = list(self._given_proper_prior(further, joint))
        on_data = [c for c in further if data_in(joint, c) and not _almost_surely(c, joint)]
        if source.kind == "closed" and not on_data:
            return _Estimator(source.expr, joint, tuple(c for c in further if not data_in(joint, c)), source)
        if may_be_open:
            return _Estimator(None, joint, (), source)
        lack = f"holds only where {printing.text(on_data[0])}" if on_data else "has no closed form"
        raise ModelError(f"the {source.name} {lack}. Type an estimator that is a formula for all data.")

    def _averaged(
        self,
        name: str,
        label: Expr,
        result: Result,
        rule: _Estimator,
        loss: BaseLoss | None,
        assumed: tuple[Boolean, ...],
        number: Any,
    ) -> Formula:
        narrate = partial(self._risk_steps, name, label, rule, loss)
        reference = number if loss is not None else partial(_bias_reference, rule.joint, rule.expr)
        inputs = (
            [self.variable] * (name != "Bayes risk")
            + [rule.expr] * (rule.expr is not None)
            + [loss] * bool(loss)
        )
        return self._formula(
            f"{name} under {loss}" if loss else name,
            result,
            narrate,
            assumed,
            number=number,
            reference=reference,
            joints=(rule.joint,),
            inputs=inputs,
            costly=name == "Bayes risk",
            extend=True,
        )

    def _risk_steps(
        self, name: str, label: Expr, rule: _Estimator, loss: BaseLoss | None, result: Result
    ) -> tuple[Step, ...]:
        x = self.variable
        estimate = steps.hat(x)
        lines = [chain(estimate, "=", rule.expr)] if rule.expr is not None else []
        lines += [chain(steps.applied("L", x, estimate), "=", loss.expr(x, estimate))] if loss else []
        over = "the data and the prior" if name == "Bayes risk" else "the data, with {x} held fixed"
        before = rule.formula.working if rule.formula else (narrative.model_step(self.joint),)
        setting = step("loss", f"Average over {over}, for", *lines, blankable=False, x=x)
        return (*before, setting, result_step(self.summaries, name, result, label, key="risk"))


def _bayes_risk(cost: Expr, least: Result | None, joint: Joint, prior: Summaries) -> Result:
    """The mean of the loss or, where that comes out simpler, of its posterior expectation."""
    if least is not None and not data_in(joint, least.expr):
        return least
    ways = []
    if least is not None:
        mean = over_both(least.expr, joint, prior.assuming(*least.conditions))
        # Where the data are impossible, a posterior expectation is 0/0.
        if not mean.expr.has(S.NaN, S.ComplexInfinity):
            ways.append(mean._replace(conditions=least.conditions + mean.conditions))
    return simplest([*ways, over_both(cost, joint, prior)])


def _almost_surely(condition: Boolean, joint: Joint) -> bool:
    """Whether an inequality holds within the range of its statistic, or fails only by a tie of no mass."""
    if sampling := sampling_of(joint, condition):
        inside = joint.facts.given(*interior(sampling.measure))
        if inside.decide(sampling.replace(condition)) is S.true:
            return True
    continuous = all(isinstance(v.law, Scalar) and v.law.continuous for v in joint.declaration.observed)
    return continuous and hasattr(condition, "gts") and joint.facts.nonnegative(condition.gts - condition.lts)


def _numeric(name: str, *arguments: Any) -> Any:
    from bayeskit.evaluate import risk

    return getattr(risk, name)(*arguments)


def _bias_reference(joint: Joint, estimator: Expr, values: Values) -> Reference:
    """A bias may be zero, so it is judged beside the spread of the estimator."""
    bias, variance = (_numeric(name, joint, estimator, values) for name in ("bias", "variance"))
    return Reference(
        bias, RTOL * (abs(bias) + min(variance**0.5, 1 + abs(values[joint.prior.variable.name]))) + 1e-290
    )
