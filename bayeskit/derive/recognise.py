"""Recognise a measure by its structure: as a family, perhaps truncated, transformed or mixed."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from sympy import (
    Add,
    And,
    Dummy,
    Expr,
    Function,
    Lambda,
    Max,
    Min,
    Mul,
    Or,
    S,
    StrictGreaterThan,
    StrictLessThan,
    Sum,
    expand,
    log,
    oo,
)
from sympy.logic.boolalg import Boolean

from bayeskit.derive.kernel import Kernel, kernel_of
from bayeskit.derive.matching import X, members
from bayeskit.derive.pieces import Piece, first_switch, smooth_pieces
from bayeskit.derive.substitutions import Substitution, substitutions
from bayeskit.derive.transformed import Transformed
from bayeskit.errors import ModelError
from bayeskit.families import Bernoulli, Exponential, Finite, Mixture, PointMass, Truncated, families
from bayeskit.families.law import Family, Scalar
from bayeskit.families.logs import log_of
from bayeskit.families.typed import Typed
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import logistic, logit
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.tidy import exponential, size, tidy

_MOST_TERMS = 6
_MOST_COMPONENTS = 16
_LARGEST_OPENED = 16  # nodes
_DEEPEST = 2  # substitutions in a row


class Component(NamedTuple):
    """``exp(log_scale)`` times a law, kept between two limits."""

    law: Scalar
    log_scale: Expr
    lower: Expr
    upper: Expr
    conditions: tuple[Boolean, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether nothing is cut off."""
        return (self.lower, self.upper) == (self.law.lower, self.law.upper)

    @property
    def kept(self) -> Expr | None:
        """The law's mass between the limits."""
        return S.One if self.is_whole else self.law.mass_between(self.lower, self.upper)


class Match(NamedTuple):
    """A measure is ``exp(log_total)`` times the law, wherever the conditions hold."""

    law: Scalar
    log_total: Expr
    conditions: tuple[Boolean, ...]

    @property
    def is_cut(self) -> bool:
        """Whether the law is truncated, so that the measure may be proper beyond the conditions."""
        laws = self.law.laws if isinstance(self.law, Mixture) else (self.law,)
        return any(isinstance(law, Truncated) for law in laws)


def named(law: Scalar, given: tuple[Boolean, ...]) -> Scalar:
    """The family that a typed law belongs to wherever the conditions hold, or else the law itself."""
    if not isinstance(law, Typed):
        return law
    match = normalise(law.measure(Dummy(integer=True) if law.lattice else Dummy(real=True)), given)
    return law if match is None or match.conditions else match.law


@lru_cache(maxsize=256)
def normalise(measure: Measure, given: tuple[Boolean, ...] = (), prefer: type | None = None) -> Match | None:
    """The law that a measure is proportional to, and its total.

    Parameters
    ----------
    given
        Conditions on the symbols. Those of the result are only the further ones.
    prefer
        The family to name where several fit, as Gamma(1, rate) and the exponential do.

    Examples
    --------
    >>> from sympy import Symbol
    >>> p = Symbol("p", real=True)
    >>> normalise(Measure(p, 2 * log(p) + log(1 - p), S(0), S(1))).law
    Beta(3, 2)
    """
    facts = Facts(given)
    parts = components(measure, facts, prefer)
    if not parts:
        return None
    try:
        laws = [part.law if part.is_whole else _truncated(part) for part in parts]
        log_totals = [part.log_scale + log_of(tidy(part.kept)) for part in parts]
        law, log_total = (laws[0], log_totals[0]) if len(laws) == 1 else _mixed(laws, log_totals)
    except ModelError:
        return None
    conditions = [c for part in parts for c in part.conditions]
    conditions += [facts.decide(part.lower < part.upper) for part in parts if part.law.continuous]
    kept = tuple(c for c in dict.fromkeys(conditions) if c is not S.true)
    # Between two kinks in either order, one piece needs the opposite of what another does.
    gaps = [c.gts - c.lts for c in map(_without_extremes, kept) if getattr(c, "rel_op", "") in ("<", ">")]
    return None if any(a + b == 0 for a, b in combinations(gaps, 2)) else Match(law, log_total, kept)


def _without_extremes(condition: Boolean) -> Boolean:
    """``y < 0`` for ``Min(0, y) < 0``."""
    if isinstance(condition, StrictLessThan):
        for side, kind in ((condition.lhs, Min), (condition.rhs, Max)):
            if isinstance(side, kind):
                return Or(*(condition.xreplace({side: each}) for each in side.args))
    return condition


def _truncated(part: Component) -> Scalar:
    return Truncated(part.law, part.lower, part.upper)


