"""From SymPy to a graph, choosing on the way the forms that keep their digits."""

import math
from collections.abc import Callable
from functools import reduce

from sympy import Add, Basic, Expr, Indexed, Mul, S, Symbol

from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import ONE, Node, added, apply, constant, leaf, select, times
from bayeskit.compile.logarithms import (
    as_exponential,
    is_steep,
    log_of,
    name,
    normal_interval,
    without_complements,
)
from bayeskit.errors import ModelError


class NotCompilable(ModelError):
    """The kernels lack a function of the expression. The argument is the function's name."""

    def __str__(self) -> str:
        return f"quadrature cannot bound the function {self.args[0]}. Write it in other terms."


def _normal_cdf(u: Node) -> Node:
    return apply("erfc", u * -math.sqrt(0.5)) * 0.5


def _times(node: Node, factor: Node) -> Node:
    """A coefficient of zero cancels even an exponential that has overflowed."""
    return times(node, factor) if factor.op == "exp" else node * factor


def _log_normal_mass(a: Node, b: Node) -> Node:
    """log(Phi(b) - Phi(a)), from whichever is small at both ends: a tail, or the mass from the centre."""
    near, far = (apply("log_ndtr", select(a > 0, -x, y)) for x, y in ((a, b), (b, a)))
    central = apply("log", (apply("erf", b * math.sqrt(0.5)) - apply("erf", a * math.sqrt(0.5))) * 0.5)
    return select(select(a < 1, b > -1, 0), central, near + apply("log1mexp", near - far))


_DIRECT: dict[str, Callable[..., Node]] = {
    "Abs": abs,
    "sign": lambda u: select(u > 0, 1, select(u < 0, -1, 0)),
    "Heaviside": lambda u, at_zero=0.5: select(u > 0, 1, select(u < 0, 0, at_zero)),
    "floor": lambda u: apply("floor", u),
    "ceiling": lambda u: -apply("floor", -u),
    "Mod": lambda a, b: a - b * apply("floor", a / b),
    "Min": lambda *args: reduce(lambda a, b: apply("min", a, b), args),
    "Max": lambda *args: reduce(lambda a, b: apply("max", a, b), args),
    "Not": lambda holds: select(holds, 0, 1),
    "And": lambda *all_of: reduce(lambda a, b: select(a, b, 0), all_of),
    "Or": lambda *any_of: reduce(lambda a, b: select(a, 1, b), any_of),
    "ITE": select,
    "Phi": _normal_cdf,
    "Q": lambda u: _normal_cdf(-u),
    "Phiinv": lambda p: apply("ndtri", p),
    "Qinv": lambda q: -apply("ndtri", q),
    "logit": lambda p: apply("log", p) - apply("log1p", -p),
    "log_normal_mass": _log_normal_mass,
    "logaddexp": lambda a, b: apply("logaddexp", a, b),
    "cosh": lambda u: (apply("exp", u) + apply("exp", -u)) * 0.5,
    "coth": lambda u: 1 / apply("tanh", u),
    "cot": lambda u: 1 / apply("tan", u),
    "atanh": lambda u: (apply("log1p", u) - apply("log1p", -u)) * 0.5,
    "asinh": lambda u: apply("log", u + apply("sqrt", 1 + u * u)),
    "acosh": lambda u: apply("log", u + apply("sqrt", (u - 1) * (u + 1))),
    "zeta": lambda s, start=1: apply("zeta", s, start),
}
RELATIONS: dict[str, Callable[[Node, Node], Node]] = {
    "<": lambda a, b: a < b,
    ">": lambda a, b: a > b,
    "<=": lambda a, b: apply("less_equal", a, b),
    ">=": lambda a, b: apply("less_equal", b, a),
    "==": lambda a, b: apply("equal", a, b),
    "!=": lambda a, b: select(apply("equal", a, b), 0, 1),
}
_ONLY_AS_LOGS = ("gamma", "factorial", "binomial", "beta", "besseli")
_LOG_LIKE = ("log", "log1p", "softplus", "log_ndtr", "log1mexp", "log_normal_mass", "Piecewise")


