"""From variables to a checked declaration: which are unknown, and what the symbols must satisfy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, repeat
from typing import Any

from sympy import And, Basic, Expr, Indexed, MatMul, MatrixSymbol, S

from bayeskit.errors import ModelError
from bayeskit.families import Law, MultivariateNormal
from bayeskit.notation.assumptions import (
    assuming,
    facts_of,
    is_contradictory,
    is_jeffreys,
    mapped,
    with_assumptions,
)
from bayeskit.notation.declaration import Condition, Declaration, Variable, leaves, name_of, plain
from bayeskit.notation.python_form import read_mapping
from bayeskit.notation.reading import read_model
from bayeskit.notation.shapes import equal_sizes
from bayeskit.notation.vectors import listed, matched_shapes, with_equal_sizes, with_shared_sizes
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.parse import by_name, parse_expression

MAX_UNKNOWNS = 50

Source = str | Mapping[Any, Any] | Declaration


def declare(
    source: Source, *, hypothesis: bool = False, observe: Iterable[Any] = (), assume: Iterable[Any] = ()
) -> Declaration:
    """The declaration of a model in the notation, or in its Python form.

    Parameters
    ----------
    hypothesis
        Whether the source may have no unknown, so that a lone statement describes the observation.
    observe, assume
        The Python form of those statements: symbols, and relations.

    Examples
    --------
    >>> declare("p ~ Beta(a, b); y ~ Binomial(N, p)").symbols
    (N, a, b, y)
    """
    declaration = _read(source, hypothesis, observe, assume)
    _refuse_idle_assumptions([declaration])
    return declaration


def declare_alike(sources: Iterable[Source], labels: Iterable[object] = ()) -> list[Declaration]:
    """Hypotheses or classes in which one name is one symbol. An error names the label of its source.

    A parameter carries all that any of them implies. A random variable carries what they all do.
    """
    declarations = []
    for source, label in zip(sources, chain(labels, repeat(None)), strict=False):
        try:
            declarations.append(_read(source, True, (), ()))
        except ModelError as error:
            raise (error if label is None else ModelError(f"in {label}: {error}")) from None
    _refuse_idle_assumptions(declarations)
    declarations = with_shared_sizes(declarations)
    random = {variable.name for each in declarations for variable in each.variables}
    known: dict[str, frozenset[str]] = {}
    for name, facts in (item for each in declarations for item in facts_of(each).items()):
        known[name] = known.get(name, facts) & facts if name in random else known.get(name, facts) | facts
        if is_contradictory(known[name]):
            raise ModelError(f"the conditions on {name} contradict each other. Give each its own name.")
    return [assuming(each, known) for each in declarations]


def fix(declaration: Declaration, values: Mapping[str, Expr]) -> Declaration:
    """The declaration with some of its parameters replaced by numbers or by expressions in others."""
    values = {name: plain(value) for name, value in values.items()}
    arrays = {plain(x): values[x.name] for x in declaration.symbols if x.is_Matrix and x.name in values}
    sizes = equal_sizes((), (pair for x, value in arrays.items() for pair in matched_shapes(x, value)))
    values |= {size.name: number for size, number in sizes.items()}
    scalars = {name: value for name, value in values.items() if not value.is_Matrix}
    stripped = mapped(declaration, lambda expr: by_name(plain(expr).xreplace(arrays), scalars))
    conditions = substituted(declaration.conditions + declaration.domain, values)
    definitions = stripped.definitions + tuple(values.items())
    return _completed(
        replace(stripped, conditions=tuple(c for c in conditions if c.assumed), definitions=definitions)
    )


def in_scalars(declaration: Declaration, values: Mapping[str, Expr]) -> Declaration:
    """The declaration with each array written out, given the sizes and the arrays to replace by numbers."""
    return _completed(listed(declaration, values))


def substituted(conditions: Iterable[Condition], values: Mapping[str, Expr]) -> tuple[Condition, ...]:
    """The conditions that are left once the values are put in. One that fails is an error."""
    left, values = [], {name: plain(value) for name, value in values.items()}
    for condition in conditions:
        relation = by_name(condition.relation, values)
        if relation is S.false:
            given = ", ".join(
                f"{x} = {values[name_of(x)]}"
                for x in sorted(leaves(condition.relation), key=str)
                if name_of(x) in values
            )
            raise ModelError(f"{given} is not possible: {condition.reason}.")
        left += [replace(condition, relation=relation)] if relation is not S.true else []
    return tuple(left)


def _read(source: Source, hypothesis: bool, observe: Iterable[Any], assume: Iterable[Any]) -> Declaration:
    if isinstance(source, Declaration):
        return source
    if not isinstance(source, str | Mapping):
        raise ModelError(f"a model is text or a dict from symbols to laws, but got {source!r:.60}.")
    for key, law in () if isinstance(source, str) else source.items():
        if not isinstance(law, Law):
            raise ModelError(f"a model maps SymPy symbols to laws, but it was given {key!r}: {law!r:.60}.")
    names = frozenset(name if isinstance(name, str) else name_of(name) for name in observe)
    relations = tuple(part for each in assume for part in And.make_args(plain(parse_expression(each))))
    return _declare(
        source if isinstance(source, str) else tuple(source.items()), hypothesis, names, relations
    )


@lru_cache(maxsize=256)
def _declare(
    source: Any, hypothesis: bool, observe: frozenset[str], assume: tuple[Basic, ...]
) -> Declaration:
    draft, named = (
        read_model(source) if isinstance(source, str) else (read_mapping(dict(source)), frozenset())
    )
    stated = tuple(Condition(relation, f"the model assumes {relation}", assumed=True) for relation in assume)
    bound = tuple(replace(variable, law=variable.law.bind(variable.symbol)) for variable in draft.observed)
    for name in observe - {variable.name for variable in bound}:
        raise ModelError(f"{name} cannot be observed, as it is not a random variable of the model.")
    unknowns, observed = _classified(bound, named | observe, hypothesis)
    draft = replace(draft, unknowns=unknowns, observed=observed, conditions=draft.conditions + stated)
    _check_indices(draft)
    return _completed(with_equal_sizes(draft))


def _classified(
    variables: Sequence[Variable], observe: Collection[str], hypothesis: bool
) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
    """The unknowns and the data. Each comes after those it depends on, and otherwise as declared."""
    named = {variable.name: variable for variable in variables}
    parents = {
        name: {name_of(x) for x in leaves(*v.law.free_symbols)} & named.keys() for name, v in named.items()
    }
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise named[cycle[0]].error(
            f"{cycle[0]} depends on itself: {' <- '.join(reversed(cycle))}."
        ) from None
    ordered: list[str] = []
    while len(ordered) < len(named):
        ordered.append(next(name for name in named if name not in ordered and parents[name] <= set(ordered)))
    hidden = set().union(*parents.values()) - set(observe)
    if not hidden and not hypothesis:
        if len(variables) > 1 or variables[0].range or observe:
            raise ModelError(
                "the model has no unknown, as no variable depends on another. Give a parameter a prior, such "
                "as mu ~ Flat(), and check that it is spelt alike in both statements."
            )
        hidden = set(named)
    if len(hidden) > MAX_UNKNOWNS:
        raise ModelError(f"the model has {len(hidden)} unknowns, and the limit is {MAX_UNKNOWNS}.")
    unknowns = tuple(named[name] for name in ordered if name in hidden)
    return unknowns, tuple(named[name] for name in ordered if name not in hidden)


def _check_indices(draft: Declaration) -> None:
    unknowns, rows = {variable.name for variable in draft.unknowns}, dict(draft.rows)
    random = {variable.name for variable in draft.variables}
    terms = {statistic.name: statistic.term for statistic in draft.statistics}
    for variable in draft.variables:
        if variable.name in unknowns and variable.range:
            raise variable.error(
                f"{variable.symbol} would be one unknown for each observation, which bayeskit does not "
                f"handle. Integrate it out of the likelihood, or write observe {variable.name} if it is data."
            )
        if is_jeffreys(variable.law) and not (variable.name in unknowns and draft.observed):
            raise variable.error(
                "Jeffreys() is a prior, and needs a likelihood that depends on its variable."
            )
        if variable.range and {name_of(x) for x in leaves(variable.range.size)} & unknowns:
            raise variable.error(f"the count {variable.range.size} must be known. Rename it, or observe it.")
        for x in variable.inputs:
            of_row = (rows[name_of(x)].position,) if name_of(x) in rows else ()
            indices = x.indices if isinstance(x, Indexed) else of_row
            if indices and indices != (variable.range and variable.range.position,):
                raise variable.error(
                    f"the law of {variable.symbol} holds {x}, but does not run over that index."
                )
            if name_of(x) in terms and {name_of(y) for y in leaves(terms[name_of(x)])} & random:
                raise variable.error(f"a law cannot depend on {x}, which is a statistic of the data.")


def _used(draft: Declaration) -> set[Expr]:
    """The symbols of the laws, the counts and the statistics."""
    found = {x for variable in draft.variables for x in (*variable.inputs, *leaves(variable.symbol))}
    terms = (statistic.term for statistic in draft.statistics)
    return found | leaves(*draft.arrays, *(over.size for over in draft.ranges), *terms)


def _refuse_idle_assumptions(declarations: Sequence[Declaration]) -> None:
    """An assumption on a symbol that nothing else has is likely a slip."""
    used = {name_of(x) for each in declarations for x in (*_used(each), *(s.symbol for s in each.statistics))}
    for condition in (c for each in declarations for c in each.conditions + each.domain if c.assumed):
        for name in set(map(name_of, leaves(condition.relation))) - used:
            raise ModelError(f"{condition.reason}, but nothing else uses {name}.")


def _completed(draft: Declaration) -> Declaration:
    """Add the list of symbols, the conditions that the laws imply, and the assumptions that follow."""
    unknowns = {name_of(x) for variable in draft.unknowns for x in leaves(variable.symbol)}
    found = _used(draft) | leaves(*(condition.relation for condition in draft.conditions))
    hidden = unknowns | {statistic.name for statistic in draft.statistics}
    names = {name_of(x): x for x in sorted(found, key=name_of)}
    if len({(name_of(x), type(x)) for x in found}) > len(names):
        raise ModelError("one name is used both with an index and without. Rename one of them.")
    for statistic in draft.statistics:
        if unknowns & {name_of(x) for x in leaves(statistic.term)}:
            raise ModelError(f"the statistic {statistic.name} cannot hold an unknown.")
    conditions = {each.relation: each for each in reversed([*draft.conditions, *_implied(draft)])}
    ordered = list(conditions.values())[::-1]
    on_unknowns = [each for each in ordered if unknowns & {name_of(x) for x in leaves(each.relation)}]
    return with_assumptions(
        replace(
            draft,
            symbols=tuple(x for name, x in names.items() if name not in hidden),
            conditions=tuple(each for each in ordered if each not in on_unknowns),
            domain=tuple(on_unknowns),
        )
    )


def _implied(draft: Declaration) -> Iterable[Condition]:
    for size in (over.size for over in draft.ranges if not over.size.is_Integer or over.size < 1):
        if size.is_number:
            raise ModelError(f"there cannot be {size} observations. A count is a whole number from 1.")
        for relation in (size >= 1, is_whole(size)):
            yield Condition(relation, "a count of observations must be a whole number from 1")
    for variable in draft.variables:
        if isinstance(variable.law, MultivariateNormal) and isinstance(variable.law.cov, MatMul):
            factor = variable.law.cov.as_coeff_mmul()[0]
            if factor.free_symbols and not factor.has(MatrixSymbol):
                yield Condition(factor > 0, f"the factor {factor} of a covariance must be positive")
        for each in variable.law.conditions():
            shown = "" if str(each.value) == each.parameter else f", {each.value},"
            reason = f"the parameter {each.parameter} of {each.owner}{shown} must be {each.wanted}"
            yield from (Condition(part, reason) for part in And.make_args(each.holds) if part is not S.true)
