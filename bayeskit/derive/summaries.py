"""The summaries of one law: closed forms where structure allows, and otherwise equations or integrals."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

from sympy import (
    Add,
    And,
    Basic,
    Dummy,
    Eq,
    Expr,
    Max,
    Min,
    Or,
    Piecewise,
    S,
    Symbol,
    exp,
    factorial,
    floor,
    log,
    piecewise_fold,
    sign,
)
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found, expectation
from bayeskit.derive.integration import open_parts, written_integral
from bayeskit.derive.modes import mode_of, slope_of
from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.derive.recognise import Match, normalise
from bayeskit.errors import UndefinedError
from bayeskit.families import Finite, Mixture
from bayeskit.families.finite import indicator
from bayeskit.symbolic import steps
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import gamma_p, gamma_q
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.solving import coefficients
from bayeskit.symbolic.tidy import exponential, merged_powers, tidy

Kind = Literal["closed", "implicit", "integral"]

_NOT_FINITE = (S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity)


class Result(NamedTuple):
    """A formula and its further conditions. With a ``root``, it is an equation in that symbol."""

    expr: Basic
    conditions: tuple[Boolean, ...] = ()
    root: Symbol | None = None

    @property
    def kind(self) -> Kind:
        """Whether it is closed, an equation, or holds an integral."""
        if self.root is not None:
            return "implicit"
        return "integral" if open_parts(self.expr) or self.expr.has(steps.Form) else "closed"


@dataclass(frozen=True)
class Summaries:
    """Answers questions about the law that a measure is proportional to.

    Attributes
    ----------
    given
        The model's conditions.
    root
        A symbol that is free to be the unknown of an equation.
    prefer
        The family to name, where several fit.
    assumed
        Conditions on the symbols of a question, such as a level or the parameter of a loss.
    normalised
        Whether the measure is known to total one.
    """

    measure: Measure
    given: tuple[Boolean, ...]
    root: Symbol
    prefer: type | None = None
    assumed: tuple[Boolean, ...] = ()
    normalised: bool = False

    def assuming(self, *conditions: Boolean) -> Self:
        """The same, with more known of the symbols."""
        return replace(self, assumed=self.assumed + conditions) if conditions else self

    @cached_property
    def match(self) -> Match | None:
        """The law, if it is recognised."""
        return normalise(self.measure, self.given, self.prefer)

    @cached_property
    def facts(self) -> Facts:
        """All that is known wherever a formula from the law holds."""
        return Facts((*self.given, *self.assumed, *(self.match.conditions if self.match else ())))

    @cached_property
    def total(self) -> Expr:
        """The normaliser."""
        if self.normalised:
            return S.One
        return (
            tidy(exponential(self.match.log_total)) if self.match else written_integral(S.One, self.measure)
        )

    def closed(self, expr: Expr, conditions: tuple[Boolean, ...] = ()) -> Result:
        """A tidy result that rests on the recognised law."""
        conditions = (*(self.match.conditions if self.match else ()), *conditions)
        expr = _without_short_gammas(self.facts.given(*conditions).refine(expr))
        return Result(tidy(expr), tuple(dict.fromkeys(map(tidy, conditions))))

    @property
    def _conditions(self) -> tuple[Boolean, ...]:
        return self.closed(S.One).conditions

    def _share(self, part: Expr) -> Expr:
        """A part of the measure's total, as a share of it."""
        return merged_powers(part / self.total)

    def known(self, question: str, *arguments: Expr) -> Result | None:
        """The recognised law's own answer."""
        answer = getattr(self.match.law, question)(*arguments) if self.match else None
        if answer is None:
            return None
        if (result := self.closed(answer)).expr is S.NaN:
            lacking = "variance" if question == "var" else question
            raise UndefinedError(f"the law {self.match.law} has no {lacking}.")  # type: ignore[union-attr]
        return result

    def expect(self, function: Expr) -> Result:
        """The mean of a function of the variable."""
        if function == self.measure.variable and (known := self.known("mean")):
            return known
        found = expectation(function, self.measure, (*self.given, *self.assumed), self.prefer)
        if found is not None:
            return self.closed(*found)
        return Result(self._share(written_integral(function, self.measure)), self._conditions)

    def var(self) -> Result:
        """The variance."""
        law = self.match.law if self.match and not self.match.is_cut else None
        if isinstance(law, Mixture) and (apart := mixture_variance(law, self.facts)) is not None:
            return Result(apart, self._conditions)
        if len(self.measure.atoms) <= 2 and (known := self.known("var")):
            return known
        first, second = (self.expect(self.measure.variable**power) for power in (1, 2))
        return self.closed(second.expr - first.expr**2, first.conditions + second.conditions)

    def probability(self, event: Boolean) -> Result:
        """The probability of an event."""
        return self.expect(indicator(event))

    def cdf(self, at: Expr) -> Result:
        """The probability of a value no greater than ``at``."""
        if known := self.known("cdf_anywhere", at):
            return known
        measure, x = self.measure, self.measure.variable
        step = 1 if measure.lattice else 0
        upper = Max(Min(floor(at) if step else at, measure.upper), measure.lower - step)
        atoms = Add(*(indicator(value <= at) * exponential(mass) for value, mass in measure.atoms))
        taken = {symbol.name for symbol in (measure.log_density + at).atoms(Symbol)}
        u = Symbol(next(name for name in ("u", "s", "k", f"{x}_1") if name not in taken), **x.assumptions0)
        below = written_integral(
            S.One, Measure(u, measure.log_density.xreplace({x: u}), measure.lower, upper, measure.lattice)
        )
        return Result(self._share(self.facts.refine(atoms + below)), self._conditions)

    def pdf(self, at: Expr) -> Result:
        """The mass at an atom or an integer, the density elsewhere in the support, and zero outside."""
        measure = self.measure
        branches = [(self._normalised(mass), Eq(at, value)) for value, mass in measure.atoms]
        if measure.has_density:
            ends = (measure.lower <= at, at <= measure.upper, is_whole(at) if measure.lattice else S.true)
            inside = self.facts.decide(And(*ends))
            branches += [] if inside is S.false else [(self._density(at), inside)]
        return self.closed(Piecewise(*branches, (0, True)))

    def _density(self, at: Expr) -> Expr:
        x, match = self.measure.variable, self.match
        named = match if match and not isinstance(match.law, Mixture | Finite) else None
        log_density = named.law.log_pdf(x) if named else self.measure.log_density
        finish = exponential if named else self._normalised
        # In logs, a high power of a number stays short. At an end, a log may be infinite.
        there = substituted(log_density, x, at)
        return (
            finish(there)
            if at.is_number and not there.has(*_NOT_FINITE)
            else substituted(finish(log_density), x, at)
        )

    def _normalised(self, log_weight: Expr) -> Expr:
        return (
            exponential(log_weight - self.match.log_total)
            if self.match
            else exponential(log_weight) / self.total
        )

    def log_mass(self, at: Expr) -> Result:
        """The log of the mass of an atom."""
        log_total = self.match.log_total if self.match else log(self.total)
        return Result(dict(self.measure.atoms).get(at, S.NegativeInfinity) - log_total)

    def log_mgf(self, t: Expr) -> Result:
        """The log of the mean of ``exp(t x)``, where that is finite."""
        known = self.known("log_mgf", t)
        if known is None:
            mean = self.expect(S.Exp1 ** (t * self.measure.variable))
            return Result(log(mean.expr), mean.conditions)
        found = where_finite(known.expr)
        return self.closed(found.expr, found.conditions)

    def quantile(self, level: Expr) -> Result:
        """The smallest value whose cdf reaches the level."""
        known = self.known("median") if level == S.Half else self.known("quantile", level)
        if known is not None:
            return known
        reached = self.assuming(*self.within(self.root)).cdf(self.root)
        return Result(Eq(reached.expr, level, evaluate=False), reached.conditions, self.root)

    def mode(self) -> Result:
        """The highest point."""
        if self.match and self.match.is_cut and self.match.conditions and not self.measure.atoms:
            # A density that is cut off has a mode beyond the conditions of the family that it is cut from.
            anywhere = mode_of(self.measure, facts := Facts((*self.given, *self.assumed)))
            if anywhere is not None and isinstance(anywhere.expr, Piecewise) and not anywhere.conditions:
                return Result(tidy(facts.refine(anywhere.expr)))
        found = mode_of(self.measure, self.facts)
        known = None if self.measure.atoms or (found and not found.conditions) else self.known("mode")
        if found is not None and known is None:
            return self.closed(*found) if len(self.measure.atoms) <= 2 else Result(*found)
        return known or level_point(self.measure, self.root)

    def within(self, at: Expr) -> tuple[Boolean, ...]:
        """The conditions that put a point inside the support, if the law is continuous."""
        continuous = not self.measure.atoms and not self.measure.lattice
        return (at > self.measure.lower, at < self.measure.upper) if continuous else ()


