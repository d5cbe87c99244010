"""A law that picks one of several laws at random."""

from typing import Annotated, Self

from sympy import Add, And, Basic, Expr, Max, Min, Or, Piecewise, S, Symbol, exp, oo

from bayeskit.errors import ModelError
from bayeskit.families.finite import Listed, Reals, Weighted, list_of
from bayeskit.families.improper import Flat, Jeffreys
from bayeskit.families.inner import as_scalar_law
from bayeskit.families.law import Array, Generator, Numbers, Scalar, Size
from bayeskit.families.logs import log_of
from bayeskit.symbolic.domains import Condition, Domain
from bayeskit.symbolic.functions import Phi, Q
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.tidy import tidy


class Mixture(Weighted):
    """One of several laws, picked in proportion to the weights.

    Examples
    --------
    >>> from bayeskit.families import Normal, PointMass
    >>> Mixture([3, 1], [PointMass(0), Normal(2, sd=2)]).var()
    7/4
    """

    weights: Reals
    laws: Annotated[tuple[Scalar, ...], Domain("a list of laws", read=list_of(as_scalar_law))]

    def constraints(self) -> tuple[Condition, ...]:
        for law in self.laws:
            if isinstance(law, Flat | Jeffreys):
                raise ModelError(f"{law} has no total of one, so its weight in a Mixture means nothing.")
        if len({law.lattice for law in self.laws if not _only_atoms(law)}) > 1:
            raise ModelError(
                "a Mixture cannot join a law on the integers to a density. Use Finite for the former."
            )
        return self._weight_conditions(self.laws)

    @property
    def parts(self) -> list[tuple[Expr, Scalar]]:
        """Each law that has any weight, after its probability."""
        return [(p, law) for p, law in zip(self.probabilities, self.laws, strict=True) if p != 0]

    @property
    def support(self) -> tuple[Expr, Expr]:
        return Min(*(law.lower for _, law in self.parts)), Max(*(law.upper for _, law in self.parts))

    @property
    def lattice(self) -> bool:
        whole = (
            law.lattice or (isinstance(law, Listed) and all(x.is_integer for x in law.points))
            for law in self.laws
        )
        return any(law.lattice for law in self.laws) and all(whole)

    @property
    def continuous(self) -> bool:
        return all(law.continuous for _, law in self.parts)

    @property
    def normalised(self) -> bool:
        return all(law.normalised for law in self.laws)

    def bind(self, variable: Expr) -> Self:
        return type(self)(self.weights, [law.bind(variable) for law in self.laws])

    def shifted(self, offset: Expr) -> Self:
        return type(self)(self.weights, [law.shifted(offset) for law in self.laws])

    def contains(self, x: Expr) -> Basic:
        return Or(*(law.contains(x) for _, law in self.parts))

    def measure(self, x: Symbol) -> Measure:
        if self.lattice:
            return super().measure(x)
        measures = [law.measure(x).weighted(log_of(p)) for p, law in self.parts]
        masses: dict[Expr, list[Expr]] = {}
        for value, log_mass in (atom for measure in measures for atom in measure.atoms):
            masses.setdefault(value, []).append(log_mass)
        atoms = tuple(Atom(value, _log_sum(logs)) for value, logs in masses.items())
        spread = [measure for measure in measures if measure.has_density]
        if not spread:
            return Measure(x, atoms=atoms)
        lower, upper = Min(*(m.lower for m in spread)), Max(*(m.upper for m in spread))
        logs = [
            _within(m.log_density, And(m.lower == lower or x >= m.lower, m.upper == upper or x <= m.upper))
            for m in spread
        ]
        return Measure(x, _log_sum(logs), lower, upper, spread[0].lattice, atoms)

    def log_pdf(self, x: Expr) -> Expr:
        """The log mass at an atom, and the log density elsewhere."""
        atomic = [(p, law) for p, law in self.parts if _only_atoms(law)]
        spread = [(p, law) for p, law in self.parts if not _only_atoms(law)]
        if self.lattice or not atomic or not spread:
            return self._log_total(self.parts, x)
        on_atom = Or(*(law.contains(x) for _, law in atomic))
        return Piecewise((self._log_total(atomic, x), on_atom), (self._log_total(spread, x), True))

    def _log_total(self, parts: list[tuple[Expr, Scalar]], x: Expr) -> Expr:
        def region(law: Scalar) -> Basic:
            return S.true if (law.lower, law.upper) == self.support else law.contains(x)

        return _log_sum([_within(log_of(p) + law.log_pdf(x), region(law)) for p, law in parts])

    def mean(self) -> Expr | None:
        means = [law.mean() for law in self.laws]
        if (mean := self._average(means)) is None or not any(w.has(Phi, Q) for w in self.weights):
            return mean
        # The weight of a truncated normal part holds the mass that its mean is divided by.
        pairs = zip(self.weights, means, strict=True)
        terms = (tidy(weight * term) for weight, own in pairs for term in Add.make_args(own or 0))
        return Add(*terms) / Add(*self.weights)

    def var(self) -> Expr | None:
        within = self._average(law.var() for law in self.laws)
        means = [(p, law.mean()) for p, law in self.parts]
        pairs = [(p, mean) for p, mean in means if mean is not None and not mean.has(oo, -oo, S.NaN)]
        if within is None or len(pairs) < len(means):
            return None
        return within + Add(*(p * q * (a - b) ** 2 for k, (p, a) in enumerate(pairs) for q, b in pairs[:k]))

    def cdf(self, x: Expr) -> Expr | None:
        return self._average(law.cdf_anywhere(x) for law in self.laws)

    def sf(self, x: Expr) -> Expr | None:
        return self._average(law.sf_anywhere(x) for law in self.laws)

    def mgf(self, t: Expr) -> Expr | None:
        return self._average(law.mgf(t) for law in self.laws)

    def mass_between(self, lo: Expr, hi: Expr) -> Expr | None:
        return self._average(law.mass_anywhere(lo, hi) for law in self.laws)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array | None:
        draws = [values for law in self.laws if (values := law.draw(rng, size, numbers)) is not None]
        return self._pick(rng, size, numbers, draws) if len(draws) == len(self.laws) else None


def _only_atoms(law: Scalar) -> bool:
    return isinstance(law, Listed) or (isinstance(law, Mixture) and all(map(_only_atoms, law.laws)))


def _within(log_density: Expr, region: Basic) -> Expr:
    return Piecewise((log_density, region), (-oo, True))


def _log_sum(logs: list[Expr]) -> Expr:
    return logs[0] if len(logs) == 1 else log_of(Add(*map(exp, logs)))
