"""Two hypotheses of which at least one has a prior of its own: the ratio is a Bayes factor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from sympy import Add, Basic, Dummy, Expr, S, Symbol, expand_mul

from bayeskit.decide.atoms import Array
from bayeskit.decide.closed_forms import gathered
from bayeskit.decide.evidence import log_integral, log_supremum, where_possible
from bayeskit.decide.laws import StatisticLaw, SumLaw
from bayeskit.decide.observations import evaluate, landmarks, law_of
from bayeskit.decide.pairs import Pair, keywords_of
from bayeskit.decide.simple import own_support, split
from bayeskit.decide.terms import Function, Observation
from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.recognise import normalise
from bayeskit.derive.statistics import Reducer, spelled_out
from bayeskit.derive.sums import law_of_sum
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.notation import declare_alike
from bayeskit.notation.declaration import Statistic, leaves, name_of
from bayeskit.options import current
from bayeskit.symbolic.measure import Measure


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
            if any(s.name[1:].isdigit() and joint.log_kernel.has(s.symbol) for s in joint.statistics):
                return None, ()
            measures = [(sign, joint.measure())] if joint.priors else []
            for side, measure in measures + [(-sign, p) for p in joint.unnormalised if p not in self.shared]:
                if (match := normalise(measure, joint.facts.conditions)) is None:
                    return None, ()
                total, conditions = total + side * match.log_total, conditions + match.conditions
            conditions += tuple(c.relation for c in joint.conditions if joint.support and not c.automatic)
        return gathered(total), conditions

    @cached_property
    def shared(self) -> tuple[Measure, ...]:
        """The priors that both declare alike, so that their constants cancel even if they are infinite."""
        return tuple(prior for prior in self.joints[0].unnormalised if prior in self.joints[1].unnormalised)

    def log_ratio(self, values: Values) -> Any:
        return self._difference(values, partial(log_integral, cancelling=self.shared))

    def generalized(self, values: Values) -> Any:
        """The log of the ratio of the greatest likelihoods."""
        return self._difference(values, log_supremum)

    def law(self, which: int, values: Values) -> StatisticLaw:
        joints = single_observation(self.joints)
        if joints is None:
            raise ModelError(
                "the size and power of a Bayes factor need one scalar observation, or a sample with one "
                "sufficient statistic whose law is known. Simulate the rule instead."
            )
        null, other = (Evidence(joint, keywords_of(values)) for joint in joints)
        return SumLaw.of([(marginal(joints[which], values, partial(_minus, other, null), joints), 1)])

    def _difference(self, values: Values, compute: Any) -> Any:
        keywords = keywords_of(values)
        null, other = (where_possible(joint, keywords, partial(compute, joint)) for joint in self._kernels)
        with np.errstate(invalid="ignore"):
            difference = other - null
            return np.where(
                np.isfinite(difference),
                difference + evaluate(self.constant, values, logarithm=True),
                difference,
            )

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
        known = [
            s for joint in self.joints if joint.priors for s in joint.statistics if not s.name[1:].isdigit()
        ]
        reducer, constants = (
            Reducer((), known, [n for joint in self.joints for n in joint.declaration.names]),
            [],
        )
        for joint in self.joints:
            if joint.priors:
                invented = [s for s in joint.statistics if s.name[1:].isdigit()]
                constants.append(spelled_out(joint.log_constant, invented))
            else:
                terms = ((law_of(v).log_pdf(v.symbol), v.range) for v in joint.declaration.observed)
                constants.append(
                    Add(*(reducer.total(t, over, invent=False) if over else t for t, over in terms))
                )
        difference = constants[1] - constants[0]
        cancelled = min(difference, expand_mul(difference), key=lambda each: len(each.free_symbols))
        return cancelled, reducer.within(cancelled)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log evidence of a hypothesis as a function of its one observation."""

    joint: Joint
    parameters: Mapping[str, Any]

    def __call__(self, x: Array) -> Array:
        keywords = {**self.parameters, self.joint.declaration.observed[0].name: x}
        return where_possible(self.joint, keywords, partial(log_integral, self.joint))


def _minus(first: Function, second: Function, x: Array) -> Array:
    return first(x) - second(x)


def marginal(joint: Joint, values: Values, function: Function, rivals: Sequence[Joint]) -> Observation:
    """The one observation of a hypothesis with its unknowns integrated out, and a function of it."""
    (variable,) = joint.declaration.observed
    measure, hidden = law_of(variable).measure(variable.symbol), joint.unknowns
    lower, upper = (
        far if end.has(*hidden) else float(evaluate(end, values))
        for end, far in ((measure.lower, -np.inf), (measure.upper, np.inf))
    )
    density = Evidence(joint, keywords_of(values))
    formulas = [
        f
        for rival in rivals
        for v in rival.declaration.observed
        for f in (law_of(v).log_pdf(v.symbol), law_of(v).contains(v.symbol))
    ]
    points = sorted({float(evaluate(at, values)) for at, _ in measure.atoms})
    spikes = tuple((at, float(density(np.array(at)))) for at in points)
    noise = 10 * current().rtol * any(rival.priors for rival in rivals)
    costly = bool(joint.priors) and (len(joint.priors) > 1 or normalise(joint.measure()) is None)
    marks = landmarks(variable.symbol, values, *formulas)
    return Observation(
        density if measure.has_density else None,
        function,
        lower,
        upper,
        measure.lattice,
        marks,
        spikes,
        noise,
        costly,
    )


@lru_cache(maxsize=64)
def single_observation(joints: tuple[Joint, ...]) -> tuple[Joint, ...] | None:
    """The same hypotheses about one scalar: the observation, or a sufficient statistic whose law is known."""
    if any(len(j.declaration.observed) != 1 or j.declaration.observed[0].symbol.is_Matrix for j in joints):
        return None
    variables = [joint.declaration.observed[0] for joint in joints]
    x, over = variables[0].symbol, variables[0].range
    if over is None:
        return joints
    if len({law_of(v).contains(x) for v in variables}) > 1 or any(
        law_of(v).contains(x).has(*j.unknowns) for v, j in zip(variables, joints, strict=True)
    ):
        return None
    apart = [{u: Dummy(**u.assumptions0) for u in joint.unknowns} for joint in joints]
    first, *others = (law_of(v).log_pdf(x).xreplace(own) for v, own in zip(variables, apart, strict=True))
    parts = {part for other in others for _, part in split(other - first, x, over.position).parts}
    if len(parts) != 1 or (part := parts.pop()).has(Dummy):
        return None
    averaged = part == x and law_of(variables[0]).continuous
    laws = [
        law_of_sum(law_of(v), x, part / over.size if averaged else part, over, j.facts.conditions)
        for v, j in zip(variables, joints, strict=True)
    ]
    if any(
        law is None or any(s.has(over.position) or s.is_Indexed for s in leaves(*law.free_symbols))
        for law in laws
    ):
        return None
    name = f"{name_of(x)}_{'mean' if averaged else 'sum' if part == x else 'statistic'}"
    sources = (
        {**{v.symbol: v.law for v in joint.declaration.unknowns}, Symbol(name, real=True): law}
        for joint, law in zip(joints, laws, strict=True)
    )
    return tuple(map(joint_of, declare_alike(sources)))
