"""Wraps the formulas of a test or a classifier, each with the numeric route that checks or replaces it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from sympy import Basic, Expr, Indexed, MatrixSymbol, Mul, Symbol, log

from bayeskit.decide.derived.decimals import with_decimals
from bayeskit.decide.evaluation import for_each
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.vectors import is_explicit
from bayeskit.derive.summaries import Result
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.evaluate.values import Values
from bayeskit.formula import Formula
from bayeskit.notation.assembly import in_scalars
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.options import Options
from bayeskit.symbolic import steps
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.steps import Form, Step
from bayeskit.verify.numeric import Reference

_DIGITS = 1e-6


@lru_cache(maxsize=64)
def in_components(alternatives: Alternatives) -> Alternatives:
    """The alternatives with each normal vector of listed mean and covariance written out as scalars."""
    if not all(map(is_explicit, alternatives.declarations)):
        return alternatives
    return Alternatives.of(
        {k: in_scalars(d, {}) for k, d in zip(alternatives.labels, alternatives.declarations, strict=True)}
    )


def formula(
    alternatives: Alternatives,
    settings: Options,
    name: str,
    expr: Expr,
    derivation: Iterable[Step],
    number: Callable[[Values], Any],
    conditions: Sequence[Basic] = (),
) -> Formula:
    """A result. ``number`` gives its value for one problem without using the formula."""
    kind, listed = Result(expr).kind, in_components(alternatives)
    arrays = any(joint.declaration.has_arrays for joint in listed.joints)
    numeric: Any = None
    if kind != "closed":
        numeric = partial(for_each, partial(_value, number))
    elif expr.has(MatrixSymbol):
        numeric = partial(matrix_value, expr)
    shown = not expr.has(Form)
    own = {x for x in expr.atoms(Symbol) if x.name not in alternatives.symbols and not shown}
    own -= {x for observed in expr.atoms(Indexed) for x in observed.indices}
    return Formula(
        expr,
        name,
        listed.bound,
        tuple(dict.fromkeys(map(plain, (*conditions, *_interior(expr, listed))))),
        tuple(map(with_decimals, derivation)),
        kind,
        reference=partial(_reference, number) if shown else _nothing_to_check,
        extra=tuple(sorted((x for x in own if not any(x.name in j.names for j in listed.bound)), key=str)),
        numeric=numeric,
        points=tuple if arrays else None,  # matrices cannot be drawn at random
        settings=settings,
    )


def _interior(expr: Expr, alternatives: Alternatives) -> Iterator[Basic]:
    """That no parameter under a log lies at the edge of its range, as p does at 0 or 1."""
    facts = Facts(c.relation for declaration in alternatives.declarations for c in declaration.conditions)
    parameters = set(alternatives.symbols) - {*alternatives.observed, *alternatives.indexed}
    bases = {part.as_base_exp()[0] for each in expr.atoms(log) for part in Mul.make_args(each.args[0])}
    for base in sorted(bases, key=str):
        if (
            base.free_symbols
            and set(map(name_of, leaves(base))) <= parameters
            and not base.has(log, MatrixSymbol)
        ):
            yield from [plain(base) > 0] if facts.nonnegative(base) and not facts.positive(base) else []


def _nothing_to_check(values: Values) -> None:
    raise ConvergenceError("the result has no formula to set against its numbers.")


def _value(number: Callable[[Values], Any], values: Values) -> Any:
    found = number(values)
    return found.value if isinstance(found, Reference) else found


def _reference(number: Callable[[Values], Any], values: Values) -> Reference:
    found = number(values)
    return found if isinstance(found, Reference) else Reference(found, _DIGITS * abs(found) + 1e-280)


def unknown_form(name: str, *expressions: Basic) -> Expr:
    """Stands for a result that has numbers but no formula: ``power(A, N, pfa)``."""
    return steps.applied(steps.label(name), *sorted(leaves(*expressions), key=str))
