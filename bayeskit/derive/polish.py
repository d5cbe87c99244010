"""Rewrite a finished result as a textbook would, in ways too slow or too disruptive for work in progress."""

from sympy import (
    Abs,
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
    Symbol,
    cosh,
    exp,
    expand,
    factor,
    factorial,
    log,
    numer,
    postorder_traversal,
    rf,
    sinh,
    tanh,
    together,
)
from sympy.core.relational import Relational

from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import Phi, Q, beta
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.tidy import merged_powers, size, tidy

_LARGEST = 900  # nodes
_LARGEST_EXPONENT = 40  # nodes
_MOST_FACTORED = 5  # symbols, in a fraction that is too long for `tidy`
_MOST_SPLITS = 3
_SHIFTS = (0, 1, -1, 2, -2)
_WORTHWHILE = 0.85  # the share of its length that a rewritten formula may keep


def polished(expr: Expr, facts: Facts) -> Expr:
    """An equal formula that is shorter, or else the formula itself.

    Examples
    --------
    >>> from sympy import symbols
    >>> n, v = symbols("n v", positive=True)
    >>> polished(log(n * v) - log(2 * v), Facts()), polished(n * (n + 1) * beta(n, 3), Facts())
    (log(n/2), 2/(n + 2))
    """
    if size(expr) > _LARGEST or expr.has(S.NaN, S.ComplexInfinity):
        return expr
    return _shorter(_rewritten(expr, facts), _by_cases(expr, facts, _MOST_SPLITS))


def _shorter(expr: Expr, other: Expr) -> Expr:
    return other if size(other) <= _WORTHWHILE * size(expr) else expr


def _rewritten(expr: Expr, facts: Facts) -> Expr:
    if isinstance(expr, Piecewise):
        return Piecewise(
            *((_rewritten(value, facts.given(case)), _with_joined_logs(case)) for value, case in expr.args)
        )
    expr = _hyperbolic(_without_short_betas(expr))
    expr = _shorter(expr, _in_common_powers(expr, facts))
    expr = _shorter(expr, _factored(expr))
    expr = _shorter(expr, _in_common_tails(expr))
    return _with_positive_factors(_with_joined_logs(expr), facts)


def _with_positive_factors(expr: Expr, facts: Facts) -> Expr:
    """``(1 - p) (1 - q)`` for ``(p - 1) (q - 1)`` of chances, and ``(a - 1)/b`` for ``-(1 - a)/b``."""

    def backwardness(part: Expr) -> float:
        """Above a half if a bracket is better turned round, and a half if that makes no odds."""
        base, n = part.as_base_exp()
        if not (base.is_Add and n.is_odd) or size(base) > _LARGEST_EXPONENT or facts.nonnegative(base):
            return 0
        minus = sum(bool(term.as_coeff_Mul()[0].is_negative) for term in base.args)
        return 1 if facts.nonnegative(-base) else minus / len(base.args)

    def turned(product: Mul) -> Expr:
        ranked = sorted(product.args, key=backwardness, reverse=True)
        count = sum(backwardness(each) > 0.5 for each in ranked)
        if ((-1) ** count * product.as_coeff_Mul()[0]).is_negative:
            if count == len(ranked) or backwardness(ranked[count]) < 0.5:
                return product
            count += 1
        forward = ((-base) ** n for base, n in (each.as_base_exp() for each in ranked[:count]))
        return Mul((-1) ** count, *ranked[count:], *forward) if count else product

    return expr.replace(lambda part: part.is_Mul and sum(each.has(Add) for each in part.args) > 1, turned)


def _without_short_betas(expr: Expr) -> Expr:
    """``B(a, 3)`` is ``2/(a (a + 1) (a + 2))``."""
    products = {
        each: factorial(count - 1) / rf(shape, count)
        for each in expr.atoms(beta)
        for shape, count in (each.args, each.args[::-1])
        if count in (2, 3, 4)
    }
    return min(expr, tidy(expr.xreplace(products)), key=lambda each: each.count(Symbol)) if products else expr


def _in_common_powers(expr: Expr, facts: Facts) -> Expr:
    """Spell all symbolic powers in the same few, so that terms which are alike can cancel."""
    names: dict[Expr, Dummy] = {}

    def name(base: Expr, exponent: Expr) -> Expr:
        sign = -1 if exponent.could_extract_minus_sign() else 1
        return S.One if exponent == 0 else names.setdefault(base ** (sign * exponent), Dummy()) ** sign

    def spelled(part: Expr) -> Expr:
        base, exponent = part.as_base_exp()
        if isinstance(part, Add | Mul):
            return part.func(*map(spelled, part.args))
        if isinstance(part, Pow) and exponent.is_Integer:
            return spelled(base) ** exponent
        if exponent.is_number or size(exponent) > _LARGEST_EXPONENT or not is_modest(exponent):
            return part
        if base is S.Exp1:
            return Mul(*(name(base, term) for term in Add.make_args(expand(exponent))))
        factors = [each.as_base_exp() for each in Mul.make_args(together(base))]
        if not all(facts.positive(inner) for inner, _ in factors):
            return part
        return Mul(*(shifted(inner, n * exponent) for inner, n in factors))

    def shifted(base: Expr, exponent: Expr) -> Expr:
        if base.is_Rational and base.p == 1:
            base, exponent = 1 / base, -exponent
        rests = {k: tidy(exponent - k) for k in _SHIFTS}
        k = min(rests, key=lambda k: (rests[k] != 0, size(rests[k])))
        return base**k * name(base, rests[k])

    powers = [each for each in expr.atoms(Pow, exp) if not each.exp.is_number]
    if len(powers) < 2:
        return expr
    short = _factored(tidy(spelled(expr))).xreplace({dummy: power for power, dummy in names.items()})
    return short.replace(lambda part: part.is_Mul, merged_powers)


