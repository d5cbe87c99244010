"""How an estimator fares over the data: its law, bias and risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.conclusions import result_step
from bayeskit.derive.decision import least_loss
from bayeskit.derive.joint import Joint
from bayeskit.derive.repetition import data_in, fixed_unknown, with_random_data
from bayeskit.derive.risk import DECISION, Estimator, simplest
from bayeskit.derive.sampling import sampling_of
from bayeskit.derive.statistics import definition
from bayeskit.derive.summaries import Result, Summaries, where_finite
from bayeskit.derive.support import is_inequality
from bayeskit.derive.vocabulary import read
from bayeskit.derived.averaging import Average
from bayeskit.derived.law import DerivedLaw
from bayeskit.derived.sampling import SamplingLaw
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families.law import Scalar
from bayeskit.formula import Formula
from bayeskit.losses import BaseLoss, Squared
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.parse import by_name, is_scalar
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import tidy


@dataclass(frozen=True, repr=False)
class Frequentist(DerivedLaw):
    """The part of :class:`Derived` that averages over the data.

    An estimator is a :class:`Formula`, or text such as ``"y/N"`` or ``"Min(A0, mean(x))"``.
    """

    def risk(self, loss: BaseLoss, estimator: Any = None, /) -> Formula:
        """The Bayes risk: the mean loss over the prior and the data. By default, of the Bayes estimator."""
        if self._unfixed is not self:
            return self._unfixed.risk(loss, estimator)
        loss, assumed = self._loss(loss)
        prior = self._proper_prior("the Bayes risk") or self._prior
        source, rule = self._rule(estimator, loss)
        average = Average(rule, loss.expr(self.variable, DECISION), over_prior=True)
        assumed += tuple(each for each in rule.conditions if not each.has(plain(self.variable)))

        def mean_loss(rule: Estimator, given: tuple[Boolean, ...]) -> Result:
            least = self._least_loss(loss, rule.expr, given) if estimator is None else None
            return _bayes_risk(replace(average, estimator=rule), least, prior.assuming(*given))

        result = self._closed_if_possible(mean_loss, source, rule, assumed)
        return self._averaged("Bayes risk", average, result, source, loss, assumed)

    def risk_at(self, loss: BaseLoss, estimator: Any = None, /) -> Formula:
        """The mean loss over the data, as a function of the unknown. By default, of the Bayes estimator."""
        if self._unfixed is not self:
            return self._unfixed.risk_at(loss, estimator)
        loss, assumed = self._loss(loss)
        source, rule = self._rule(estimator, loss)
        average = Average(rule, loss.expr(self.variable, DECISION))
        assumed += (*rule.conditions, *fixed_unknown(self.joint))
        return self._averaged(
            "risk", average, self._over_data(average, source, assumed), source, loss, assumed
        )

    def bias(self, estimator: Any = None, /) -> Formula:
        """The mean error, as a function of the unknown. By default, of the posterior mean."""
        if self._unfixed is not self:
            return self._unfixed.bias(estimator)
        source, rule = self._rule(estimator)
        average = Average(rule, DECISION - self.variable)
        assumed = (*rule.conditions, *fixed_unknown(self.joint))
        return self._averaged(
            "bias", average, self._over_data(average, source, assumed), source, None, assumed
        )

    def law_of(self, estimator: Any = None, /) -> SamplingLaw:
        """The sampling law of an estimator, given the unknown. By default, of the posterior mean."""
        _, rule = self._unfixed._rule(estimator)
        return SamplingLaw(rule.joint, rule, settings=self.settings)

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

    def _over_data(self, average: Average, source: Any, assumed: tuple[Boolean, ...]) -> Result:
        def mean(rule: Estimator, given: tuple[Boolean, ...]) -> Result:
            return rule.over_data(average.function, given)

        return self._closed_if_possible(mean, source, average.estimator, assumed)

    def _closed_if_possible(
        self,
        mean: Callable[[Estimator, tuple[Boolean, ...]], Result],
        source: Any,
        rule: Estimator,
        assumed: tuple[Boolean, ...],
    ) -> Result:
        """An estimator that needs ``a + x_sum > 1`` is a formula for all data if ``a > 1``."""
        if rule.expr is None and source.kind == "closed":
            finite, joint = where_finite(source.expr), rule.joint
            needs = (
                _at_worst(by_name(c, joint.names), joint) for c in (*source.conditions, *finite.conditions)
            )
            enough = self._for_all_data(tuple(needs), joint)
            if enough is not None and S.false not in enough:
                result = mean(Estimator(joint, finite.expr), assumed + enough)
                if result.kind == "closed":
                    return result._replace(conditions=result.conditions + enough)
        return mean(rule, assumed)

    def _least_loss(
        self, loss: BaseLoss, estimate: Expr | None, assumed: tuple[Boolean, ...]
    ) -> Result | None:
        """The posterior expected loss of the Bayes estimator, if it is closed and holds for all data."""
        result = None if estimate is None else least_loss(loss, estimate, self.summaries.assuming(*assumed))
        conditions = None if result is None else self._for_all_data(result.conditions, self.joint)
        return None if result is None or conditions is None else Result(result.expr, conditions)

    def _for_all_data(self, conditions: Sequence[Boolean], joint: Joint) -> tuple[Boolean, ...] | None:
        """What the other symbols must satisfy for the conditions to hold almost surely, if anything will do.

        A condition on the data, such as ``a + x_sum > 0``, may follow from those of a typed prior itself.
        """
        own = set(map(plain, joint.facts.conditions))
        further = [by_name(each, joint.names) for each in conditions if plain(each) not in own]
        further = [each for each in further if joint.facts.decide(each) is not S.true]
        on_data = [each for each in further if data_in(joint, each) and not _almost_surely(each, joint)]
        proper = match.conditions if on_data and joint.unnormalised and (match := self._prior.match) else ()
        if any(joint.facts.given(*proper).decide(each) is not S.true for each in on_data):
            return None
        return (*(each for each in further if not data_in(joint, each)), *proper)

    def _rule(self, source: Any, loss: BaseLoss | None = None) -> tuple[Any, Estimator]:
        """What the user gave, or else the Bayes estimator or the posterior mean; and that as a rule."""
        if not self.given:
            raise ModelError("an estimator needs data, and a model of one statement has none.")
        numeric: Callable[[Values], Any] | None = None
        if source is None:
            source = self.mean() if loss is None else self.estimator(loss)
            numeric = partial(self._number, "estimate", (loss or Squared(),))
        if not isinstance(source, Formula):
            return source, self._typed(source)
        joint = source.joints[0]
        if with_random_data(joint) is not joint:
            raise ModelError(
                f"the {source.name} was derived for fixed data. Derive it with the data left free."
            )
        if self.variable.name in map(name_of, source.extra):
            raise ModelError(f"an estimator is a formula in the data alone, but the {source.name} is not.")
        is_own = joint.declaration == self.joint.declaration
        if source.kind == "closed" and (rule := self._closed_rule(source, joint)):
            return source, rule if is_own else self._borrowed(rule)
        if is_own and (numeric := numeric or source.numeric):
            kept = self._for_all_data(
                [c for c in source.conditions if not data_in(joint, by_name(c, joint.names))], joint
            )
            return source, Estimator(joint, None, kept or (), numeric, source.costly)
        lack = "holds only for some data" if is_own else "is another model's, and not closed for all data"
        raise ModelError(f"the {source.name} {lack}. Type an estimator that is a formula for all data.")

    def _closed_rule(self, source: Formula, joint: Joint) -> Estimator | None:
        finite = where_finite(source.expr)
        conditions = self._for_all_data((*source.conditions, *finite.conditions), joint)
        if conditions is None:
            return None
        return Estimator(joint, finite.expr, conditions + _for_a_posterior(source, joint))

    def _typed(self, source: Any) -> Estimator:
        expr, joint = read(source, self.joint, strict=False)
        if not is_scalar(expr) or expr.has(self.variable):
            raise ModelError(
                f"an estimator is a formula in the data alone, but this is {printing.text(expr)}."
            )
        return Estimator(joint, expr)

    def _borrowed(self, rule: Estimator) -> Estimator:
        """Another model's estimator, to be used on this model's data."""
        theirs, ours = ({each.name for each in j.declaration.observed} for j in (rule.joint, self.joint))
        if missing := sorted(theirs - ours):
            raise ModelError(
                f"the estimator is a formula in {missing[0]}, which this model does not observe."
            )
        expr: Any = rule.expr
        for statistic in reversed(rule.joint.statistics):
            expr = expr.xreplace({statistic.symbol: definition(statistic)})
        own = self._typed(expr)
        names = set(map(name_of, leaves(own.expr))) - ours
        conditions = (*rule.conditions, *(c.relation for c in rule.joint.declaration.conditions))
        kept = (c for c in narrative.stated(conditions) if set(map(name_of, leaves(c))) <= names)
        return own._replace(conditions=tuple(kept))

    def _averaged(
        self,
        name: str,
        average: Average,
        result: Result,
        source: Any,
        loss: BaseLoss | None,
        assumed: tuple[Boolean, ...],
    ) -> Formula:
        rule = average.estimator
        inputs = [None if average.over_prior else self.variable, rule.expr, loss]
        inputs += source.extra if isinstance(source, Formula) else ()
        return self._formula(
            f"{name} under {loss}" if loss else name,
            result,
            partial(self._risk_steps, name, average, source, loss),
            assumed,
            number=average,
            reference=average if loss else average.reference,
            simulation=average.simulated,
            joints=(rule.joint,),
            inputs=[each for each in inputs if each is not None],
            costly=average.over_prior,
            extend=True,
        )

    def _risk_steps(
        self, name: str, average: Average, source: Any, loss: BaseLoss | None, result: Result
    ) -> tuple[Step, ...]:
        x, rule = self.variable, average.estimator
        estimate, given = steps.hat(x), () if average.over_prior else x
        lines = [] if rule.expr is None else [chain(estimate, "=", rule.expr)]
        if loss is None:
            label = steps.total(steps.expectation(estimate, x), -x)
        else:
            label = steps.expectation(steps.applied("L", x, estimate), given)
            lines.append(chain(steps.applied("L", x, estimate), "=", loss.expr(x, estimate)))
        over = "the data and the prior" if average.over_prior else "the data, with {x} held fixed"
        setting = step(
            "loss", f"Average over {over}" + (", for" if lines else "."), *lines, blankable=False, x=x
        )
        is_derived = isinstance(source, Formula) and source.joints[0].declaration == self.joint.declaration
        before = source.working if is_derived else (narrative.model_step(self.joint),)
        return (*before, setting, result_step(self.summaries, name, result, label, key="risk"))


def _bayes_risk(average: Average, least: Result | None, prior: Summaries) -> Result:
    """The mean of the loss or, where that comes out simpler, of its posterior expectation."""
    rule, ways = average.estimator, []
    if least is not None:
        if not data_in(rule.joint, least.expr):
            return least
        mean = rule.over_both(least.expr, prior.assuming(*least.conditions))
        # Where the data are impossible, a posterior expectation is 0/0.
        if not mean.expr.has(S.NaN, S.ComplexInfinity):
            ways.append(mean._replace(conditions=least.conditions + mean.conditions))
    return simplest([*ways, rule.over_both(average.function, prior)])


def _for_a_posterior(source: Formula, joint: Joint) -> tuple[Boolean, ...]:
    """The prior's limits, if an unknown beyond them can give data that have no posterior."""
    if not joint.support or joint.prior.atoms:
        return ()
    stated = (by_name(each, joint.names) for each in source.conditions)
    free = tuple(c for c in joint.conditions if not data_in(joint, by_name(c.relation, joint.names)))
    if all(_almost_surely(c, replace(joint, conditions=free)) for c in stated if data_in(joint, c)):
        return ()
    x, lower, upper = map(plain, (joint.prior.variable, joint.prior.lower, joint.prior.upper))
    return tuple(each for each in (x >= lower, x <= upper) if each is not S.true)


def _at_worst(condition: Boolean, joint: Joint) -> Boolean:
    """An inequality that is linear in one statistic, at the end of its range that suits it least."""
    sampling = is_inequality(condition) and data_in(joint, condition) and sampling_of(joint, condition)
    if not sampling or len(sampling.measures) != 1 or _almost_surely(condition, joint):
        return condition
    (data,), relation = sampling.measures, sampling.replace(condition)
    slope = (relation.gts - relation.lts).diff(data.variable)
    end = data.lower if slope.is_positive else data.upper
    if not (slope.is_number and slope != 0) or end.is_infinite or end.has(joint.prior.variable):
        return condition
    return tidy(relation.xreplace({data.variable: end}))


def _almost_surely(condition: Boolean, joint: Joint) -> bool:
    """Whether an inequality holds within the range of its statistics, or fails only by a tie of no mass."""
    sampling = sampling_of(joint, condition)
    if sampling and joint.facts.given(*sampling.inside()).decide(sampling.replace(condition)) is S.true:
        return True
    continuous = all(isinstance(v.law, Scalar) and v.law.continuous for v in joint.declaration.observed)
    return continuous and is_inequality(condition) and joint.facts.nonnegative(condition.gts - condition.lts)
