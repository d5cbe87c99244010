"""The special functions of statistics that SymPy lacks, misprints or expands without limit."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import sympy
from sympy import Basic, Expr, Function, S, exp, log, oo, pi, sqrt
from sympy.core.function import ArgumentIndexError

from bayeskit.symbolic import tails
from bayeskit.symbolic.precision import mp, mpf, working
from bayeskit.symbolic.printing import latex

#: Gamma functions and factorials of larger numbers than this stay unevaluated.
LARGEST_EXPANDED = 30


def _is_large(*arguments: Expr) -> bool:
    return any(argument.is_Rational and abs(argument) > LARGEST_EXPANDED for argument in arguments)


class gamma(sympy.gamma):
    """SymPy's gamma function, left unevaluated at large numbers."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return None if _is_large(x) else super().eval(x)


class loggamma(sympy.loggamma):
    """SymPy's log-gamma function, left unevaluated at symbols and large numbers."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return None if _is_large(x) or not x.is_number else super().eval(x)


class factorial(sympy.factorial):
    """SymPy's factorial, left unevaluated at large numbers."""

    @classmethod
    def eval(cls, n: Expr) -> Expr | None:
        return None if _is_large(n) else super().eval(n)


class binomial(sympy.binomial):
    """SymPy's binomial coefficient, left unevaluated where it would be a long product."""

    @classmethod
    def eval(cls, n: Expr, k: Expr) -> Expr | None:
        if n.is_Integer and k.is_Integer and n >= 0 and (k < 0 or k > n or not _is_large(min(k, n - k))):
            return super().eval(n, k)
        if n == k and n.is_nonnegative:
            return S.One
        return (
            None
            if _is_large(k) or (_is_large(n) and k.is_number and not k.is_Integer)
            else super().eval(n, k)
        )

    def _eval_evalf(self, prec: int) -> Expr | None:
        return _evalf(mp.binomial, self.args, prec)


