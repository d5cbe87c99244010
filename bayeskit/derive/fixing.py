"""Replace some of a joint's symbols, data or statistics by exact values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sympy import Add, Basic, Expr, ImmutableMatrix, Indexed, S, Sum

from bayeskit.derive.joint import Joint, joint_of, value_at
from bayeskit.errors import ModelError
from bayeskit.notation import fix
from bayeskit.notation.assembly import substituted
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.parse import by_name, parse_expression, suggestion
from bayeskit.symbolic.parse_tokens import canonical_name


def fixed(joint: Joint, keywords: Mapping[str, Any]) -> Joint:
    """Parameters go into the declaration, which is derived afresh. Data go into the formulas that result."""
    declaration = joint.declaration
    names = {name_of(x): x for x in (*declaration.symbols, *(s.symbol for s in joint.statistics))}
    values = _values(joint, names, keywords)
    data = {name_of(x) for v in declaration.observed for x in leaves(v.symbol)} | {
        s.name for s in joint.statistics
    }
    late = {n: v for n, v in values.items() if n in data or (isinstance(names[n], Indexed) and v.is_Matrix)}
    if arrays := [name for name in late if names[name].is_Matrix]:
        raise ModelError(f"the vector {arrays[0]} is data. Pass it when you call a formula.")
    early = {name: value for name, value in values.items() if name not in late}
    found = joint_of(fix(declaration, early)) if early else joint
    found = _with_data(found, late) if late else found
    return replace(found, settled=tuple((dict(joint.settled) | dict(found.settled) | values).items()))


def _values(joint: Joint, names: Mapping[str, Expr], keywords: Mapping[str, Any]) -> dict[str, Expr]:
    """The exact value of each name, with listed vectors split and the counts that lists imply."""
    values = {canonical_name(name): parse_expression(value) for name, value in keywords.items()}
    for name in list(values) * len(values):
        values[name] = by_name(
            values[name], {n: v for n, v in values.items() if n != name and not v.is_Matrix}
        )
    for array in joint.declaration.arrays:
        whole = values.pop(name_of(array), array)
        if not whole.is_Matrix or whole.shape != array.shape:
            raise ModelError(f"{name_of(array)} takes a list of {len(array)} values.")
        values |= {name_of(x): value for x, value in zip(array, whole, strict=True) if value != x}
    for name, value in list(values.items()):
        if name not in names:
            raise ModelError(f"the model has no symbol {name} to fix.{suggestion(name, names)}")
        if set(map(name_of, leaves(value))) & {*values, *(v.name for v in joint.declaration.unknowns)}:
            raise ModelError(f"{name} cannot be fixed at {value}, which depends on it or on an unknown.")
        if not isinstance(value, Expr) or (
            value.is_Matrix and not (names[name].is_Matrix or names[name].is_Indexed)
        ):
            raise ModelError(f"{name} can be fixed at one number or expression, but not at {value}.")
        if isinstance(names[name], Indexed) and value.is_Matrix:
            size = next(over.size for over in joint.declaration.ranges if names[name].has(over.position))
            count = values.setdefault(size.name, S(value.rows)) if size.is_Symbol else size
            if count != value.rows:
                raise ModelError(f"{name} has {value.rows} values, but the count is {count}.")
    return values


def _with_data(joint: Joint, given: Mapping[str, Expr]) -> Joint:
    """The joint at exact data. A list of observations settles the statistics and the sums."""
    names = joint.names
    given = {name: by_name(value, names) for name, value in given.items()}
    lists = {names[name]: value for name, value in given.items() if isinstance(names[name], Indexed)}
    if not all(isinstance(value, ImmutableMatrix) for value in lists.values()):
        raise ModelError(
            "repeated observations can be fixed at a list, or through a statistic such as x_mean."
        )
    values = {names[name]: value for name, value in given.items() if names[name] not in lists}

    def rows(term: Basic) -> list[Basic] | None:
        held = {x: value for x, value in lists.items() if term.has(x)}
        if not held or not term.atoms(Indexed) <= held.keys():
            return None
        return [
            value_at(term, values | dict(zip(held, row, strict=True)))
            for row in zip(*held.values(), strict=True)
        ]

    for statistic in joint.statistics:
        if terms := rows(statistic.term):
            values[statistic.symbol] = statistic.reduce(terms)

    def change(expr: Basic) -> Basic:
        sums = {total: Add(*terms) for total in expr.atoms(Sum) if (terms := rows(total.function))}
        return value_at(expr.xreplace(sums), values)

    for condition in joint.conditions:
        for row in zip(*lists.values(), strict=True):
            point = {plain(x): value for x, value in zip(lists, row, strict=True)}
            if condition.relation.xreplace(point) is S.false:
                raise ModelError(
                    f"the observation {', '.join(map(str, row))} is not possible: {condition.reason}."
                )
    scalars = {name_of(x): value for x, value in values.items()}
    new = leaves(*scalars.values()) - set(names.values())
    declaration = replace(
        joint.declaration,
        symbols=(*(x for x in joint.declaration.symbols if name_of(x) not in given), *sorted(new, key=str)),
        definitions=joint.declaration.definitions + tuple(scalars.items()),
    )
    priors = (
        Measure(
            p.variable,
            change(p.log_density),
            change(p.lower),
            change(p.upper),
            p.lattice,
            tuple(Atom(*map(change, atom)) for atom in p.atoms),
        )
        for p in joint.priors
    )
    return Joint(
        declaration,
        tuple(priors),
        change(joint.log_kernel),
        change(joint.log_constant),
        tuple(relation for relation in (r.xreplace(values) for r in joint.support) if relation is not S.true),
        substituted(joint.conditions, scalars),
        tuple(replace(s, term=s.term.xreplace(values)) for s in joint.statistics if s.symbol not in values),
        tuple(scalars.items()),
        substituted(joint.unproved, scalars),
    )
