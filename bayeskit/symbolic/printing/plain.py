"""Expressions as text in the model notation, so that whatever is printed can be typed back in."""

import sympy
from sympy import Basic, Expr
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from bayeskit.symbolic.printing.arithmetic import is_subtracted
from bayeskit.symbolic.printing.typesetter import Typesetter
from bayeskit.symbolic.steps import Form


class PlainPrinter(StrPrinter):
    """SymPy's own text, changed where the model notation differs from Python."""

    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        return sorted(super()._as_ordered_terms(expr, order), key=is_subtracted)

    def _print_Pow(self, expr: sympy.Pow, rational: bool = False) -> str:
        return super()._print_Pow(expr, rational).replace("**", "^")

    def _print_Dummy(self, expr: sympy.Dummy) -> str:
        return expr.name

    def _print_Float(self, expr: sympy.Float) -> str:
        return super()._print_Float(expr) if expr._prec > 53 else repr(float(expr))

    def _print_Exp1(self, expr: Expr) -> str:
        return "exp(1)"

    def _print_EulerGamma(self, expr: Expr) -> str:
        return "(-polygamma(0, 1))"

    def _print_Relational(self, expr: Basic) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _clause(self, expr: Basic) -> str:
        return f"({self._print(expr)})" if isinstance(expr, sympy.And | sympy.Or) else self._print(expr)

    def _print_And(self, expr: Basic) -> str:
        return " and ".join(map(self._clause, expr.args))

    def _print_Or(self, expr: Basic) -> str:
        return " or ".join(map(self._clause, expr.args))

    def _print_Not(self, expr: Basic) -> str:
        return f"not ({self._print(expr.args[0])})"

    def _print_MatrixBase(self, expr: sympy.MatrixBase) -> str:
        return self._print(list(expr) if expr.cols == 1 else expr.tolist())

    def _print_MatMul(self, expr: sympy.MatMul) -> str:
        scalar, matrices = expr.as_coeff_matrices()
        product = " @ ".join(self.parenthesize(matrix, PRECEDENCE["Mul"]) for matrix in matrices)
        if scalar in (1, -1):
            return product if scalar == 1 else "-" + product
        return f"{self.parenthesize(scalar, PRECEDENCE['Add'])}*{product}"

    def _print_Inverse(self, expr: Expr) -> str:
        return f"inv({self._print(expr.arg)})"

    def _print_Determinant(self, expr: Expr) -> str:
        return f"det({self._print(expr.arg)})"

    def _print_Trace(self, expr: Expr) -> str:
        return f"trace({self._print(expr.arg)})"

    def _print_Identity(self, expr: Expr) -> str:
        return f"eye({self._print(expr.rows)})"

    def _print_DiagMatrix(self, expr: Expr) -> str:
        return f"diag({self._print(expr.args[0])})"

    def _argument(self, expr: Basic) -> str:
        return (
            f"[{', '.join(map(self._argument, expr))}]"
            if isinstance(expr, sympy.Tuple)
            else self._print(expr)
        )

    def _print_Form(self, expr: Form) -> str:
        if expr.notation == "law":
            return f"{expr.parts[0].name}({', '.join(map(self._argument, expr.parts[1]))})"
        if expr.notation == "keyword":
            return f"{expr.parts[0].name}={self._argument(expr.parts[1])}"
        return Typesetter(terminal=True)(expr).unicode
