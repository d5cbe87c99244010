"""Whether every law makes sense wherever the priors have mass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

from sympy import (
    AccumBounds,
    Basic,
    Dummy,
    Eq,
    Expr,
    Piecewise,
    S,
    Symbol,
    ceiling,
    floor,
    oo,
    sign,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.derive.pieces import interior
from bayeskit.derive.support import is_inequality, stray_message, without_minus_signs
from bayeskit.errors import ModelError
from bayeskit.notation.declaration import (
    Condition,
    Declaration,
    plain,
)
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import Phi, Q, logistic
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import by_name

_FAR = S(10) ** 30
_MOST_CORNERS = 64
_STEP = S.Pi / 10  # inward from an end, to a point that is unlikely to be special


def domain_conditions(
    declaration: Declaration, priors: Sequence[Measure], skip: Iterable[Boolean]
) -> tuple[list[Condition], list[Condition]]:
    """What the values must satisfy for every law to be valid wherever the priors have mass.

    A condition that cannot be proved is tried at the ends and the middle of the priors' supports. Those
    that this does not settle, as they may fail elsewhere, are given second.
    """
    inside = (each for prior in priors for each in interior(prior))
    facts = Facts([*(each.relation for each in declaration.conditions), *inside])
    found, unproved = list[Condition](), list[Condition]()
    for condition in declaration.domain:
        relation = by_name(condition.relation, declaration.names)
        if condition.relation in skip or facts.decide(with_chances(relation)) is S.true:
            continue
        holders = [prior for prior in priors if relation.has(prior.variable)]
        found += _at_corners(relation, condition.reason, holders, priors)
        if is_inequality(relation) and _may_fail_inside(relation, holders):
            unproved.append(condition)
    return found, unproved


def _at_corners(
    relation: Boolean, reason: str, holders: Sequence[Measure], priors: Sequence[Measure]
) -> Iterator[Condition]:
    variables = [prior.variable for prior in holders]
    wherever = f"{reason} for every {' and '.join(map(str, variables))} that the prior allows"
    for values in islice(product(*(_trial_points(prior, relation) for prior in holders)), _MOST_CORNERS):
        corner = dict(zip(variables, values, strict=True))
        there = _tried(relation, corner, holders)
        if there is S.false:
            raise ModelError(stray_message(corner, reason))
        if there is not S.true and not there.has(*(prior.variable for prior in priors)):
            yield Condition(without_minus_signs(plain(there)), wherever)


def _may_fail_inside(relation: Boolean, holders: Sequence[Measure]) -> bool:
    """A relation that is smooth, and monotone in each unknown with a density, is worst at a corner."""
    spread = [prior.variable for prior in holders if prior.has_density]
    if spread and relation.has(Piecewise, floor, ceiling, sign):
        return True
    slopes = {x: (relation.gts - relation.lts).diff(x) for x in spread}
    return any(s.has(x) and not (s.is_nonnegative or s.is_nonpositive) for x, s in slopes.items())


def _trial_points(prior: Measure, relation: Boolean) -> list[Expr]:
    x, lower, upper = prior.variable, prior.lower, prior.upper
    points = [atom.value for atom in prior.atoms]
    if prior.has_density and (prior.lattice or not isinstance(relation, Eq)):
        points += [lower, upper]
    is_line = is_inequality(relation) and not (relation.lhs - relation.rhs).diff(x).has(x)
    if not prior.has_density or prior.lattice or is_line:
        return points
    if upper is oo:
        return [*points, _STEP if lower is -oo else lower + _STEP]
    return [*points, upper - _STEP if lower is -oo else (lower + upper) / 2]


def with_chances(relation: Basic) -> Basic:
    """A relation or a formula with each link function replaced by some number between zero and one."""
    return relation.xreplace(
        {link: 1 / (1 + Dummy(positive=True)) for link in relation.atoms(Phi, Q, logistic)}
    )


def _tried(relation: Boolean, corner: Mapping[Symbol, Expr], priors: Sequence[Measure]) -> Boolean:
    """The relation at a corner. A density may touch the edge of what is allowed, but an atom may not."""
    if not isinstance(relation, Relational):
        return S.true
    gap = relation.gts - relation.lts if is_inequality(relation) else relation.lhs - relation.rhs
    for far in (oo, _FAR):
        value = gap
        for x, at in reversed(list(corner.items())):
            value = value.xreplace({x: at.xreplace({oo: far, -oo: -far})})
        if not value.has(S.NaN) and (value.is_number or not value.has(oo, -oo)):
            break
    if value.has(S.NaN, S.ComplexInfinity, AccumBounds) or (value.is_number and not value.is_comparable):
        return S.true
    exact = all(p.lattice or corner[p.variable] in dict(p.atoms) for p in priors)
    if not is_inequality(relation):
        return relation.func(plain(value), 0) if exact or isinstance(relation, Eq) else S.true
    return plain(value) > 0 if exact and relation.rel_op in "<>" else plain(value) >= 0
