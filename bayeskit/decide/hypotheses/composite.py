"""Two hypotheses of which at least one has a prior of its own: the ratio is a Bayes factor."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, S, expand_mul

from bayeskit.decide.evaluation import Array, evaluate, in_parts, law_of
from bayeskit.decide.hypotheses.evidence import log_integral, log_supremum, where_possible
from bayeskit.decide.hypotheses.marginals import Evidence, marginal, single_observation
from bayeskit.decide.hypotheses.pair import Pair, keywords_of
from bayeskit.decide.hypotheses.reduction import is_invented, own_support
from bayeskit.decide.hypotheses.tidying import gathered
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.terms import Function
from bayeskit.derive.joint import Joint
from bayeskit.derive.recognise import normalise
from bayeskit.derive.statistics import Reducer, spelled_out
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.values import Values
from bayeskit.notation.assumptions import is_jeffreys
from bayeskit.notation.declaration import Statistic


class CompositePair(Pair):
    """Each evidence is an integral, which never leaves log space."""

    @property
    def needs(self) -> tuple[Expr, ...]:
        return (self._constants[0], *self.all_parameters)

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return self._constants[1]

    @property
    def constant(self) -> Expr:
        """The part of the log ratio that needs no integral."""
        return self._constants[0]

    @property
    def expr(self) -> Expr | None:
        return self._closed[0]

    @property
    def conditions(self) -> tuple[Basic, ...]:
        return self._closed[1]

    @cached_property
    def _closed(self) -> tuple[Expr | None, tuple[Basic, ...]]:
        if not self._separable or any(own_support(joint, self.joints) for joint in self.joints):
            return None, ()
        total, conditions = self.constant, ()
        for sign, joint in zip((-1, 1), self.joints, strict=True):
            if any(is_invented(s) and joint.log_kernel.has(s.symbol) for s in joint.statistics):
                return None, ()
            measures = [(sign, joint.measure())] if joint.priors else []
            measures += [(-sign, p) for p in joint.unnormalised if p.variable.name not in self.shared]
            for side, measure in measures:
                if (match := normalise(measure, joint.facts.conditions)) is None:
                    return None, ()
                total, conditions = total + side * match.log_total, conditions + match.conditions
            conditions += tuple(c.relation for c in joint.conditions if joint.support and not c.automatic)
        return gathered(total), conditions

    @cached_property
    def shared(self) -> set[str]:
        """The unknowns whose priors both declare alike, so that their constants cancel even if infinite."""
        if all(joint.priors for joint in self.joints):
            return {prior.variable.name for prior in self.joints[0].priors if prior in self.joints[1].priors}
        # A model with vectors has no formulas for its priors. Jeffreys' then has a constant of its own.
        null, other = ({(v.name, v.symbol, v.law) for v in j.declaration.unknowns} for j in self.joints)
        is_mixed = any(joint.priors for joint in self.joints)
        return {name for name, _, law in null & other if not (is_mixed and is_jeffreys(law))}

    def log_ratio(self, values: Values) -> Any:
        return self._difference(values, partial(log_integral, cancelling=self.shared))

    def generalized(self, values: Values) -> Any:
        """The log of the ratio of the greatest likelihoods."""
        try:
            return self._difference(values, log_supremum)
        except ImproperPosteriorError:
            raise ImproperPosteriorError(
                "the likelihood has an infinite integral over the values that the priors allow, so its "
                "greatest value cannot be vouched for. Bound each unknown, as in Flat(-50, 50)."
            ) from None

    def tabulated(self, which: int, values: Values) -> SumLaw:
        joints = single_observation(self.joints)
        if joints is None:
            raise ModelError(
                "the size and power of a Bayes factor need one scalar observation, or a sample with one "
                "sufficient statistic whose law is known. Simulate the rule instead."
            )
        null, other = (Evidence(joint, keywords_of(values)) for joint in joints)
        return SumLaw.of([(marginal(joints[which], values, partial(_minus, other, null), joints), 1)])

    def _difference(self, values: Values, compute: Callable[[Joint, Values], Any]) -> Any:
        result = np.empty(values.shape)

        def work(at: Any, part: Values) -> None:
            keywords = keywords_of(part)
            null, other = (
                where_possible(joint, keywords, partial(compute, joint)) for joint in self._kernels
            )
            with np.errstate(invalid="ignore"):
                difference = other - null
                whole = difference + evaluate(self.constant, part, logarithm=True)
            result[at] = np.where(np.isfinite(difference), whole, difference)

        in_parts(work, values)
        return result

    @cached_property
    def _separable(self) -> bool:
        return all(
            len(joint.declaration.unknowns) == len(joint.priors) <= 1 and not joint.declaration.has_arrays
            for joint in self.joints
        )

    @cached_property
    def _kernels(self) -> tuple[Joint, ...]:
        return tuple(
            replace(joint, log_constant=S.Zero) if self._separable else joint for joint in self.joints
        )

    @cached_property
    def _constants(self) -> tuple[Expr, tuple[Statistic, ...]]:
        """The difference of the terms without unknowns. What cancels in it need not be given."""
        if not self._separable:
            return S.Zero, ()
        known = [s for joint in self.joints if joint.priors for s in joint.statistics if not is_invented(s)]
        reducer = Reducer((), known, [name for joint in self.joints for name in joint.declaration.names])

        def constant_of(joint: Joint) -> Expr:
            if joint.priors:
                return spelled_out(joint.log_constant, list(filter(is_invented, joint.statistics)))
            terms = ((law_of(v).log_pdf(v.symbol), v.range) for v in joint.declaration.observed)
            return Add(*(reducer.total(term, over, invent=False) if over else term for term, over in terms))

        null, other = map(constant_of, self.joints)
        cancelled = min(other - null, expand_mul(other - null), key=lambda each: len(each.free_symbols))
        return cancelled, reducer.within(cancelled)


def _minus(first: Function, second: Function, x: Array) -> Array:
    return first(x) - second(x)
