"""Symbols, functions, conditions and matrices as boxes."""

import re
from collections.abc import Iterable

import sympy
from sympy import Basic, Expr, S
from sympy.core.relational import Relational

from bayeskit.symbolic.printing import boxes
from bayeskit.symbolic.printing.arithmetic import Arithmetic, operator
from bayeskit.symbolic.printing.boxes import Box, Cases, Fence, Fraction, Glyph, Matrix, Row, Scripts, joined
from bayeskit.symbolic.printing.names import Notation, bold, symbol, words

_RELATIONS = {
    "=": ("=", "="),
    "==": ("=", "="),
    ":=": (":=", ":="),
    ":": (":", ":"),
    "<": ("<", "<"),
    ">": (">", ">"),
    "<=": (r"\le", "≤"),
    ">=": (r"\ge", "≥"),
    "!=": (r"\ne", "≠"),
    "~": (r"\sim", "~"),
    "|": (r"\mid", "|"),
    "in": (r"\in", "∈"),
    "->": (r"\to", "→"),
    "propto": (r"\propto", "∝"),
    "approx": (r"\approx", "≈"),
    "=>": (r"\;\Rightarrow\;", "⇒"),
    "<=>": (r"\;\Leftrightarrow\;", "⇔"),
    "iid": (r"\overset{\text{iid}}{\sim}", "~"),
    "><": (r"\underset{H_0}{\overset{H_1}{\gtrless}}", "≷"),
    "<>": (r"\underset{H_0}{\overset{H_1}{\lessgtr}}", "≶"),
}
_CONSTANTS = {
    S.Infinity: Glyph(r"\infty", "∞", 1.0),
    S.NegativeInfinity: Glyph(r"-\infty", "-∞", 1.8),
    S.Pi: symbol("pi"),
    S.Exp1: symbol("e"),
    S.EulerGamma: Scripts(symbol("gamma"), words("E")),
    S.NaN: words("undefined"),
    S.Integers: Glyph(r"\mathbb{Z}", "ℤ", 0.8),
}
_INVERSE = Glyph("-1", "-1", 1.3)
_OPERATORS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Min": "min", "Max": "max", "sign": "sgn"}
_OPERATORS |= {"Determinant": "det", "Trace": "tr", "DiagMatrix": "diag", "DiagonalMatrix": "diag"}
_HEADS = {
    name: symbol(letter) for name, letter in {"gamma": "Gamma", "LambertW": "W", "Heaviside": "u"}.items()
}
_HEADS |= {name: symbol(name) for name in ("Phi", "Q", "zeta")}
_HEADS |= {"DiracDelta": symbol("delta"), "lowergamma": symbol("gamma"), "uppergamma": symbol("Gamma")}
_HEADS |= {"beta": words("B", "mathrm"), "gamma_p": symbol("P"), "gamma_q": symbol("Q")}
_HEADS |= {name + "inv": Scripts(_HEADS[name], sup=_INVERSE) for name in ("Phi", "Q")}
_HEADS |= {name + "_inv": Scripts(_HEADS[name], sup=_INVERSE) for name in ("gamma_p", "gamma_q")}
_HEADS |= {name + "inv": Scripts(operator(name), sup=_INVERSE) for name in ("erf", "erfc")}
_HEADS["loggamma"] = Row(operator("log"), boxes.APPLIED, symbol("Gamma"))

# The letter, which argument is its subscript, and whether the function is an inverse.
_SUBSCRIPTED = {
    "besseli": ("I", 0, False),
    "marcum_q": ("Q", 0, False),
    "beta_i": ("I", 2, False),
    "beta_i_inv": ("I", 2, True),
}
_BRACKETS = {"Abs": "||", "floor": "⌊⌋", "ceiling": "⌈⌉"}
_OPERAND = Glyph(r"\, ", " ", 0.35, "applied")
_TRANSPOSED = Glyph(r"\top", "T", 0.8)


def relation(name: str) -> Glyph:
    """The sign of a relation, with the space around it."""
    tex, sign = _RELATIONS[name]
    return Glyph(f" {tex} ", f" {sign} ", 1.35 if len(tex) < 8 else 2.1, "relation")


