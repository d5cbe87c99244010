"""The law of a function of a variable whose own law is known."""

from dataclasses import replace

from sympy import Add, Expr, Pow, S, Symbol, log, oo

from bayeskit.derive.expectation import integral
from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.solving import isolate
from bayeskit.symbolic.tidy import exponential, tidy


def pushed_forward(function: Expr, measure: Measure, image: Symbol, facts: Facts) -> Measure | None:
    """The law of a function that is monotone on one piece of a density, and constant on the others."""
    x = measure.variable
    if not measure.has_density:
        masses: dict[Expr, list[Expr]] = {}
        for at, log_mass in measure.atoms:
            masses.setdefault(function.xreplace({x: at}), []).append(exponential(log_mass))
        return Measure(image, atoms=tuple(Atom(at, log(Add(*each))) for at, each in masses.items()))
    if function == x:
        return replace(measure, variable=image, log_density=measure.log_density.xreplace({x: image}))
    pieces = smooth_pieces(Piece(function, measure.lower, measure.upper), x, measure.lattice, facts) or []
    moving = [piece for piece in pieces if piece.formula.has(x)]
    if measure.atoms or measure.lattice or len(moving) != 1:
        return None
    flat = {
        piece.formula: integral(
            S.One, replace(measure, lower=piece.lower, upper=piece.upper), facts.conditions
        )
        for piece in pieces
        if piece not in moving
    }
    (piece,) = moving
    inside = facts.given(*piece.inside(x, lattice=False))
    direction, back = inside.sign(piece.formula.diff(x)), isolate(piece.formula, x, image)
    if not direction or back is None or None in flat.values() or len(flat) + 1 < len(pieces):
        return None
    if any(power.has(x) for power in piece.formula.atoms(Pow)) and not inside.positive(x):
        return None
    ends = [
        _value_at_end(piece.formula, x, end, side * direction)
        for end, side in ((piece.lower, -1), (piece.upper, 1))
    ]
    log_density = measure.log_density.xreplace({x: back}) + log(tidy(direction * back.diff(image)))
    atoms = tuple(Atom(at, log(mass.expr)) for at, mass in flat.items())  # type: ignore[union-attr]
    lower, upper = ends[::direction]
    return None if S.NaN in ends else Measure(image, log_density, lower, upper, atoms=atoms)


def _value_at_end(function: Expr, x: Symbol, end: Expr, side: int) -> Expr:
    value = function.xreplace({x: end})
    return side * oo if value.has(S.ComplexInfinity, oo, -oo) else tidy(value)
