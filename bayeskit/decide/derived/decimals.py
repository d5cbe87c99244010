"""Decimals in a worked solution, where exact numbers are hard to read."""

from dataclasses import replace

from sympy import Basic, Eq, Expr, Rational, Sum, nfloat

from bayeskit.symbolic.steps import Chain, Form, Step


def with_decimals(step: Step) -> Step:
    """The step with unwieldy fractions as decimals, and a decimal after any other number that ends a line."""
    return step if step.key == "model" else replace(step, lines=tuple(map(_line_with_decimals, step.lines)))


def _line_with_decimals(line: Chain) -> Chain:
    def unwieldy(term: Basic) -> bool:
        fractions = (number for number in term.atoms(Rational) if 10**6 % number.q)
        return not term.has(Sum) and any(max(abs(number.p), number.q) > 200 for number in fractions)

    def rounded(term: Basic) -> Basic:
        if isinstance(term, Expr) and not term.has(Form):
            return nfloat(term)
        return term.func(*map(rounded, term.args)) if isinstance(term, Eq) else term

    terms = [rounded(term) if unwieldy(term) else term for term in line.terms]
    changed = [new != old for new, old in zip(terms, line.terms, strict=True)]
    relations = [
        "approx" if r == "=" and new else r for r, new in zip(line.relations, changed[1:], strict=True)
    ]
    last = terms[-1]
    if relations[-1:] == ["="] and isinstance(last, Expr) and last.is_number and last.args:
        terms, relations = [*terms, last.evalf()], [*relations, "approx"]
    return replace(line, terms=tuple(terms), relations=tuple(relations))
