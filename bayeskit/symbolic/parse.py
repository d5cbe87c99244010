"""Expressions from text. The text is only ever read by our own parser, and never run as code."""

import math
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from fractions import Fraction
from itertools import chain
from numbers import Integral, Real
from typing import Any

import sympy
from mpmath.libmp import NoConvergence
from sympy import Add, Basic, Expr, Float, ImmutableMatrix, Indexed, IndexedBase, Mul, Rational, S, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.errors import BayeskitError, ModelError
from bayeskit.symbolic import parse_limits as limits
from bayeskit.symbolic.functions import FUNCTIONS
from bayeskit.symbolic.parse_matrices import MATRIX_FUNCTIONS, is_scalar, matrix, matrix_function, multiplied
from bayeskit.symbolic.parse_tokens import canonical_name, located, tokenize
from bayeskit.symbolic.parse_tree import Node, Parser

CONSTANTS = {"pi": S.Pi, "True": S.true, "False": S.false}
CONSTANTS |= dict.fromkeys(("oo", "inf", "Inf", "INF", "infty", "infinity", "Infinity"), S.Infinity)
REDUCTIONS = ("sum", "mean", "min", "max")

_RELATIONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "==": sympy.Eq, "!=": sympy.Ne}
_LOGIC = {"And": sympy.And, "Or": sympy.Or, "Not": sympy.Not}
_CALLS: dict[str, Callable[..., Any]] = {
    "ln": sympy.log,
    "log2": lambda x: sympy.log(x, 2),
    "log10": lambda x: sympy.log(x, 10),
    "sech": lambda x: 1 / sympy.cosh(x),
    "Heaviside": lambda x: sympy.Piecewise((0, x < 0), (1, x > 0), (S.Half, True)),
    "Mod": lambda x, m: x - m * sympy.floor(x / m),
    "min": sympy.Min,
    "max": sympy.Max,
    "Eq": sympy.Eq,
    "Ne": sympy.Ne,
    "Sum": sympy.Sum,
    "Integral": sympy.Integral,
    **_LOGIC,
    **FUNCTIONS,
}
# What other languages call them. The nearest spelling would mislead: logit is the inverse of inv_logit.
_FOREIGN = {
    "logistic(x)": "inv_logit invlogit ilogit expit plogis sigmoid",
    "logit(p)": "qlogis",
    "Phi(x)": "pnorm normcdf",
    "Phiinv(p)": "qnorm norminv inv_phi probit",
    "loggamma(x)": "lgamma gammaln loggam",
    "polygamma(0, x)": "digamma",
    "binomial(n, k)": "choose comb",
    "log(1 + x)": "log1p",
    "exp(x) - 1": "expm1",
    "x^y": "pow power square",
    "Piecewise((a, x > 0), (b, True))": "ifelse if_else where step",
}
_TAKE_TUPLES = ("Piecewise", "Sum", "Integral")
# SymPy works these out digit by digit at whole numbers.
_EAGER = ("polygamma", "zeta")
_EAGER_UP_TO = 200


def parse_expression(source: Any, names: Mapping[str, Basic] | None = None, *, strict: bool = False) -> Any:
    """An exact SymPy expression from text, a number, a list or another expression.

    Parameters
    ----------
    names
        What names mean. Any other name becomes a real symbol, or with ``strict`` an error.

    Examples
    --------
    >>> parse_expression("0.1*σ² - lambda")
    -lambda + sigma**2/10
    """
    if isinstance(source, str):
        parser = Parser(tokenize(source, numbered=False))
        tree = parser.expression()
        if not parser.finished:
            raise parser.unexpected("the end of the expression")
        return Builder(names or {}, strict).build(tree)
    if isinstance(source, Basic | sympy.MatrixBase):
        expr = source.as_immutable() if isinstance(source, sympy.MatrixBase) else source
        expr = expr.xreplace({number: _exact(float(number)) for number in expr.atoms(Float)})
        for symbol in expr.free_symbols if strict else ():
            if symbol.is_Symbol and not symbol.is_Dummy and not isinstance(symbol, Indexed):
                _require_known(symbol.name, names or {}, _positions(names or {}))
        return by_name(expr, names) if names else expr
    if hasattr(source, "tolist"):
        source = source.tolist()
    if isinstance(source, list | tuple):
        return matrix([parse_expression(item, names, strict=strict) for item in source])
    return _exact(source)


