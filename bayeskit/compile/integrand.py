"""A measure's log-density as a graph in ``base + offset``, with the places where it is not smooth.

The base is a double near the points at hand, and the offset carries the digits that it cannot.
"""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from sympy import Abs, Add, Basic, Dummy, Expr, Piecewise, S, Symbol, exp, expand_mul, log, preorder_traversal

from bayeskit.compile.centring import change_from
from bayeskit.compile.fused import softplus, xlogx
from bayeskit.compile.graph import ZERO, Node, apply, leaf
from bayeskit.compile.logarithms import name
from bayeskit.compile.lower import RELATIONS, Lowering, as_affine, root_of
from bayeskit.compile.terms import Terms, has_pole, linear_factors, logs_apart
from bayeskit.symbolic.functions import logistic, logit
from bayeskit.symbolic.measure import Measure

# No name in a model has a space.
BASE, OFFSET, REFERENCE = leaf("the base"), leaf("the offset"), leaf("the reference")
LOCAL = frozenset(("the base", "the offset"))


def centred(node: Node, reference: Node = REFERENCE) -> Node:
    """A node's change from its value at the reference point."""
    return change_from(node, {BASE: reference, OFFSET: ZERO})


class ShiftedLowering(Lowering):
    """Lowers a function of x so that x - c is exact wherever the base is close to c."""

    def __init__(self, x: Symbol, distances: dict[Symbol, Expr] | None = None) -> None:
        super().__init__()
        self._x, self._distances = x, distances or {}

    def translate(self, expr: Basic) -> Node:
        if expr in self._distances:
            return apply("nonnegative", self(self._distances[expr]))
        if expr == self._x:
            return apply("nonnegative", BASE + OFFSET) if expr.is_nonnegative else BASE + OFFSET
        if name(expr) == "log_normal_mass" and not self.is_fixed(expr):
            a, b = expr.args
            if self.is_fixed(half := expand_mul((b - a) / 2)):
                return apply("log_window", self(half), self(a + half))
        line = as_affine(expr, self._x) if expr.is_Add and expr.has(self._x) else None
        if line is None or line[0].has(*self._distances) or line[1].has(*self._distances):
            return super().translate(expr)
        slope, intercept = line
        if slope.is_nonzero:
            node = self(slope) * (BASE - apply("placed", self(root_of(slope, intercept))) + OFFSET)
        else:
            node = self(slope) * BASE + self(intercept) + self(slope) * OFFSET
        return apply("nonnegative", node) if expr.is_nonnegative else node

    def relation(self, relation: Basic) -> Node:
        difference = relation.lhs - relation.rhs
        if difference.has(self._x) and as_affine(difference, self._x):
            return RELATIONS[relation.rel_op](self(difference), ZERO)
        return super().relation(relation)

    def log(self, logarithm: Expr) -> Node:
        argument = logarithm.args[0]
        if argument.has(self._x) and as_affine(argument, self._x) and not argument.is_positive:
            return apply("log", self(argument))
        return super().log(logarithm)

    def is_fixed(self, factor: Expr) -> bool:
        return not factor.has(self._x, *self._distances)

    def variability(self, node: Node) -> int:
        return bool(node.series) + 2 * (not LOCAL.isdisjoint(node.inputs))


class Coordinate(NamedTuple):
    """A map from the whole line onto the support: x = origin + scale*y(t).

    Attributes
    ----------
    kind
        0 for y = t, 1 for y = exp(t) and 2 for y = logistic(t).
    log_density, log_jacobian
        Those of x, in the variable t, less `constant`.
    """

    kind: int
    origin: Expr
    scale: Expr
    t: Symbol
    log_density: Expr
    log_jacobian: Expr
    constant: Expr

    @property
    def is_plain(self) -> bool:
        """Whether x is y itself."""
        return bool(self.origin == 0 and self.scale == 1)


