"""Restate a recorded line or condition as a book would, with its meaning unchanged."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sympy import (
    And,
    Basic,
    Dummy,
    Gt,
    MatrixBase,
    Mul,
    Pow,
    Rational,
    Rel,
    S,
    Tuple,
    exp,
    flatten,
    preorder_traversal,
)

from bayeskit.symbolic.solving import isolate
from bayeskit.symbolic.steps import Chain, Form, Step, conditional, density, is_law

_TYPED = ("Flat", "Density", "LogDensity", "Mass")


def restated(line: Chain) -> list[Chain]:
    """A law as a book states it, ``=`` before a decimal that is exact, and a line for each unknown of
    ``E[μ, σ | x] = [.., ..]``."""
    left, right = line.terms[0], line.terms[-1]
    if line.relations[-1:] in (("~",), ("iid",)):
        return [_distribution(line)]
    if line.relations[-1:] == ("approx",) and right.is_Float and line.terms[-2] == Rational(str(right)):
        return [replace(line, relations=(*line.relations[:-1], "="))]
    if line.relations == ("=",) and isinstance(right, MatrixBase) and right.cols == 1 and _is_marginal(left):
        together = left.parts[-1].parts[0]
        if len(unknowns := flatten(together)) == right.rows:
            return [
                replace(line, terms=(left.xreplace({together: Tuple(unknown)}), entry))
                for unknown, entry in zip(unknowns, right, strict=True)
            ]
    return [line]


def _distribution(line: Chain) -> Chain:
    """``σ² ~ law`` for ``σ ~ √law``, and a density in place of a law that was typed as a formula."""
    *before, subject, law = line.terms
    is_conditional = isinstance(subject, Form) and subject.notation == "conditional"
    variables, given = subject.parts if is_conditional else ((subject,), ())
    if len(variables) != 1:
        return line
    variable, law = _solved_for_the_law(variables[0], law)
    if not is_law(law) or (name := law.parts[0].name) not in _TYPED:
        return replace(line, terms=(*before, conditional(variable, given), law))
    formula, *ends = [S.One] * (name == "Flat") + list(law.parts[1])
    lower, upper = ends or (-S.Infinity, S.Infinity)
    bounds = (
        Rel(low, high, "<=" if name == "Mass" else "<", evaluate=False)
        for low, high in ((lower, variable), (variable, upper))
        if not (low.is_infinite or high.is_infinite)
    )
    terms = (
        *before,
        density(variable, given),
        exp(formula, evaluate=False) if name == "LogDensity" else formula,
    )
    return Chain(terms, (*line.relations[:-1], "propto"), (*bounds, *line.where))


def _solved_for_the_law(variable: Basic, law: Basic) -> tuple[Basic, Basic]:
    inner = next(filter(is_law, preorder_traversal(law)), law)
    if inner is law:
        return variable, law
    draw = Dummy()
    function = law.xreplace({inner: draw})
    loses_the_sign = any(power.exp.is_even and power.base.has(draw) for power in function.atoms(Pow))
    solved = None if loses_the_sign else isolate(function, draw, variable)
    return (variable, law) if solved is None else (solved, inner)


def _is_marginal(term: Basic) -> bool:
    """Whether a term is a summary that each of several unknowns has for itself."""
    return isinstance(term, Form) and (
        term.notation in ("expectation", "variance") or str(term.parts[0]) == "median"
    )


def repeats_the_model(step: Step, steps: Iterable[Step]) -> bool:
    """Whether a step gives only a prior that the model has already stated as a density."""
    if step.key != "prior":
        return False
    stated = set().union(*(_written(each) for each in steps if each.key == "model"))
    return _written(step) <= stated


def _written(step: Step) -> set[str]:
    return {str(each.terms) for line in step.lines for each in restated(line)}


def plain_conditions(condition: Basic) -> Iterator[Basic]:
    """The parts of a condition. Square roots are positive together where each of their radicands is."""
    for part in And.make_args(condition):
        factors = Mul.make_args(part.lhs) if isinstance(part, Gt) and part.rhs == 0 else ()
        roots = [factor for factor in factors if not (factor.is_number and factor.is_positive)]
        if roots and all(root.is_Pow and abs(root.exp) == Rational(1, 2) for root in roots):
            for root in roots:
                number, rest = root.base.as_coeff_Add()
                yield Gt(rest, -number, evaluate=False)
        else:
            yield part
