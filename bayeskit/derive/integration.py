"""The last resorts: SymPy's own integrator under a time limit, and the integral itself."""

from dataclasses import replace
from functools import lru_cache

from sympy import (
    Add,
    Basic,
    Dummy,
    Expr,
    Function,
    Indexed,
    Integral,
    Mul,
    Piecewise,
    Pow,
    S,
    Sum,
    Symbol,
    besseli,
    erf,
    erfc,
    exp,
    gammasimp,
    hyper,
    integrate,
    lowergamma,
    meijerg,
    powsimp,
    sqrt,
    summation,
    unpolarify,
    uppergamma,
)

from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import FUNCTIONS, Phi, Q, from_sympy, gamma, gamma_p, gamma_q, to_sympy
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.steps import applied
from bayeskit.symbolic.tidy import exponential, size, tidy
from bayeskit.symbolic.worker import attempt

_LARGEST_READABLE = 150  # nodes
# Two such factors make a gamma or a beta integral. Three make a hypergeometric one at best.
_MOST_TRANSCENDENTALS = 2
# The functions with which the integrator has a fair chance.
_ELEMENTARY = frozenset(("exp", "log", "sin", "cos", "Abs", "Piecewise", "gamma", "factorial", "binomial"))


def open_parts(expr: Basic) -> list[Integral | Sum]:
    """The integrals and series in an expression, shortest first. A sum over the observations is neither."""
    parts = (p for p in expr.atoms(Integral, Sum) if not any(x.has(*p.variables) for x in p.atoms(Indexed)))
    return sorted(parts, key=lambda part: (size(part), str(part)))


def is_nested(expr: Basic) -> bool:
    """Whether an integral or a series lies within another."""
    return any(len(part.limits) > 1 or open_parts(part.function) for part in open_parts(expr))


def written_integral(function: Expr, measure: Measure) -> Expr:
    """The integral of a function against a measure, left as an integral or a sum."""
    x = measure.variable
    # SymPy would lift the cases out of such a sum, as if one observation decided for all.
    cases = [
        total for total in measure.log_density.atoms(Sum) if any(p.has(x) for p in total.atoms(Piecewise))
    ]
    measure = replace(
        measure, log_density=measure.log_density.xreplace(dict.fromkeys(cases, applied("ell", x)))
    )
    atoms = Add(*(function.xreplace({x: at}) * exponential(mass) for at, mass in measure.atoms))
    if not measure.has_density:
        return atoms
    constant, integrand = powsimp(function * exponential(measure.log_density), combine="exp").as_independent(
        x, as_Add=False
    )
    if integrand == 1 and measure.lattice:
        return atoms + constant * (measure.upper - measure.lower + 1)
    return atoms + constant * (Sum if measure.lattice else Integral)(
        integrand, (x, measure.lower, measure.upper)
    )


def searched(expr: Expr, facts: Facts, seconds: float) -> Expr | None:
    """The expression with its integrals done by SymPy, if each comes out readable and in time.

    SymPy's answers are sometimes wrong, so the caller must check this one against numbers.
    """
    done = {}
    for part in open_parts(expr):
        calls = (type(each).__name__ for each in part.function.atoms(Function) if each.has(*part.variables))
        if len(part.limits) > 1 or part.function.has(Integral, Sum) or not _ELEMENTARY.issuperset(calls):
            return None
        if not all(
            is_modest(each) for each in part.function.atoms(Add) if each.is_polynomial(*part.variables)
        ):
            return None  # It would be multiplied out, and no readable answer could come of that.
        if len(_transcendentals(part.function, *part.variables)) > _MOST_TRANSCENDENTALS:
            return None
        found = _attempted(part, seconds)
        # These are never readable, and even their signs take long to find.
        if found is None or found.has(hyper, meijerg) or (found := _readable(facts.refine(found))) is None:
            return None
        done[part] = found
    return tidy(expr.xreplace(done))


def _transcendentals(expr: Basic, x: Symbol) -> set[Basic]:
    """The factors of one term that no polynomial absorbs. All exponentials count as one."""
    if isinstance(expr, Add | Piecewise):
        terms = expr.args if expr.is_Add else (value for value, _ in expr.args)
        return max((_transcendentals(term, x) for term in terms), key=len)
    if isinstance(expr, Mul):
        return set().union(*(_transcendentals(factor, x) for factor in expr.args))
    if not isinstance(expr, Pow | exp) or expr.is_rational_function(x):
        return set()
    base, power = expr.as_base_exp()
    if power.has(x):
        return {S.Exp1}
    if power.is_Integer and power > 0:
        return _transcendentals(base, x)
    # Any sum but a straight line, below the line or under a power, is as hard as two.
    return {base, -base} if base.is_Add and base.diff(x).has(x) else {base}


@lru_cache(maxsize=256)
def _attempted(part: Integral | Sum, seconds: float) -> Expr | None:
    """A normaliser that ran out of time for the mean is not tried again for the variance."""
    return attempt(_evaluated, part, seconds=seconds)


def _evaluated(part: Integral | Sum) -> Expr:
    ((x, lower, upper),) = part.limits
    own = Dummy(**({"integer": True} if isinstance(part, Sum) else {"real": True}))
    integrand = to_sympy(part.function.xreplace({x: own}))
    found = (summation if isinstance(part, Sum) else integrate)(integrand, (own, lower, upper))
    return gammasimp(unpolarify(found))


def in_own_functions(expr: Expr) -> Expr:
    """An answer of SymPy's with its incomplete gamma and error functions as a textbook writes them."""
    expr = expr.replace(lowergamma, lambda a, x: gamma(a) * gamma_p(a, x))
    expr = expr.replace(uppergamma, lambda a, x: gamma(a) * gamma_q(a, x))
    expr = expr.replace(erfc, lambda x: 2 * Q(sqrt(2) * x)).replace(erf, lambda x: 2 * Phi(sqrt(2) * x) - 1)
    return from_sympy(expr)


def _readable(expr: Expr) -> Expr | None:
    """The same in our own functions. None for anything that a textbook would not print."""
    expr = in_own_functions(expr)
    # SymPy writes Bessel's K as a difference of two I's, which cancel, and at a whole order to 0/0.
    strange = len(expr.atoms(besseli)) > 1 or any(
        type(f).__name__ not in FUNCTIONS for f in expr.atoms(Function)
    )
    if strange or expr.has(
        Integral, Sum, S.ImaginaryUnit, S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity
    ):
        return None
    expr = tidy(expr)
    return expr if size(expr) <= _LARGEST_READABLE else None
