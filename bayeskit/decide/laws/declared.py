"""From declared laws and formulas to the numeric functions that a tabulation needs."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Indexed, Max, Min, Piecewise, S, Symbol, exp, expand, log
from sympy.core.relational import Relational

from bayeskit.decide.evaluation import Array, Curve, Numbers, evaluate, law_of, missing
from bayeskit.decide.laws.terms import Observation
from bayeskit.notation.declaration import Variable, leaves, name_of, unindexed


def landmarks(x: Symbol, values: Numbers, *expressions: Basic) -> tuple[float, ...]:
    """The zeros of every part of the expressions that is linear in ``x``."""
    parts = {part for expr in expressions for part in expr.atoms(Add)}
    for expr in expressions:
        parts |= {relation.lhs - relation.rhs for relation in expr.atoms(Relational)}
        parts |= {a - b for bound in expr.atoms(Min, Max) for a in bound.args for b in bound.args}
    lines = ((part, part.diff(x)) for part in parts if part.has(x) and part.is_polynomial(x))
    zeros = (-part.xreplace({x: S.Zero}) / slope for part, slope in lines if slope != 0 and not slope.has(x))
    found = np.array([evaluate(zero, values) for zero in set(zeros) if not missing(values, zero)])
    return tuple(np.unique(found[np.isfinite(found)]).tolist())


def observation(law: Any, x: Symbol, function: Expr, values: Numbers, ratio: bool = False) -> Observation:
    """A scalar law and a function of its variable, which may be a log ``ratio``."""
    measure = law.measure(x)
    return Observation(
        Curve(measure.log_density, x.name, values, logarithm=True) if measure.has_density else None,
        Curve(function, x.name, values, ratio),
        float(evaluate(measure.lower, values)),
        float(evaluate(measure.upper, values)),
        measure.lattice,
        landmarks(x, values, measure.log_density, function),
        tuple((float(evaluate(at, values)), float(evaluate(mass, values))) for at, mass in measure.atoms),
        1e-10 * ratio,
    )


def _from_ends(plain: Observation, law: Any, x: Symbol, function: Expr, values: Numbers) -> Observation:
    """The same law of the function, with x measured from the nearer end if its density has a pole at one.

    Doubles are too sparse near an end other than zero: Beta(1/2, 1/2) has a mass of 1e-8 within one of 1.
    """
    ends = np.array([plain.lower, plain.upper])
    if plain.lattice or plain.spikes or not any(_has_pole(plain, *each) for each in (ends, ends[::-1])):
        return plain
    measure, u = law.measure(x), Symbol(x.name, real=True)
    reach = np.ptp(ends) / 2 if np.isfinite(ends).all() else np.inf
    above, below = np.isfinite(ends).tolist()

    sides = [(measure.lower, u > 0)] * above + [(measure.upper, u < 0)] * below
    both = [[_shifted(expr, x, end, u) for end, _ in sides] for expr in (measure.log_density, function)]
    log_density, function = (Piecewise((each[0], sides[0][1]), (each[-1], True)) for each in both)
    marks = np.array(plain.landmarks)
    return replace(
        plain,
        log_density=Curve(log_density, x.name, values, logarithm=True),
        value=Curve(function, x.name, values, bool(plain.noise)),
        lower=-reach if below else 0.0,
        upper=reach if above else 0.0,
        landmarks=tuple(np.subtract.outer(marks, ends[np.isfinite(ends)]).ravel().tolist()),
    )


def _shifted(expr: Expr, x: Symbol, end: Expr, u: Symbol) -> Expr:
    """The expression at ``end + u``, with each sum that vanishes at the end written not to cancel."""
    from bayeskit.compile.fused import log1p

    def stable(part: Expr) -> Expr:
        moved = part.xreplace({x: end + u})
        if part.is_polynomial(x):
            return expand(moved)
        return moved.replace(
            lambda each: each.is_Pow and each.base == end + u and end.is_positive,
            lambda each: end**each.exp * exp(each.exp * log1p(u / end)),
        )

    inner = (part for part in expr.atoms(Add) if part.has(x) and not part.has(log))
    vanishing = (part for part in inner if expand(part.xreplace({x: end})) == 0)
    return expr.xreplace({part: stable(part) for part in vanishing} | {x: end + u})


def _has_pole(plain: Observation, end: float, other: float) -> bool:
    if not end or np.isinf(end):
        return False
    near, far = plain.log_f(end + np.sign(other - end) * np.spacing(abs(end)) * np.array([4, 64]))
    return bool(near > far + 0.01)


def observations(
    variable: Variable, term: Expr, values: Numbers, ratio: bool
) -> Iterator[tuple[Observation, int]]:
    """Each distinct observation of a variable with its term, and how many of them there are."""
    x, law = unindexed(variable.symbol), law_of(variable).map(unindexed).bind(unindexed(variable.symbol))
    count = int(evaluate(variable.range.size, values)) if variable.range else 1
    held = leaves(term) | variable.inputs
    covariates = sorted({name_of(each) for each in held if isinstance(each, Indexed)} - {variable.name})
    settings: list[tuple[Array, int]] = [(np.empty(0), count)]
    if covariates:
        table = np.column_stack([values[name] for name in covariates]).astype(float)
        settings = list(zip(*np.unique(table, axis=0, return_counts=True), strict=True))
    for row, copies in settings:
        own = ChainMap(dict(zip(covariates, row.tolist(), strict=True)), values)  # type: ignore[arg-type]
        function = unindexed(term)
        yield _from_ends(observation(law, x, function, own, ratio), law, x, function, own), int(copies)