def _evalf(numeric: Callable[..., mpf], arguments: tuple[Expr, ...], prec: int) -> Expr | None:
    """A real function of real numbers to ``prec`` bits, or None if the arguments are not such numbers."""
    if not all(argument.is_number for argument in arguments):
        return None
    bits = prec + 64
    values = [argument.evalf(bits // 3) for argument in arguments]
    if not all(value.is_Number and value is not S.NaN for value in values):
        return None
    with working(bits), suppress(OverflowError):
        return Expr._from_mpmath(numeric(*(mpf(value._to_mpmath(bits)) for value in values)), prec)
    return None


class Special(Function):
    """A real function, declared by its value in mpmath and its slope in its last argument."""

    #: The function on mpmath numbers, at the working precision of ``precision.mp``.
    numeric: ClassVar[Callable[..., mpf]]
    #: Exact values, by the last argument.
    known: ClassVar[dict[Any, Any]] = {}

    @classmethod
    def eval(cls, *arguments: Expr) -> Expr | None:
        return cls.known.get(arguments[-1])

    def slope(self, *arguments: Expr) -> Expr:
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> Expr:
        if argindex != len(self.args):
            raise ArgumentIndexError(self, argindex)
        return self.slope(*self.args)

    def _eval_derivative(self, symbol: Expr) -> Expr | None:
        if any(argument.has(symbol) for argument in self.args[:-1]):
            return None
        return self.slope(*self.args) * self.args[-1].diff(symbol)

    def _eval_evalf(self, prec: int) -> Expr | None:
        return _evalf(type(self).numeric, self.args, prec)

    def _eval_is_real(self) -> bool | None:
        return True if all(argument.is_real for argument in self.args) else None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return latex(self) if exp is None else rf"\left[{latex(self)}\right]^{{{exp}}}"


def _normal_density(x: Expr) -> Expr:
    return exp(-(x**2) / 2) / sqrt(2 * pi)


class Phi(Special):
    """The standard normal distribution function."""

    nargs = 1
    numeric = staticmethod(mp.ncdf)
    known: ClassVar = {-oo: S.Zero, S.Zero: S.Half, oo: S.One}

    def slope(self, x: Expr) -> Expr:
        return _normal_density(x)

    _eval_is_positive = Special._eval_is_real

    def _eval_rewrite_as_erfc(self, x: Expr, **hints: Any) -> Expr:
        return sympy.erfc(-x / sqrt(2)) / 2


class Q(Special):
    """The upper tail of the standard normal law."""

    nargs = 1
    numeric = staticmethod(lambda x: mp.ncdf(-x))
    known: ClassVar = {-oo: S.One, S.Zero: S.Half, oo: S.Zero}

    def slope(self, x: Expr) -> Expr:
        return -_normal_density(x)

    _eval_is_positive = Special._eval_is_real

    def _eval_rewrite_as_erfc(self, x: Expr, **hints: Any) -> Expr:
        return sympy.erfc(x / sqrt(2)) / 2


class Phiinv(Special):
    """The inverse of :class:`Phi`."""

    nargs = 1
    numeric = staticmethod(tails.normal_quantile)
    known: ClassVar = {S.Zero: -oo, S.Half: S.Zero, S.One: oo}

    def slope(self, p: Expr) -> Expr:
        return 1 / _normal_density(self)

    def _eval_rewrite_as_erfc(self, p: Expr, **hints: Any) -> Expr:
        return sqrt(2) * sympy.erfinv(2 * p - 1)


class Qinv(Special):
    """The inverse of :class:`Q`."""

    nargs = 1
    numeric = staticmethod(lambda q: -tails.normal_quantile(q))
    known: ClassVar = {S.Zero: oo, S.Half: S.Zero, S.One: -oo}

    def slope(self, q: Expr) -> Expr:
        return -1 / _normal_density(self)

    def _eval_rewrite_as_erfc(self, q: Expr, **hints: Any) -> Expr:
        return sqrt(2) * sympy.erfinv(1 - 2 * q)


class logistic(Special):
    """``1/(1 + exp(-x))``."""

    nargs = 1
    numeric = staticmethod(tails.logistic)
    known: ClassVar = {-oo: S.Zero, S.Zero: S.Half, oo: S.One}

    def slope(self, x: Expr) -> Expr:
        return logistic(x) * logistic(-x)

    _eval_is_positive = Special._eval_is_real

    def _eval_rewrite_as_exp(self, x: Expr, **hints: Any) -> Expr:
        return 1 / (1 + exp(-x))


class logit(Special):
    """``log(p/(1 - p))``."""

    nargs = 1
    numeric = staticmethod(
        lambda p: 2 * mp.atanh(2 * p - 1) if 0.25 < p < 0.75 else mp.log(p) - mp.log(1 - p)
    )
    known: ClassVar = {S.Zero: -oo, S.Half: S.Zero, S.One: oo}

    def slope(self, p: Expr) -> Expr:
        return 1 / (p * (1 - p))

    def _eval_rewrite_as_log(self, p: Expr, **hints: Any) -> Expr:
        return log(p) - log(1 - p)


class beta(Special):
    """Euler's beta function."""

    nargs = 2
    numeric = staticmethod(mp.beta)

    @classmethod
    def eval(cls, a: Expr, b: Expr) -> Expr | None:
        if S.One in (a, b):
            return 1 / (a * b)
        if all((2 * shape).is_Integer and shape > 0 for shape in (a, b)) and not _is_large(a + b):
            return gamma(a) * gamma(b) / gamma(a + b)
        return None

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * (sympy.polygamma(0, self.args[argindex - 1]) - sympy.polygamma(0, sum(self.args)))

    _eval_derivative = Function._eval_derivative

    def _eval_is_positive(self) -> bool | None:
        return True if all(shape.is_positive for shape in self.args) else None

    def _eval_rewrite_as_gamma(self, a: Expr, b: Expr, **hints: Any) -> Expr:
        return gamma(a) * gamma(b) / gamma(a + b)


def _gamma_density(a: Expr, x: Expr) -> Expr:
    return x ** (a - 1) * exp(-x) / gamma(a)


def _beta_density(a: Expr, b: Expr, x: Expr) -> Expr:
    return x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b)


class gamma_p(Special):
    """The regularised lower incomplete gamma function."""

    nargs = 2
    numeric = staticmethod(tails.gamma_p)
    known: ClassVar = {S.Zero: S.Zero, oo: S.One}

    @classmethod
    def eval(cls, a: Expr, x: Expr) -> Expr | None:
        return 1 - exp(-x) if a == 1 else super().eval(a, x)

    def slope(self, a: Expr, x: Expr) -> Expr:
        return _gamma_density(a, x)


class gamma_q(Special):
    """The regularised upper incomplete gamma function."""

    nargs = 2
    numeric = staticmethod(tails.gamma_q)
    known: ClassVar = {S.Zero: S.One, oo: S.Zero}

    @classmethod
    def eval(cls, a: Expr, x: Expr) -> Expr | None:
        return exp(-x) if a == 1 else super().eval(a, x)

    def slope(self, a: Expr, x: Expr) -> Expr:
        return -_gamma_density(a, x)


class gamma_p_inv(Special):
    """The inverse of :class:`gamma_p` in its last argument."""

    nargs = 2
    numeric = staticmethod(tails.gamma_p_inv)
    known: ClassVar = {S.Zero: S.Zero, S.One: oo}

    @classmethod
    def eval(cls, a: Expr, p: Expr) -> Expr | None:
        return -log(1 - p) if a == 1 and p != 1 else super().eval(a, p)

    def slope(self, a: Expr, p: Expr) -> Expr:
        return 1 / _gamma_density(a, self)


class gamma_q_inv(Special):
    """The inverse of :class:`gamma_q` in its last argument."""

    nargs = 2
    numeric = staticmethod(tails.gamma_q_inv)
    known: ClassVar = {S.Zero: oo, S.One: S.Zero}

    @classmethod
    def eval(cls, a: Expr, q: Expr) -> Expr | None:
        return -log(q) if a == 1 and q != 0 else super().eval(a, q)

    def slope(self, a: Expr, q: Expr) -> Expr:
        return -1 / _gamma_density(a, self)


class beta_i(Special):
    """The regularised incomplete beta function."""

    nargs = 3
    numeric = staticmethod(tails.beta_i)

    @classmethod
    def eval(cls, a: Expr, b: Expr, x: Expr) -> Expr | None:
        if a == 0 or b == 0:
            return S.One if a == 0 else S.Zero
        if x in (0, 1) and a.is_positive and b.is_positive:
            return x
        if x.is_number and _is_large(a / LARGEST_EXPANDED, b / LARGEST_EXPANDED):
            return None
        if b == 1:
            return x**a
        return 1 - (1 - x) ** b if a == 1 else None

    def slope(self, a: Expr, b: Expr, x: Expr) -> Expr:
        return _beta_density(a, b, x)


class beta_i_inv(Special):
    """The inverse of :class:`beta_i` in its last argument."""

    nargs = 3
    numeric = staticmethod(tails.beta_i_inv)
    known: ClassVar = {S.Zero: S.Zero, S.One: S.One}

    @classmethod
    def eval(cls, a: Expr, b: Expr, p: Expr) -> Expr | None:
        if a == b and p == S.Half:
            return S.Half
        if b == 1 and not a.is_number:
            return p ** (1 / a)
        return 1 - (1 - p) ** (1 / b) if a == 1 and not b.is_number else super().eval(a, b, p)

    def slope(self, a: Expr, b: Expr, p: Expr) -> Expr:
        return 1 / _beta_density(a, b, self)


class beta_ic_inv(Special):
    """The inverse of ``1 - beta_i(a, b, x)`` in x."""

    nargs = 3
    numeric = staticmethod(tails.beta_ic_inv)
    known: ClassVar = {S.Zero: S.One, S.One: S.Zero}

    def slope(self, a: Expr, b: Expr, q: Expr) -> Expr:
        return -1 / _beta_density(a, b, self)


class marcum_q(Special):
    """Marcum's Q function of order m."""

    nargs = 3
    numeric = staticmethod(tails.marcum_q)
    known: ClassVar = {S.Zero: S.One, oo: S.Zero}

    @classmethod
    def eval(cls, m: Expr, a: Expr, b: Expr) -> Expr | None:
        return gamma_q(m, b**2 / 2) if a == 0 else super().eval(m, a, b)

    def slope(self, m: Expr, a: Expr, b: Expr) -> Expr:
        return -b * (b / a) ** (m - 1) * exp(-(a**2 + b**2) / 2) * sympy.besseli(m - 1, a * b)


_BOUNDED = {function.__name__: function for function in (gamma, loggamma, factorial, binomial, beta)}
_FROM_SYMPY = """exp log sqrt Abs sign floor ceiling sin cos tan atan asin acos sinh cosh tanh asinh acosh
    atanh atan2 polygamma erf erfc erfinv besseli LambertW zeta Min Max Piecewise"""

#: Every function that a formula may call, by name.
FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: getattr(sympy, name) for name in _FROM_SYMPY.split()},
    **{function.__name__: function for function in Special.__subclasses__()},
    **_BOUNDED,
    "abs": sympy.Abs,
}


def from_sympy(expr: Basic) -> Basic:
    """Swap SymPy's gamma, loggamma, factorial, binomial and beta for ours, so that like terms cancel."""
    return expr.replace(
        lambda part: (
            type(part).__name__ in _BOUNDED and type(part) not in _BOUNDED.values() and part.is_Function
        ),
        lambda part: _BOUNDED[type(part).__name__](*part.args),
    )


def to_sympy(expr: Basic) -> Basic:
    """Write what can be written in SymPy's own functions, for its simplifiers and integrators."""
    plain = expr.rewrite([Phi, Q, Phiinv, Qinv], sympy.erfc).rewrite(logistic, exp).rewrite(logit, log)
    return plain.rewrite(beta, gamma).replace(
        lambda part: type(part) in _BOUNDED.values() and not _is_large(*part.args),
        lambda part: getattr(sympy, type(part).__name__)(*part.args),
    )