def _in_common_tails(expr: Expr) -> Expr:
    """Spell normal probabilities as upper tails, so that those at the same point add up."""
    areas = expr.atoms(Phi, Q)
    if not expr.is_Add or len(areas) < 3 or not all(map(is_modest, areas)):
        return expr

    def tail(area: Expr) -> Expr:
        point = expand(area.args[0] if area.func is Q else -area.args[0])
        return 1 - Q(-point) if point.could_extract_minus_sign() else Q(point)

    return tidy(expr.xreplace({area: tail(area) for area in areas}))


def _factored(expr: Expr) -> Expr:
    """A long rational function of a few symbols often cancels down to a short one."""
    is_plain = not expr.atoms(Function, Indexed) and expr.is_rational_function()
    if not is_plain or size(expr) < _LARGEST_EXPONENT or len(expr.free_symbols) > _MOST_FACTORED:
        return expr
    return tidy(factor(expr)) if all(map(is_modest, Add.make_args(expr))) else expr


def _with_joined_logs(expr: Expr) -> Expr:
    """``c log(u) - c log(v)`` as ``c log(u/v)``."""

    def joined(total: Add) -> Expr:
        groups: dict[Expr, Expr] = {}
        rest = []
        for term in total.args:
            weight, part = term.as_independent(log, as_Add=False)
            if isinstance(part, log) and part.args[0].is_positive:
                sign = -1 if weight.could_extract_minus_sign() else 1
                groups[sign * weight] = groups.get(sign * weight, S.One) * part.args[0] ** sign
            else:
                rest.append(term)
        return min(total, Add(*rest, *(c * log(tidy(product)) for c, product in groups.items())), key=size)

    expr = expr.replace(
        lambda part: isinstance(part, log) and numer(part.args[0]) == 1, lambda part: -log(1 / part.args[0])
    )
    return expr.replace(lambda part: part.is_Add and len(part.atoms(log)) > 1, joined)


def _hyperbolic(expr: Expr) -> Expr:
    """``exp(u) + exp(-u)`` as ``2 cosh(u)``, and likewise ``sinh`` and ``tanh``."""
    forms: dict[Expr, Expr] = {}
    for u in (each.exp for each in expr.atoms(exp) if not each.exp.could_extract_minus_sign()):
        forms |= {
            exp(u) + exp(-u): 2 * cosh(u),
            exp(u) - exp(-u): 2 * sinh(u),
            exp(-u) - exp(u): -2 * sinh(u),
        }
    expr = expr.xreplace(forms)
    return _shorter(expr, expr.replace(sinh, lambda u: tanh(u) * cosh(u)))


def _by_cases(expr: Expr, facts: Facts, splits: int) -> Expr:
    """One formula for each case, where the same comparison decides many parts."""
    switches = [each for each in postorder_traversal(expr) if isinstance(each, Max | Min | Abs | Relational)]
    if not switches or not splits or (splits == _MOST_SPLITS and len(switches) < len(set(switches)) + 2):
        return _rewritten(expr, facts) if splits < _MOST_SPLITS else expr
    condition = _deciding(switches[0])
    if not isinstance(condition, Relational) or condition.has(Indexed):
        return expr
    branches = []
    for case, shown in ((condition, condition), (~condition, S.true)):
        known = facts.given(case)
        settled = known.refine(expr.xreplace({switches[0]: _settled(switches[0], case == condition)}))
        if settled.has(S.NaN, S.ComplexInfinity):
            return expr
        value = _by_cases(tidy(settled), known, splits - 1)
        inner = value.args if isinstance(value, Piecewise) else [(value, S.true)]
        branches += [
            (formula, tidy(where if facts.given(where).decide(shown) is S.true else shown & where))
            for formula, where in inner
        ]
    return Piecewise(*branches)


def _deciding(switch: Basic) -> Basic:
    if isinstance(switch, Relational):
        return switch
    first, second = (switch.args[0], S.Zero) if isinstance(switch, Abs) else switch.args[1::-1]
    return first < second


def _settled(switch: Basic, holds: bool) -> Basic:
    """The switch where its deciding comparison holds, or where that fails."""
    if isinstance(switch, Relational):
        return S(holds)
    if isinstance(switch, Abs):
        return -switch.args[0] if holds else switch.args[0]
    first, second, *others = switch.args
    return switch.func(first if holds == isinstance(switch, Max) else second, *others)