def _without_short_gammas(expr: Expr) -> Expr:
    """``gamma_q(2, x)`` is ``(1 + x) exp(-x)``."""

    def spelled(part: Expr) -> Expr:
        order, x = part.args
        tail = exp(-x) * Add(*(x**k / factorial(k) for k in range(order)))
        return tail if part.func is gamma_q else 1 - tail

    return expr.replace(lambda part: part.func in (gamma_p, gamma_q) and part.args[0] in (2, 3, 4), spelled)


def mixture_variance(law: Mixture, facts: Facts) -> Expr | None:
    """The variance within the parts plus that between them, if it is closed and finite."""
    var, total, share = law.var(), Add(*law.weights), Dummy(positive=True)
    if var is None or (var := facts.refine(var)).has(*_NOT_FINITE):
        return None
    terms = coefficients(var if total.is_number else var.xreplace({total: 1 / share}), share)
    return Add(*(Add(*map(tidy, Add.make_args(c))) * part for part, c in terms.items())).xreplace(
        {share: 1 / total}
    )


def level_point(measure: Measure, root: Symbol) -> Result:
    """The equation that an interior mode solves. For a discrete law there is only the notation."""
    x = measure.variable
    slope = slope_of(measure.log_density, x)
    if measure.is_summed or not slope.has(x) or _jumps(measure):
        height = exponential(measure.log_density) if not measure.atoms else steps.probability(x)
        return Result(Eq(root, steps.extremum("argmax", height, x), evaluate=False), root=root)
    return Result(Eq(tidy(slope).xreplace({x: root}), 0, evaluate=False), root=root)


