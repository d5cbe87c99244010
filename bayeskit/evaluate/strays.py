"""A prior must stay where the likelihood makes sense, and a typed density must not turn negative.

Where the algebra does not prove that, a search does, at the values of the other symbols.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from sympy import And, Basic, Expr, Mul, Not, Piecewise, S, Symbol, factor_terms, log

from bayeskit.derive.elimination import Integrand, inside
from bayeskit.derive.joint import Joint
from bayeskit.derive.support import stray_message
from bayeskit.evaluate.arithmetic import aligned, elementwise
from bayeskit.evaluate.checks import Fault, first, shown
from bayeskit.families import Flat
from bayeskit.notation.assumptions import is_jeffreys
from bayeskit.notation.declaration import Variable, leaves, name_of, unindexed
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import by_name


class Stray:
    """A formula that must not be negative anywhere that some laws reach.

    Parameters
    ----------
    places
        The variables to name in a message, each as a formula in those of the laws.
    """

    _needs_proof = True

    def __init__(
        self, joint: Joint, gap: Expr, laws: tuple[Measure, ...], places: Mapping[Symbol, Expr], reason: str
    ) -> None:
        from bayeskit.evaluate.breaches import Search

        region = Integrand.of(replace(joint, priors=laws, log_kernel=S.Zero, support=()))
        region = region.around([x for x in region.unknowns if any(e.has(x) for e in (gap, *places.values()))])
        formulas = (formula for space in region.spaces for formula in space.formulas)
        held = leaves(gap, region.log_density, *region.support, *formulas, *places.values())
        self._symbols = sorted(held - set(region.unknowns), key=str)
        self._indexed = any(x.is_Indexed for x in self._symbols)
        self._unknowns, self._places, self._reason = region.unknowns, places, reason
        spaces = tuple(replace(s, lower=unindexed(s.lower), upper=unindexed(s.upper)) for s in region.spaces)
        self._search = Search(unindexed(gap), replace(region, spaces=spaces))
        self.names = list(map(name_of, self._symbols))

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Whether no breach is found."""
        return self.fault(values) is None

    def fault(self, values: Mapping[str, Any]) -> Fault | None:
        """The rows in which the formula is negative, or cannot be shown not to be, if there are any."""
        arrays = aligned(self._symbols, values, self._indexed)
        shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
        flat = {name: np.broadcast_to(array, shape).ravel() * 1.0 for name, array in arrays.items()}
        points, is_open = self._search(flat, int(np.prod(shape)))
        if not (failing := (~np.isnan(points[:, 0]) | (is_open & self._needs_proof)).reshape(shape)).any():
            return None
        index, row = first(failing), failing.argmax()
        given = " and ".join(
            shown(name_of(x), values[name_of(x)], index[: -1 if self._indexed and not x.is_Indexed else None])
            for x in self._symbols
        )
        at = {name: column[row] for name, column in flat.items()}
        at |= {x.name: value for x, value in zip(self._unknowns, points[row], strict=True)}
        point = {x: f"{elementwise(unindexed(place))(at):.6g}" for x, place in self._places.items()}
        message = f"with {given}, " * bool(given) + (self._doubt() if is_open[row] else self._breach(point))
        return Fault(failing.any(axis=-1) if self._indexed else failing, message)

    def _breach(self, point: Mapping[Symbol, str]) -> str:
        return stray_message(point, self._reason)

    def _doubt(self) -> str:
        return (
            f"{self._reason}, which could not be shown for every {' and '.join(map(str, self._places))} that "
            f"the prior allows. Write it in a form that makes this plain, or clip it with Min and Max."
        )


class _NegativeDensity(Stray):
    """Where a typed formula has mass, quadrature itself refuses a negative value. So doubt does no harm."""

    _needs_proof = False

    def _breach(self, point: Mapping[Symbol, str]) -> str:
        place = ", ".join(f"{x} = {value}" for x, value in point.items())
        return f"{self._reason} at {place}. Check its formula and its limits."


