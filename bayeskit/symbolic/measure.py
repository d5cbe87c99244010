"""A law of one variable as formulas, not yet normalised: where derivation and quadrature both start."""

from dataclasses import dataclass
from typing import NamedTuple

from sympy import Expr, S, Symbol


class Atom(NamedTuple):
    """A single value that carries mass."""

    value: Expr
    log_mass: Expr


@dataclass(frozen=True)
class Measure:
    """A density on an interval or a mass on a run of integers, together with any atoms.

    The formulas may hold other symbols, and sums ``Sum(f(x[i]), (i, 1, N))`` over observations.

    Attributes
    ----------
    log_density
        The log of the density between the limits: ``-oo`` in any gap, or everywhere if there are only atoms.
    lattice
        Whether the variable takes only the integers between the limits, both included.
    """

    variable: Symbol
    log_density: Expr = S.NegativeInfinity
    lower: Expr = S.NegativeInfinity
    upper: Expr = S.Infinity
    lattice: bool = False
    atoms: tuple[Atom, ...] = ()

    def weighted(self, log_weight: Expr) -> "Measure":
        """This measure times ``exp(log_weight)``."""
        atoms = tuple(Atom(at, mass + log_weight.xreplace({self.variable: at})) for at, mass in self.atoms)
        log_density = self.log_density + log_weight if self.has_density else self.log_density
        return Measure(self.variable, log_density, self.lower, self.upper, self.lattice, atoms)

    @property
    def formulas(self) -> tuple[Expr, ...]:
        """Every formula in the measure."""
        return (self.log_density, self.lower, self.upper, *(part for atom in self.atoms for part in atom))

    @property
    def is_summed(self) -> bool:
        """Whether any single value carries mass."""
        return bool(self.lattice or self.atoms)

    @property
    def has_density(self) -> bool:
        """Whether there is anything besides the atoms."""
        return self.log_density is not S.NegativeInfinity