def by_name(expr: Any, names: Mapping[str, Basic]) -> Any:
    """The expression with each symbol replaced by the one of its name, where there is one."""
    known = _positions(names) | {
        name: meaning.base.label if isinstance(meaning, Indexed) else meaning
        for name, meaning in names.items()
    }
    symbols = (symbol for symbol in expr.atoms(Symbol) if not symbol.is_Dummy)
    return expr.xreplace({s: known[name] for s in symbols if (name := canonical_name(s.name)) in known})


def position(name: str) -> Symbol:
    """The symbol that runs over observations."""
    return Symbol(name, integer=True)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or nothing."""
    lowered = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:40], lowered, n=1)
    return f" Did you mean {lowered[close[0]]}?" if close else ""


def _positions(names: Mapping[str, Basic]) -> dict[str, Basic]:
    return {i.name: i for x in names.values() if isinstance(x, Indexed) for i in x.indices if i.is_Symbol}


def _require_known(name: str, names: Mapping[str, Basic], bound: Mapping[str, Basic]) -> None:
    if name not in names and name not in bound:
        hint = suggestion(name, names)
        raise ModelError(f"there is no symbol {name}.{hint} The symbols are {', '.join(sorted(names))}.")


def _exact(number: Any) -> Expr:
    """A float stands for the decimal that prints it."""
    if isinstance(number, Integral | Fraction):
        return Rational(int(number.numerator), int(number.denominator))
    if not isinstance(number, Real) or math.isnan(number):
        raise ModelError(f"expected a number, a symbol or an expression as text, but got {number!r:.60}.")
    if math.isinf(number):
        return S.Infinity if float(number) > 0 else S.NegativeInfinity
    return _exact(Fraction(repr(float(number))))


class Builder:
    """Builds the SymPy expression of a syntax tree."""

    def __init__(self, names: Mapping[str, Basic], strict: bool = False) -> None:
        self.names = dict(names)
        self._strict = strict
        self._bound = _positions(names)
        self._reducing = False

    def build(self, node: Node) -> Any:
        """The expression of a tree. Any fault is a ModelError that names the line."""
        try:
            value = self.value(node)
            limits.check_size([value])
        except BayeskitError as error:
            raise (error if str(error).startswith("line ") else located(node.line, str(error))) from None
        except (TypeError, ValueError, ArithmeticError, NotImplementedError, NoConvergence) as error:
            raise node.error(f"the expression has no meaning: {str(error).strip():.200}") from None
        return value

    def value(self, node: Node) -> Any:
        """The expression of one node."""
        value = getattr(self, f"_{node.kind}")(node)
        if node.args and isinstance(value, Expr) and value.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit):
            raise node.error("the expression divides by zero, or is not a real number.")
        return value

    def meaning(self, node: Node) -> Basic:
        """What a name stands for when it is not among the names."""
        if self._strict:
            _require_known(node.text, self.names, self._bound)
        symbol = Symbol(node.text, real=True)
        return IndexedBase(symbol)[position("i")] if node.kind == "index" else symbol

    def count(self, index: Symbol) -> Expr:
        """How many values an index takes."""
        return self.names.get("N", Symbol("N", integer=True, positive=True))

    def _values(self, nodes: Iterable[Node]) -> list[Any]:
        values = [self.value(node) for node in nodes]
        limits.check_size(values)
        return values

    def _numbers(self, node: Node) -> list[Any]:
        values = self._values(node.args)
        if not all(isinstance(value, Expr) for value in values):
            raise node.error(
                "a condition or a pair is used as a number. Write Piecewise((1, x > 0), (0, True))."
            )
        return values

    def _conditions(self, node: Node) -> list[Boolean]:
        values = self._values(node.args)
        if not all(isinstance(value, Boolean) and not value.is_Symbol for value in values):
            raise node.error("and, or and not take comparisons, such as x > 0.")
        return values

    def _number(self, node: Node) -> Expr:
        limits.check_literal(node.text)
        return _exact(Fraction(node.text))

    def _name(self, node: Node) -> Basic:
        if node.text in self._bound:
            return self._bound[node.text]
        if node.text in CONSTANTS:
            return CONSTANTS[node.text]
        value = self.names[node.text] if node.text in self.names else self.meaning(node)
        if isinstance(value, Indexed) and not self._reducing:
            raise node.error(
                f"{node.text} has many values. Write {value}, or a statistic like mean({node.text})."
            )
        return value

    def _index(self, node: Node) -> Basic:
        if len(node.args) != 1 or node.args[0].kind not in ("name", "number"):
            raise node.error(f"{node.text} takes one plain index, as in {node.text}[i].")
        index = node.args[0]
        value = self.names[node.text] if node.text in self.names else self.meaning(node)
        if index.kind == "number":
            return self._component(value, self._number(index), node)
        if value.is_Matrix:
            return value
        indices = {i for x in value.atoms(Indexed) for i in x.indices}
        if not indices:
            raise node.error(f"{node.text} is used both with an index and without. Rename one of them.")
        return value.xreplace(dict.fromkeys(indices, self._bound.get(index.text, position(index.text))))

    def _component(self, vector: Any, number: Expr, node: Node) -> Expr:
        if not (vector.is_Matrix and vector.cols == 1):
            raise node.error(
                f"only a vector takes a number as its index. Write {node.text}[i] or {node.text}_1."
            )
        if not number.is_Integer or number < 1 or (vector.rows - number).is_negative:
            raise node.error(f"{node.text} has no component {number}. Components are numbered from 1.")
        return vector[number - 1, 0]

    def _list(self, node: Node) -> ImmutableMatrix:
        return matrix(self._values(node.args))

    def _tuple(self, node: Node) -> Basic:
        raise node.error("round brackets hold one expression. Write a list as [1, 2], and a decimal as 1.5.")

    def _keyword(self, node: Node) -> Basic:
        raise node.error(f"only a law takes a keyword such as {node.text}=. Write == to compare.")

    def _sign(self, node: Node) -> Expr:
        (value,) = self._numbers(node)
        return -value if node.text == "-" else value

    def _sum(self, node: Node) -> Expr:
        signs = ["+", *node.text.split()]
        terms = [
            -term if sign == "-" else term for sign, term in zip(signs, self._numbers(node), strict=True)
        ]
        if all(map(is_scalar, terms)):
            return Add(*terms)
        if any(map(is_scalar, terms)):
            raise node.error("a number cannot be added to a vector or a matrix.")
        return sum(terms[1:], terms[0])

    def _product(self, node: Node) -> Expr:
        operators, factors = node.text.split(), self._numbers(node)
        if "@" not in operators and all(map(is_scalar, factors)):
            pairs = zip(operators, factors[1:], strict=True)
            return Mul(factors[0], *(1 / factor if operator == "/" else factor for operator, factor in pairs))
        product = factors[0]
        for operator, factor in zip(operators, factors[1:], strict=True):
            product = multiplied(product, operator, factor)
            limits.check_size([product])
        return product

    def _power(self, node: Node) -> Expr:
        if node.args[0][:2] == ("name", "e") and "e" not in self.names:
            raise node.error("e is an ordinary name here. Write exp(x) for the exponential, or rename e.")
        base, exponent = self._numbers(node)
        if base.is_Matrix and base.cols == 1 and exponent.is_Rational and abs(exponent) <= 2:
            # That of each component, as in diag(s^2).
            powers = sympy.HadamardPower(base, exponent)
            return powers.as_explicit() if isinstance(base, ImmutableMatrix) else powers
        if not is_scalar(exponent) or (base.is_Matrix and exponent not in (-1, 1, 2)):
            raise node.error("a matrix can only be squared or inverted, and cannot be an exponent.")
        if is_scalar(base):
            limits.check_power(base, exponent)
        return base**exponent

    def _transpose(self, node: Node) -> Expr:
        (value,) = self._numbers(node)
        if not value.is_Matrix:
            raise node.error("only a vector or a matrix has a transpose. For a power, write ^T.")
        return value.T

    def _compare(self, node: Node) -> Boolean:
        sides = self._numbers(node)
        if not all(map(is_scalar, sides)):
            raise node.error("vectors and matrices cannot be compared.")
        pairs = zip(node.text.split(), sides, sides[1:], strict=False)
        return sympy.And(*(_RELATIONS[operator](left, right) for operator, left, right in pairs))

    def _and(self, node: Node) -> Boolean:
        return sympy.And(*self._conditions(node))

    def _or(self, node: Node) -> Boolean:
        return sympy.Or(*self._conditions(node))

    def _not(self, node: Node) -> Boolean:
        return sympy.Not(*self._conditions(node))

    def _call(self, node: Node) -> Basic:
        name = node.text
        if len(node.args) > limits.MAX_ARGUMENTS:
            raise node.error(f"{name} is given more than {limits.MAX_ARGUMENTS} arguments.")
        if name in REDUCTIONS and len(node.args) == 1:
            term, index = self.reduced(node)
            total = sympy.Sum(term, (index, 1, self.count(index)))
            return {"sum": total, "mean": total / self.count(index)}.get(name, sympy.Function(name)(term))
        if name in MATRIX_FUNCTIONS:
            return matrix_function(name, self._numbers(node))
        if name not in _CALLS:
            raise node.error(_no_function(name))
        if name in _TAKE_TUPLES:
            return _CALLS[name](*self._with_tuples(node))
        return (
            _CALLS[name](*self._conditions(node)) if name in _LOGIC else _applied(name, self._numbers(node))
        )

    def reduced(self, node: Node) -> tuple[Expr, Symbol]:
        """The term of ``sum(...)`` or its like, where a bare ``x`` means ``x[i]``, and the index."""
        outer, self._reducing = self._reducing, True
        (term,) = self._numbers(node)
        self._reducing = outer
        indices = {i for x in term.atoms(Indexed) for i in x.indices} & term.free_symbols
        if len(indices) != 1:
            raise node.error(f"{node.text}(...) needs observations with one index, as in {node.text}(x[i]).")
        return term, indices.pop()

    def _with_tuples(self, node: Node) -> list[Any]:
        first = int(node.text != "Piecewise")
        pairs = node.args[first:]
        if not pairs or any(pair.kind != "tuple" or len(pair.args) != 2 + first for pair in pairs):
            form = f"{node.text}(f, (i, 1, N))" if first else "Piecewise((a, x < 0), (b, True))"
            raise node.error(f"write {node.text} as in {form}.")
        outer = dict(self._bound)
        for name in (pair.args[0].text for pair in pairs if first):
            if not name.isidentifier():
                raise node.error(f"the range of a {node.text} starts with a name.")
            self._bound[name] = (
                position(name) if node.text == "Sum" else self.names.get(name, Symbol(name, real=True))
            )
        values = [*self._values(node.args[:first]), *(tuple(self._values(pair.args)) for pair in pairs)]
        self._bound = outer
        if first and not (isinstance(values[0], Expr) and all(map(is_scalar, chain(*values[1:])))):
            raise node.error(f"{node.text} takes a formula, and numbers as the ends of its range.")
        if node.text == "Sum":
            limits.check_ranges(values[1:])
        if not first and not all(
            is_scalar(a) and isinstance(b, Boolean) and not b.is_Symbol for a, b in values
        ):
            raise node.error("each piece of a Piecewise is a value and then a comparison, or True.")
        return values


def _no_function(name: str) -> str:
    for ours, theirs in _FOREIGN.items():
        if name.lower() in theirs.split():
            return f"there is no function {name}. Write {ours}."
    # A near match to a real function, as besseli is to besselk, would be a different model.
    if len(name) > 2 and name in sympy.functions.__all__:
        return f"the function {name} is not available. Write it in other terms."
    hint = suggestion(name, _CALLS) if len(name) > 2 or name.lower() in _CALLS else ""
    listing = ", and for a list [1, 2]" * (name == "c")
    return f"there is no function {name}.{hint or f' To multiply, write {name}*(...){listing}.'}"


def _applied(name: str, arguments: list[Expr]) -> Expr:
    if not all(map(is_scalar, arguments)):
        raise ModelError(f"{name} takes numbers, not vectors. Use an index, as in {name}(X[i] @ b).")
    for argument in arguments if name not in ("log", "ln") else ():
        limits.check_argument(argument)
        if name == "exp":
            limits.check_exponential(argument)
        if name == "sqrt":
            limits.check_power(argument, S.Half)
    largest = max((abs(argument) for argument in arguments if argument.is_Rational), default=0)
    limits.check_call(name, arguments)
    try:
        lazy = name in _EAGER and largest > _EAGER_UP_TO
        value = _CALLS[name](*arguments, evaluate=False) if lazy else _CALLS[name](*arguments)
    except (TypeError, IndexError):
        raise ModelError(f"{name} cannot take these {len(arguments)} arguments.") from None
    limits.check_constant(name, value)
    return value
