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
    factor_terms,
    log,
    preorder_traversal,
    re,
    together,
)
from sympy.core.relational import Relational
from sympy.logic.boolalg import ITE, BooleanFunction

from bayeskit.symbolic.facts import is_linear
from bayeskit.symbolic.functions import Phi, Phiinv, Q, Qinv, beta, binomial, factorial, gamma, loggamma
from bayeskit.symbolic.polynomials import factored, is_modest
from bayeskit.symbolic.powers import power

_LARGEST_FACTORED = 160  # nodes
_LARGEST_OPENED = 24  # nodes
_MOST_SYMBOLS = 10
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
    if isinstance(expr, re):  # SymPy cannot tell that every function here is real.
        return tidy(expr.args[0])
    if isinstance(expr, ITE):
        return tidy(expr.to_nnf())
    if expr.func in (Phi, Q) and (point := tidy(expr.args[0])).func in (Phiinv, Qinv):
        return point.args[0] if (expr.func is Phi) == (point.func is Phiinv) else 1 - point.args[0]
    if expr.func in (Phi, Q) and (inner := tidy(expr.args[0])).as_coeff_Mul()[0].is_negative:
        return Phi(-inner) if expr.func is Q else Q(-inner) if inner.is_number else Phi(inner)
    if isinstance(expr, log) and (plain := _without_exponentials(expr)) is not None:
        return tidy(plain)
    if isinstance(expr, Function | Max | Min | BooleanFunction):
        return expr.func(*map(tidy, expr.args))
    if not isinstance(expr, Add | Mul | Pow):
        return expr
    hidden: dict[Expr, Dummy] = {}
    skeleton = _skeleton(expr, hidden)
    if skeleton.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity):
        return expr
    revealed = {dummy: part for part, dummy in hidden.items()}
    return min((merged_powers(form.xreplace(revealed)) for form in _forms(skeleton, hidden)), key=_cost)


def _without_exponentials(logarithm: log) -> Expr | None:
    """``log(c exp(u))`` as ``log(c) + u``."""
    factors = Mul.make_args(logarithm.args[0])
    raised = [each for each in factors if isinstance(each, exp)]
    rest = Mul(*(each for each in factors if each not in raised))
    return Add(*(each.exp for each in raised), log(rest)) if raised else None


def _cost(expr: Expr) -> float:
    """The symbols that are written out, with penalties for minus signs and for fractions inside fractions."""
    parts = list(preorder_traversal(expr))
    denominators = [part.base for part in parts if part.is_Pow and part.exp.is_negative]
    nested = sum(any(inner.exp.is_negative for inner in each.atoms(Pow)) for each in denominators)
    written = sum(part.is_Atom and part is not S.NegativeOne for part in parts)
    return written + 5 * nested + sum(_minus_signs(part) for part in parts if part.is_Add) / 8


def _forms(skeleton: Expr, hidden: dict[Expr, Dummy]) -> list[Expr]:
    sums = skeleton.atoms(Add)
    if not sums or is_linear(skeleton):
        return [skeleton]
    forms, length = [factor_terms(skeleton)], size(skeleton)
    if length <= _LARGEST_FACTORED and len(skeleton.free_symbols) <= _MOST_SYMBOLS:
        forms += [together(skeleton), factored(skeleton)]
    forms = [_oriented(form, sums) for form in (*forms, skeleton)]
    if skeleton.is_Add:
        forms.append(Add(*(tidy(term) for term in skeleton.args)))
    if skeleton.is_Mul and len(sums) == 1 and sums <= set(skeleton.args) and length <= _LARGEST_OPENED:
        forms.append(expand_mul(skeleton))
    if len(hidden) > 1 and length <= 3 * _LARGEST_FACTORED and is_modest(skeleton):
        forms.append(_collected(skeleton, list(hidden.values())))
    tails = {
        q: 1 - hidden[Phi(*part.args)]
        for part, q in hidden.items()
        if part.func is Q and Phi(*part.args) in hidden
    }
    if tails and not skeleton.is_polynomial(*tails):  # A denominator may hold Phi + Q, which is one.
        top, bottom = skeleton.as_numer_denom()
        forms.append(top / expand_mul(bottom.xreplace(tails)))
    return forms


def _collected(skeleton: Expr, functions: list[Dummy]) -> Expr:
    """A sum with one term for each product of functions, if the expression is a polynomial in them."""
    terms: dict[Expr, Expr] = {}
    for term in Add.make_args(expand_mul(skeleton)) if skeleton.is_polynomial(*functions) else [skeleton]:
        coefficient, product = term.as_independent(*functions, as_Add=False)
        terms[product] = terms.get(product, 0) + coefficient
    return (
        Add(*(tidy(coefficient) * product for product, coefficient in terms.items()))
        if len(terms) > 1
        else skeleton
    )


def _oriented(product: Expr, familiar: set[Expr]) -> Expr:
    """Turn ``p - 1`` back into ``1 - p``, where it was written so or where that removes a minus sign."""
    number, rest = product.as_coeff_Mul()
    powers = [each.as_base_exp() for each in Mul.make_args(rest)]
    sums = {k: base for k, (base, n) in enumerate(powers) if base.is_Add and n.is_Integer}
    mixed = {k: base for k, base in sums.items() if 0 < _minus_signs(base) < len(base.args)}
    turned = {k for k, base in sums.items() if _minus_signs(base) == len(base.args)}
    turned |= {k for k, base in mixed.items() if -base in familiar and base not in familiar}

    def sign_left() -> Expr:
        return number * Mul(*((-1) ** powers[k][1] for k in turned))

    def minus_share(k: int) -> tuple[float, bool]:
        base = -mixed[k] if k in turned else mixed[k]
        return _minus_signs(base) / len(base.args), bool(base.as_coeff_Add()[0].is_negative)

    odd = [k for k in mixed if powers[k][1].is_odd and minus_share(k)[0] >= 0.5]
    if odd and sign_left().is_negative:
        turned ^= {max(odd, key=minus_share)}
    if not turned or (product.is_Add and sign_left().is_negative):
        return product
    return Mul(sign_left(), *((-base if k in turned else base) ** n for k, (base, n) in enumerate(powers)))


