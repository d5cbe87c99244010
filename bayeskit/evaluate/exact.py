"""A formula's value in mpmath, with as many digits as its cancellations need."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from mpmath.libmp import to_rational
from sympy import Basic, Expr, Float, Indexed, Rational, S, preorder_traversal

from bayeskit.compile.logarithms import complement, name
from bayeskit.errors import ConvergenceError
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.precision import mp, mpf, working

_DOUBLE = 56  # bits, with three to spare
_BITS = (96, 192, 512, 2048, 8192)
_MOST_BITS = 1 << 15  # before the point, in the argument of a function that needs them all
_TAME = ("log", "Abs", "sign", "Min", "Max", "Not", "atan", "loggamma")

_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_RATIONAL = ("Symbol", "Dummy", "Add", "Mul", "Min", "Max", "Abs")
_IN_MPMATH = """exp log sign floor sin cos tan cot atan asin acos sinh cosh tanh coth asinh acosh atanh atan2
    erf erfc erfinv besseli zeta"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function: getattr(mp, function) for function in _IN_MPMATH.split()},
    "Pow": lambda base, power: base**power if base or mp.re(power) >= 0 else mp.inf,
    "Abs": abs,
    "ceiling": mp.ceil,
    "Min": min,
    "Max": max,
    "Not": operator.not_,
    "gamma": lambda x: mp.inf if mp.isnpint(x) else mp.gamma(x),
    "factorial": lambda n: _FUNCTIONS["gamma"](n + 1),
    "loggamma": lambda x: mp.inf if mp.isnpint(x) else mp.loggamma(x),
    "binomial": mp.binomial,
    "polygamma": lambda order, x: mp.psi(int(order), x),
    "LambertW": lambda x, branch=0: mp.lambertw(x, int(branch)),
}


def exact(expr: Basic, values: Mapping[str, Any], bits: int = _DOUBLE) -> mpf:
    """The value for one problem, right to so many bits, or NaN if it is not a real number."""
    previous: mpf = None
    for precision in _BITS:
        with working(precision + bits - _DOUBLE):
            walk = _Walk(values)
            value = walk.real(expr)
            is_settled = previous is not None and _agree(value, previous, bits)
            is_last = precision == _BITS[-1]
            if is_settled and (not walk.cancelled or (is_last and not mp.isfinite(value))):
                return value
            if is_settled or is_last or (walk.cancelled and previous is not None):
                # What cancels wholly is taken for zero, if its noise would not matter.
                other = _Walk(values, noisy=True).real(expr) if walk.cancelled else previous
                if is_settled and mp.isfinite(value) and _agree(value, other, bits):
                    return value
                if abs(value) + abs(other) < mpf(2) ** -1100 and (is_last or bits == _DOUBLE):
                    return mp.zero
        previous = value
    raise ConvergenceError(f"the formula's value does not settle with {_BITS[-1]} bits of precision.")


def _agree(a: mpf, b: mpf, bits: int) -> bool:
    return a == b or (mp.isnan(a) and mp.isnan(b)) or abs(a - b) <= mp.ldexp(abs(a), -bits) < mp.inf


