"""Wraps the formulas of a test or a classifier, each with the numeric route that checks or replaces it."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from sympy import Basic, Expr, MatrixSymbol

from bayeskit.decide.alternatives import Alternatives
from bayeskit.decide.vectors import is_explicit
from bayeskit.derive.summaries import Result
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.evaluate.values import Values
from bayeskit.formula import Formula
from bayeskit.notation.assembly import in_scalars
from bayeskit.notation.declaration import plain
from bayeskit.options import Options
from bayeskit.symbolic.steps import Step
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
        numeric = partial(alternatives.for_each, partial(_value, number))
    elif expr.has(MatrixSymbol):
        numeric = partial(matrix_value, expr)
    return Formula(
        expr,
        name,
        listed.bound,
        tuple(map(plain, conditions)),
        tuple(derivation),
        kind,
        reference=partial(_reference, number),
        numeric=numeric,
        points=tuple if arrays else None,  # matrices cannot be drawn at random
        settings=settings,
    )


def _value(number: Callable[[Values], Any], values: Values) -> Any:
    found = number(values)
    return found.value if isinstance(found, Reference) else found


def _reference(number: Callable[[Values], Any], values: Values) -> Reference:
    found = number(values)
    return found if isinstance(found, Reference) else Reference(found, _DIGITS * abs(found) + 1e-280)
