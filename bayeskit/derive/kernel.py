"""One spelling for a log-density, so that equal kernels look equal."""

from collections.abc import Callable

from sympy import (
    Abs,
    Add,
    Expr,
    Mul,
    Pow,
    Rational,
    S,
    Symbol,
    atan2,
    cos,
    cosh,
    count_ops,
    default_sort_key,
    exp,
    log,
    sin,
    sinh,
    sqrt,
    tanh,
)

from bayeskit.symbolic.functions import (
    beta,
    binomial,
    factorial,
    from_sympy,
    gamma,
    loggamma,
    logistic,
    logit,
)
from bayeskit.symbolic.polynomials import factored
from bayeskit.symbolic.solving import coefficients

Kernel = dict[Expr, Expr]

_LARGEST_FACTORED = 40  # operations

_SPELLED_OUT: dict[type, Callable[..., Expr]] = {
    logistic: lambda u: 1 / (1 + exp(-u)),
    logit: lambda u: log(u / (1 - u)),
    cosh: lambda u: (exp(u) + exp(-u)) / 2,
    sinh: lambda u: (exp(u) - exp(-u)) / 2,
    tanh: lambda u: 1 - 2 / (exp(2 * u) + 1),
    factorial: lambda n: gamma(n + 1),
    binomial: lambda n, k: gamma(n + 1) / (gamma(k + 1) * gamma(n - k + 1)),
    beta: lambda a, b: gamma(a) * gamma(b) / gamma(a + b),
}


def kernel_of(log_density: Expr, x: Symbol) -> tuple[Kernel, Expr]:
    """The coefficient of each function of ``x`` in a log-density, and the terms that are free of ``x``.

    In the result, a ``log`` that holds ``x`` stands for the log of the absolute value of its argument. That
    lets every factor be made monic without knowing its sign: ``log(1 - x)`` becomes ``log(x - 1)``.

    Examples
    --------
    >>> x = Symbol("x", positive=True)
    >>> kernel_of(3 * log(2 * x) - (x - 1) ** 2, x) == ({log(x): 3, x: 2, x**2: -1}, 3 * log(2) - 1)
    True
    """
    kernel = coefficients(_normal(from_sympy(log_density), x), x)
    constant = kernel.pop(S.One, S.Zero)
    return _one_wave(kernel, x), constant


def _one_wave(kernel: Kernel, x: Symbol) -> Kernel:
    """Sines and cosines of one frequency add up to a single cosine."""
    waves = {
        part: c
        for part, c in kernel.items()
        if isinstance(part, sin | cos) and part.args[0].diff(x) ** 2 == 1
    }
    if not waves or [(type(part), c.is_positive) for part, c in waves.items()] == [(cos, True)]:
        merged = waves
    else:
        total = Add(*(c * part for part, c in waves.items()))
        along, across = (each.xreplace({x: S.Zero}) for each in (total, total.diff(x)))
        merged = {cos(x - atan2(across, along)): sqrt(along**2 + across**2)}
    return {part: c for part, c in kernel.items() if part not in waves} | merged


def _normal(expr: Expr, x: Symbol) -> Expr:
    if expr == x or not expr.has(x):
        return expr
    if expr.func in _SPELLED_OUT:
        return _normal(_SPELLED_OUT[expr.func](*expr.args), x)
    if isinstance(expr, log):
        return _log(expr.args[0], x)
    if isinstance(expr, exp):
        return _exp(expr.exp, x)
    if isinstance(expr, Pow):
        return _power(expr.base, expr.exp, x)
    if isinstance(expr, Abs):
        scale, monic = _monic(_normal(expr.args[0], x), x)
        return Abs(scale) * Abs(monic, evaluate=False)
    if isinstance(expr, Add | Mul | loggamma | gamma):
        return expr.func(*(_normal(argument, x) for argument in expr.args))
    return expr