class _Walk:
    """One evaluation, at the working precision. If `noisy`, a sum that cancels is as large as it may be."""

    def __init__(self, values: Mapping[str, Any], noisy: bool = False) -> None:
        self.values, self.noisy = values, noisy
        self.cancelled = 0
        self.indices: dict[Basic, int] = {}
        self.known: dict[Basic, Any] = {}

    def real(self, expr: Basic) -> mpf:
        try:
            value = mp.mpmathify(self(expr))
        except (ZeroDivisionError, ValueError, TypeError):
            return mp.nan
        except (OverflowError, mp.NoConvergence) as error:
            raise ConvergenceError("mpmath cannot evaluate the formula at these values.") from error
        return value.real if abs(value.imag) <= abs(value.real) * 2**-64 or not value.imag else mp.nan

    def __call__(self, expr: Basic) -> Any:
        if self.indices:
            return self._value(expr)
        if expr not in self.known:
            self.known[expr] = self._value(expr)
        return self.known[expr]

    def _value(self, expr: Basic) -> Any:
        if isinstance(expr, Indexed):
            return _number(self.values[expr.base.name][int(self(expr.indices[0])) - 1])
        if expr.is_Symbol:
            return mpf(self.indices[expr]) if expr in self.indices else _number(self.values[expr.name])
        if expr in (S.true, S.false):
            return bool(expr)
        if expr.is_Atom:
            return mp.nan if expr is S.ComplexInfinity else mp.convert(expr._to_mpmath(mp.prec, False))
        if expr.is_Relational:
            # As in the kernels, a double stands for the decimal that it rounds.
            return _RELATIONS[expr.rel_op](*(_nearest_double(self(side)) for side in expr.args))
        match name(expr):
            case "Add":
                return self._sum(expr)
            case "Mul":
                factors = [self(factor) for factor in expr.args]
                return mp.zero if self._is_zero_log(expr, factors) else reduce(operator.mul, factors)
            case "And":
                return all(map(self, expr.args))
            case "Or":
                return any(map(self, expr.args))
            case "Piecewise":
                return next((self(value) for value, condition in expr.args if self(condition)), mp.nan)
            case "Sum":
                return self._total(expr.function, list(expr.limits))
            case "Integral":
                raise ConvergenceError("a typed Integral has no numeric value here. Write its closed form.")
        arguments = [self(argument) for argument in expr.args]
        if function := getattr(expr, "numeric", None) or _FUNCTIONS.get(name(expr)):
            if name(expr) == "log" and arguments[0] == 1 and not self._is_exactly(expr.args[0], 1):
                return self._lost(mp.zero, mp.ldexp(1, 64 - mp.prec))
            if name(expr) not in _TAME and _MOST_BITS < mp.mag(arguments[-1]) < mp.inf:
                if name(expr) == "exp" and mp.re(arguments[0]) < 0:
                    return self._lost(mp.zero, mp.ldexp(1, -(1 << 60)))
                raise OverflowError
            return function(*arguments)
        value = expr.func(*(Float(argument, precision=mp.prec) for argument in arguments)).evalf(mp.dps)
        return mp.convert(value._to_mpmath(mp.prec, False))

    @staticmethod
    def _is_zero_log(product: Expr, factors: list[Any]) -> bool:
        """Whether the product is zero times the log of zero, which a log-density means as zero."""
        return 0 in factors and not any(
            mp.isinf(value) and factor.is_Pow for factor, value in zip(product.args, factors, strict=True)
        )

    def _parts(self, term: Expr) -> list[Any]:
        """A term's value, with a function that is close to one split into one and its tail."""
        number, function = term.as_coeff_Mul()
        value = self(term)
        if name(function) in ("erf", "tanh") and self(function) < -0.5:
            number, function = -number, function.func(-function.args[0], evaluate=False)
        elif name(function) == "erfc" and self(function) > 1.5:
            return [2 * self(number), -self(number) * mp.erfc(-self(function.args[0]))]
        if name(function) == "beta_i" and self(function) > 0.5:
            a, b, x = map(self, function.args)
            return [self(number), -self(number) * function.numeric(b, a, mp.fsub(1, x, exact=True))]
        if (tail := complement(function)) is not None and self(function) > 0.5:
            return [self(number), -self(number) * self(tail)]
        return [value]

    def _sum(self, expr: Expr) -> Any:
        terms = [part for term in expr.args for part in self._parts(term)]
        # Largest first: the ones of split functions then cancel exactly, and leave the tails whole.
        total, largest = mp.zero, mp.zero
        for term in sorted(terms, key=abs, reverse=True):
            total += term
            is_exact = total == 0 and mp.isint(term * 2**20) and abs(term) < 2**40
            largest = mp.zero if is_exact and len(terms) > 2 else max(largest, abs(term))
        noise = mp.ldexp(largest, 64 - mp.prec)
        if abs(total) < noise and not (total == 0 and self._is_exactly(expr, 0)):
            return self._lost(total, noise)
        return total

    def _lost(self, value: Any, noise: mpf) -> Any:
        """A value that is all noise. No two get the same share of it, so that they cannot cancel in turn."""
        self.cancelled += 1
        return noise * mp.log(self.cancelled + mp.pi) if self.noisy else value

    def _is_exactly(self, expr: Expr, number: int) -> bool:
        """Whether arithmetic in fractions gives this number, so that more digits would change nothing."""
        if not all(map(_keeps_fractions, preorder_traversal(expr))) or not is_modest(expr):
            return False
        values = {x: self(x) for x in expr.free_symbols}
        if not all(mp.isfinite(value) and abs(value.exp) < _BITS[-1] for value in values.values()):
            return False
        return expr.xreplace({x: Rational(*to_rational(v._mpf_)) for x, v in values.items()}) == number

    def _total(self, term: Expr, limits: list[Any]) -> Any:
        if not limits:
            return self(term)
        index, first, last = limits[-1]
        if not self(last) - self(first) < 1e7:
            raise ConvergenceError("the formula holds a sum of more than 10^7 terms.")
        terms = []
        for position in range(int(self(first)), int(self(last)) + 1):
            self.indices[index] = position
            terms.append(self._total(term, limits[:-1]))
        self.indices.pop(index, None)
        return mp.fsum(terms)


def _keeps_fractions(node: Basic) -> bool:
    return name(node) in _RATIONAL or node.is_Rational or (node.is_Pow and node.exp.is_Integer)


def _number(value: Any) -> mpf:
    return mp.mpmathify(value.item() if isinstance(value, np.ndarray | np.generic) else value)


def _nearest_double(value: Any) -> Any:
    return float(value) if 1e-300 < abs(value) < 1e300 else value