@lru_cache(maxsize=256)
def strays_of(joint: Joint) -> tuple[Stray, ...]:
    """The searches that a joint needs. A formula that cannot be compiled gives no numbers in any case."""
    claims, found = [*_on_the_domain(joint), *_on_typed_laws(joint)], []
    for kind, *claim in claims:
        from bayeskit.compile.lower import NotCompilable

        with suppress(NotCompilable):
            found.append(kind(joint, *claim))
    return tuple(found)


def _cases(
    gap: Expr, laws: tuple[Measure, ...]
) -> Iterator[tuple[Expr, tuple[Measure, ...], dict[Symbol, Expr]]]:
    """The formula, the laws with a density, and where its variables lie, for each choice of their atoms."""
    held = [law for law in laws if gap.has(law.variable)]
    spread = tuple(replace(law, atoms=()) for law in laws if law.has_density)
    for chosen in product(*([at for at, _ in law.atoms] + [law.variable] * law.has_density for law in held)):
        places = {law.variable: at for law, at in zip(held, chosen, strict=True)}
        if (there := gap.xreplace(places)).has(*(law.variable for law in spread)):
            yield there, spread, places


def _on_the_domain(joint: Joint) -> Iterator[tuple[Any, ...]]:
    for condition in joint.unproved:
        gap = by_name(condition.relation.gts - condition.relation.lts, joint.names)
        yield from ((Stray, *case, condition.reason) for case in _cases(gap, joint.priors))


def _on_typed_laws(joint: Joint) -> Iterator[tuple[Any, ...]]:
    for variable in filter(is_typed, joint.declaration.variables):
        x, others = (
            unindexed(variable.symbol),
            tuple(p for p in joint.priors if p.variable != variable.symbol),
        )
        own = variable.law.bind(x).measure(x)  # type: ignore[attr-defined]
        facts = joint.facts.given(*inside([*others, own]))
        room, place = _room(own, joint.unknowns)
        for base, where in dict.fromkeys(_bases(own.log_density, S.true)):
            gap = Mul(*(factor for factor in Mul.make_args(factor_terms(base)) if not factor.is_positive))
            if not gap.has(x, *joint.unknowns) or facts.given(where).nonnegative(gap):
                continue
            gap, reason = (
                Piecewise((gap, where), (1, True)),
                f"the law of {variable.name} is negative or not real",
            )
            for there, laws, places in _cases(gap.xreplace({x: place}), (*others, room)):
                named = {y: at for y, at in places.items() if y != room.variable} | {
                    x: place.xreplace(places)
                }
                yield _NegativeDensity, there, laws, named, reason


def is_typed(variable: Variable) -> bool:
    """Whether a variable's law may hold a formula of the user's."""
    law = variable.law
    return not (law.normalised or variable.symbol.is_Matrix or isinstance(law, Flat) or is_jeffreys(law))


def _room(law: Measure, unknowns: tuple[Symbol, ...]) -> tuple[Measure, Expr]:
    """A variable whose limits do not move with the unknowns, and the law's own variable in terms of it."""
    lower, upper, share = law.lower, law.upper, Symbol("the share", real=True, nonnegative=True)
    if law.lattice or not (lower.has(*unknowns) or upper.has(*unknowns)):
        return Measure(law.variable, S.Zero, lower, upper, law.lattice), law.variable
    if lower.is_infinite or upper.is_infinite:
        return Measure(
            share, S.Zero, S.Zero, S.Infinity
        ), upper - share if lower.is_infinite else lower + share
    return Measure(share, S.Zero, S.Zero, S.One), lower + (upper - lower) * share


def _bases(expr: Basic, where: Basic) -> Iterator[tuple[Expr, Basic]]:
    """What stands under a log or a root, each with the condition on which it is reached."""
    if isinstance(expr, Piecewise):
        for piece, case in expr.args:
            yield from _bases(piece, And(where, case))
            where = And(where, Not(case))
        return
    if isinstance(expr, log) or (expr.is_Pow and expr.exp.is_integer is False):
        yield expr.args[0], where
    for part in expr.args:
        yield from _bases(part, where)
