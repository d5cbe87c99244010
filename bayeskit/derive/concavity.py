"""Prove a log-density concave in several unknowns, by the rules for composing convex functions."""

from collections.abc import Sequence
from functools import lru_cache

from sympy import Abs, Add, Expr, Max, Min, Mul, Sum, Symbol, cosh, exp, log, together

from bayeskit.derive.elimination import Integrand
from bayeskit.derive.linear import is_linear
from bayeskit.derive.support import is_inequality
from bayeskit.notation.declaration import unindexed
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import Phi, Q, loggamma, logistic

_LOG_CONCAVE = (logistic, Phi, Q)


@lru_cache(maxsize=256)
def is_log_concave(integrand: Integrand) -> bool:
    """Whether the density is shown to be log-concave. False means only that it could not be shown.

    Examples
    --------
    >>> from bayeskit import Model
    >>> model = Model("a ~ Flat(); b ~ Flat(); y[i] ~ Poisson(exp(a + b*t[i]))")
    >>> is_log_concave(Integrand.of(model.joint))
    True
    """
    unknowns = integrand.unknowns
    if any(space.is_summed for space in integrand.spaces):
        return False
    if not all(is_inequality(r) and is_linear(r.lhs - r.rhs, unknowns) for r in integrand.support):
        return False
    facts = Facts(map(unindexed, integrand.given))
    density = integrand.log_density.replace(Sum, lambda term, *_: term)
    return _Rules(unknowns, facts).bends(unindexed(density), -1)


class _Rules:
    def __init__(self, unknowns: Sequence[Symbol], facts: Facts) -> None:
        self._unknowns, self._facts = unknowns, facts

    def _is_line(self, expr: Expr) -> bool:
        return is_linear(expr, self._unknowns)

    def bends(self, expr: Expr, side: int) -> bool:
        """Whether the expression is convex (``side`` 1) or concave (-1)."""
        if self._is_line(expr):
            return True
        if expr.is_Add or isinstance(expr, Max if side > 0 else Min):
            return all(self.bends(arg, side) for arg in expr.args)
        if expr.is_Mul:
            scale, rest = expr.as_independent(*self._unknowns, as_Add=False)
            sign = 1 if self._facts.nonnegative(scale) else -1 if self._facts.nonnegative(-scale) else 0
            return scale != 1 and sign != 0 and self.bends(rest, side * sign)
        if isinstance(expr, log):
            return self._log_bends(expr.args[0], side)
        if isinstance(expr, exp):
            return side > 0 and self.bends(expr.exp, 1)
        if expr.is_Pow:
            return self._power_bends(expr.base, expr.exp, side)
        return isinstance(expr, Abs | loggamma | cosh) and side > 0 and self._is_line(expr.args[0])

    def _power_bends(self, base: Expr, power: Expr, side: int) -> bool:
        if power.has(*self._unknowns):
            return side > 0 and not base.has(*self._unknowns) and self._is_line(power)
        inner = base.args[0] if isinstance(base, Abs) else base
        if not self._is_line(inner):
            return False
        if side < 0:
            return inner is base and self._facts.nonnegative(power) and self._facts.nonnegative(1 - power)
        rising = self._facts.nonnegative(power - 1) and bool(power.is_even or base.is_nonnegative)
        return rising or bool(inner.is_positive and power.is_negative)

    def _log_bends(self, argument: Expr, side: int) -> bool:
        if not argument.has(*self._unknowns):
            return True
        if isinstance(argument, exp):
            return self.bends(argument.exp, side)
        if argument.is_Add and (joined := together(argument)).is_Mul:
            argument = joined
        if argument.is_Mul:
            factors = Mul.make_args(argument)
            return sum(not f.is_nonnegative for f in factors) <= 1 and all(
                self._log_bends(f, side) for f in factors
            )
        if argument.is_Pow and argument.exp.is_number and argument.base.is_nonnegative:
            return self._log_bends(argument.base, side if argument.exp > 0 else -side)
        if side > 0:
            if isinstance(argument, cosh):
                return self._is_line(argument.args[0])
            return argument.is_Add and all(
                term.is_nonnegative and self._log_bends(term, 1) for term in Add.make_args(argument)
            )
        # Each of these links is symmetric, so one minus it is of its own kind.
        links = (part for part in (argument, 1 - argument) if isinstance(part, _LOG_CONCAVE))
        if any(self._is_line(link.args[0]) for link in links):
            return True
        hazard = -(1 - argument).exp if isinstance(1 - argument, exp) else None
        return (isinstance(hazard, exp) and self._is_line(hazard.exp)) or self.bends(argument, -1)
