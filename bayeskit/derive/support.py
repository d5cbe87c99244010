"""Where the data and the unknowns may lie: supports, cut priors, and conditions on data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sympy import (
    Add,
    And,
    Basic,
    Eq,
    Expr,
    Ge,
    Max,
    Min,
    Mul,
    Not,
    Piecewise,
    S,
    Symbol,
    ceiling,
    factor_terms,
    floor,
    log,
    oo,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.derive.separation import separated
from bayeskit.derive.statistics import Reducer
from bayeskit.notation.assumptions import conditions_carried
from bayeskit.notation.declaration import (
    Condition,
    Range,
    Statistic,
    Variable,
    leaves,
    name_of,
    plain,
)
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.polynomials import factored
from bayeskit.symbolic.solving import as_linear, isolate


def is_inequality(relation: Basic) -> bool:
    """Whether the relation is one of <, <=, > and >=."""
    return isinstance(relation, Relational) and relation.rel_op not in ("==", "!=")


def only_where(condition: Boolean) -> Expr:
    """The log of the indicator."""
    return Piecewise((0, condition), (-oo, True))


def data_support(variable: Variable, unknowns: Iterable[str]) -> tuple[list[Condition], list[Boolean]]:
    """The parts of a variable's support that are conditions on values, and those that hold an unknown."""
    law, x, hidden = variable.law.map(plain), plain(variable.symbol), set(unknowns)

    def is_known(expr: Basic) -> bool:
        return hidden.isdisjoint(map(name_of, leaves(expr)))

    parts = sorted((p for p in And.make_args(law.contains(x)) if p is not S.true), key=str)  # type: ignore[attr-defined]
    parts = [each for part in parts for each in ([part] if is_known(part) else _one_by_one(part))]
    known = [part for part in parts if is_known(part)]
    return [Condition(part, _wanted(x, known, part), variable) for part in known], [
        p for p in parts if p not in known
    ]


def _one_by_one(relation: Boolean) -> list[Boolean]:
    """``x <= a`` and ``x <= b`` for ``x <= Min(a, b)``, so that each can limit an unknown."""
    if is_inequality(relation):
        for side, kind in ((relation.gts, Min), (relation.lts, Max)):
            if isinstance(side, kind):
                parts = (each for arg in side.args for each in _one_by_one(relation.xreplace({side: arg})))
                return [part for part in parts if part is not S.true]
    return [relation]


def _wanted(x: Expr, parts: list[Boolean], failed: Boolean) -> str:
    lower = [part.lts for part in parts if is_inequality(part) and part.gts == x]
    upper = [part.gts for part in parts if is_inequality(part) and part.lts == x]
    whole = not x.is_Matrix and Eq(floor(x), x) in parts
    if not (x in failed.args and (is_inequality(failed) or whole)):
        return f"it must satisfy {failed}"
    ends = (
        [f"from {lower[0]} to {upper[0]}"]
        if lower and upper
        else [f"from {a} up" for a in lower] + [f"up to {b}" for b in upper]
    )
    return " ".join(["it must be", "a whole number" if whole else "a number", *ends])


def reduced_limit(
    relation: Boolean, over: Range, reducer: Reducer, unknowns: Sequence[Symbol]
) -> Boolean | None:
    """One relation that says what ``relation`` says for every observation: ``theta >= x_max``."""
    if not relation.has(over.position):
        return relation
    if not is_inequality(relation):
        return None
    terms = separated(relation.gts - relation.lts, over.position)
    scales = {g for c, g in terms if c.has(*unknowns)}
    if len(scales) != 1 or any(g.has(*unknowns) for _, g in terms) or not (scale := scales.pop()).is_positive:
        return None
    rest, bearing = Add(*(c * g / scale for c, g in terms)).as_independent(*unknowns, as_Add=True)
    least = reducer.extreme("min", rest, over)
    return -bearing <= least if bearing.could_extract_minus_sign() else bearing >= -least


def limit_of(relation: Boolean, unknown: Symbol) -> tuple[Expr, bool] | None:
    """The limit that a relation puts on the unknown, and whether it is a lower one."""
    if not is_inequality(relation):
        return None
    gap = relation.gts - relation.lts
    signed = Mul(*(factor for factor in Mul.make_args(gap) if not factor.is_positive))
    if (line := as_linear(signed if signed.has(unknown) else gap, unknown)) is None:
        return None
    constant, slope, part = line
    direction, level = slope * part.diff(unknown), -constant / slope
    if not (direction.is_positive or direction.is_negative):
        return None
    limit = isolate(part, unknown, level) if part == unknown or level.is_nonnegative else None
    limit = (
        None if limit is None else limit.xreplace({S.ComplexInfinity: -oo if direction.is_positive else oo})
    )
    return None if limit is None else (limit, bool(direction.is_positive))


def _factor_limits(
    relation: Boolean, x: Symbol, lower: Expr, upper: Expr, facts: Facts
) -> list[tuple[Expr, bool]] | None:
    """The limits, if a ratio of polynomials is positive on one interval of this range, bar its roots."""
    gap = relation.gts - relation.lts if is_inequality(relation) else S.NaN
    if not (gap.has(x) and gap.is_rational_function(x)):
        return None
    inside, side, lines = facts.given(x > lower, x < upper), 1, []
    for base, n in (each.as_base_exp() for each in Mul.make_args(factored(gap))):
        if n.is_even and base.is_polynomial(x) and inside.sign(base.diff(x)):
            continue
        if known := inside.sign(base**n):
            side *= known
        elif n.is_odd and not base.diff(x).has(x) and (rises := facts.sign(base.diff(x))):
            side *= rises
            lines.append(isolate(base, x, S.Zero))
        else:
            return None
    if len(lines) == 2 and side < 0:
        return [(Min(*lines), True), (Max(*lines), False)]
    return [(root, side > 0) for root in lines] if len(lines) == 1 or (not lines and side > 0) else None


