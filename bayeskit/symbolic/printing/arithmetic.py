"""Numbers, sums, products and powers, in the order and shape that a textbook gives them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_UP, Context, Decimal

from sympy import Add, Basic, Expr, Float, Indexed, Integer, Mul, Piecewise, Pow, Rational, S, binomial, exp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.printing.printer import Printer

from bayeskit.symbolic.printing import boxes
from bayeskit.symbolic.printing.boxes import Box, Fence, Fraction, Glyph, Root, Row, Scripts, joined, roles
from bayeskit.symbolic.printing.names import symbol
from bayeskit.symbolic.steps import Form

_DIGITS_TO_A_GROUP = 25
_DIGITS_OF_A_FLOAT = 6
_TOUCHING = Glyph("", "", 0.0, "product")


def operator(name: str) -> Glyph:
    """The upright name of a function."""
    builtin = {"exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "min", "max", "det", "lim"}
    builtin |= {"arcsin", "arccos", "arctan"}
    tex = "\\" + name if name in builtin else rf"\operatorname{{{name}}}".replace("_", r"\_")
    return Glyph(tex, name, 0.55 * len(name) + 0.3)


def is_subtracted(term: Expr) -> bool:
    """Whether a term of a sum is written after a minus sign."""
    first = term.args[0] if term.is_Mul or term.is_MatMul else term
    return bool(first.is_Number and first.is_extended_negative)


class Arithmetic(Printer):
    """Turns arithmetic into boxes. For a ``terminal`` every box keeps to one line."""

    printmethod = None

    def __init__(self, terminal: bool, slashes: bool) -> None:
        super().__init__()
        self.terminal, self.slashes = terminal, terminal or slashes

    @contextmanager
    def _on_one_line(self) -> Iterator[None]:
        before, self.slashes = self.slashes, True
        yield
        self.slashes = before

    def small(self, expr: Basic) -> Box:
        """A term for a subscript or an exponent."""
        with self._on_one_line():
            return self._print(expr)

    def fraction(self, numerator: Box, denominator: Box) -> Box:
        return (boxes.slashed if self.slashes else Fraction)(numerator, denominator)

    def _print_Integer(self, number: Integer) -> Box:
        return self._decimal(Decimal(number.p))

    def _print_Rational(self, number: Rational) -> Box:
        if _was_a_decimal(number):
            return self._decimal(Context(prec=number.q.bit_length() + 12).divide(number.p, number.q))
        if number.p < 0:
            return Row(boxes.NEGATIVE, self._print(-number))
        return self.fraction(self._print(Integer(number.p)), self._print(Integer(number.q)))

    def _print_Float(self, number: Float) -> Box:
        return self._decimal(
            Context(_DIGITS_OF_A_FLOAT, ROUND_HALF_UP, MIN_EMIN, MAX_EMAX).normalize(Decimal(str(number)))
        )

    def _decimal(self, number: Decimal) -> Box:
        if number < 0:
            return Row(boxes.NEGATIVE, self._decimal(number.copy_negate()))
        digits = f"{number:f}"
        if digits.startswith("0.0000") or digits.endswith("000000"):
            mantissa, power = f"{number:e}".split("e")
            mantissa = mantissa.rstrip("0").rstrip(".")
            tens = Scripts(symbol("10"), sup=self._print(Integer(int(power))))
            times = Glyph(r" \times ", "×", 1.23, "product")
            return tens if mantissa == "1" else Row(self._decimal(Decimal(mantissa)), times, tens)
        groups = (digits[at : at + _DIGITS_TO_A_GROUP] for at in range(0, len(digits), _DIGITS_TO_A_GROUP))
        return joined(Glyph("", "", 0.0, "comma"), (Glyph(g, g, 0.5 * len(g)) for g in groups))

    def _print_Add(self, expr: Add) -> Box:
        if (shared := _shared_denominator(expr)) > 1 and not all(map(is_subtracted, expr.args)):
            return self.fraction(self._print(shared * expr), self._print(shared))
        terms = sorted(expr.args, key=self._term_order)
        if len(terms) == 2 and terms[1] is S.One and not terms[0].is_Symbol:
            terms.reverse()
        return self.sum_of(terms)

    def _term_order(self, term: Expr) -> tuple[bool, bool, str]:
        return is_subtracted(term), term.is_number, self._print(term).unicode.lower().lstrip("-0123456789. ")

    def sum_of(self, terms: Sequence[Expr]) -> Box:
        items: list[Box] = [self._print(terms[0])]
        for term in terms[1:]:
            if is_subtracted(term):
                items += [boxes.MINUS, self._unsigned(term)]
            else:
                items += [boxes.PLUS, self._print(term)]
        return Row(*items)

    def _unsigned(self, term: Expr) -> Box:
        if term.is_Number:
            return self._print(-term)
        factors = [-term.args[0], *term.args[1:]]
        box = (
            self.product_of([f for f in factors if f is not S.One])
            if term.is_MatMul
            else self._quotient(factors)
        )
        return Fence(box) if "sum" in roles(box) else box

    def _print_Mul(self, expr: Mul) -> Box:
        return Row(boxes.NEGATIVE, self._unsigned(expr)) if is_subtracted(expr) else self._quotient(expr.args)

    def _quotient(self, factors: Sequence[Expr]) -> Box:
        above, below = (sorted(side, key=self._factor_order) for side in _split(factors))
        if not below:
            return self.product_of(above)
        if len(above) == len(below) == 1 and all(f.is_Pow and f.exp is S.Half for f in above + below):
            return Root(self._print(above[0].base / below[0].base))
        denominator = self.product_of(below)
        # A tall factor, such as exp(...) or a sum, stands beside the fraction and not on top of it.
        beside = [
            f for f in above if not denominator.tall and self._print(f).tall and not isinstance(f, binomial)
        ]
        fraction = self.fraction(self.product_of([f for f in above if f not in beside]), denominator)
        if not beside:
            return fraction
        return Row(
            Fence(fraction) if self.slashes else fraction, boxes.THIN, self.product_of(beside, alone=False)
        )

    def _factor_order(self, factor: Expr) -> tuple[int, str]:
        base = factor.base if factor.is_Pow else factor
        root = factor.is_Pow and factor.exp is S.Half
        ranks = (
            factor.is_Number,
            isinstance(factor, binomial),
            base.is_Atom and base.is_number and not root,
            (base.is_Symbol or isinstance(base, Indexed)) and not root,
            root,
            not (base.is_Function or isinstance(base, ExprWithLimits | Form)),
            base.is_Function and not isinstance(base, exp),
            not isinstance(base, ExprWithLimits),
            True,
        )
        return ranks.index(True), self._print(base).unicode.lower()

    def product_of(self, factors: Sequence[Expr], alone: bool = True) -> Box:
        """Factors in the order given. ``alone`` is false when something else multiplies them."""
        if len(factors) <= 1 and alone:
            return self._print(factors[0] if factors else S.One)
        items: list[Box] = []
        for place, factor in enumerate(factors):
            box = self.factor(factor, first=place == 0, last=place == len(factors) - 1)
            if items:
                items.append(_between(items[-1], box))
            items.append(box)
        return Row(*items)

    def factor(self, expr: Expr, first: bool = False, last: bool = True) -> Box:
        """A term with the brackets that it needs inside a product."""
        box = self._print(expr)
        loose = roles(box) & {"sum", "relation"} or (self.slashes and "slash" in roles(box))
        signed = not first and box.unicode.startswith("-")
        reaches_right = not last and (
            expr.is_Piecewise
            or (isinstance(box, Row) and boxes.APPLIED in box.items)
            or isinstance(expr, ExprWithLimits)
        )
        return Fence(box) if loose or signed or reaches_right else box

    def _print_Pow(self, expr: Pow) -> Box:
        if expr.exp.is_Number and expr.exp.is_negative and expr.is_commutative:
            return self._quotient([expr])
        if expr.exp is S.Half:
            return Root(self._print(expr.base))
        return Scripts(self.base(expr.base), sup=self.small(expr.exp))

    def base(self, expr: Expr) -> Box:
        """A term with the brackets that it needs under an exponent."""
        box = self._print(expr)
        raised = isinstance(box, Root) or (isinstance(box, Scripts) and box.sup)
        open_ended = (
            box.unicode.startswith(("-", "log(", "log ", "exp("))
            or box.unicode.endswith("!")
            or expr.is_Piecewise
        )
        return Fence(box) if roles(box) or raised or open_ended else box

    def _print_exp(self, expr: exp) -> Box:
        flat = self.small(expr.exp)
        if flat.width < 4.5 and not self.terminal:
            return Scripts(symbol("e"), sup=flat)
        return self.call(operator("exp"), expr.exp)

    def listed(self, terms: Iterable[Basic]) -> Box:
        return joined(boxes.COMMA, map(self._print, terms))

    def call(self, head: Box, *arguments: Basic) -> Box:
        return self.applied(head, self.listed(arguments))

    def applied(self, head: Box, arguments: Box) -> Box:
        fence = Fence(arguments)
        return Row(head, boxes.SNUG, fence) if fence.tall else Row(head, fence)


def _was_a_decimal(number: Rational) -> bool:
    """Whether a fraction reads better as a decimal: 3/10 and 1/20 do, but 1/4 and 2/5 do not."""
    return (
        number.q > 5
        and number.q % 5 == 0
        and pow(10, number.q.bit_length(), number.q) == 0
        and abs(number.p) < 10**12
    )


def _shared_denominator(total: Add) -> Integer:
    """The 2 of N/2 - 1/2, which a book writes once. It is 1 unless every term has the same."""
    below = [_split(Mul.make_args(term))[1] for term in total.args]
    shared = all(each == below[0] for each in below) and len(below[0]) == 1 and below[0][0].is_Integer
    plain = total.is_commutative and not total.is_Matrix and not total.is_number
    return below[0][0] if shared and plain and not total.has(Form, Piecewise) else S.One


def _between(left: Box, right: Box) -> Glyph:
    if right.unicode[:1].isdigit():
        return boxes.DOT
    if re.fullmatch("[0-9.]+", left.unicode) and not re.match("[A-Za-z]{2}|[eE∑∫]", right.unicode):
        return _TOUCHING
    wordy = any(r"\mathit" in box.tex for box in (left, right)) or re.match(r"[a-zA-Z]\(", right.unicode)
    return boxes.THIN if wordy or isinstance(left, Root) else boxes.BESIDE


def _split(factors: Sequence[Expr]) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below a fraction's bar, with square roots and like powers of numbers gathered."""
    if sum(factor.is_Number for factor in factors) > 1:  # written out on purpose, like 2 · 3
        return [factor for factor in factors if factor is not S.One], []
    coefficient = S.One
    sides: tuple[list[Expr], list[Expr]] = ([], [])
    gathered: tuple[dict[Expr, list[Expr]], ...] = (defaultdict(list), defaultdict(list))
    for factor in factors:
        base, power = factor.args if factor.is_Pow and factor.is_commutative else (factor, S.One)
        below = is_subtracted(power)
        power = -power if below else power
        if factor.is_Rational:
            coefficient = factor
        elif power is S.Half or (base.is_number and not power.is_number):
            gathered[below][power].append(base)
        else:
            sides[below].append(base if power is S.One else Pow(base, power, evaluate=False))
    coefficient = _unrationalise(coefficient, gathered[0][S.Half], gathered[1][S.Half])
    for side, powers in zip(sides, gathered, strict=True):
        side.extend(Pow(Mul(*bases), power, evaluate=False) for power, bases in powers.items() if bases)
    whole = _was_a_decimal(coefficient) and (coefficient.p != 1 or coefficient.q > 10**4)
    for side, number in zip(
        sides, (coefficient, S.One) if whole else coefficient.as_numer_denom(), strict=True
    ):
        if number is not S.One:
            side.append(number)
    return sides


def _unrationalise(coefficient: Rational, above: list[Expr], below: list[Expr]) -> Rational:
    """Undo SymPy's √2/2 for 1/√2 among the radicands, and put a ratio of numbers under one root."""
    for radicand in [r for r in above if r.is_Integer and coefficient.q % r == 0]:
        above.remove(radicand)
        below.append(radicand)
        coefficient *= radicand
    if above and below and all(radicand.is_number for radicand in above + below):
        above[:] = [Mul(*above) / Mul(*below)]
        below.clear()
    return coefficient
