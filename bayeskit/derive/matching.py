"""Match a kernel against a family's own ``log_pdf``, and solve for the parameters."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, Pow, S, Symbol, cancel, cos, count_ops

from bayeskit.derive.kernel import Kernel, kernel_of
from bayeskit.errors import ModelError
from bayeskit.families.law import Family
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.solving import coefficients, isolate
from bayeskit.symbolic.tidy import tidy

#: The variable in which kernels are compared.
X = Dummy("x", real=True)

# A formula in the family's parameters, and what it must equal.
Equations = list[tuple[Expr, Expr]]


class _Template(NamedTuple):
    law: Family
    kernel: Kernel
    constant: Expr


@cache
def _template(family: type[Family]) -> _Template:
    law = family.generic()
    return _Template(law, *kernel_of(law.log_pdf(X), X))


def members(family: type[Family], kernel: Kernel, lower: Expr, upper: Expr) -> Iterator[tuple[Family, Expr]]:
    """Each member of a family that has this kernel in ``X``, with the rest of its log-density.

    The limits settle any parameter that the kernel leaves open, such as the scale of a Pareto law.
    """
    template = _template(family)  # type: ignore[arg-type]
    ends = [(template.law.lower, lower), (template.law.upper, upper)]
    for equations in _pairings(list(template.kernel.items()), kernel):
        solution = _solve(equations, ends, set(template.law.values))
        if solution is None:
            continue
        try:
            law = family.of(*(solution[parameter] for parameter in template.law.values))
        except ModelError:
            continue
        yield law, template.constant.xreplace(solution)


def _pairings(wanted: list[tuple[Expr, Expr]], terms: Kernel) -> Iterator[Equations]:
    """Each way to account for all the terms. A wanted term with no partner has the coefficient zero."""
    if len(terms) > len(wanted):
        return
    if not wanted:
        yield []
        return
    (part, coefficient), others = wanted[0], wanted[1:]
    for partner, found in terms.items():
        if coefficient.is_number and found.is_number and coefficient != found:
            continue
        for shape in _unify(part, partner):
            for rest in _pairings(others, {p: c for p, c in terms.items() if p != partner}):
                yield [*shape, (coefficient, found), *rest]
    if not coefficient.is_nonzero:
        for rest in _pairings(others, terms):
            yield [(coefficient, S.Zero), *rest]


def _unify(pattern: Expr, expr: Expr) -> Iterator[Equations]:
    """Each way to give two functions of ``X`` the same shape."""
    if pattern == expr:
        yield []
    elif not pattern.has(X) or not expr.has(X):
        if not pattern.has(X) and not expr.has(X) and not pattern.is_number:
            yield [(pattern, expr)]
    elif _is_combination(pattern) or _is_combination(expr):
        if _is_combination(pattern):
            yield from _pairings(list(coefficients(pattern, X).items()), coefficients(expr, X))
    elif isinstance(pattern, Pow) and not isinstance(expr, Pow):
        yield from _unify_all(pattern.args, (expr, S.One))
    elif pattern.func == expr.func and len(pattern.args) == len(expr.args) > 0:
        yield from _unify_all(pattern.args, expr.args)
        if isinstance(pattern, cos):  # SymPy chooses the sign inside an even function.
            yield from _unify(pattern.args[0], -expr.args[0])


def _is_combination(expr: Expr) -> bool:
    return isinstance(expr, Add) or (isinstance(expr, Mul) and not all(each.has(X) for each in expr.args))


def _unify_all(patterns: tuple[Expr, ...], exprs: tuple[Expr, ...]) -> Iterator[Equations]:
    if not patterns:
        yield []
        return
    for first in _unify(patterns[0], exprs[0]):
        for rest in _unify_all(patterns[1:], exprs[1:]):
            yield first + rest


def _solve(equations: Equations, ends: Equations, parameters: set[Symbol]) -> dict[Symbol, Expr] | None:
    """Eliminate one parameter at a time. Every equation of the kernel that is left over must then hold."""
    solution: dict[Symbol, Expr] = {}
    while len(solution) < len(parameters):
        move = _next_move(equations, ends, parameters)
        if move is None:
            return None
        used, parameter, value = move
        change = {parameter: value}
        solution = {known: found.xreplace(change) for known, found in solution.items()} | change
        equations, ends = (
            [(left.xreplace(change), right) for left, right in group if (left, right) != used]
            for group in (equations, ends)
        )
    gaps = (left - right for left, right in equations if left != right)
    if not all(is_modest(gap) and cancel(gap) == 0 for gap in gaps):
        return None
    return {parameter: tidy(value) for parameter, value in solution.items()}


def _next_move(
    equations: Equations, ends: Equations, parameters: set[Symbol]
) -> tuple[tuple[Expr, Expr], Symbol, Expr] | None:
    def difficulty(equation: tuple[Expr, Expr]) -> tuple[int, bool, int]:
        return len(equation[0].free_symbols & parameters), equation in ends, count_ops(equation[0])

    for left, right in sorted(equations + ends, key=difficulty):
        for parameter in sorted(left.free_symbols & parameters, key=lambda p: (left.count(p), p.name)):
            value = isolate(left, parameter, right)
            if value is not None:
                finite = not value.has(S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.NaN)
                return ((left, right), parameter, value) if finite else None
    return None
