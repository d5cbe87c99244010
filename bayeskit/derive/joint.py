"""The log joint density of a model, with the data reduced to sufficient statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from sympy import Add, And, Basic, Eq, Expr, Mul, Or, Piecewise, S, Symbol, log, oo
from sympy.logic.boolalg import Boolean

from bayeskit.derive.domain import domain_conditions
from bayeskit.derive.jeffreys import jeffreys_prior
from bayeskit.derive.statistics import Reducer
from bayeskit.derive.support import (
    data_support,
    only_where,
    reduced_limit,
    restricted,
    statistic_conditions,
    vanishing_conditions,
)
from bayeskit.errors import ModelError
from bayeskit.families.finite import Listed, indicator
from bayeskit.families.logs import log_of
from bayeskit.notation.assembly import in_scalars
from bayeskit.notation.assumptions import is_jeffreys
from bayeskit.notation.declaration import Condition, Declaration, Statistic, Variable, name_of, plain
from bayeskit.notation.vectors import is_listable
from bayeskit.symbolic.domains import in_order
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.parse import by_name


@dataclass(frozen=True)
class Joint:
    """Prior times likelihood, in logs.

    Attributes
    ----------
    priors
        One for each unknown, as typed: ``Jeffreys()`` is resolved, but nothing is normalised. There are none
        if an unknown is a vector, or if the model has matrices.
    log_kernel, log_constant
        The terms of the log-likelihood with an unknown, and those without. Each is written in the
        statistics, and keeps as a ``Sum`` whatever does not reduce.
    support
        Where the likelihood is not zero, as relations between unknowns and statistics.
    conditions
        All that the values must satisfy, including the support of the data. None holds an unknown.
    statistics
        Each after those that its term holds.
    settled
        The names that :meth:`fixed` replaced, with their values.
    unproved
        Conditions on the unknowns that must hold wherever the priors have mass, and are left to a search.
    """

    declaration: Declaration
    priors: tuple[Measure, ...]
    log_kernel: Expr
    log_constant: Expr
    support: tuple[Boolean, ...]
    conditions: tuple[Condition, ...]
    statistics: tuple[Statistic, ...]
    settled: tuple[tuple[str, Expr], ...] = ()
    unproved: tuple[Condition, ...] = ()

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _hash(self) -> int:
        # Every numeric call looks its joint up in a cache.
        return hash((self.priors, self.log_kernel, self.settled))

    @property
    def unknowns(self) -> tuple[Symbol, ...]:
        """The symbols of the unknowns."""
        return tuple(prior.variable for prior in self.priors)

    @property
    def log_likelihood(self) -> Expr:
        """The log-density of the declared data, inside its support."""
        return self.log_kernel + self.log_constant

    @property
    def names(self) -> dict[str, Basic]:
        """What each name means, statistics included: the ``names`` argument of ``parse_expression``."""
        return {statistic.name: statistic.symbol for statistic in self.statistics} | self.declaration.names

    @cached_property
    def facts(self) -> Facts:
        """What follows from the conditions."""
        return Facts(condition.relation for condition in self.conditions)

    @property
    def prior(self) -> Measure:
        """The prior of the only unknown."""
        if len(self.priors) != 1:
            raise ModelError(f"this needs one unknown, but the model has {len(self.priors)}.")
        return self.priors[0]

    @property
    def unnormalised(self) -> tuple[Measure, ...]:
        """The priors that are not known to total one: typed, flat or Jeffreys'."""
        pairs = zip(self.priors, self.declaration.unknowns, strict=False)
        return tuple(prior for prior, unknown in pairs if not unknown.law.normalised)

    def measure(self) -> Measure:
        """The posterior of the only unknown, lacking ``log_constant`` and its normaliser."""
        return self._measure

    @cached_property
    def _measure(self) -> Measure:
        return restricted(weighted(self.prior, self.log_kernel), self.support, self.facts)

    def fixed(self, keywords: Mapping[str, Any]) -> "Joint":
        """The joint with some symbols, data or statistics replaced exactly by numbers or expressions."""
        from bayeskit.derive.fixing import fixed

        return fixed(self, keywords) if keywords else self


def value_at(expr: Expr, values: Mapping[Basic, Expr]) -> Expr:
    """A log-density at exact values, where ``y log(0)`` is zero if y is, and otherwise minus infinity."""

    def vanishing(part: Basic) -> bool:
        return isinstance(part, log) and part.args[0].xreplace(values) == 0

    def limit(term: Expr) -> Expr:
        weight = Mul(*(factor for factor in Mul.make_args(term) if not vanishing(factor))).xreplace(values)
        return Piecewise((0, Eq(weight, 0)), (oo if weight.is_negative else -oo, True))

    terms = {part for part in expr.atoms(Mul, log) if any(map(vanishing, Mul.make_args(part)))}
    return expr.xreplace({term: limit(term) for term in terms}).xreplace(values)


