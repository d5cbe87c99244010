"""A log-density as a sum of terms, each a coefficient times a function of the unknown.

Terms with the same function are merged exactly, before any of them is rounded.
"""

from sympy import Add, Basic, Expr, Indexed, Mul, Pow, S, Sum, Symbol, log

from bayeskit.compile.fused import log1p, softplus, xlogx
from bayeskit.compile.logarithms import by_stirling, log_of, name
from bayeskit.compile.lower import as_affine
from bayeskit.symbolic.polynomials import factored


def linear_factors(expr: Expr, x: Symbol) -> Expr:
    """The expression with such polynomials as 1 - x^2 factored under logs and powers, to show their roots."""

    def split(part: Basic) -> Basic:
        base = part.args[0]
        if not base.is_Add or base.is_positive or as_affine(base, x) or not base.is_polynomial(x):
            return part
        if any(power.exp.is_Integer and power.exp > 4 for power in base.atoms(Pow)):
            return part
        product = factored(base)
        if all(as_affine(each.as_base_exp()[0], x) for each in Mul.make_args(product)):
            return part.func(product, *part.args[1:], evaluate=False)
        return part

    return expr.replace(lambda part: has_pole(part) and part.args[0].has(x), split)


def has_pole(part: Basic) -> bool:
    """Whether a function may be singular where its first argument vanishes."""
    if part.is_Pow:
        return not (part.exp.is_Integer and part.exp > 0)
    return name(part) in ("log", "loggamma", "gamma", "stirling", "xlogx", "log_zeta")


def logs_apart(expr: Expr, unknowns: tuple[Symbol, ...]) -> Expr:
    """Every log of the unknown taken apart, and every loggamma of it written by Stirling's formula."""
    if not expr.has(*unknowns) or expr.is_Atom:
        return expr
    if name(expr) == "Sum":
        return Sum(logs_apart(expr.function, unknowns), *expr.limits)
    if name(expr) == "log" and (apart := log_of(expr.args[0])) != expr:
        return logs_apart(apart, unknowns)
    args = [logs_apart(arg, unknowns) for arg in expr.args]
    if name(expr) == "loggamma":
        return by_stirling(args[0])
    if name(expr) == "Piecewise":
        return expr.func(*args, evaluate=False)
    if args == list(expr.args):
        return expr
    return _without_opposite_softplus(Add(*args)) if expr.is_Add else expr.func(*args)


def _without_opposite_softplus(total: Expr) -> Expr:
    """softplus(u) - softplus(-u) is u."""
    weights = total.as_coefficients_dict()
    for term, weight in weights.items():
        if isinstance(term, softplus) and weights.get(other := softplus(-term.args[0])) == -weight:
            return total + weight * (term.args[0] - term + other)
    return total


class Terms:
    """Collects the terms of a log-density.

    Parameters
    ----------
    unknowns
        The symbols that stand for the unknown.
    unbounded
        The one among them, if any, that runs from zero to infinity.
    """

    def __init__(self, expr: Expr, unknowns: tuple[Symbol, ...], unbounded: Symbol | None = None) -> None:
        self._unknowns, self._unbounded = unknowns, unbounded
        self._coefficients: dict[tuple[Expr, Basic | None], list[Expr]] = {}
        self._collect(logs_apart(expr, unknowns), S.One, None)
        self._pair_off()

    @property
    def constant(self) -> Expr:
        """The terms that are free of the unknown."""
        return Add(*self._coefficients.get((S.One, None), ()))

    @property
    def varying(self) -> Expr:
        """The other terms."""
        terms = []
        for (function, limits), coefficients in self._coefficients.items():
            term = Add(*coefficients) * function
            if function != 1 and term != 0:
                terms.append(Sum(term, limits) if limits else term)
        return Add(*terms, evaluate=False)

    def _pair_off(self) -> None:
        """k t - k log(e^c + e^t) cancels where t is large, and so is written as -k softplus(c - t)."""
        for (function, limits), weights in list(self._coefficients.items()):
            t = next((x for x in self._unknowns if x in function.args), None)
            if limits or t is None or name(function) not in ("softplus", "logaddexp"):
                continue
            opposite = Add.make_args(-Add(*weights))
            linear = Add.make_args(Add(*self._coefficients.get((t, None), ())))
            shared = Add(*(k for k in linear if k in opposite and k.free_symbols))
            if not (c := Add(*function.args) - t).has(*self._unknowns):
                for each, weight in ((t, -shared), (function, shared), (softplus(c - t), -shared)):
                    self._add(each, weight, None)

    def _collect(self, expr: Expr, coefficient: Expr, limits: Basic | None) -> None:
        if expr.is_Add:
            free, expr = expr.as_independent(*self._unknowns, as_Add=True)
            self._add(S.One, coefficient * free, limits)
            for term in Add.make_args(expr):
                self._collect(term, coefficient, limits)
            return
        free, rest = expr.as_independent(*self._unknowns, as_Add=False)
        coefficient, factors = coefficient * free, Mul.make_args(rest)
        total = next((each for each in factors if isinstance(each, Sum)), None)
        spread = next((each for each in factors if each.is_Add), None)
        if total is not None and limits is None and len(total.limits) == 1:
            self._collect(total.function * (rest / total), coefficient, total.limits[0])
        elif spread is not None and (len(factors) == 1 or rest.has(log)):
            others = Mul(*(each for each in factors if each is not spread))
            for term in spread.args:
                self._collect(term * others, coefficient, limits)
        else:
            self._add_product(rest, coefficient, limits)

    def _add_product(self, function: Expr, coefficient: Expr, limits: Basic | None) -> None:
        """v log(a v + b) is split, so that its v log v can cancel, as in a ratio of gamma functions."""
        v = self._unbounded
        logarithm = function / v if v is not None and function.is_Mul else function
        line = (
            as_affine(logarithm.args[0], v)
            if name(logarithm) == "log" and logarithm is not function
            else None
        )
        if line is None or not line[0].is_positive:
            return self._add(function, coefficient, limits)
        self._add(xlogx(v), coefficient, limits)
        self._add(v, coefficient * log_of(line[0]), limits)
        if line[1] != 0:
            self._add(v * log1p(line[1] / line[0] / v), coefficient, limits)
        return None

    def _add(self, function: Expr, coefficient: Expr, limits: Basic | None) -> None:
        if coefficient == 0:
            return
        if limits is not None and not function.has(Indexed):
            coefficient = Sum(coefficient, limits) if coefficient.has(Indexed) else coefficient * limits[2]
            limits = None
        self._coefficients.setdefault((function, limits), []).append(coefficient)
