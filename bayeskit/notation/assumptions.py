"""What a model implies of its symbols, handed to SymPy as their assumptions."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from sympy import (
    And,
    Basic,
    Eq,
    Expr,
    Ge,
    Gt,
    ImmutableMatrix,
    Indexed,
    Le,
    Lt,
    Mul,
    S,
    Symbol,
    floor,
    preorder_traversal,
)
from sympy.core.relational import Relational
from sympy.matrices import MatrixSymbol

from bayeskit.errors import ModelError
from bayeskit.families import Categorical, Jeffreys, Law, Truncated
from bayeskit.notation.declaration import (
    Condition,
    Declaration,
    Range,
    Statistic,
    Variable,
    leaves,
    name_of,
    plain,
)
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.parse import by_name

Known = dict[str, frozenset[str]]

_SIGNS = {"positive": Gt, "nonnegative": Ge, "negative": Lt, "nonpositive": Le}
_FACTS = (*_SIGNS, "integer")
_STRONGER = {"nonnegative": "positive", "nonpositive": "negative"}
_OPPOSITES = (("positive", "nonpositive"), ("negative", "nonnegative"), ("positive", "negative"))
_ROUNDS = 4


def as_relation(x: Expr, fact: str) -> Basic:
    """A fact such as "positive", as a relation on a plain symbol."""
    return is_whole(x) if fact == "integer" else _SIGNS[fact](x, 0)


def conditions_carried(symbol: Expr) -> list[tuple[str, Basic]]:
    """The assumptions of a symbol, each with its relation."""
    carried = _carried(symbol)
    facts = (fact for fact in _FACTS if fact in carried and _STRONGER.get(fact) not in carried)
    return [(fact, as_relation(plain(symbol), fact)) for fact in facts]


def is_jeffreys(law: Law) -> bool:
    """Whether the law is ``Jeffreys()``, truncated or not."""
    return is_jeffreys(law.law) if isinstance(law, Truncated) else isinstance(law, Jeffreys)


def mapped(declaration: Declaration, change: Callable[[Basic], Basic]) -> Declaration:
    """The declaration with a change made to every expression outside its conditions."""

    def span(over: Range) -> Range:
        return Range(over.position, change(over.size))

    def variable(old: Variable) -> Variable:
        symbol = change(old.symbol)
        return Variable(symbol, old.law.map(change).bind(symbol), old.range and span(old.range), old.line)

    return replace(
        declaration,
        unknowns=tuple(map(variable, declaration.unknowns)),
        observed=tuple(map(variable, declaration.observed)),
        symbols=tuple(
            new
            for new in map(change, declaration.symbols)
            if isinstance(new, Symbol | Indexed) or new.is_Matrix
        ),
        definitions=tuple((name, change(value)) for name, value in declaration.definitions),
        statistics=tuple(
            Statistic(change(s.symbol), s.reduction, change(s.term), span(s.range))
            for s in declaration.statistics
        ),
        ranges=tuple(map(span, declaration.ranges)),
        rows=tuple((name, span(over)) for name, over in declaration.rows),
        arrays=tuple(map(change, declaration.arrays)),
    )


def assuming(declaration: Declaration, known: Mapping[str, frozenset[str]]) -> Declaration:
    """The declaration in symbols that carry exactly these facts."""
    symbols = _symbols(known)
    return mapped(declaration, lambda expr: by_name(expr, symbols))


def facts_of(declaration: Declaration) -> Known:
    """The facts that each symbol carries."""
    scalars = {name: symbol for name, symbol in declaration.names.items() if not symbol.is_Matrix}
    return {name: _carried(x) for name, x in scalars.items() if name not in dict(declaration.definitions)}


def with_assumptions(declaration: Declaration) -> Declaration:
    """The declaration in symbols that carry what its laws and conditions imply.

    A variable takes its facts from its law alone, so that nothing hides a prior that strays outside what the
    likelihood allows. One fact can give another, as a positive rate does for ``t`` in ``Poisson(rate*t)``.
    """
    sizes = [over.size for over in declaration.ranges]
    sizes += [size for x in declaration.names.values() if x.is_Matrix for size in map(S, x.shape)]
    known: Known = {
        size.name: frozenset(("positive", "nonnegative", "integer")) for size in sizes if size.is_Symbol
    }
    fixed = {variable.name for variable in declaration.variables if not is_jeffreys(variable.law)}
    fixed |= {statistic.name for statistic in declaration.statistics}
    reasons: dict[tuple[str, str], Condition] = {}
    known |= dict.fromkeys(_positive_factors(declaration), frozenset(("positive", "nonnegative")))
    signless = _only_squared(declaration)
    for _ in range(_ROUNDS):
        before = dict(known)
        for condition in declaration.conditions + declaration.domain:
            for name, fact in _implied(condition.relation, known, signless):
                if name not in fixed:
                    reasons.setdefault((name, fact), condition)
                    known[name] = _joined(name, {fact, *known.get(name, ())})
        for variable in declaration.variables:
            if isinstance(variable.symbol, ImmutableMatrix):
                facts = frozenset(["nonnegative", "integer" if variable.law.lattice else "positive"])  # type: ignore[attr-defined]
                known |= dict.fromkeys(map(name_of, variable.symbol), facts)
            elif not variable.symbol.is_Matrix:
                found = _of_support(variable, known, variable in declaration.unknowns)
                known[variable.name] = known.get(variable.name, frozenset()) | found
        for s in declaration.statistics:
            known[s.name] = _carried(
                Statistic.of(s.name, s.reduction, by_name(s.term, _symbols(known)), s.range).symbol
            )
        if known == before:
            break
    return _with_facts_enforced(assuming(declaration, known), reasons)


def _positive_factors(declaration: Declaration) -> Iterable[str]:
    """Unknowns with Jeffreys' prior that multiply a known factor in a positive parameter, as a rate does."""
    for x in (plain(variable.symbol) for variable in declaration.unknowns if is_jeffreys(variable.law)):
        for relation in (each.relation for each in declaration.domain):
            is_sign = isinstance(relation, Gt | Ge) and relation.rhs == 0
            if is_sign and x in Mul.make_args(relation.lhs) and not relation.lhs.could_extract_minus_sign():
                yield x.name