def _minus_signs(total: Add) -> int:
    return sum(bool(term.as_coeff_Mul()[0].is_negative) for term in total.args)


def _skeleton(expr: Expr, hidden: dict[Expr, Dummy]) -> Expr:
    """A rational function, in which a symbol stands for each part that is not one. Those are tidied apart."""
    if expr.is_Atom:
        return expr
    if expr.is_Mul and (shorter := _cancel_gammas(_cancel_betas(expr))) != expr:
        return _skeleton(shorter, hidden)
    if isinstance(expr, Add | Mul):
        return expr.func(*(_skeleton(argument, hidden) for argument in expr.args))
    if isinstance(expr, Pow):
        if expr.exp.is_Integer and abs(expr.exp) <= _HIGHEST_DEGREE:
            return _skeleton(expr.base, hidden) ** expr.exp
        part = tidy(expr.base) ** tidy(expr.exp)
    else:
        part = expr if isinstance(expr, Indexed) else tidy(expr)
    if part.func in (Phi, Q) and (twin := (Q if part.func is Phi else Phi)(-part.args[0])) in hidden:
        return hidden[twin]
    return part if part.is_Atom else hidden.setdefault(part, Dummy())


def merged_powers(expr: Expr) -> Expr:
    """One power for each base in a product, and so one exponential."""
    if not expr.is_Mul:
        return expr
    exponents: dict[Expr, list[Expr]] = {}
    for base, exponent in (each.as_base_exp() for each in expr.args):
        exponents.setdefault(base, []).append(exponent)
    if len(exponents) == len(expr.args):
        return expr
    return Mul(*(base ** tidy(Add(*found)) for base, found in exponents.items()))


def _cancel_betas(product: Expr) -> Expr:
    """Replace a ratio of beta functions whose arguments differ by small whole numbers."""
    tops = [each for each in product.args if isinstance(each, beta)]
    bottoms = [
        each.base for each in product.args if each.is_Pow and isinstance(each.base, beta) and each.exp == -1
    ]
    for top in tops:
        for bottom in bottoms:
            (a, b), (c, d) = top.args, bottom.args
            ratios = [_gamma_ratio(a, c), _gamma_ratio(b, d), _gamma_ratio(c + d, a + b)]
            if None not in ratios:
                return product * bottom / top * Mul(*ratios)
    if tops and product.has(gamma, binomial):
        a, b = tops[0].args
        opened = product.replace(binomial, lambda n, k: gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)))
        spelled = _cancel_gammas(opened / tops[0] * gamma(a) * gamma(b) / gamma(a + b))
        return product if spelled.has(gamma) else spelled
    return product


def _gamma_ratio(high: Expr, low: Expr) -> Expr | None:
    """``gamma(high)/gamma(low)``, if that is a short product."""
    gap = high - low
    if not gap.is_Integer or abs(gap) > _LONGEST_PRODUCT:
        return None
    return Mul(*(low + k for k in range(gap))) / Mul(*(high + k for k in range(-gap)))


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
            opposite = above.is_Integer and below.is_Integer and above > 0 > below
            if opposite and (ratio := _gamma_ratio(high, low)) is not None:
                return _cancel_gammas(expr * bottom / top * ratio)
    return expr


def _tidy_relation(relation: Relational) -> Basic:
    """Where one side is zero, drop the other's positive factors and move its number across."""
    left, right = tidy(relation.lhs), tidy(relation.rhs)
    if right == 0 and not left.is_number:
        left = Mul(*(each for each in Mul.make_args(factor_terms(left)) if not each.is_positive))
        number, left = left.as_coeff_Add()
        right = -number
    if right.is_Rational and left.is_Add and (content := left.primitive()[0]).q > 1:
        left, right = left / content, right / content
    return relation.func(left, right)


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
            base = tidy(logs[0].args[0].replace(_hides_powers, lambda part: exponential(part.exp)))
            base = base if isinstance(logs[0], log) else gamma(base)
            powers[base] = powers.get(base, 0) + term / logs[0]
        elif isinstance(term, Piecewise) and term.has(log, S.NegativeInfinity):
            powers[Piecewise(*((exponential(value), where) for value, where in term.args))] = S.One
        else:
            rest.append(term)
    factors = (power(base, tidy(expand_mul(n))) for base, n in powers.items())
    return Mul(*factors, exp(tidy(Add(*rest))))


def _hides_powers(part: Basic) -> bool:
    return isinstance(part, exp) and part.exp.is_Add and part.has(log, loggamma)


def _summands(expr: Expr) -> list[Expr]:
    """The terms of a sum, with any bracket that holds a log multiplied out."""
    if expr.is_Add:
        return [term for argument in expr.args for term in _summands(argument)]
    brackets = [each for each in Mul.make_args(expr) if each.is_Add and each.has(log, loggamma)]
    if len(brackets) != 1:
        return [expr]
    outside = Mul(*(each for each in expr.args if each is not brackets[0]))
    return [term for inner in brackets[0].args for term in _summands(outside * inner)]