def weighted(measure: Measure, log_weight: Expr) -> Measure:
    """:meth:`Measure.weighted`, with atoms at which the weight is zero handled too."""
    atoms = (Atom(at, mass + value_at(log_weight, {measure.variable: at})) for at, mass in measure.atoms)
    return replace(replace(measure, atoms=()).weighted(log_weight), atoms=tuple(atoms))


@lru_cache(maxsize=256)
def joint_of(declaration: Declaration) -> Joint:
    """The joint of a model or a hypothesis.

    Examples
    --------
    >>> from bayeskit.notation import declare
    >>> joint_of(declare("rate ~ Flat(0, oo); x[i] ~ Poisson(rate)")).log_kernel
    -N*rate + x_sum*log(rate)
    """
    declaration = in_scalars(declaration, {}) if is_listable(declaration) else declaration
    if declaration.has_arrays:
        # Arrays of unstated size have no scalar formula: the linear model works on the declaration.
        return Joint(declaration, (), S.Zero, S.Zero, (), declaration.conditions, declaration.statistics)
    unknowns = [x for v in declaration.unknowns for x in (v.symbol if v.symbol.is_Matrix else [v.symbol])]
    reducer = Reducer(unknowns, declaration.statistics, declaration.names)
    priors = tuple(
        jeffreys_prior(v, declaration, reducer) if is_jeffreys(v.law) else v.law.measure(v.symbol)  # type: ignore[attr-defined]
        for v in declaration.unknowns
        if len(unknowns) == len(declaration.unknowns)
    )
    conditions, support, terms, ordered = list(declaration.conditions), [], [], []
    for variable in declaration.observed:
        known, bearing = data_support(variable, map(name_of, unknowns))
        term = _log_density(variable)
        for relation in (by_name(part, declaration.names) for part in bearing):
            limit = reduced_limit(relation, variable.range, reducer, unknowns) if variable.range else relation
            term += only_where(relation) if limit is None else 0
            support += [limit] if limit not in (None, S.true) else []
        if len(bearing) == 2 and not variable.symbol.is_Matrix:
            # Data between two unknown limits already put those in order.
            ordered.append(plain(variable.law.lower) < plain(variable.law.upper))  # type: ignore[attr-defined]
        conditions += known
        terms.append(reducer.total(term, variable.range, invent=bool(unknowns)) if variable.range else term)
        # The sum's conditions serve where statistics stand in for the data.
        for each in dict.fromkeys((term, terms[-1])) if unknowns else ():
            conditions += vanishing_conditions(variable, each, unknowns)
    constant, kernel = (
        Add(*terms).as_independent(*unknowns, as_Add=True) if unknowns else (Add(*terms), S.Zero)
    )
    at_corners, unproved = domain_conditions(declaration, priors, ordered) if priors else ([], [])
    conditions += at_corners
    conditions += [
        Condition(
            plain(s.symbol) > 0, f"{s.name} must be above 0, or the covariates cannot tell the unknowns apart"
        )
        for s in reducer.divisors
    ]
    statistics = tuple(dict.fromkeys(declaration.statistics + reducer.statistics))
    conditions += statistic_conditions(conditions, statistics)
    joint = Joint(declaration, priors, kernel, constant, tuple(support), tuple(conditions), statistics)
    return _with_overlap(replace(joint, unproved=tuple(unproved)))


def _log_density(variable: Variable) -> Expr:
    law, x = variable.law, variable.symbol
    if isinstance(law, Listed) and all(point.is_number for point in law.points):
        # In this form the data reduce to the count of each value.
        return Add(*(indicator(Eq(x, point)) * log_of(mass) for point, mass in law.masses.items()))
    return law.log_pdf(x)  # type: ignore[attr-defined]


def _with_overlap(joint: Joint) -> Joint:
    """Add the condition that the data leave some of the prior's support."""
    if len(joint.priors) != 1 or not joint.support:
        return joint
    measure, support = joint.measure(), And(*joint.support)
    ways = [plain(support.xreplace({measure.variable: at})) for at, _ in joint.prior.atoms]
    if measure.has_density:
        ways.append(in_order(plain(measure.lower), plain(measure.upper), measure.lattice))
    for way in tuple(ways):
        if any(other != way and Facts([way]).decide(other) is S.true for other in ways):
            ways.remove(way)
    overlap = Or(*ways)
    if joint.facts.decide(by_name(overlap, joint.names)) is S.true:
        return joint
    limits = " and ".join(map(str, joint.support))
    reason = f"the data need {limits}, and {joint.declaration.unknowns[0]} has no mass there"
    return replace(joint, conditions=(*joint.conditions, Condition(overlap, reason)))
