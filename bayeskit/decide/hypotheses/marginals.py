"""Hypotheses seen through one scalar, with their unknowns integrated out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sympy import Dummy, Symbol

from bayeskit.decide.evaluation import Array, evaluate, law_of
from bayeskit.decide.hypotheses.evidence import log_integral, where_possible
from bayeskit.decide.hypotheses.pair import keywords_of
from bayeskit.decide.hypotheses.reduction import split
from bayeskit.decide.laws.declared import landmarks
from bayeskit.decide.laws.terms import Function, Observation
from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.recognise import normalise
from bayeskit.derive.sums import law_of_sum
from bayeskit.evaluate.values import Values
from bayeskit.notation import declare_alike
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.options import current


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log evidence of a hypothesis as a function of its one observation."""

    joint: Joint
    parameters: Mapping[str, Any]

    def __call__(self, x: Array) -> Array:
        keywords = {**self.parameters, self.joint.declaration.observed[0].name: x}
        return where_possible(self.joint, keywords, partial(log_integral, self.joint))


def marginal(joint: Joint, values: Values, function: Function, rivals: Sequence[Joint]) -> Observation:
    """The one observation of a hypothesis with its unknowns integrated out, and a function of it."""
    (variable,) = joint.declaration.observed
    measure, hidden = law_of(variable).measure(variable.symbol), joint.unknowns
    lower, upper = (
        far if end.has(*hidden) else float(evaluate(end, values))
        for end, far in ((measure.lower, -np.inf), (measure.upper, np.inf))
    )
    density = Evidence(joint, keywords_of(values))
    laws = [(law_of(v), v.symbol) for rival in rivals for v in rival.declaration.observed]
    formulas = [formula for law, x in laws for formula in (law.log_pdf(x), law.contains(x))]
    points = sorted({float(evaluate(at, values)) for at, _ in measure.atoms})
    spikes = tuple((at, float(density(np.array(at)))) for at in points)
    noise = 10 * current().rtol * any(rival.priors for rival in rivals)
    costly = bool(joint.priors) and (len(joint.priors) > 1 or normalise(joint.measure()) is None)
    marks = landmarks(variable.symbol, values, *formulas)
    log_density = density if measure.has_density else None
    return Observation(log_density, function, lower, upper, measure.lattice, marks, spikes, noise, costly)


@lru_cache(maxsize=64)
def single_observation(joints: tuple[Joint, ...]) -> tuple[Joint, ...] | None:
    """The same hypotheses about one scalar: the observation, or a sufficient statistic whose law is known."""
    if any(len(j.declaration.observed) != 1 or j.declaration.observed[0].symbol.is_Matrix for j in joints):
        return None
    variables = [joint.declaration.observed[0] for joint in joints]
    x, over = variables[0].symbol, variables[0].range
    if over is None:
        return joints
    support, *others = {law_of(v).contains(x) for v in variables}
    if others or any(support.has(*joint.unknowns) for joint in joints):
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
    held = leaves(*(symbol for law in laws if law is not None for symbol in law.free_symbols))
    if None in laws or any(each.is_Indexed or each.has(over.position) for each in held):
        return None
    name = f"{name_of(x)}_{'mean' if averaged else 'sum' if part == x else 'statistic'}"
    sources = (
        {**{v.symbol: v.law for v in joint.declaration.unknowns}, Symbol(name, real=True): law}
        for joint, law in zip(joints, laws, strict=True)
    )
    return tuple(map(joint_of, declare_alike(sources)))
