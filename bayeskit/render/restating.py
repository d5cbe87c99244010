"""Restate a recorded line or condition as a book would, with its meaning unchanged."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sympy import And, Basic, Gt, MatrixBase, Mul, Rational, Tuple, flatten

from bayeskit.symbolic.steps import Chain, Form, Step


def restated(line: Chain) -> list[Chain]:
    """A line for each unknown of ``E[μ, σ | x] = [.., ..]``, and ``=`` before a decimal that is exact."""
    left, right = line.terms[0], line.terms[-1]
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


def _is_marginal(term: Basic) -> bool:
    """Whether a term is a summary that each of several unknowns has for itself."""
    return isinstance(term, Form) and (
        term.notation in ("expectation", "variance") or str(term.parts[0]) == "median"
    )


def repeats_the_model(step: Step, steps: Iterable[Step]) -> bool:
    """Whether a step gives only a prior that the model has already stated as a density."""
    stated = (str(line.terms) for each in steps if each.key == "model" for line in each.lines)
    return step.key == "prior" and {str(line.terms) for line in step.lines} <= set(stated)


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