def as_affine(expr: Expr, x: Symbol) -> tuple[Expr, Expr] | None:
    """``(a, b)`` if the expression is plainly ``a*x + b``."""
    if expr == x:
        return S.One, S.Zero
    if not expr.has(x):
        return S.Zero, expr
    if expr.is_Add:
        parts = [part for term in expr.args if (part := as_affine(term, x))]
        return (
            (Add(*(a for a, _ in parts)), Add(*(b for _, b in parts)))
            if len(parts) == len(expr.args)
            else None
        )
    if expr.is_Mul:
        factor, rest = expr.as_independent(x, as_Add=False)
        part = None if rest.is_Mul else as_affine(rest, x)
        return part and (factor * part[0], factor * part[1])
    return None


def root_of(slope: Expr, intercept: Expr) -> Expr:
    """Where ``slope*x + intercept`` vanishes."""
    return Add(*(-term / slope for term in Add.make_args(intercept)))


class Lowering:
    """Turns expressions into nodes. Symbols become inputs of the same name."""

    def __init__(self) -> None:
        self._done: dict[Basic, Node] = {}

    def __call__(self, expr: Basic) -> Node:
        if expr not in self._done:
            self._done[expr] = self.translate(expr)
        return self._done[expr]

    def translate(self, expr: Basic) -> Node:
        """The node of an expression that has not been met before."""
        if expr.is_Symbol and not expr.is_Indexed:
            return leaf(expr.name, nonnegative=bool(expr.is_nonnegative))
        if isinstance(expr, Indexed):
            return leaf(expr.base.name, series=True, nonnegative=bool(expr.is_nonnegative))
        if expr.is_Atom:
            if expr in (S.true, S.false):
                return constant(float(bool(expr)))
            return constant(float(expr) if expr.is_extended_real else math.nan)
        if expr.is_Relational:
            return self.relation(expr)
        special = {"Add": self._sum, "Mul": self._product, "Pow": self._power, "log": self.log}
        special |= {"Piecewise": self._piecewise, "Sum": self._total}
        if name(expr) in special:
            return special[name(expr)](expr)
        if name(expr) in _ONLY_AS_LOGS:
            return apply("exp", self(log_of(expr)))
        if name(expr) in _DIRECT:
            return _DIRECT[name(expr)](*map(self, expr.args))
        if name(expr) in FUNCTIONS:
            return apply(name(expr), *map(self, expr.args))
        raise NotCompilable(name(expr))

    def relation(self, relation: Basic) -> Node:
        """A comparison, as 0 or 1."""
        return RELATIONS[relation.rel_op](self(relation.lhs), self(relation.rhs))

    def log(self, logarithm: Expr) -> Node:
        """A logarithm, taken apart as far as it goes."""
        argument = logarithm.args[0]
        apart = log_of(argument)
        if name(apart) != "log" or apart.args[0] != argument:
            return self(apart)
        number, rest = argument.as_coeff_Add()
        if number > 0 and rest != 0:
            step = self(rest / number)
            near = apply("log1p", step) + math.log(number)
            if self(argument).op in ("add", "sub") or not self.is_fixed(argument):
                return near
            # The sum has a form of its own, which keeps the digits that its terms cancel.
            return select(step > -0.5, near, apply("log", self(argument)))
        return apply("log", self(argument))

    def is_fixed(self, factor: Expr) -> bool:
        """Whether a factor stays moderate, so that it cannot magnify a sum's absolute error without bound."""
        return True

    def _sum(self, total: Expr) -> Node:
        if (simpler := without_complements(total)) != total:
            return self(simpler)
        if interval := normal_interval(total):
            size, a, b = map(self, interval)
            side = select(a > 0, -1, 1)
            return size * side * (_normal_cdf(side * b) - _normal_cdf(side * a))
        number, rest = total.as_coeff_Add()
        size, function = rest.as_coeff_Mul()
        if size == -number and (exponent := as_exponential(function)) is not None:
            return self(size) * apply("expm1", self(exponent))
        if (
            size == -number
            and function.is_Pow
            and function.base.as_coeff_Add()[0] == 1
            and self.is_fixed(rest)
        ):
            # The base may be negative, where it has no log.
            step = self(function.base - 1)
            near = apply("expm1", self(function.exp) * apply("log1p", apply("max", step, -0.5)))
            return self(size) * select(step > -0.5, near, self(function) - 1)
        if size == -number and name(function) == "beta_i":
            return self(number) * apply("beta_ic", *map(self, function.args))
        # Terms that cancel exactly, like N - y, meet before the others join them.
        whole = [term for term in total.args if term.is_integer]
        return added(map(self, whole)) + added(self(term) for term in total.args if not term.is_integer)

    def _product(self, product: Expr) -> Node:
        number, product = product.as_coeff_Mul()
        if number < 0:
            return -self(-number * product)
        factors = [number, *Mul.make_args(product)]
        steep = [factor for factor in factors if is_steep(factor)]
        node = ONE
        if len(steep) > 1:
            node = apply("exp", self(Add(*map(log_of, steep))))
            factors = [factor for factor in factors if factor not in steep]
        below = [
            1 / factor for factor in factors if factor.is_Pow and factor.exp.is_Number and factor.exp < 0
        ]
        above = [
            factor for factor in factors if not (factor.is_Pow and factor.exp.is_Number and factor.exp < 0)
        ]
        node = self.quotient(
            [node, *(self(f) for f in above if name(f) not in _LOG_LIKE)], list(map(self, below))
        )
        return reduce(times, (self(factor) for factor in above if name(factor) in _LOG_LIKE), node)

    def quotient(self, above: list[Node], below: list[Node]) -> Node:
        """A product over a product. Factors that vary least go first, so that they can be hoisted."""
        node = ONE
        for level in sorted({self.variability(factor) for factor in above + below}):
            top, bottom = ([f for f in side if self.variability(f) == level] for side in (above, below))
            node = reduce(_times, top, node) / reduce(Node.__mul__, bottom, ONE)
        return node

    def variability(self, node: Node) -> int:
        """Zero for a node that has one value for each problem, and more for one that has more."""
        return bool(node.series)

    def _power(self, power: Expr) -> Node:
        base, exponent = power.args
        if is_steep(base):
            return apply("exp", self(log_of(power)))
        if not exponent.is_Number:
            near_one = base.is_Add and base.as_coeff_Add()[0] == 1 and not exponent.is_integer
            if near_one or not self.is_fixed(exponent):
                return apply("exp", self(log_of(power)))
            return apply("pow", self(base), self(exponent))
        if exponent < 0:
            return 1 / self(base**-exponent)
        node = self(base)
        if exponent == S.Half:
            return apply("sqrt", node)
        if exponent == 2:
            return node * node
        if exponent.is_odd:
            return node * self(base ** (exponent - 1))
        if exponent == 4:
            return apply("square", node * node)
        return apply("pow", abs(node) if exponent.is_even else node, self(exponent))

    def _piecewise(self, piecewise: Expr) -> Node:
        node = constant(math.nan)
        for value, condition in reversed(piecewise.args):
            node = select(self(condition), self(value), node)
        return node

    def _total(self, total: Expr) -> Node:
        (index, first, last), *others = total.limits
        observations = total.function.atoms(Indexed)
        bare = total.function.xreplace(dict.fromkeys(observations, Symbol("observation")))
        if others or first != 1 or bare.has(index) or any(x.indices != (index,) for x in observations):
            raise NotCompilable("Sum")
        return added(self._total_of_term(term, index, self(last)) for term in Add.make_args(total.function))

    def _total_of_term(self, term: Expr, index: Symbol, count: Node) -> Node:
        factor, rest = term.as_independent(index, as_Add=False)
        if name(rest) == "log":
            rest = log_of(rest.args[0])
        if rest.is_Add or (rest.is_Mul and not all(each.has(index) for each in rest.args)):
            return added(self._total_of_term(factor * each, index, count) for each in Add.make_args(rest))
        loose = name(rest) in ("log", "log1p", "softplus") and self.is_fixed(factor)
        return self(factor) * apply("loose_total" if loose else "total", self(rest), count)
