"""Logs of densities, in the form that a textbook writes them."""

from collections.abc import Callable

from sympy import Abs, Add, Eq, Expr, Mul, Piecewise, S, log, oo

from bayeskit.symbolic.functions import beta, binomial, factorial, gamma, loggamma


def xlogy(x: Expr, y: Expr) -> Expr:
    """``x * log(y)``, which is zero at x = 0 even if y is the number 0."""
    return Piecewise((0, Eq(x, 0)), (-oo, True)) if y == 0 else x * log(y)


def log_of(product: Expr, is_nonnegative: Callable[[Expr], bool | None] = lambda f: f.is_nonnegative) -> Expr:
    """The log of a density, as a sum with a term for each factor.

    Factors of unknown sign stay under one log, so that a negative density is not quietly made positive.
    """
    if product == 0:
        return -oo
    if isinstance(product, Piecewise):
        return Piecewise(*((log_of(piece, is_nonnegative), where) for piece, where in product.args))
    terms, doubtful = [], []
    for factor in Mul.make_args(product):
        base, power = factor.as_base_exp()
        if base is S.Exp1:
            terms.append(power)
        elif isinstance(base, gamma | factorial):
            terms.append(power * loggamma(base.args[0] + int(isinstance(base, factorial))))
        elif isinstance(factor, Piecewise) and all(is_nonnegative(piece) for piece, _ in factor.args):
            terms.append(log_of(factor, is_nonnegative))
        elif isinstance(base, beta | binomial) or is_nonnegative(base) or not power.is_Integer:
            terms.append(power * (log_of(base, is_nonnegative) if base.is_Mul else log(base)))
        elif power.is_even:
            terms.append(power * log(Abs(base)))
        else:
            doubtful.append(factor)
    rest = Mul(*doubtful)
    return Add(*terms, -log(1 / rest) if rest.is_Pow and rest.exp.is_negative else log(rest))
