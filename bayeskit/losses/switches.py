"""Where a loss changes its form, and what its jumps add to the slope of the expected loss."""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Abs, Add, Basic, Eq, Expr, I, Ne, Piecewise, Pow, S, Symbol, ceiling, floor, roots
from sympy.core.relational import Relational

from bayeskit.errors import ModelError
from bayeskit.symbolic.polynomials import is_modest
from bayeskit.symbolic.solving import isolate


class Jump(NamedTuple):
    """As d moves, a jump of the loss sweeps past the unknown at ``place``.

    That adds ``rate`` times the posterior density there to the slope of the expected loss.
    """

    place: Expr
    rate: Expr


def _without_abs(gap: Expr, x: Symbol) -> Iterator[tuple[Expr, Basic]]:
    """Each form that the expression takes as its absolute values open, and where it takes it."""
    part = next((each for each in sorted(gap.atoms(Abs), key=str) if each.has(x)), None)
    if part is None:
        yield gap, S.true
        return
    for opened in (part.args[0], -part.args[0]):
        for form, where in _without_abs(gap.xreplace({part: opened}), x):
            yield form, where & (opened >= 0)


def _zeros(gap: Expr, x: Symbol) -> list[Expr] | None:
    """Every x at which a smooth expression is zero, or None if they cannot all be found."""
    if not gap.has(x):
        return []
    if gap.is_polynomial(x) and is_modest(gap) and gap.as_poly(x).degree() <= 2:
        return [root for root in roots(gap, x) if not root.has(I)]
    if any(power.exp.is_even and power.base.has(x) for power in gap.atoms(Pow)):
        return None
    if (zero := isolate(gap, x, S.Zero)) is None:
        return None
    return [] if zero.has(I, S.ComplexInfinity) else [zero]


def _gaps(cost: Expr) -> dict[Expr, list[tuple[Relational, int]]]:
    """The comparisons in a loss, grouped by the quantity whose sign, times their own, settles them."""
    groups: dict[Expr, list[tuple[Relational, int]]] = {}
    for relation in sorted(cost.atoms(Relational), key=str):
        gap = relation.lhs - relation.rhs
        side = -1 if -gap in groups else 1
        groups.setdefault(side * gap, []).append((relation, side))
    return groups


def jumps(cost: Expr, theta: Symbol, d: Symbol) -> list[Jump]:
    """The jumps of a loss whose signs are written as ``Piecewise``.

    Examples
    --------
    >>> theta, d = Symbol("theta", real=True), Symbol("d", real=True)
    >>> jumps(Piecewise((3, d > theta), (0, True)), theta, d)
    [Jump(place=d, rate=3)]
    """
    if any(step.has(d) for step in cost.atoms(floor, ceiling)):
        raise ModelError(
            "a loss with floor or ceiling has jumps without end. Write those that matter with Piecewise."
        )
    found = []
    for gap, relations in _gaps(cost).items():
        if not (gap.has(theta) and gap.has(d)) or all(isinstance(r, Eq | Ne) for r, _ in relations):
            continue
        above, below = (cost.xreplace({r: r.func(side * s, 0) for r, side in relations}) for s in (1, -1))
        for form, where in _without_abs(gap, theta):
            if (places := _zeros(form, theta)) is None:
                raise ModelError(
                    f"cannot tell where the loss jumps: write each comparison as {theta} < … or {theta} > …."
                )
            rate = Piecewise(((above - below) * form.diff(d) / Abs(form.diff(theta)), where), (0, True))
            found += [Jump(place, rate.xreplace({theta: place}).expand()) for place in places]
    return [jump for jump in found if jump.rate != 0]


def landmarks(cost: Expr, theta: Symbol, d: Symbol) -> list[Expr]:
    """Decisions at which some part of the loss vanishes or switches, as functions of the unknown.

    Examples
    --------
    >>> theta, d = Symbol("theta", real=True), Symbol("d", real=True)
    >>> landmarks(Abs(d - theta**2), theta, d)
    [theta, theta**2]
    """
    differences = [part for part in cost.atoms(Add) if part.has(theta)]
    gaps = [*_gaps(cost), *differences, *(part.args[0] for part in cost.atoms(Abs))]
    forms = (form for gap in gaps if not gap.has(Piecewise) for form, _ in _without_abs(gap, d))
    return sorted({theta, *(zero for form in forms for zero in _zeros(form, d) or ())}, key=str)
