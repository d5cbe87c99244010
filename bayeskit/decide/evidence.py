"""The evidence of one hypothesis, and its greatest likelihood. Whatever has a prior goes through here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import S, nan, oo

from bayeskit.decide.observations import evaluate, law_of
from bayeskit.derive.joint import Joint, joint_of, value_at
from bayeskit.errors import ImproperPosteriorError
from bayeskit.evaluate import stand_ins
from bayeskit.evaluate.binding import Values, bind
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.families import Flat
from bayeskit.notation.declaration import name_of
from bayeskit.symbolic.measure import Measure


def posterior_of(joint: Joint, values: Values) -> Any:
    """The numeric posterior of a hypothesis's unknowns."""
    from bayeskit.evaluate.route import posterior

    return posterior(joint, values)


@lru_cache(maxsize=256)
def _own_names(joint: Joint) -> frozenset[str]:
    # Invented names such as T1 may mean something else in another hypothesis.
    statistics = {s.name for s in stand_ins.catalogue([joint]) if not s.name[1:].isdigit()}
    return frozenset(statistics | set(map(name_of, joint.declaration.symbols)))


def where_possible(joint: Joint, keywords: Mapping[str, Any], compute: Callable[[Values], Any]) -> Any:
    """A log-likelihood, which is minus infinity for the data that the hypothesis rules out.

    The parameters have been checked already, so any row that fails now has such data.
    """
    own = {name: value for name, value in keywords.items() if name in _own_names(joint)}
    values = bind(joint, own, (), on_error="nan")
    if values.bad is None:
        return compute(values)
    if values.bad.all():
        return np.full(values.shape, -np.inf)
    return np.where(values.bad, -np.inf, compute(replace(values, bad=None)))


def log_integral(joint: Joint, values: Values, cancelling: Iterable[Measure] = ()) -> Any:
    """The log of the likelihood's mean over the priors. Those that are ``cancelling`` are taken as typed."""
    from bayeskit.evaluate.posterior import Posterior

    if not joint.declaration.unknowns:
        return log_likelihood(joint, values)
    total = 0.0
    for prior in (prior for prior in joint.unnormalised if prior not in cancelling):
        try:
            total = total + Posterior(prior, values).log_normalizer()
        except ImproperPosteriorError:
            raise ImproperPosteriorError(
                f"the prior of {prior.variable} is improper, so the evidence has no scale. Give it a proper "
                "prior, or declare it alike, under one name, in both hypotheses."
            ) from None
    return posterior_of(joint, values).log_normalizer() - total


def log_likelihood(joint: Joint, values: Values) -> Any:
    """The log-density of the data under a hypothesis with no unknowns."""
    declaration = joint.declaration
    if not declaration.has_arrays:
        return evaluate(joint.log_constant, values, logarithm=True)
    total = 0.0
    for variable in declaration.observed:
        each = matrix_value(
            law_of(variable).log_pdf(variable.symbol), values, variable.range, dict(declaration.rows)
        )
        total = total + (each.sum(axis=-1) if variable.range else each)
    return total


def log_supremum(joint: Joint, values: Values) -> Any:
    """The greatest log-likelihood over the values that the priors allow."""
    if not joint.declaration.unknowns:
        return log_likelihood(joint, values)
    if len(joint.priors) != 1:
        return _joint_supremum(joint, values)
    prior, measure = joint.prior, joint.measure()
    peaks = [
        np.where(
            evaluate(mass, values) > -np.inf,
            evaluate(value_at(joint.log_likelihood, {prior.variable: at}), values),
            -np.inf,
        )
        for at, mass in measure.atoms
    ]
    if prior.has_density:
        flat = replace(prior, log_density=_indicator(prior), atoms=())
        mode = posterior_of(replace(joint, priors=(flat,)), values).mode()
        peaks.append(evaluate(joint.log_likelihood, values.with_({prior.variable.name: mode})))
    return np.max(np.broadcast_arrays(*peaks), axis=0)


def _indicator(prior: Measure) -> Any:
    """Zero wherever a prior has density, and minus infinity in any gap."""
    from sympy import Piecewise

    return Piecewise((0, prior.log_density > -oo), (-oo, True)) if prior.log_density.has(-oo, nan) else S.Zero


def _joint_supremum(joint: Joint, values: Values) -> Any:
    declaration = joint.declaration
    flat = tuple(replace(v, law=Flat(law_of(v).lower, law_of(v).upper)) for v in declaration.unknowns)
    mode = posterior_of(joint_of(replace(declaration, unknowns=flat)), values).mode()
    return evaluate(joint.log_likelihood, values.with_(mode))