class Expressions(Arithmetic):
    """Turns any SymPy expression into a box."""

    def __init__(
        self, notation: Notation | None = None, terminal: bool = False, slashes: bool = False
    ) -> None:
        super().__init__(terminal, slashes)
        self.notation = notation or Notation()
        self._boxes: dict[tuple[Basic, bool], Box] = {}

    def _print(self, expr: Basic) -> Box:
        # Ordering a sum or a product looks at its parts' boxes, which would cost 2^depth without a memory.
        key = (expr, self.slashes)
        if key not in self._boxes:
            self._boxes[key] = _CONSTANTS.get(expr) or super()._print(expr)
        return self._boxes[key]

    def emptyPrinter(self, expr: Basic) -> Box:
        """Any function, by its name."""
        name, arguments = type(expr).__name__, list(expr.args)
        if not arguments:
            return words(str(expr))
        if name in _BRACKETS:
            return Fence(self._print(arguments[0]), _BRACKETS[name])
        if name in ("min", "max") and (indices := {i for x in expr.atoms(sympy.Indexed) for i in x.indices}):
            return self.under(operator(name), self.listed(sorted(indices, key=str)), arguments[0])
        if name == "beta_ic_inv":
            name, arguments[2] = "beta_i_inv", 1 - arguments[2]
        if name in _SUBSCRIPTED:
            letter, place, inverse = _SUBSCRIPTED[name]
            head = Scripts(symbol(letter), self.small(arguments.pop(place)), _INVERSE if inverse else None)
            return self.call(head, *arguments)
        usual = (
            operator(_OPERATORS.get(name, name)) if name.isascii() and name.isidentifier() else words(name)
        )
        return self.call(self.notation.spelt(name, _HEADS.get(name, usual)), *arguments)

    def _print_Symbol(self, expr: sympy.Symbol) -> Box:
        return self.notation.spelt(expr.name)

    def _print_Str(self, expr: Basic) -> Box:
        signed = re.fullmatch(r"[-+][0-9.]+", expr.name)
        return (
            Glyph(f"{{{expr.name}}}", expr.name, 0.3 + 0.5 * len(expr.name)) if signed else words(expr.name)
        )

    def _print_IndexedBase(self, expr: sympy.IndexedBase) -> Box:
        return self._print(expr.label)

    _print_Idx = _print_IndexedBase

    def _print_Indexed(self, expr: sympy.Indexed) -> Box:
        return self.subscripted(self._print(expr.base), *expr.indices)

    def subscripted(self, base: Box, *indices: Basic) -> Box:
        parts = [self.small(index) for index in indices]
        if isinstance(base, Scripts) and base.sub and not base.sup:
            parts, base = [base.sub, *parts], base.base
        return Scripts(base, joined(Glyph(",", ",", 0.3), parts))

    def _print_Tuple(self, expr: sympy.Tuple) -> Box:
        return Fence(self.listed(expr))

    def _print_exp(self, expr: sympy.exp) -> Box:
        return self.call(operator("exp"), expr.exp) if self.notation.e_is_taken else super()._print_exp(expr)

    def _print_log(self, expr: Expr) -> Box:
        head, argument = self.notation.spelt("log", operator("log")), expr.args[0]
        bare = argument.is_Symbol or argument.is_Integer or isinstance(argument, sympy.Indexed)
        named = getattr(argument, "notation", "") in ("density", "probability")
        if bare or named or isinstance(self._print(argument), Fraction):
            return Row(head, boxes.APPLIED, self._print(argument))
        return self.call(head, argument)

    def _print_factorial(self, expr: Expr) -> Box:
        return Row(self.base(expr.args[0]), Glyph("!", "!", 0.3))

    def _print_binomial(self, expr: Expr) -> Box:
        if self.terminal:
            return self.call(symbol("C"), *expr.args)
        top, bottom = map(self.small, expr.args)
        return Glyph(
            rf"\binom{{{top.tex}}}{{{bottom.tex}}}", "C", max(top.width, bottom.width) + 1.5, height=2.4
        )

    def _print_polygamma(self, expr: Expr) -> Box:
        order, argument = expr.args
        return self.call(Scripts(symbol("psi"), self.small(order)) if order else symbol("psi"), argument)

    def _big_operator(self, expr: Expr, tex: str, sign: str) -> Box:
        signs = [
            Scripts(
                Glyph(tex, sign, 1.62, height=1.8),
                Row(self.small(index), Glyph("=", "=", 0.8), self.small(first)),
                self.small(last),
                limits=True,
            )
            for index, first, last in reversed(expr.limits)
        ]
        return joined(boxes.APPLIED, [*signs, self.factor(expr.function)])

    def _print_Sum(self, expr: Expr) -> Box:
        return self._big_operator(expr, r"\sum", "∑")

    def _print_Product(self, expr: Expr) -> Box:
        return self._big_operator(expr, r"\prod", "∏")

    def _print_Integral(self, expr: Expr) -> Box:
        sign = Glyph(r"\int", "∫", 1.2, height=2.4)
        signs = [
            Scripts(sign, self.small(ends[0]), self.small(ends[-1])) if ends else sign
            for _, *ends in reversed(expr.limits)
        ]
        steps = [Row(symbol("d"), self._print(limit[0])) for limit in expr.limits]
        return joined(_OPERAND, [joined(boxes.APPLIED, [*signs, self.factor(expr.function)]), *steps])

    def _print_Derivative(self, expr: Expr) -> Box:
        partial = Glyph(r"\partial", "∂", 0.6)

        def power(box: Box, order: Expr) -> Box:
            return box if order == 1 else Scripts(box, sup=self.small(order))

        below = [Row(partial, power(self._print(variable), n)) for variable, n in expr.variable_count]
        sign = self.fraction(power(partial, expr.derivative_count), joined(boxes.THIN, below))
        return Row(sign, _OPERAND, self.factor(expr.expr))

    def under(self, head: Box, below: Box, expr: Expr) -> Box:
        return Row(Scripts(head, below, limits=True), _OPERAND, self.factor(expr))

    def _print_Limit(self, expr: Expr) -> Box:
        function, variable, point, _ = expr.args
        return self.under(
            operator("lim"), Row(self.small(variable), relation("->"), self.small(point)), function
        )

    def _print_Relational(self, expr: Relational) -> Box:
        for rounded, value in (expr.args, expr.args[::-1]) if expr.rel_op == "==" else ():
            if isinstance(rounded, sympy.floor | sympy.ceiling) and rounded.args[0] == value:
                return Row(self._print(value), relation("in"), self._print(S.Integers))
        expr = expr.reversed if expr.lhs.is_number and not expr.rhs.is_number else expr
        return Row(self._print(expr.lhs), relation(expr.rel_op), self._print(expr.rhs))

    def _connected(self, word: str, parts: Iterable[Box]) -> Box:
        return joined(Glyph(rf" \text{{ {word} }} ", f" {word} ", 2.4, "comma"), parts)

    def _clause(self, expr: Basic) -> Box:
        return Fence(self._print(expr)) if isinstance(expr, sympy.And | sympy.Or) else self._print(expr)

    def _print_And(self, expr: sympy.And) -> Box:
        return self._connected("and", self.conditions(expr.args))

    def conditions(self, conditions: Iterable[Basic]) -> list[Box]:
        """Each condition, with two bounds on one thing joined as in ``0 < p < 1``."""
        left = [part for condition in conditions for part in sympy.And.make_args(condition)]
        found = []
        while left:
            first = left.pop(0)
            pairs = [
                pair for other in left for pair in ((first, other), (other, first)) if _share_a_middle(*pair)
            ]
            if not pairs:
                found.append(self._clause(first))
                continue
            low, high = pairs[0]
            left.remove(high if low is first else low)
            below, above = (relation(bound.rel_op.replace(">", "<")) for bound in (low, high))
            found.append(Row(self._print(low.lts), below, self._print(low.gts), above, self._print(high.gts)))
        return found

    def _print_Or(self, expr: sympy.Or) -> Box:
        return self._connected("or", map(self._clause, expr.args))

    def _print_Not(self, expr: sympy.Not) -> Box:
        return Row(words("not "), Fence(self._print(expr.args[0])))

    def cases(self, expr: sympy.Piecewise) -> list[list[Box]]:
        """Each value with its condition."""
        return [
            [
                self._print(value),
                words("otherwise") if when is S.true else Row(words("if "), self.small(when)),
            ]
            for value, when in expr.args
        ]

    def _print_Piecewise(self, expr: sympy.Piecewise) -> Box:
        cases = Cases(self.cases(expr))
        return cases.on_one_line() if self.slashes else cases

    def _print_MatrixSymbol(self, expr: sympy.MatrixSymbol) -> Box:
        return bold(self.notation.spelt(expr.name))

    def _print_Identity(self, expr: Expr) -> Box:
        return bold(symbol("I"))

    def _print_ZeroMatrix(self, expr: Expr) -> Box:
        return bold(symbol("0"))

    def _print_MatrixBase(self, expr: sympy.MatrixBase) -> Box:
        return Matrix([[self.small(entry) for entry in row] for row in expr.tolist()])

    def _print_MatrixElement(self, expr: Expr) -> Box:
        if expr.parent.shape == (1, 1):
            return self._print(expr.parent)
        indices = (expr.i,) if expr.parent.cols == 1 else (expr.i, expr.j)
        return self.subscripted(self.base(expr.parent), *(i + 1 if i.is_Integer else i for i in indices))

    def _print_MatMul(self, expr: Expr) -> Box:
        scalar, matrices = expr.as_coeff_matrices()
        if scalar is S.NegativeOne:
            return Row(boxes.NEGATIVE, self.product_of(matrices, alone=False))
        return self.product_of(matrices if scalar is S.One else [scalar, *matrices])

    def _print_MatPow(self, expr: Expr) -> Box:
        return Scripts(self.base(expr.base), sup=self.small(expr.exp))

    def _print_Transpose(self, expr: Expr) -> Box:
        return Scripts(self.base(expr.arg), sup=_TRANSPOSED)


def _share_a_middle(low: Basic, high: Basic) -> bool:
    return hasattr(low, "gts") and hasattr(high, "lts") and low.gts == high.lts and not low.gts.is_number