def _exp(exponent: Expr, x: Symbol) -> Expr:
    constant, rest = exponent.as_independent(x, as_Add=True)
    terms = coefficients(rest, x)
    return exp(constant + terms.pop(S.One, 0)) * Mul(*(exp(c * part) for part, c in terms.items()))


def _power(base: Expr, exponent: Expr, x: Symbol) -> Expr:
    if not base.has(x):
        return _exp(exponent * log(base), x)
    base = _normal(base, x)
    scale, rest = base.as_independent(x, as_Add=False)
    if rest.is_Pow and not rest.exp.is_integer and not exponent.has(x):
        # A root is real only if it is not negative.
        return scale**exponent * rest.base ** (rest.exp * exponent)
    return scale**exponent * rest**exponent if scale.is_positive else base**exponent


def _log(argument: Expr, x: Symbol) -> Expr:
    """The log of the absolute value."""
    if not argument.has(x):
        return log(_magnitude(argument))
    if argument.func in _SPELLED_OUT:
        return _log(_SPELLED_OUT[argument.func](*argument.args), x)
    if isinstance(argument, Mul):
        constant, rest = argument.as_independent(x, as_Add=False)
        return _log(constant, x) + Add(*(_log(each, x) for each in Mul.make_args(rest)))
    if isinstance(argument, exp):
        return _normal(argument.exp, x)
    if isinstance(argument, Pow):
        return _normal(argument.exp, x) * _log(argument.base, x)
    if isinstance(argument, Abs):
        return _log(argument.args[0], x)
    if isinstance(argument, gamma):
        return loggamma(argument.args[0])
    return _log_of_sum(argument, x) if isinstance(argument, Add) else log(argument, evaluate=False)


def _log_of_sum(argument: Add, x: Symbol) -> Expr:
    argument = argument.replace(
        lambda e: e.func in _SPELLED_OUT and e.has(x), lambda e: _SPELLED_OUT[e.func](*e.args)
    )
    if argument.has(log):
        # The logs inside would have to keep their signs.
        return log(argument, evaluate=False)
    argument = _normal(argument, x)
    if set(coefficients(argument, x)) - {S.One, x} and count_ops(argument) <= _LARGEST_FACTORED:
        constant, rest = _factored(argument, x).as_independent(x, as_Add=False)
        # Where there is only one factor, the sum keeps the form that it was written in.
        if not isinstance(rest, Add) or not argument.is_polynomial(x):
            powers = (each.as_base_exp() if each.is_Pow else (each, 1) for each in Mul.make_args(rest))
            return _log(constant, x) + Add(*(power * _log_of_factor(base, x) for base, power in powers))
    return _log_of_factor(argument, x)


def _factored(argument: Expr, x: Symbol) -> Expr:
    """Factors, but not those of a symbolic power, whose base must stay whole."""
    symbolic = any(p.has(x) and not isinstance(p.exp, Rational) for p in argument.atoms(Pow))
    return argument if symbolic else factored(argument)


def _log_of_factor(irreducible: Expr, x: Symbol) -> Expr:
    if not isinstance(irreducible, Add):
        return _log(irreducible, x)
    scale, monic = _monic(irreducible, x)
    return _log(scale, x) + (log(monic, evaluate=False) if monic.is_Add else _log(monic, x))


def _monic(expr: Expr, x: Symbol) -> tuple[Expr, Expr]:
    """A constant, and a sum whose leading function of ``x`` has the coefficient one."""
    terms = coefficients(expr, x)
    scale = terms[max(terms, key=lambda part: (part.has(x), _degree(part), default_sort_key(part)))]
    return scale, Add(*(c / scale * part for part, c in terms.items()))


def _degree(part: Expr) -> Expr:
    power = part.as_base_exp()[1]
    return power if power.is_Number else S.One


def _magnitude(constant: Expr) -> Expr:
    """The absolute value, factor by factor, so that ``Facts.refine`` can settle each."""
    return Mul(*(each if each.is_positive else Abs(each) for each in Mul.make_args(constant)))