def _jumps(measure: Measure) -> bool:
    """Whether the density is known to jump, so that it can peak where it has a slope."""
    x, whole = measure.variable, Piece(measure.log_density, measure.lower, measure.upper)
    pieces = smooth_pieces(whole, x, False, Facts()) if whole.formula.has(Piecewise, sign) else None
    sides = ((a.formula - b.formula).xreplace({x: a.upper}) for a, b in pairwise(pieces or ()))
    return any(gap.is_nonzero or gap.has(*_NOT_FINITE) for gap in sides)


def substituted(expr: Expr, x: Symbol, value: Expr) -> Expr:
    """The expression at a value of ``x``, leaving alone any integral over ``x``."""
    return expr.xreplace({part: part for part in open_parts(expr)} | {x: value})


def where_finite(expr: Expr) -> Found:
    """Trade the infinite branches of a formula for a condition."""
    if not expr.has(*_NOT_FINITE):
        return Found(expr)
    if (folded := piecewise_fold(expr)) in _NOT_FINITE:
        raise UndefinedError("the expected loss is infinite for every decision.")
    if not isinstance(folded, Piecewise):
        return Found(expr)
    earlier, kept = S.false, []
    for value, condition in folded.args:
        kept += [] if value.has(*_NOT_FINITE) else [(value, And(condition, ~earlier))]
        earlier = Or(earlier, condition)
    return Found(Piecewise(*kept[:-1], (kept[-1][0], True)), tuple(And.make_args(Or(*(c for _, c in kept)))))
