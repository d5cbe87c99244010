"""Blackboard notation as boxes: densities, expectations, laws and chains of relations."""

from collections.abc import Sequence

import sympy
from sympy import Basic, Expr, S

from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.printing import boxes
from bayeskit.symbolic.printing.arithmetic import operator
from bayeskit.symbolic.printing.boxes import Box, Fence, Glyph, Row, Scripts, joined
from bayeskit.symbolic.printing.expressions import Expressions, relation
from bayeskit.symbolic.printing.names import accented, bold, symbol, words
from bayeskit.symbolic.steps import Chain, Form, Term, as_term, law

_PROBABILITY = Glyph(r"\mathbb{P}", "P", 0.7)
_EXPECTATION = Glyph(r"\mathbb{E}", "E", 0.7)
REMARK = Glyph(r",\quad ", ",  ", 1.45, "comma")


class Typesetter(Expressions):
    """Turns any term or chain into a box."""

    def __call__(self, term: Term) -> Box:
        if not isinstance(term, Chain):
            return self._print(as_term(term))
        items = [self(term.terms[0])]
        for sign, right in zip(term.relations, term.terms[1:], strict=True):
            items += [relation(sign), self(right)]
        return joined(REMARK, [Row(*items), *map(self, term.where)])

    def _print_Form(self, expr: Form) -> Box:
        first, *rest = expr.parts
        match expr.notation:
            case "conditional":
                return joined(
                    relation("|"), [self.listed(_entries(side)) for side in expr.parts if len(side)]
                )
            case "density":
                return self.call(self._density_letter(first), first)
            case "probability":
                return self.call(self.notation.spelt("probability", _PROBABILITY), first)
            case "expectation":
                return Row(self.notation.spelt("expectation", _EXPECTATION), Fence(self._print(first), "[]"))
            case "variance":
                return self.call(self.notation.spelt("variance", operator("Var")), first)
            case "applied":
                head = self._print(first)
                return self.call(Glyph(head.tex.replace("mathit", "mathrm"), head.unicode, head.width), *rest)
            case "law":
                return self._law(first.name, rest[0])
            case "keyword":
                return Row(words(first.name), Glyph("{=}", "=", 0.8), self._argument(rest[0]))
            case "sample":
                return bold(self._print(first.base if isinstance(first, sympy.Indexed) else first))
            case "hat":
                return accented("hat", self._print(first))
            case "tagged hat":
                return self.subscripted(accented("hat", self._print(first)), *rest)
            case "subscripted":
                return self.subscripted(self._print(first), *rest)
            case "label":
                return self._print(first)
            case "indicator":
                return Row(bold(symbol("1")), Fence(self.small(first), "{}"))
            case "counting":
                values = [self._print(rest[0]), Glyph(r"\dots", "…", 1.35), self._print(rest[1])]
                return Row(self._print(first), relation("="), joined(boxes.COMMA, values))
            case "product":
                return self.product_of([factor for factor in first if factor is not S.One])
            case "total":
                return self.sum_of([term for term in first if term is not S.Zero] or [S.Zero])
            case "ratio":
                return self.fraction(self._print(first), self._print(rest[0]))
            case "min" | "max":
                return self.under(operator(expr.notation), self.small(rest[0]), first)
            case _:
                head = Glyph(rf"\operatorname*{{arg\,{expr.notation[3:]}}}", expr.notation, 3.7)
                return self.under(head, self.small(rest[0]), first)

    def _density_letter(self, conditional: Form) -> Box:
        names = [[_variable_name(term) for term in side] for side in conditional.parts]
        letter = self.notation.density_of(names[0][0])
        if not self.notation.subscripts or not all(names[0] + names[1]):
            return letter
        sides = [
            joined(Glyph(",", ",", 0.3), (symbol(name.capitalize()) for name in side))
            for side in names
            if side
        ]
        return Scripts(letter, joined(Glyph("|", "|", 0.3), sides))

    def _argument(self, expr: Basic) -> Box:
        return (
            Fence(joined(boxes.COMMA, map(self._argument, expr)), "[]")
            if isinstance(expr, sympy.Tuple)
            else self(expr)
        )

    def _law(self, name: str, arguments: sympy.Tuple) -> Box:
        if not self.terminal and (symbolic := self._in_symbols(name, arguments)):
            return symbolic
        head = self.notation.spelt(name, words(name, "mathrm"))
        if not arguments:
            return head
        arguments = [sympy.Tuple(*each) if _is_column(each) else each for each in arguments]
        return self.applied(head, joined(boxes.COMMA, map(self._argument, arguments)))

    def _in_symbols(self, name: str, arguments: sympy.Tuple) -> Box | None:
        """The laws that a book writes as mathematics, and not by name."""
        normal = self.notation.spelt(name, Glyph(r"\mathcal{N}", name, 1.0))
        match name, *arguments:
            case "Normal", mean, spread:
                return self.call(normal, _value(mean), _variance(spread))
            case "MultivariateNormal", mean, covariance:
                return self.call(normal, _value(mean), _value(covariance))
            case "PointMass", value:
                return Scripts(self.notation.spelt(name, symbol("delta")), self.small(value))
            case "Finite", values, weights if len(values) == len(weights):
                return self._weighted(weights, [law("PointMass", value) for value in values])
            case "Mixture", weights, laws:
                return self._weighted(weights, laws)
            case "Truncated", inner, Expr() as lower, Expr() as upper:
                brackets = "[("[bool(lower.is_infinite)] + "])"[bool(upper.is_infinite)]
                limits = Fence(joined(boxes.COMMA, map(self.small, (lower, upper))), brackets)
                return Row(self.factor(inner), Scripts(Glyph(r"\big|", "|", 0.4), limits))
        return None

    def _weighted(self, weights: Sequence[Expr], laws: Sequence[Expr]) -> Box:
        """A sum of laws, over the total of its weights unless that is one."""
        total = sympy.Add(*weights)
        if total.is_Rational:
            weights, total = [weight / total for weight in weights], S.One
        pairs = zip(weights, laws, strict=True)
        terms = (
            Row(self.factor(weight, last=False), boxes.THIN, self.factor(each)) for weight, each in pairs
        )
        mixed = joined(boxes.PLUS, terms)
        if is_modest(total) and sympy.expand_mul(total) == 1:
            return mixed
        return Row(self.fraction(self._print(S.One), self._print(total)), boxes.THIN, Fence(mixed, "[]"))


def _is_column(term: Basic) -> bool:
    return isinstance(term, sympy.MatrixBase) and term.cols == 1


def _entries(terms: sympy.Tuple) -> list[Basic]:
    """The terms, with the entries of a vector in its place."""
    return [entry for term in terms for entry in (term if _is_column(term) else [term])]


def _variable_name(term: Basic) -> str:
    while isinstance(term, Form) and term.notation == "sample":
        term = term.parts[0]
    return getattr(term.base if isinstance(term, sympy.Indexed) else term, "name", "")


def _value(argument: Basic) -> Basic:
    return argument.parts[1] if isinstance(argument, Form) and argument.notation == "keyword" else argument


def _variance(spread: Basic) -> Expr:
    """A normal law's variance, which books write second, from whichever spread it was declared with."""
    value = _value(spread)
    keyword = "sd" if value is spread else spread.parts[0].name
    if keyword == "sd":
        return sympy.Pow(value, 2, evaluate=not value.is_Rational or value == 1)
    return value if keyword == "var" else 1 / value
