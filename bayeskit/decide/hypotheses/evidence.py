"""The evidence of one hypothesis, and its greatest likelihood. Whatever has a prior goes through here."""

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Gt, Max, Piecewise, S, floor, nan, oo, piecewise_fold, sign, zoo

from bayeskit.decide.evaluation import evaluate, law_of
from bayeskit.decide.hypotheses.reduction import is_invented
from bayeskit.derive.joint import Joint, joint_of, value_at
from bayeskit.errors import ModelError
from bayeskit.evaluate import stand_ins
from bayeskit.evaluate.binding import Values, bind
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.evaluate.several import posterior_of
from bayeskit.families import Flat, LogDensity
from bayeskit.notation.declaration import name_of
from bayeskit.symbolic.measure import Measure


@lru_cache(maxsize=256)
def _own_names(joint: Joint) -> frozenset[str]:
    statistics = {s.name for s in stand_ins.catalogue([joint]) if not is_invented(s)}
    return frozenset(statistics | set(map(name_of, joint.declaration.symbols)))


@lru_cache(maxsize=256)
def _without_support(joint: Joint) -> Joint:
    """The joint without the conditions that only say where the data can lie."""
    # Where the data limit an unknown, the last condition is that they leave it some room.
    conditions = joint.conditions[: -1 if joint.support else None]
    return replace(joint, conditions=tuple(c for c in conditions if c.subject is None and not c.automatic))


def where_possible(joint: Joint, keywords: Mapping[str, Any], compute: Callable[[Values], Any]) -> Any:
    """A log-likelihood, which is minus infinity for the data that the hypothesis rules out."""
    own = {name: value for name, value in keywords.items() if name in _own_names(joint)}
    values = bind(joint, own, (), on_error="nan")
    if values.bad is None:
        return compute(values)
    faulty = bind(_without_support(joint), own, ())
    found = np.zeros(values.shape) if values.bad.all() else compute(replace(values, bad=None))
    return faulty.mask(np.where(values.bad, -np.inf, found))


def log_integral(joint: Joint, values: Values, cancelling: Set[str] = frozenset()) -> Any:
    """The log of the likelihood's mean over the priors. Those that are ``cancelling`` are taken as typed."""
    from bayeskit.evaluate.posterior import log_prior_total

    if not joint.declaration.unknowns:
        return log_likelihood(joint, values)
    loose = {variable.name for variable in joint.declaration.unknowns if not variable.law.normalised}
    if not joint.priors and loose - cancelling:
        if loose & cancelling:
            raise ModelError(
                f"with vectors, {min(loose - cancelling)} needs a proper prior of a known family."
            )
        return posterior_of(joint, values).log_evidence()
    priors = (prior for prior in joint.unnormalised if prior.variable.name not in cancelling)
    remedy = "declare it alike, under one name, in both hypotheses"
    total = sum(log_prior_total(prior, values, remedy).value for prior in priors)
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
    if not prior.lattice and not prior.log_density.has(-oo, nan, Max, Piecewise, floor, sign):
        return S.Zero
    folded = piecewise_fold(prior.log_density)

    def of(piece: Any) -> Any:
        # SymPy takes any logarithm to be above minus infinity.
        is_alive = not piece.has(-oo, zoo, nan) and Gt(piece, -(10**300), evaluate=piece.is_number)
        return Piecewise((0, is_alive), (-oo, True))

    pieces = folded.args if folded.is_Piecewise else [(folded, True)]
    return Piecewise(*((of(piece), where) for piece, where in pieces), (-oo, True))


def _joint_supremum(joint: Joint, values: Values) -> Any:
    unknowns = joint.declaration.unknowns
    if len(unknowns) != len(joint.priors) or not all(law_of(variable).continuous for variable in unknowns):
        raise ModelError("a generalised ratio with several unknowns needs each to be a continuous scalar.")
    laws = (
        Flat(p.lower, p.upper) if (gaps := _indicator(p)) == 0 else LogDensity(gaps, p.lower, p.upper)
        for p in joint.priors
    )
    flat = tuple(replace(v, law=law.bind(v.symbol)) for v, law in zip(unknowns, laws, strict=True))
    posterior = posterior_of(joint_of(replace(joint.declaration, unknowns=flat)), values)
    mode = dict(zip(posterior.unknowns, np.moveaxis(posterior.mode(), -1, 0), strict=True))
    return evaluate(joint.log_likelihood, values.with_(mode), logarithm=True)