def _mixed(laws: Sequence[Scalar], log_totals: Sequence[Expr]) -> tuple[Scalar, Expr]:
    shared, rests = common_part(log_totals)
    weights = [exponential(rest) for rest in rests]
    factor = Mul(*set.intersection(*(set(Mul.make_args(each)) for each in weights)))
    if factor.is_positive:
        shared, weights = shared + log_of(factor), [weight / factor for weight in weights]
    total = Add(*weights)
    weights = [weight / total for weight in weights] if total.is_Rational else weights
    if all(isinstance(law, PointMass) for law in laws):
        return Finite([law.lower for law in laws], weights), shared + log(total)
    return Mixture(weights, laws), shared + log(total)


def common_part(sums: Sequence[Expr]) -> tuple[Expr, list[Expr]]:
    """The terms that all the sums share, and the rest of each, with squares opened or completed."""

    def split(sums: Sequence[Expr]) -> tuple[Expr, list[Expr]]:
        shared = Add(*set.intersection(*(set(Add.make_args(each)) for each in sums)))
        return shared, [each - shared for each in sums]

    def completed(total: Expr) -> Expr:
        rational = Add(*(term for term in Add.make_args(total) if not term.atoms(Function)))
        return total - rational + tidy(rational)

    def opened(total: Expr) -> Expr:
        is_short = {t: not t.atoms(Function) and size(t) <= 2 * _LARGEST_OPENED for t in Add.make_args(total)}
        return Add(*(expand(term) if short and is_modest(term) else term for term, short in is_short.items()))

    squares = list(map(completed, sums))
    ways = [split(each) for each in (sums, list(map(opened, sums)), squares, list(map(opened, squares)))]
    return min(ways, key=lambda way: sum(map(size, way[1])))


def components(measure: Measure, facts: Facts, prefer: type | None = None) -> list[Component] | None:
    """The measure as a sum of scaled laws. None unless every part is recognised."""
    masses = [(at, facts.refine(log_mass)) for at, log_mass in measure.atoms]
    atoms = [Component(PointMass(at), mass, at, at) for at, mass in masses if mass is not S.NegativeInfinity]
    if not measure.has_density:
        return atoms
    log_density = measure.log_density.xreplace({measure.variable: X})
    if any(total.has(X) for total in log_density.atoms(Sum)):
        return None
    whole = Piece(facts.refine(log_density), facts.refine(measure.lower), facts.refine(measure.upper))
    spread = _Search(measure.lattice, facts, prefer).split(whole)
    return None if spread is None else atoms + spread


