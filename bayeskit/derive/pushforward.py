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
        masses = [(function.xreplace({x: at}), exponential(log_mass)) for at, log_mass in measure.atoms]
        return Measure(image, atoms=_atoms(masses))
    if function == x:
        return replace(measure, variable=image, log_density=measure.log_density.xreplace({x: image}))
    pieces = smooth_pieces(Piece(function, measure.lower, measure.upper), x, measure.lattice, facts)
    if measure.is_summed or not pieces:
        return None
    moving, masses = [piece for piece in pieces if piece.formula.has(x)], []
    for piece in (piece for piece in pieces if piece not in moving):
        part = replace(measure, lower=piece.lower, upper=piece.upper)
        if (mass := integral(S.One, part, facts.conditions)) is None:
            return None
        masses.append((piece.formula, mass.expr))
    if not moving:
        return Measure(image, atoms=_atoms(masses))
    density = _through(moving[0], measure, image, facts) if len(moving) == 1 else None
    return density and replace(density, atoms=_atoms(masses))


def _atoms(masses: list[tuple[Expr, Expr]]) -> tuple[Atom, ...]:
    places = dict.fromkeys(at for at, _ in masses)
    return tuple(Atom(place, log(Add(*(mass for at, mass in masses if at == place)))) for place in places)


def _through(piece: Piece, measure: Measure, image: Symbol, facts: Facts) -> Measure | None:
    """The density of a formula that is monotone on its piece."""
    x, formula = measure.variable, piece.formula
    inside = facts.given(*piece.inside(x, lattice=False))
    direction, back = inside.sign(formula.diff(x)), isolate(formula, x, image)
    if not direction or back is None:
        return None
    if any(power.has(x) for power in formula.atoms(Pow)) and not inside.positive(x):
        return None  # A power is inverted by its positive root.
    ends = [
        _value_at_end(formula, x, piece.lower, -direction),
        _value_at_end(formula, x, piece.upper, direction),
    ]
    log_density = measure.log_density.xreplace({x: back}) + log(tidy(direction * back.diff(image)))
    return None if S.NaN in ends else Measure(image, log_density, *ends[::direction])


def _value_at_end(function: Expr, x: Symbol, end: Expr, side: int) -> Expr:
    value = function.xreplace({x: end})
    return side * oo if value.has(S.ComplexInfinity, oo, -oo) else tidy(value)