def _with_facts_enforced(
    declaration: Declaration, reasons: Mapping[tuple[str, str], Condition]
) -> Declaration:
    """Formulas rely on the assumptions, so each is a condition, in place of those that it makes needless."""
    names, conditions = {name_of(x): x for x in declaration.symbols}, []
    for (name, fact), source in reasons.items():
        if name in names and not getattr(names[name], f"is_{_STRONGER.get(fact)}", False):
            relation = as_relation(plain(names[name]), fact)
            direct = relation.lhs in source.relation.args
            conditions.append(Condition(relation, source.reason + f", so {relation}" * (not direct)))
    parameters = {name: names[name] for name, _ in reasons if name in names}
    left = [
        each
        for each in declaration.conditions
        if each.assumed or by_name(each.relation, parameters) is not S.true
    ]
    return replace(
        declaration, conditions=tuple({each.relation: each for each in conditions + left}.values())
    )


def _symbols(known: Mapping[str, frozenset[str]]) -> dict[str, Basic]:
    return {
        name: Symbol(name, real=True, **dict.fromkeys(sorted(facts), True)) for name, facts in known.items()
    }


def _carried(expr: Expr) -> frozenset[str]:
    return frozenset(fact for fact in _FACTS if getattr(expr, f"is_{fact}"))


def is_contradictory(facts: Collection[str]) -> bool:
    """Whether no number has all these facts."""
    return any(a in facts and b in facts for a, b in _OPPOSITES)


def _joined(name: str, facts: set[str]) -> frozenset[str]:
    if is_contradictory(facts):
        raise ModelError(f"the conditions on {name} contradict each other.")
    return _carried(Symbol(name, **dict.fromkeys(facts, True)))


def _only_squared(declaration: Declaration) -> set[str]:
    """Names whose sign cannot matter, as they occur only in even powers: the sigma of ``var=sigma^2``."""
    arguments = [each.relation for each in declaration.conditions + declaration.domain if each.assumed]
    arguments += [argument for variable in declaration.variables for argument in variable.arguments]
    squared, bare = set(), set()
    for argument in arguments:
        walk = preorder_traversal(argument)
        for node in walk:
            if node.is_Pow and node.exp.is_even and isinstance(node.base, Symbol | Indexed):
                squared.add(name_of(node.base))
                walk.skip()
            elif isinstance(node, Symbol):
                bare.add(node.name)
    return squared - bare


def _implied(relation: Basic, known: Known, signless: set[str]) -> Iterable[tuple[str, str]]:
    """Facts about single symbols that follow from a relation, given the facts about the others."""
    if isinstance(relation, And):
        for part in relation.args:
            yield from _implied(part, known, signless)
    elif isinstance(relation, Eq):
        for x in leaves(relation):
            if not x.is_Matrix and {relation.lhs, relation.rhs} == {x, floor(x)}:
                yield name_of(x), "integer"
    elif isinstance(relation, Relational) and relation.rel_op != "!=" and not relation.has(MatrixSymbol):
        for x in sorted(leaves(relation), key=str):
            if not x.is_Matrix:
                others = _symbols({name: facts for name, facts in known.items() if name != name_of(x)})
                gap = by_name(relation.gts - relation.lts, others)
                if fact := _sign(gap, x, relation.rel_op in "<>", name_of(x) in signless):
                    yield name_of(x), fact


def _sign(gap: Expr, x: Expr, strict: bool, signless: bool) -> str | None:
    """The sign of x, if ``gap`` is ``slope * x**k + offset`` and is positive (or not negative)."""
    offset, varying = gap.as_independent(x, as_Add=True)
    slope, power = varying.as_independent(x, as_Add=False)
    base, exponent = power.as_base_exp()
    if base != x or not exponent.is_Rational or not offset.is_nonpositive:
        return None
    strict = strict or bool(offset.is_negative) or bool(exponent.is_negative)
    if not (slope.is_positive or slope.is_negative or (strict and slope.is_nonnegative)):
        return None
    if exponent.is_even and not (signless and offset == 0):
        return None
    if slope.is_negative and exponent.is_odd:
        return "negative" if strict else "nonpositive"
    return "positive" if strict else "nonnegative"


def _of_support(variable: Variable, known: Known, unknown: bool) -> frozenset[str]:
    symbols = _symbols({name: facts for name, facts in known.items() if name != variable.name})
    if isinstance(variable.law, Categorical):
        return frozenset(("positive", "nonnegative", "integer"))
    law = variable.law.map(lambda expr: by_name(expr, symbols))
    lower, upper = law.lower, law.upper  # type: ignore[attr-defined]
    # An unknown with a density is at an end with probability zero. Data may be given there.
    open_ends = unknown and law.continuous  # type: ignore[attr-defined]
    holds = {
        "positive": lower.is_positive or (open_ends and lower.is_nonnegative),
        "nonnegative": lower.is_nonnegative,
        "negative": upper.is_negative or (open_ends and upper.is_nonpositive),
        "nonpositive": upper.is_nonpositive and not lower.is_nonnegative,
        "integer": law.lattice,  # type: ignore[attr-defined]
    }
    return frozenset(fact for fact, true in holds.items() if true)
