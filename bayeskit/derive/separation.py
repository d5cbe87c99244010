"""Split a term into products of a factor that varies with the observation and one that does not."""

from sympy import Abs, Add, Expr, Mul, Pow, S, Symbol, cos, exp, factor_terms, log, pi, sin

_HIGHEST_POWER = 6

Terms = list[tuple[Expr, Expr]]


def separated(expr: Expr, index: Symbol, *, keep_squares: bool = False) -> Terms:
    """Pairs ``(c, g)`` with ``expr = Σ c g``, where each ``c`` is free of the index and no ``g`` repeats.

    Examples
    --------
    >>> from sympy import IndexedBase, symbols
    >>> i, rate = symbols("i rate", positive=True)
    >>> t = IndexedBase("t", positive=True)
    >>> separated(log(rate * t[i]) - rate * t[i], i)
    [(-rate, t[i]), (log(rate), 1), (1, log(t[i]))]
    """
    found: dict[Expr, Expr] = {}
    for coefficient, part in _terms(expr, index, keep_squares):
        found[part] = found.get(part, S.Zero) + coefficient
    return [(coefficient, part) for part, coefficient in found.items() if coefficient != 0]


def is_square(expr: Expr) -> bool:
    """Whether the expression is the square of a sum."""
    return bool(expr.is_Pow and expr.exp == 2 and expr.base.is_Add)


def _terms(expr: Expr, index: Symbol, keep_squares: bool) -> Terms:
    if index not in expr.free_symbols:
        roots = (part for part in expr.atoms(log) if part.args[0].is_Pow and part.args[0].base.is_positive)
        return [(expr.xreplace({part: _opened_log(part.args[0]) for part in roots}), S.One)]
    if expr.is_Add:
        return [term for part in expr.as_ordered_terms() for term in _terms(part, index, keep_squares)]
    if isinstance(expr, log) and (opened := _opened_log(expr.args[0])) != expr:
        return _terms(opened, index, keep_squares)
    factors = (expr,) if keep_squares and is_square(expr) else _factors(expr, index)
    if factors == (expr,):
        return [(S.One, expr)]
    product = [(S.One, S.One)]
    for factor in factors:
        product = [(a * b, u * v) for a, u in product for b, v in _terms(factor, index, keep_squares)]
    return product


def _factors(expr: Expr, index: Symbol) -> tuple[Expr, ...]:
    if expr.is_Mul:
        return tuple(expr.args)
    if isinstance(expr, Abs):
        fixed, varying = factor_terms(expr.args[0]).as_independent(index, as_Add=False)
        return (expr,) if fixed.is_number and abs(fixed) == 1 else (Abs(fixed), Abs(varying))
    if isinstance(expr, sin | cos):
        fixed, varying = expr.args[0].as_independent(index, as_Add=True)
        if fixed != 0:
            ahead = expr.func(fixed + pi / 2)
            return (expr.func(fixed) * cos(varying) + ahead * sin(varying),)
    if not isinstance(expr, Pow | exp):
        return (expr,)
    base, exponent = expr.as_base_exp()
    if base.is_Add and exponent.is_Integer and 1 < exponent <= _HIGHEST_POWER:
        return (base,) * int(exponent)
    if base.is_positive and not base.has(index):
        fixed, varying = exponent.as_independent(index, as_Add=True)
        return (expr,) if fixed == 0 else (base**fixed, base**varying)
    fixed, varying = factor_terms(base).as_independent(index, as_Add=False)
    if fixed != 1 and not exponent.has(index) and (fixed.is_positive or exponent.is_integer):
        return (fixed**exponent, varying**exponent)
    return (expr,)


def _opened_log(argument: Expr) -> Expr:
    """The log of a product as a sum, as far as signs allow. The product itself is not negative."""
    if isinstance(argument, Pow | exp):
        base, exponent = argument.as_base_exp()
        signless = base.is_nonnegative or exponent.is_odd or not exponent.is_integer
        return exponent * log(base) if signless else log(argument)
    factors = Mul.make_args(argument)
    safe = [factor for factor in factors if factor.is_nonnegative or factor.as_base_exp()[0].is_nonnegative]
    if len(factors) == 1 or not safe:
        return log(argument)
    return Add(*map(log, safe), log(Mul(*(factor for factor in factors if factor not in safe))))
