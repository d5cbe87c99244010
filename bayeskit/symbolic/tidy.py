"""Put a formula in the form that a textbook prints, by quick and bounded rewriting."""

from functools import lru_cache

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Function,
    Indexed,
    Max,
    Min,
    Mul,
    Piecewise,
    Pow,
    S,
    exp,
    expand_mul,
    factor,
    factor_terms,
    log,
    preorder_traversal,
    together,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanFunction

from bayeskit.symbolic.functions import factorial, gamma, loggamma

_LARGEST_FACTORED = 160  # nodes
_HIGHEST_DEGREE = 8
_LONGEST_PRODUCT = 4


def size(expr: Basic) -> int:
    """The number of nodes in an expression."""
    return sum(1 for _ in preorder_traversal(expr))


@lru_cache(maxsize=4096)
def tidy(expr: Basic) -> Basic:
    """The shortest of a few equal forms.

    Examples
    --------
    >>> from sympy import symbols
    >>> a, b = symbols("a b", positive=True)
    >>> tidy(gamma(a + 1) / gamma(a) / (1 + a / b))
    a*b/(a + b)
    """
    if isinstance(expr, Piecewise):
        return Piecewise(*((tidy(value), tidy(condition)) for value, condition in expr.args))
    if isinstance(expr, Relational):
        return _tidy_relation(expr)
    if isinstance(expr, Function | Max | Min | BooleanFunction):
        return expr.func(*map(tidy, expr.args))
    if not isinstance(expr, Add | Mul | Pow):
        return expr
    hidden: dict[Expr, Dummy] = {}
    skeleton = _skeleton(_cancel_gammas(expr), hidden)
    if skeleton.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity):
        return expr
    revealed = {dummy: part for part, dummy in hidden.items()}
    return min((_merged_powers(form.xreplace(revealed)) for form in _forms(skeleton)), key=_cost)


def _cost(expr: Expr) -> int:
    """The symbols that are written out, with a penalty for each fraction inside a fraction."""
    parts = list(preorder_traversal(expr))
    denominators = [part.base for part in parts if part.is_Pow and part.exp.is_negative]
    nested = sum(any(power.exp.is_negative for power in each.atoms(Pow)) for each in denominators)
    return sum(part.is_Atom and part is not S.NegativeOne for part in parts) + 5 * nested


def _forms(skeleton: Expr) -> list[Expr]:
    sums = skeleton.atoms(Add)
    if not sums or (skeleton.is_Add and all(term.as_coeff_Mul()[1].is_Atom for term in skeleton.args)):
        return [skeleton]
    forms = [factor_terms(skeleton)]
    if size(skeleton) <= _LARGEST_FACTORED:
        forms += [together(skeleton), factor(skeleton)]
    forms = [_oriented(form, sums) for form in (skeleton, *forms)]
    if skeleton.is_Add:
        forms.append(Add(*(tidy(term) for term in skeleton.args)))
    return forms


def _oriented(product: Expr, familiar: set[Expr]) -> Expr:
    """Turn ``p - 1`` back into ``1 - p``, where it was written so or where that removes a minus sign."""
    number, rest = product.as_coeff_Mul()
    powers = [each.as_base_exp() for each in Mul.make_args(rest)]
    turnable = [k for k, (base, n) in enumerate(powers) if base.is_Add and n.is_Integer]
    turned = {k for k in turnable if -powers[k][0] in familiar and powers[k][0] not in familiar}
    if (number * Mul(*((-1) ** powers[k][1] for k in turned))).is_negative:
        mixed = [
            k
            for k in turnable
            if powers[k][1].is_odd and _minus_signs(powers[k][0]) * 2 >= len(powers[k][0].args)
        ]
        turned ^= set(sorted(mixed, key=lambda k: powers[k][0].as_coeff_Add()[0] >= 0)[:1])
    if not turned:
        return product
    number *= Mul(*((-1) ** powers[k][1] for k in turned))
    return Mul(number, *((-base if k in turned else base) ** n for k, (base, n) in enumerate(powers)))


def _minus_signs(total: Add) -> int:
    return sum(term.as_coeff_Mul()[0].is_negative for term in total.args)