class _Search(NamedTuple):
    """The search for the laws that make up a density in ``X``."""

    lattice: bool
    facts: Facts
    prefer: type | None

    def split(self, piece: Piece) -> list[Component] | None:
        """One law if possible; or else the terms of a mixture; or else the pieces between kinks."""
        if S.NegativeInfinity in Add.make_args(piece.formula):
            return []
        terms = self._mixture_terms(piece)
        # A short sum such as 1 + x is more likely a factor of one kernel than a mixture of two.
        short = terms is None or size(piece.formula - terms[0].formula) <= _LARGEST_OPENED
        if short and (single := self.single(piece, _DEEPEST)) is not None:
            return None if self._is_negative(piece) else [single]
        if terms is None and first_switch(piece.formula, X) is not None:
            terms = smooth_pieces(piece, X, self.lattice, self.facts)
        found = None if terms is None else self._split_each(terms)
        few = (
            self.lattice
            and (piece.upper - piece.lower).is_Integer
            and piece.upper - piece.lower < _MOST_COMPONENTS
        )
        return self._listed(piece) if found is None and few else found

    def _split_each(self, pieces: list[Piece]) -> list[Component] | None:
        found: list[Component] = []
        for piece in pieces:
            if len(found) > _MOST_COMPONENTS or (parts := self.split(piece)) is None:
                return None
            found += parts
        return found

    def _listed(self, piece: Piece) -> list[Component] | None:
        """A short run of integers, one by one."""
        points = [piece.lower + k for k in range(piece.upper - piece.lower + 1)]
        masses = [self.facts.refine(piece.formula.xreplace({X: at})) for at in points]
        if any(mass.has(S.ComplexInfinity, S.NaN) for mass in masses):
            return None
        if points == [0, 1] and not Add(*masses).has(S.NegativeInfinity):
            shared, rests = common_part(masses)
            ways = ((masses[0], [S.Zero, masses[1] - masses[0]]), (shared, rests))
            coins = (_coin(scale, *(tidy(exponential(each)) for each in logs)) for scale, logs in ways)
            return [min(coins, key=lambda coin: size(coin.law.mean()))]
        return [
            Component(PointMass(at), mass, at, at)
            for at, mass in zip(points, masses, strict=True)
            if mass is not S.NegativeInfinity
        ]

    def _is_negative(self, piece: Piece) -> bool:
        """Whether a factor of the density is negative, which its kernel no longer shows."""
        facts = self.facts.given(*piece.inside(X, self.lattice))
        return any(facts.positive(-each.args[0]) for each in piece.formula.atoms(log) if each.has(X))

    def _mixture_terms(self, piece: Piece) -> list[Piece] | None:
        facts = self.facts.given(*piece.inside(X, self.lattice))
        for term in Add.make_args(piece.formula):
            if isinstance(term, log) and term.has(X):
                scale, total = term.args[0].as_independent(X, as_Add=False)
                if total.is_Add and all(facts.nonnegative(scale * each) for each in total.args):
                    logs = (log_of(scale * each, facts.nonnegative) for each in total.args)
                    return [piece._replace(formula=piece.formula - term + each) for each in logs]
        return None

    def single(self, piece: Piece, depth: int) -> Component | None:
        """The one law with this kernel, after at most ``depth`` changes of variable."""
        if piece.formula.has(S.NegativeInfinity):
            return None
        kernel, constant = kernel_of(piece.formula, X)
        if len(kernel) > _MOST_TERMS:
            return None
        best = None
        for candidate in self._candidates(kernel, constant, piece):
            if candidate.is_whole and not candidate.conditions:
                return candidate
            best = min(best or candidate, candidate, key=_awkwardness)
        if best is not None or depth == 0:
            return best
        for change in substitutions(kernel, piece.lower, piece.upper, self.lattice, self.facts):
            inner = self.single(_substituted(piece, change), depth - 1)
            if inner is not None and (found := _carried_back(inner, change, piece)) is not None:
                return found
        return None

    def _candidates(self, kernel: Kernel, constant: Expr, piece: Piece) -> Iterator[Component]:
        for family in sorted(families(), key=lambda family: family is not self.prefer):
            if family.lattice != self.lattice:
                continue
            for law, own_constant in members(family, kernel, piece.lower, piece.upper):
                conditions = self._open_conditions(law)
                if S.false in conditions or not self._covers(law, piece):
                    continue
                log_scale = self.facts.given(*conditions).refine(constant - own_constant)
                found = Component(law, log_scale, piece.lower, piece.upper, conditions)
                if found.kept is not None:
                    yield found

    def _open_conditions(self, law: Family) -> tuple[Boolean, ...]:
        decided = (self.facts.decide(self._without_pole(condition.holds)) for condition in law.conditions())
        return tuple(part for each in decided for part in And.make_args(each) if part is not S.true)

    def _without_pole(self, condition: Boolean) -> Boolean:
        """``1/u > 0`` as ``u > 0``: an infinite parameter is not a positive one."""
        if isinstance(condition, StrictGreaterThan) and condition.rhs == 0:
            top, bottom = condition.lhs.as_numer_denom()
            if not bottom.is_number and (side := self.facts.sign(top)):
                return side * bottom > 0
        return condition

    def _covers(self, law: Family, piece: Piece) -> bool:
        ends = ((law.lower, piece.lower), (piece.upper, law.upper))
        return all(
            low == high or low is -oo or high is oo or self.facts.nonnegative(high - low)
            for low, high in ends
        )


def _awkwardness(part: Component) -> tuple[bool, int, bool]:
    """What counts against a law: a cut, conditions, and a cut that takes incomplete gamma functions."""
    return not part.is_whole, len(part.conditions), part.kept != 1 and not isinstance(part.law, Exponential)


def _coin(log_scale: Expr, tails: Expr, heads: Expr) -> Component:
    law = Bernoulli(tidy(heads / (tails + heads)))
    return Component(law, log_scale + log(tails + heads), S.Zero, S.One)


def _substituted(piece: Piece, change: Substitution) -> Piece:
    u = Dummy(positive=True)
    forward = change.forward.xreplace({X: u})
    log_density = piece.formula.xreplace({X: forward}) + log(change.direction * forward.diff(u).together())
    return Piece(log_density.xreplace({u: X}), *map(tidy, change.image(piece.lower, piece.upper)))


def _carried_back(inner: Component, change: Substitution, piece: Piece) -> Component | None:
    law, forward, backward, direction = inner.law, change.forward, change.backward, change.direction
    lower, upper = law.lower, law.upper
    if not Facts().nonnegative(lower) or (change.top != S.Infinity and upper != change.top):
        return None
    start, end = change.preimage(lower), change.preimage(upper)
    if isinstance(law, Transformed):
        forward, backward = forward.xreplace({X: law.forward(X)}), law.backward(backward)
        start, end = (start, end)[:: int(law.direction)]
        direction, law = direction * law.direction, law.law
    forward, backward = tidy(forward), tidy(backward)
    if forward == log(X / (1 - X)):
        forward, backward = logit(X), logistic(X)
    law = Transformed(law, Lambda(X, forward), Lambda(X, backward), start, end, direction)
    limits = law.support if inner.is_whole else (piece.lower, piece.upper)
    return Component(law, inner.log_scale, *limits, inner.conditions)
