"""Integrate out exactly whichever unknowns can be, by recognising each one's conditional law."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, permutations
from typing import Any

from sympy import Add, Basic, Expr, Le, Lt, S, Symbol, count_ops, log, oo, pi
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found, expectation
from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.modes import mode_of
from bayeskit.derive.recognise import normalise
from bayeskit.derive.squares import completed
from bayeskit.derive.support import is_inequality, restricted
from bayeskit.families import Truncated
from bayeskit.families.logs import log_of
from bayeskit.notation.declaration import plain
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.tidy import tidy

_LARGEST = 250  # operations in the terms of one unknown, beyond which recognition is slow and seldom succeeds
_MOST_ORDERED = 3


@dataclass(frozen=True)
class Integrand:
    """A density of several unknowns, not normalised.

    Attributes
    ----------
    spaces
        Where each unknown lives, whatever the others are: its limits, and any atoms with their weights.
    support
        Relations that tie the unknowns to each other or to the data.
    given
        What is known of the other symbols.
    needs
        What must hold of those for the integrals already done to be finite.
    """

    spaces: tuple[Measure, ...]
    log_density: Expr
    support: tuple[Boolean, ...] = ()
    given: tuple[Boolean, ...] = ()
    needs: tuple[Boolean, ...] = ()

    @staticmethod
    @lru_cache(maxsize=256)
    def of(joint: Joint) -> "Integrand":
        """The joint, without its ``log_constant``."""
        spaces, terms, support = [], [joint.log_kernel], list(joint.support)
        for prior in joint.priors:
            x, lower, upper = prior.variable, prior.lower, prior.upper
            if lower.has(*joint.unknowns):
                support, lower = [*support, x >= lower], S.Zero if x.is_nonnegative else -oo
            if upper.has(*joint.unknowns):
                support, upper = [*support, x <= upper], S.Zero if x.is_nonpositive else oo
            # Atoms and a density have different weights, so such a prior stays with its space.
            own = prior.log_density if prior.atoms else S.Zero
            terms.append(S.Zero if prior.atoms else prior.log_density)
            spaces.append(replace(prior, log_density=own, lower=lower, upper=upper))
        return Integrand(tuple(spaces), Add(*terms), tuple(support), joint.facts.conditions)

    @property
    def unknowns(self) -> tuple[Symbol, ...]:
        """The symbols that are still to be integrated."""
        return tuple(space.variable for space in self.spaces)

    def space(self, unknown: Symbol) -> Measure:
        """The space of one unknown, cut by the relations that hold no other."""
        others = set(self.unknowns) - {unknown}
        own = [r for r in self.support if r.has(unknown) and not r.has(*others)]
        return restricted(self.spaces[self.unknowns.index(unknown)], own, Facts(self.given))

    def conditional(self, unknown: Symbol) -> tuple[Measure, Expr]:
        """The measure of one unknown given the others, and the terms that it leaves out."""
        rest, own = self.log_density.as_independent(unknown, as_Add=True)
        measure = weighted(self.spaces[self.unknowns.index(unknown)], own)
        return restricted(measure, (r for r in self.support if r.has(unknown)), Facts(self.given)), rest

    def around(self, unknowns: Collection[Symbol]) -> "Integrand":
        """The factor of these unknowns and of all that are tied to them. The rest is independent of it."""
        ties = [part.free_symbols for part in (*Add.make_args(self.log_density), *self.support)]
        ties += map(_symbols, self.spaces)
        group = set(unknowns)
        for _ in self.spaces:
            group = group.union(*(tie for tie in ties if tie & group)) & set(self.unknowns)
        return replace(
            self,
            spaces=tuple(space for space in self.spaces if space.variable in group),
            log_density=self.log_density.as_independent(*group, as_Add=True)[1] if group else S.Zero,
            support=tuple(relation for relation in self.support if relation.has(*group)),
        )

    def given_values_of(self, unknowns: Collection[Symbol]) -> "Integrand":
        """The density of the other unknowns, with these as known symbols."""
        known = [space for space in self.spaces if space.variable in unknowns]
        spaces = tuple(space for space in self.spaces if space not in known)
        return replace(self, spaces=spaces, given=(*self.given, *inside(known)))


@lru_cache(maxsize=256)
def blocks_of(integrand: Integrand) -> tuple[Integrand, ...]:
    """The independent factors."""
    return tuple(dict.fromkeys(integrand.around([x]) for x in integrand.unknowns))


def _almost_surely(condition: Boolean, given: tuple[Boolean, ...]) -> bool:
    """Whether a strict inequality can fail only by equality, as a sum of squares can be zero."""
    return is_inequality(condition) and Facts(given).nonnegative(condition.gts - condition.lts)


def _as_normal(measure: Measure) -> Any:
    """The completed square of a normal kernel on the whole line, or None."""
    is_line = (measure.lower, measure.upper) == (-oo, oo) and not measure.is_summed
    return completed(measure.log_density, measure.variable) if is_line else None


def _symbols(space: Measure) -> set[Basic]:
    return set().union(*(e.free_symbols for e in (space.variable, space.log_density, *sum(space.atoms, ()))))


def inside(spaces: Iterable[Measure]) -> list[Boolean]:
    """That each variable without atoms lies between its limits."""
    return [
        (Le if space.lattice else Lt)(plain(low), plain(high))
        for space in spaces
        for low, high in pairwise((space.lower, space.variable, space.upper))
        if not (space.atoms or (high - low).is_infinite)
    ]


@lru_cache(maxsize=512)
def without(integrand: Integrand, unknown: Symbol) -> Integrand | None:
    """The integrand with one unknown integrated out, if its conditional law is recognised."""
    others = tuple(space for space in integrand.spaces if space.variable != unknown)
    measure, rest = integrand.conditional(unknown)
    if count_ops(measure.log_density) > _LARGEST or any(unknown in _symbols(space) for space in others):
        return None
    support = tuple(relation for relation in integrand.support if not relation.has(unknown))
    if found := _as_normal(measure):
        log_total = found[1] + (log(2 * pi) - log_of(found[0].precision)) / 2
        return replace(integrand, spaces=others, log_density=rest + log_total, support=support)
    given = (*integrand.given, *integrand.needs, *inside(others))
    match = normalise(measure, given)
    remaining = [space.variable for space in others]
    # A truncated law's normaliser is a difference of cdfs, harder to integrate than what it replaces.
    if match is None or (isinstance(match.law, Truncated) and match.log_total.has(*remaining)):
        return None
    needs = []
    for condition in match.conditions:
        if not condition.has(*remaining):
            needs.append(plain(condition))
        elif not _almost_surely(condition, given):
            return None
    return Integrand(others, rest + match.log_total, support, integrand.given, (*integrand.needs, *needs))


@lru_cache(maxsize=512)
def reduced(integrand: Integrand, keep: frozenset[Symbol]) -> Integrand:
    """The integrand with as many as possible of the unknowns integrated out, except those to keep."""
    # Normal unknowns go first, as completing their square keeps the form of what is left.
    spare = sorted(
        (x for x in integrand.unknowns if x not in keep),
        key=lambda x: not completed(integrand.log_density, x),
    )
    best = integrand
    # With the squares in a kept unknown completed first, its marginal comes out in the textbook's form.
    for x in keep if len(keep) == 1 else ():
        if found := completed(integrand.log_density, x):
            tidied = replace(integrand, log_density=found[0].at(x) + found[1])
            integrand = tidied if len(spare) == 1 and not found[0].centre.has(*spare) else integrand
    for order in permutations(spare) if len(spare) <= _MOST_ORDERED else (spare, spare[::-1]):
        current = integrand
        for unknown in order:
            current = without(current, unknown) or current
        best = min(best, current, key=lambda each: len(each.spaces))
        if len(best.spaces) == len(keep):
            break
    return best


def joint_expectation(integrand: Integrand, function: Expr) -> Found | None:
    """The mean of a function, as its conditional mean given fewer and fewer of the unknowns."""
    held = frozenset(x for x in integrand.unknowns if function.has(x))
    if not held:
        return Found(function, integrand.needs)
    integrand = reduced(integrand.around(held), held)
    for x in (x for x in integrand.unknowns[::-1] if x in held):
        others = [space for space in integrand.spaces if space.variable != x]
        given = (*integrand.given, *integrand.needs, *inside(others))
        rest = without(integrand, x)
        inner = expectation(function, integrand.conditional(x)[0], given) if rest else None
        if rest is None or inner is None:
            continue
        tied = [c for c in inner.conditions if c.has(*rest.unknowns)]
        if all(_almost_surely(c, given) for c in tied) and (outer := joint_expectation(rest, inner.expr)):
            own = [c for c in inner.conditions if c not in tied]
            return Found(outer.expr, tuple(dict.fromkeys((*own, *outer.conditions))))
    return None


def joint_mode(integrand: Integrand) -> tuple[dict[Symbol, Expr], tuple[Boolean, ...]] | None:
    """The highest point and its conditions, by maximising over one unknown at a time."""
    if not integrand.spaces:
        return {}, ()
    for x in integrand.unknowns if not integrand.support else ():
        others = tuple(space for space in integrand.spaces if space.variable != x)
        measure, rest = integrand.conditional(x)
        found: Found | None
        if square := _as_normal(measure):
            found, height = Found(square[0].centre), square[1]
        elif not measure.atoms and (found := mode_of(measure, Facts((*integrand.given, *inside(others))))):
            height = measure.log_density.xreplace({x: found.expr})
        else:
            continue
        profile = replace(integrand, spaces=others, log_density=rest + height)
        if not any(c.has(*profile.unknowns) for c in found.conditions) and (outer := joint_mode(profile)):
            return {x: tidy(found.expr.xreplace(outer[0])), **outer[0]}, (*found.conditions, *outer[1])
    return None