def restricted(measure: Measure, relations: Iterable[Boolean], facts: Facts) -> Measure:
    """The measure where the relations hold."""
    x, lower, upper, log_density = measure.variable, measure.lower, measure.upper, measure.log_density
    relations = tuple(relations)
    pending = list(relations if measure.has_density else ())
    # One limit can settle the sign of a denominator in another relation, so those left are tried again.
    for relation in pending * 2:
        if relation not in pending:
            continue
        if (found := limit_of(relation, x)) is not None:
            limits = [found]
        elif measure.lattice or (limits := _factor_limits(relation, x, lower, upper, facts)) is None:  # type: ignore[assignment]
            continue
        pending.remove(relation)
        for at, is_lower in limits:
            if is_lower:
                lower = facts.refine(Max(lower, ceiling(at) if measure.lattice else at))
            else:
                upper = facts.refine(Min(upper, floor(at) if measure.lattice else at))
    log_density += Add(*map(only_where, pending))
    allowed = [facts.decide(And(*(r.xreplace({x: atom.value}) for r in relations))) for atom in measure.atoms]
    atoms = (
        Atom(at, Piecewise((mass, ok), (-oo, True)))
        for (at, mass), ok in zip(measure.atoms, allowed, strict=True)
    )
    return replace(
        measure,
        log_density=log_density,
        lower=lower,
        upper=upper,
        atoms=tuple(a for a in atoms if a.log_mass is not -oo),
    )


def stray_message(point: Mapping[Symbol, object], reason: str) -> str:
    """The words for a prior that reaches a point at which a law makes no sense."""
    place = ", ".join(f"{x} = {value}" for x, value in point.items())
    return (
        f"the prior of {' and '.join(map(str, point))} reaches {place}, but {reason}. Choose a prior with "
        f"the right support, or confine it with Truncated(law, lo, hi)."
    )


def vanishing_conditions(
    variable: Variable, log_density: Expr, unknowns: Sequence[Symbol]
) -> list[Condition]:
    """That no factor without an unknown is zero, as ``e^y`` can be in ``Poisson(e*r)``.

    Such a factor cancels from the posterior, which would hide that the data are impossible.
    """
    # A density may be zero at a point by rounding, and the named families state their own supports.
    is_typed_mass = variable.law.lattice and not variable.law.normalised  # type: ignore[attr-defined]
    data = () if is_typed_mass or variable.symbol.is_Matrix else (variable.symbol,)

    def zeros(part: Basic) -> Iterator[Boolean]:
        if part is S.NegativeInfinity:
            yield S.true
        elif isinstance(part, log):
            factor = factor_terms(part.args[0]).as_independent(*unknowns, as_Add=False)[0]
            yield from [] if factor.is_nonzero or factor.has(*data) else [Eq(plain(factor), 0)]
        elif isinstance(part, Add):
            yield from (zero for term in part.args for zero in zeros(term))
        elif isinstance(part, Mul):
            power, rest = part.as_independent(log, S.NegativeInfinity, as_Add=False)
            if not (isinstance(rest, Mul) or power.has(*unknowns) or power.is_nonpositive):
                yield from (And(plain(power) > 0, zero) for zero in zeros(rest))
        elif isinstance(part, Piecewise) and not any(case.has(*unknowns) for _, case in part.args):
            for k, (piece, case) in enumerate(part.args):
                reached = plain(And(case, *(Not(earlier) for _, earlier in part.args[:k])))
                yield from (And(reached, zero) for zero in zeros(piece))

    reason = "its likelihood is zero whatever the unknowns are"
    return [Condition(Not(zero), reason, variable) for zero in zeros(log_density) if zero is not S.false]


def statistic_conditions(conditions: Iterable[Condition], statistics: Sequence[Statistic]) -> list[Condition]:
    """What statistics of possible data satisfy: ``x_sum <= N`` where ``x[i] <= 1``, and ``x_ss >= 0``."""
    found = [relation for statistic in statistics for _, relation in conditions_carried(statistic.symbol)]
    symbols = {statistic.symbol for statistic in statistics}
    names = {name_of(x): x for statistic in statistics for x in leaves(statistic.term, statistic.range.size)}
    for relation in (each.relation for each in conditions if is_inequality(each.relation)):
        gap = by_name(relation.gts - relation.lts, names)
        for over in {s.range for s in statistics if gap.has(s.range.position)}:
            reducer = Reducer(known=statistics)
            for bound in (reducer.total(gap, over), reducer.extreme("min", gap, over)):
                if {s.symbol for s in reducer.within(bound)} <= symbols:
                    found.append(plain(bound) >= 0)
    return [
        Condition(
            r, f"possible data have {'a whole ' + str(r.rhs) if isinstance(r, Eq) else r}", automatic=True
        )
        for r in dict.fromkeys(map(without_minus_signs, found))
        if r is not S.true
    ]


def without_minus_signs(relation: Boolean) -> Boolean:
    """``x_sum <= N`` for ``N - x_sum >= 0``."""
    if not isinstance(relation, Ge) or relation.rhs != 0:
        return relation
    negative = Add(*(term for term in Add.make_args(relation.lhs) if term.could_extract_minus_sign()))
    return relation if negative == 0 else -negative <= relation.lhs - negative