def _skeleton(expr: Expr, hidden: dict[Expr, Dummy]) -> Expr:
    """A rational function, in which a symbol stands for each part that is not one. Those are tidied apart."""
    if expr.is_Atom:
        return expr
    if isinstance(expr, Add | Mul):
        return expr.func(*(_skeleton(argument, hidden) for argument in expr.args))
    if isinstance(expr, Pow):
        if expr.exp.is_Integer and abs(expr.exp) <= _HIGHEST_DEGREE:
            return _skeleton(expr.base, hidden) ** expr.exp
        part = tidy(expr.base) ** tidy(expr.exp)
    else:
        part = expr if isinstance(expr, Indexed) else tidy(expr)
    return part if part.is_Atom else hidden.setdefault(part, Dummy())


def _merged_powers(expr: Expr) -> Expr:
    """One power for each base in a product, and so one exponential."""
    if not expr.is_Mul:
        return expr
    exponents: dict[Expr, list[Expr]] = {}
    for base, exponent in (each.as_base_exp() for each in expr.args):
        exponents.setdefault(base, []).append(exponent)
    if len(exponents) == len(expr.args):
        return expr
    return Mul(*(base ** tidy(Add(*found)) for base, found in exponents.items()))


def _cancel_gammas(expr: Expr) -> Expr:
    """Use ``gamma(a + 1) = a gamma(a)`` wherever that removes a gamma from above and below a fraction."""
    if not expr.is_Mul or not expr.has(gamma, factorial):
        return expr
    powers = [each.as_base_exp() for each in expr.args]
    gammas = [
        (f, f.args[0] + int(isinstance(f, factorial)), n)
        for f, n in powers
        if isinstance(f, gamma | factorial)
    ]
    for top, high, above in gammas:
        for bottom, low, below in gammas:
            gap = high - low
            if above.is_positive and below.is_negative and gap.is_Integer and abs(gap) <= _LONGEST_PRODUCT:
                ratio = Mul(*(low + k for k in range(gap))) / Mul(*(high + k for k in range(-gap)))
                if above.is_Integer and below.is_Integer:
                    return _cancel_gammas(expr * bottom / top * ratio)
    return expr


def _tidy_relation(relation: Relational) -> Basic:
    return relation.func(tidy(relation.lhs), tidy(relation.rhs))


def exponential(log_value: Expr) -> Expr:
    """``exp(log_value)`` as a product of powers, gammas and one exponential.

    Examples
    --------
    >>> from sympy import symbols
    >>> a, x = symbols("a x", positive=True)
    >>> exponential(a * log(x) - log(x) - x - loggamma(a))
    x**(a - 1)*exp(-x)/gamma(a)
    """
    powers: dict[Expr, Expr] = {}
    rest = []
    for term in _summands(log_value):
        logs = [each for each in Mul.make_args(term) if isinstance(each, log | loggamma)]
        if len(logs) == 1:
            base = tidy(logs[0].args[0])
            base = base if isinstance(logs[0], log) else gamma(base)
            powers[base] = powers.get(base, 0) + term / logs[0]
        elif isinstance(term, Piecewise) and term.has(log, S.NegativeInfinity):
            powers[Piecewise(*((exponential(value), where) for value, where in term.args))] = S.One
        else:
            rest.append(term)
    factors = (_power(base, tidy(expand_mul(power))) for base, power in powers.items())
    return Mul(*factors, exp(tidy(Add(*rest))))


def _power(base: Expr, exponent: Expr) -> Expr:
    """A huge power of a number stays a power, where SymPy would write out every digit."""
    huge = base.is_Rational and exponent.is_Rational and abs(exponent) > 30 and abs(base) not in (0, 1)
    return exp(exponent * log(base), evaluate=False) if huge else base**exponent


def _summands(expr: Expr) -> list[Expr]:
    """The terms of a sum, with any bracket that holds a log multiplied out."""
    if expr.is_Add:
        return [term for argument in expr.args for term in _summands(argument)]
    brackets = [each for each in Mul.make_args(expr) if each.is_Add and each.has(log, loggamma)]
    if len(brackets) != 1:
        return [expr]
    outside = Mul(*(each for each in expr.args if each is not brackets[0]))
    return [term for inner in brackets[0].args for term in _summands(outside * inner)]