class Integrand:
    """The density part of a measure, rewritten for the kernels."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        lower, upper, given = measure.lower, measure.upper, measure.variable
        sign = {"nonnegative" if measure.lattice else "positive": True}
        is_positive = lower.is_extended_nonnegative or given.is_nonnegative
        self.x = Dummy("the unknown", **sign) if is_positive else Dummy("the unknown", real=True)
        # The distances from the ends have a known sign, so their logs come apart.
        self.above = self.x if lower == 0 else Dummy("above", **sign)
        self.below = Dummy("below", **sign)
        self._distances = {self.above: self.x - lower, self.below: upper - self.x}
        self._distances = {
            d: line for d, line in self._distances.items() if d != self.x and not line.is_infinite
        }
        self.unknowns = (self.x, *self._distances)
        self.lowered = ShiftedLowering(self.x, self._distances)
        unbounded = self.x if is_positive and upper == S.Infinity else None
        self.terms = Terms(self._rewritten(measure.log_density), self.unknowns, unbounded)

    @cached_property
    def log_density(self) -> Node:
        """The log-density, less ``terms.constant``."""
        return self.lowered(self.terms.varying)

    def weight(self, log_weight: Expr) -> Expr:
        """A further log-factor, rewritten as the density was."""
        return logs_apart(self._rewritten(log_weight), self.unknowns)

    def weighted(self, weight: Expr) -> Expr:
        """The log-density plus a rewritten weight, with the terms that cancel between them taken out."""
        if weight in (S.Zero, S.NegativeInfinity):
            return self.terms.varying if weight == 0 else weight
        if isinstance(weight, Piecewise):
            return Piecewise(*((self.weighted(value), holds) for value, holds in weight.args), evaluate=False)
        terms = Terms(self.terms.varying + weight, self.unknowns)
        return Add(terms.varying, terms.constant, evaluate=False)

    def in_x(self, expr: Expr) -> Expr:
        """A rewritten expression in the symbol x alone."""
        return expr.xreplace(self._distances)

    def breaks(self, expr: Expr) -> tuple[list[Expr], list[Expr]]:
        """Where a rewritten expression may be singular, and where it may have a kink or a jump."""
        poles: list[Expr] = []
        kinks: list[Expr] = []
        for part in preorder_traversal(expr):
            if has_pole(part):
                inner = part.args[0]
                poles.append(inner.args[0] if isinstance(inner, Abs) else inner)
            elif name(part) in ("Abs", "sign", "Heaviside"):
                kinks.append(part.args[0])
            elif part.is_Relational or name(part) in ("Min", "Max"):
                kinks.extend(a - b for a, b in combinations(part.args, 2))
        return self._roots([pole for pole in poles if not pole.is_positive]), self._roots(kinks)

    def coordinate(self) -> Coordinate:
        """The density on the whole line."""
        lower, upper, t = self.measure.lower, self.measure.upper, Dummy("the coordinate", real=True)
        origin, scale, jacobian = S.Zero, S.One, S.Zero
        if lower.is_infinite and upper.is_infinite:
            kind, values = 0, {self.x: t}
        elif lower.is_infinite or upper.is_infinite:
            origin, scale, distance = (
                (lower, S.One, self.above) if upper.is_infinite else (upper, -S.One, self.below)
            )
            kind, jacobian, values = 1, t, {self.x: origin + scale * exp(t), distance: exp(t)}
        else:
            width = S.One if upper - lower == 1 else Dummy("width", positive=True)
            values = {self.x: lower + width * logistic(t), self.above: width * logistic(t)}
            values[self.below] = width * logistic(-t)
            kind, origin, scale, jacobian = 2, lower, upper - lower, log(width) - softplus(t) - softplus(-t)
        density = self.terms.varying.replace(xlogx, lambda u: u * log(u)).xreplace(values)
        terms = Terms(density, (t,))
        parts = (terms.varying, jacobian, terms.constant + self.terms.constant)
        widths = {width: scale} if kind == 2 and width != 1 else {}
        return Coordinate(kind, origin, scale, t, *(part.xreplace(widths) for part in parts))

    def _rewritten(self, expr: Expr) -> Expr:
        expr = expr.xreplace({self.measure.variable: self.x}).replace(logit, lambda p: log(p) - log(1 - p))
        return self._from_the_ends(linear_factors(expr, self.x))

    def _from_the_ends(self, expr: Expr) -> Expr:
        if not expr.has(self.x) or expr.is_Atom or expr.is_Relational or name(expr) in ("And", "Or", "Not"):
            return expr
        if expr.is_Add and (line := as_affine(expr, self.x)):
            for distance, own in self._distances.items():
                side, start = as_affine(own, self.x) or (S.One, S.Zero)
                if root_of(*line) == root_of(side, start):
                    return line[0] * side * distance
            return expr
        args = [self._from_the_ends(arg) for arg in expr.args]
        return expr if args == list(expr.args) else expr.func(*args)

    def _roots(self, exprs: list[Expr]) -> list[Expr]:
        lines = (
            as_affine(self.in_x(expr), self.x) for expr in dict.fromkeys(exprs) if isinstance(expr, Expr)
        )
        roots = dict.fromkeys(root_of(*line) for line in lines if line and line[0] != 0)
        return [root for root in roots if root.is_finite is not False]
