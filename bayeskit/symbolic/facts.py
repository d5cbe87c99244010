"""Signs of expressions under conditions that SymPy's assumptions cannot hold, such as ``y <= N``."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from random import Random

from sympy import (
    Abs,
    Add,
    And,
    Basic,
    Dummy,
    Eq,
    Expr,
    Float,
    Indexed,
    Integral,
    MatrixSymbol,
    Max,
    Min,
    Ne,
    Or,
    Piecewise,
    S,
    Sum,
    Symbol,
    count_ops,
    log,
    preorder_traversal,
    sign,
    together,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.errors import ConvergenceError
from bayeskit.symbolic.polynomials import factored

_MOST_CASES = 8
_SAMPLES = 4
_LARGEST_FACTORED = 80  # operations

Case = tuple[tuple[str, Expr], ...]


class Facts:
    """What follows from some inequalities. Every answer is sound; None means that it could not be shown.

    Each inequality is used to eliminate a symbol: ``y <= N`` makes ``N`` equal to ``y`` plus a new
    non-negative symbol, and ``0 < p < 1`` makes ``p`` equal to ``t/(1 + t)``. SymPy then sees the sign.
    Symbols match by name.

    Examples
    --------
    >>> from sympy import symbols
    >>> N, y, b = symbols("N y b", positive=True)
    >>> Facts([y <= N]).refine(Max(N - y + b, 0))
    N + b - y
    """

    def __init__(self, conditions: Iterable[Boolean] = ()) -> None:
        self.conditions = tuple(
            part for each in conditions for part in And.make_args(each) if part is not S.true
        )

    def given(self, *conditions: Boolean) -> "Facts":
        """These facts and some more."""
        return Facts((*self.conditions, *conditions))

    def sign(self, expr: Expr) -> int | None:
        """1 or -1 if the expression is strictly of that sign, 0 if it is zero."""
        if expr == 0:
            return 0
        return 1 if self.positive(expr) else -1 if self.positive(-expr) else None

    def positive(self, expr: Expr) -> bool:
        """Whether ``expr > 0`` is certain."""
        return _shows(expr, "is_extended_positive", self.conditions)

    def nonnegative(self, expr: Expr) -> bool:
        """Whether ``expr >= 0`` is certain."""
        return _shows(expr, "is_extended_nonnegative", self.conditions)

    def decide(self, relation: Boolean) -> Boolean:
        """The relation, with every part that is settled replaced by true or false."""
        if isinstance(relation, And | Or):
            return relation.func(*map(self.decide, relation.args))
        if not isinstance(relation, Relational):
            return relation
        if isinstance(relation, Eq | Ne):
            found = self.sign(relation.lhs - relation.rhs)
            return relation if found is None else relation.func(found, 0)
        gap = relation.gts - relation.lts
        strict = relation.rel_op in "<>"
        holds, fails = (self.positive, self.nonnegative) if strict else (self.nonnegative, self.positive)
        return S.true if holds(gap) else S.false if fails(-gap) else relation

    def refine(self, expr: Basic) -> Basic:
        """The expression without dead branches, and without a needless Max, Min, Abs or sign."""
        if not expr.has(Piecewise, Max, Min, Abs, sign):
            return expr
        if isinstance(expr, Piecewise):
            return self._live_branches(expr)
        arguments = [self.refine(argument) for argument in expr.args]
        if isinstance(expr, Max | Min):
            return expr.func(*self._contenders(arguments, 1 if isinstance(expr, Max) else -1))
        if isinstance(expr, Abs):
            (inner,) = arguments
            return inner if self.nonnegative(inner) else -inner if self.nonnegative(-inner) else Abs(inner)
        if isinstance(expr, sign) and (found := self.sign(arguments[0])) is not None:
            return S(found)
        return expr.func(*arguments)

    def _live_branches(self, expr: Piecewise) -> Expr:
        facts, branches = self, []
        for value, condition in expr.args:
            condition = facts.decide(facts.refine(condition))
            if condition is not S.false:
                branches.append((facts.given(condition).refine(value), condition))
                facts = facts.given(~condition)
            if condition is S.true:
                break
        return Piecewise(*branches) if branches else S.NaN

    def _contenders(self, arguments: list[Expr], direction: int) -> list[Expr]:
        kept = list(arguments)
        for argument in arguments:
            if any(other != argument and self.nonnegative(direction * (other - argument)) for other in kept):
                kept.remove(argument)
        return kept


@lru_cache(maxsize=4096)
def _shows(expr: Expr, fact: str, conditions: tuple[Boolean, ...]) -> bool:
    if getattr(expr, fact) is not None or expr.is_number:
        return bool(getattr(expr, fact))
    if count_ops(expr) > 4 * _LARGEST_FACTORED:
        return False
    known = {symbol.name: symbol for symbol in expr.free_symbols if isinstance(symbol, Symbol)}
    # One elimination can lose what another condition said of a symbol, so try a few selections.
    own = tuple(c for c in conditions if set(map(str, c.free_symbols)) <= set(map(str, expr.free_symbols)))
    orders = dict.fromkeys([own, conditions, conditions[::-1]])
    may_be_a_fraction = not is_linear(expr) and count_ops(expr) <= _LARGEST_FACTORED
    top, bottom = together(expr).as_numer_denom() if may_be_a_fraction else (expr, S.One)
    if not bottom.is_number and not top.is_Number and _shows(bottom, "is_extended_positive", conditions):
        return _shows(top, fact, conditions)
    return any(
        all(_evident(_substituted(expr, case), fact) for case in _cases(order, frozenset(known.values())))
        for order in orders
    )


def _evident(expr: Expr, fact: str) -> bool:
    if expr.has(S.NaN, S.ComplexInfinity):
        return False
    if getattr(expr, fact):
        return True
    if is_linear(expr) or count_ops(expr) > _LARGEST_FACTORED or _seen_negative(expr):
        return False
    for extreme in (each for each in preorder_traversal(expr) if isinstance(each, Max | Min)):
        # It equals one of its arguments. Where the expression is linear in it, any one gives a bound.
        slope = expr.coeff(extreme) if not (expr - expr.coeff(extreme) * extreme).has(extreme) else S.NaN
        bounded = slope.is_positive if isinstance(extreme, Max) else slope.is_negative
        cases = (_evident(expr.xreplace({extreme: argument}), fact) for argument in extreme.args)
        return any(cases) if bounded else all(cases)
    expr = expr.replace(log, lambda argument: log(factored(argument)))
    return bool(getattr(factored(expr), fact))


def _seen_negative(expr: Expr) -> bool:
    """Whether the expression is negative at one of a few points. That saves a hopeless search."""
    symbols, random = sorted(expr.free_symbols, key=str), Random(0)
    for _ in range(0 if expr.has(Indexed, MatrixSymbol, Sum, Integral) else _SAMPLES):
        point = {}
        for symbol in symbols:
            size = S(random.randint(1, 6)) if symbol.is_integer else Float(4 * random.random() ** 2)
            negative = symbol.is_nonpositive or (not symbol.is_nonnegative and random.random() < 0.5)
            point[symbol] = -size if negative else size
        with suppress(TypeError, ValueError, ArithmeticError, ConvergenceError):  # It has no real value here.
            if float(expr.xreplace(point)) < -1e-9:
                return True
    return False


def _slope(expr: Expr, symbol: Symbol) -> Expr:
    """The derivative of a polynomial, and zero for anything else."""
    if is_linear(expr):
        return expr.coeff(symbol)
    return expr.diff(symbol) if expr.is_polynomial(symbol) else S.Zero


def is_linear(expr: Expr) -> bool:
    """Whether this is a sum of multiples of symbols, which no factoring can improve."""
    return all(term.as_coeff_Mul()[1].is_Atom for term in Add.make_args(expr))


def _substituted(expr: Basic, case: Case) -> Basic:
    for name, value in case:
        expr = expr.xreplace({s: value for s in expr.free_symbols if _key(s) == name})
    return expr


def _key(symbol: Basic) -> str:
    return f"{symbol.name}#{symbol.dummy_index}" if isinstance(symbol, Dummy) else str(symbol)


@lru_cache(maxsize=512)
def _cases(conditions: tuple[Boolean, ...], symbols: frozenset[Symbol]) -> list[Case]:
    """Substitutions that between them cover all values which meet the conditions."""
    inequalities = [c for c in conditions if isinstance(c, Relational) and not isinstance(c, Eq | Ne)]
    inequalities = [c for c in inequalities if not c.has(Indexed, S.Infinity, S.NegativeInfinity)]
    # One symbol for each name: the one that carries most assumptions.
    everything = symbols.union(*(c.free_symbols for c in inequalities))
    richest = {_key(s): s for s in sorted(everything, key=lambda s: (len(s.assumptions0), _key(s)))}
    counts = [(key, _from_one(key)) for key, s in richest.items() if s.is_integer and s.is_positive]
    cases: list[Case] = [(*richest.items(), *counts)]
    for inequality in sorted(inequalities, key=lambda c: len(c.free_symbols) > 1):
        gap, strict = inequality.gts - inequality.lts, inequality.rel_op in "<>"
        split = [case + more for case in cases for more in _eliminations(_substituted(gap, case), strict)]
        cases = split if len(split) <= _MOST_CASES else cases
    return cases


@lru_cache(maxsize=512)
def _from_one(_key: str) -> Expr:
    """What stands for a count, as SymPy does not see that a positive whole number is at least one."""
    return 1 + Dummy(integer=True, nonnegative=True)


# Remembering these keeps the new symbols the same, and so lets SymPy remember what it has found of them.
@lru_cache(maxsize=2048)
def _eliminations(gap: Expr, strict: bool) -> list[Case]:
    """Substitutions for one symbol that cover ``gap > 0``, or ``gap >= 0``."""
    if gap.is_positive if strict else gap.is_nonnegative:
        return [()]
    bounds = []
    for symbol in sorted(gap.free_symbols, key=_key):
        slope = _slope(gap, symbol)
        if not slope.has(symbol) and (slope.is_positive or slope.is_negative):
            bounds.append((symbol, (-gap.xreplace({symbol: S.Zero}) / slope), slope.is_positive))
    for symbol, bound, is_lower in bounds:
        whole = {"integer": True} if symbol.is_integer and bound.is_integer else {}
        slack = Dummy(**{"positive" if strict else "nonnegative": True}, **whole)
        value = bound + slack if is_lower else bound - slack
        if value.is_nonnegative or not symbol.is_nonnegative:
            return [((_key(symbol), value),)]
    for symbol, bound, is_lower in bounds:
        if not is_lower:  # The symbol lies between zero and the bound.
            odds = Dummy(**{"positive" if symbol.is_positive else "nonnegative": True})
            values = [bound * odds / (1 + odds)] + ([] if strict else [bound])
            return [((_key(symbol), value),) for value in values]
    return [()]
