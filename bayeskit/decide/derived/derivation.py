"""Wraps the formulas of a test or a classifier, each with the numeric route that checks or replaces it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from sympy import Basic, Expr, Indexed, MatrixSymbol, Mul, Piecewise, S, Symbol, log

from bayeskit.decide.derived import proofs
from bayeskit.decide.derived.decimals import with_decimals
from bayeskit.decide.evaluation import for_each
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.hypotheses.vectors import is_explicit
from bayeskit.derive.summaries import Result
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.evaluate.values import Values, as_number
from bayeskit.formula import Formula, verdict_step
from bayeskit.notation.assembly import in_scalars
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.options import Options
from bayeskit.symbolic import steps
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.steps import Form, Step
from bayeskit.verify.numeric import Reference
from bayeskit.verify.proofs import Proof
from bayeskit.verify.verdict import weakest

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
    check: Callable[[Values], Any],
    conditions: Sequence[Basic] = (),
    *,
    numeric: Callable[[Values], Any] | None = None,
    proof: Proof | None = None,
) -> Formula:
    """A result.

    Parameters
    ----------
    check
        Gives its value for one problem without using the formula.
    numeric
        Gives its values for a batch, if it has no closed form. By default the check does.
    """
    kind, listed, is_shown = Result(expr).kind, in_components(alternatives), not expr.has(Form)
    if kind == "closed":
        numeric = partial(_of_matrices, expr) if expr.has(MatrixSymbol) else None
    elif numeric is None:
        numeric = partial(for_each, partial(_value, check))
    declared = {*alternatives.symbols, *(name for joint in listed.bound for name in joint.names)}
    declared |= {str(index) for observed in expr.atoms(Indexed) for index in observed.indices}
    has_arrays = any(joint.declaration.has_arrays for joint in listed.joints)
    return Formula(
        expr,
        name,
        listed.bound,
        tuple(dict.fromkeys(map(plain, (*conditions, *_interior(expr, listed))))),
        tuple(map(with_decimals, derivation)),
        kind,
        reference=partial(_reference, check) if is_shown else _nothing_to_check,
        proof=proof,
        extra=tuple(
            sorted((x for x in expr.atoms(Symbol) if not is_shown and x.name not in declared), key=str)
        ),
        numeric=numeric,
        points=tuple if has_arrays else None,  # matrices cannot be drawn at random
        settings=settings,
    )


def ratio_proof(alternatives: Alternatives, null: int, other: int, offset: Expr = S.Zero) -> Proof | None:
    """A proof that a formula is the log ratio plus an offset, or None if algebra alone cannot give one."""
    listed = in_components(alternatives)
    pair = listed.pair(null, other)
    if not isinstance(pair, SimplePair) or pair.spelled_out.has(Piecewise, MatrixSymbol):
        return None
    return partial(proofs.equals, pair.spelled_out + offset, pair.statistics)


def worked(results: Sequence[Formula]) -> tuple[Step, ...]:
    """The steps to some results, each once, and then the weakest of their verdicts."""
    shown = [each for each in results if not each.expr.has(Form)] or results[:1]
    verdict = weakest(*(each.verify() for each in shown))
    return (*dict.fromkeys(each for result in results for each in result.working), verdict_step(verdict))


def _interior(expr: Expr, alternatives: Alternatives) -> Iterator[Basic]:
    """That no parameter under a log lies at the edge of its range, as p does at 0 or 1."""
    facts = Facts(c.relation for declaration in alternatives.declarations for c in declaration.conditions)
    parameters = set(alternatives.symbols) - {*alternatives.observed, *alternatives.indexed}
    bases = {part.as_base_exp()[0] for each in expr.atoms(log) for part in Mul.make_args(each.args[0])}
    for base in sorted(bases, key=str):
        names = set(map(name_of, leaves(base)))
        is_parameter = names and names <= parameters and not base.has(log, MatrixSymbol)
        if is_parameter and facts.nonnegative(base) and not facts.positive(base):
            yield plain(base) > 0


def _of_matrices(expr: Expr, values: Values) -> Any:
    return as_number(matrix_value(expr, values))


def _nothing_to_check(values: Values) -> None:
    raise ConvergenceError("the result has no formula to set against its numbers.")


def _value(check: Callable[[Values], Any], values: Values) -> Any:
    found = check(values)
    return found.value if isinstance(found, Reference) else found


def _reference(check: Callable[[Values], Any], values: Values) -> Reference:
    found = check(values)
    return found if isinstance(found, Reference) else Reference(found, _DIGITS * abs(found) + 1e-280)


def unknown_form(name: str, *expressions: Basic) -> Expr:
    """Stands for a result that has numbers but no formula: ``power(A, N, pfa)``."""
    return steps.applied(steps.label(name), *sorted(leaves(*expressions), key=str))
