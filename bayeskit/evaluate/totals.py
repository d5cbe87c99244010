"""A typed likelihood must total one. Where its structure does not prove that, quadrature checks it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Indexed, MatrixSymbol

from bayeskit.derive.joint import Joint
from bayeskit.errors import BayeskitError, ImproperPosteriorError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.strays import strays_of
from bayeskit.families import Flat, Mixture, Truncated
from bayeskit.families.law import Scalar
from bayeskit.notation.declaration import Variable, leaves, name_of, unindexed
from bayeskit.options import options
from bayeskit.symbolic.measure import Measure

_WITHIN = 1e-7
_DRAWS, _ENOUGH, _ROWS = 60, 4, 3
_PLACES = (0.21, 0.52, 0.83)  # in the unknowns' supports


def check_totals(joint: Joint, values: Mapping[str, Any] | None = None) -> None:
    """Raise if a typed law of the data, or a typed part of a mixture, does not total one.

    Without values it is tried at seeded ones, and refused if it fails at all of them. If it fails at
    only some, it may hold on a domain that was not declared, and it is tried again at each call.
    Without values, a stray prior or a negative density is refused too, if it is so whatever they are.
    """
    for stray in strays_of(joint) if values is None else ():
        if not stray.names and (breach := stray.fault({})):
            raise ModelError(breach.message)
    for variable, measure in _in_doubt(joint):
        for point in _given_points(joint, measure, values) if values is not None else ():
            if fault := _fault(variable, measure, joint, point):
                raise variable.error(fault)


@lru_cache(maxsize=256)
def _in_doubt(joint: Joint) -> tuple[tuple[Variable, Measure], ...]:
    doubtful = []
    for variable, measure in _unproved(joint):
        faults = []
        for point in _drawn_points(joint, measure):
            faults += [fault] if (fault := _fault(variable, measure, joint, point)) is not None else []
            if faults.count("") >= _ENOUGH or len(faults) >= 3 * _ENOUGH:
                break
        if faults and all(faults):
            raise variable.error(faults[0])
        doubtful += [(variable, measure)] if any(faults) or not faults else []
    return tuple(doubtful)


def _parts(law: Any) -> Iterator[Scalar]:
    """The laws inside this one whose weights would mean nothing unless they total one."""
    if isinstance(law, Truncated):
        yield from _parts(law.law)
    for part in law.laws if isinstance(law, Mixture) else ():
        yield from _parts(part) if isinstance(part, Mixture) else [part]


def _is_conditional(variable: Variable, joint: Joint) -> bool:
    """Whether it is a prior that depends on another unknown. Its total need not be one, but must not vary."""
    return variable in joint.declaration.unknowns and not variable.inputs.isdisjoint(joint.unknowns)


def _unproved(joint: Joint) -> Iterator[tuple[Variable, Measure]]:
    for variable in joint.declaration.variables:
        if (
            variable.law.normalised
            or variable.symbol.is_Matrix
            or (isinstance(variable.law, Flat) and variable in joint.declaration.unknowns)
        ):
            continue
        from bayeskit.derive.recognise import normalise
        from bayeskit.symbolic.tidy import tidy

        x = unindexed(variable.symbol)
        whole = variable in joint.declaration.observed or _is_conditional(variable, joint)
        laws = [variable.law] if whole and not isinstance(variable.law, Mixture) else []
        for law in (law for law in (*laws, *_parts(variable.law)) if not law.normalised):
            measure = law.map(unindexed).bind(x).measure(x)  # type: ignore[attr-defined]
            if any(part.has(MatrixSymbol) for part in measure.formulas):
                continue  # It is tried once the model is written out in scalars.
            match = normalise(measure, joint.facts.conditions)
            if match is None or tidy(match.log_total) != 0:
                yield variable, measure


def _symbols(joint: Joint, measure: Measure) -> list[Basic]:
    """The known symbols of a law, with those that the limits of the unknowns need."""
    limits = (end for prior in joint.priors for end in (prior.lower, prior.upper, *dict(prior.atoms)))
    found = leaves(measure.log_density, measure.lower, measure.upper, *limits)
    return sorted(found - {measure.variable, *joint.unknowns}, key=str)


def _drawn_points(joint: Joint, measure: Measure) -> Iterator[dict[str, float]]:
    rng, symbols = np.random.default_rng(0), _symbols(joint, measure)
    ends = {x for end in (measure.lower, measure.upper) for x in leaves(end)} if measure.lattice else set()
    names = set(map(name_of, symbols))
    relations = [c.relation for c in joint.conditions if set(map(name_of, leaves(c.relation))) <= names]
    for _ in range(_DRAWS if symbols else 1):
        point = {}
        for x in symbols:
            if x.is_integer or x in ends:
                size = float(rng.integers(1, 7))
            else:
                size = rng.choice([rng.uniform(0.1, 0.9), rng.uniform(1.1, 4)])
            point[name_of(x)] = float(-size if x.is_nonpositive else size)
        if all(elementwise(relation)(point) for relation in relations):
            yield point


def _given_points(joint: Joint, measure: Measure, values: Mapping[str, Any]) -> Iterator[dict[str, float]]:
    names = list(map(name_of, _symbols(joint, measure)))
    if all(name in values for name in names):
        own = {name_of(x) for x in joint.declaration.symbols if isinstance(x, Indexed)}
        arrays = np.broadcast_arrays(
            *(values[n] if n in own else np.asarray(values[n])[..., None] for n in names), [0]
        )
        for k in np.unique(np.linspace(0, arrays[0].size - 1, _ROWS * bool(arrays[0].size)).astype(int)):
            yield {name: float(array.flat[k]) for name, array in zip(names, arrays, strict=False)}


def _inside(prior: Measure, share: float, point: Mapping[str, float]) -> float:
    if not prior.has_density:
        return float(elementwise(prior.atoms[int(share * len(prior.atoms))].value)(point))
    lower, upper = (elementwise(end)(point) for end in (prior.lower, prior.upper))
    if np.isfinite(upper - lower):
        x = lower + share * (upper - lower)
    elif np.isfinite(lower):
        x = lower + 4 * share
    else:
        x = (upper if np.isfinite(upper) else 2) - 4 * share
    return float(round(x) if prior.lattice else x)


def _fault(variable: Variable, measure: Measure, joint: Joint, point: dict[str, float]) -> str | None:
    """The message if the total is not one, "" if it is, and None if it cannot be computed here."""
    from bayeskit.evaluate.posterior import Posterior

    priors, verdict = [prior for prior in joint.priors if prior.variable != measure.variable], None
    is_free = _is_conditional(variable, joint) and not isinstance(variable.law, Mixture)
    wanted = None if is_free else 1.0
    for share in _PLACES if priors else _PLACES[:1]:
        at = dict(point)
        try:
            for prior in priors:
                at[prior.variable.name] = _inside(prior, share, at)
            with options(on_error="raise", route="quadrature"), np.errstate(all="ignore"):
                total = np.exp(Posterior(measure, at).log_normalizer())
        except ImproperPosteriorError:
            total = np.inf
        except (BayeskitError, KeyError):
            continue
        wanted = total if wanted is None else wanted
        if not np.isclose(total, wanted, _WITHIN, 0):
            where = ", ".join(f"{name} = {value:.4g}" for name, value in at.items())
            return (
                f"the law of {variable.name} must total one, but it totals {total:.9g}"
                f"{where and ' at ' + where}. Put the normalising factor into the formula."
            )
        verdict = ""
    return verdict
