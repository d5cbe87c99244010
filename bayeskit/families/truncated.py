"""A law confined to an interval."""

from dataclasses import replace
from typing import Self

from sympy import And, Basic, Expr, Max, Min, Piecewise, S, Symbol, oo

from bayeskit.errors import ModelError
from bayeskit.families.inner import WithInner
from bayeskit.families.law import Family, Scalar
from bayeskit.families.logs import log_of
from bayeskit.symbolic.domains import Condition, Limit, in_order
from bayeskit.symbolic.measure import Atom, Measure


class Truncated(WithInner):
    """A law given that its value lies from lo to hi, both included.

    Examples
    --------
    >>> from bayeskit.families import Uniform
    >>> Truncated(Uniform(2, 10), 7).mean()
    17/2
    """

    lo: Limit = -oo
    hi: Limit = oo

    def constraints(self) -> tuple[Condition, ...]:
        may_meet = not self.continuous
        if may_meet and self.law.normalised and self.law.mass_anywhere(self.lo, self.hi) == 0:
            raise ModelError(f"{self.law} has no probability from {self.lo} to {self.hi}.")
        return (
            self.require(in_order(self.lo, self.hi, may_meet), "hi", f"above lo, {self.lo}"),
            self.require(in_order(self.lo, self.law.upper, may_meet), "lo", f"below the top of {self.law}"),
            self.require(
                in_order(self.law.lower, self.hi, may_meet), "hi", f"above the bottom of {self.law}"
            ),
        )

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.law.clip(self.lo, self.hi)

    @property
    def kept(self) -> Expr | None:
        """The probability of the interval before truncation, if it has a closed form."""
        return self.law.mass_between(*self.support) if self.law.normalised else None

    @property
    def normalised(self) -> bool:
        return self.kept is not None

    def bind(self, variable: Expr) -> Self:
        return type(self)(self.law.bind(variable), self.lo, self.hi)

    def shifted(self, offset: Expr) -> Self:
        lo, hi = (end if end in (-oo, oo) else end + offset for end in (self.lo, self.hi))
        return type(self)(self.law.shifted(offset), lo, hi)

    def contains(self, x: Expr) -> Basic:
        return And(super().contains(x), self.law.contains(x))

    def _log_kept(self) -> Expr:
        return S.Zero if (kept := self.kept) is None else log_of(kept)

    def measure(self, x: Symbol) -> Measure:
        whole = self.law.measure(x)
        masses = ((at, Piecewise((mass, Scalar.contains(self, at)), (-oo, True))) for at, mass in whole.atoms)
        atoms = tuple(Atom(at, mass) for at, mass in masses if mass is not -oo)
        lower, upper = Max(whole.lower, self.lower), Min(whole.upper, self.upper)
        if in_order(lower, upper, whole.lattice) is S.false:
            return Measure(x, atoms=atoms).weighted(-self._log_kept())
        return replace(whole, lower=lower, upper=upper, atoms=atoms).weighted(-self._log_kept())

    def log_pdf(self, x: Expr) -> Expr:
        return self.law.log_pdf(x) - self._log_kept()

    def mean(self) -> Expr | None:
        return self.law.truncated_mean(*self.support)

    def var(self) -> Expr | None:
        return self.law.truncated_var(*self.support)

    def mgf(self, t: Expr) -> Expr | None:
        return self.law.truncated_mgf(t, *self.support) if isinstance(self.law, Family) else None

    def mode(self) -> Expr | None:
        return self.law.truncated_mode(*self.support) if isinstance(self.law, Family) else None

    def mass_between(self, lo: Expr, hi: Expr) -> Expr | None:
        mass, kept = self.law.mass_between(lo, hi), self.kept
        return None if mass is None or kept is None else mass / kept

    def cdf(self, x: Expr) -> Expr | None:
        return self.mass_between(self.lower, x)

    def sf(self, x: Expr) -> Expr | None:
        if self.continuous or self.lattice:
            return self.mass_between(x + int(self.lattice), self.upper)
        above, beyond, kept = self.law.sf(x), self.law.sf_anywhere(self.upper), self.kept
        return None if above is None or kept is None else (above - beyond) / kept

    def quantile(self, q: Expr) -> Expr | None:
        return self._split(q, 1 - q)

    def upper_quantile(self, q: Expr) -> Expr | None:
        return self._split(1 - q, q)

    def _split(self, below: Expr, above: Expr) -> Expr | None:
        """The point that shares out the kept mass in these proportions."""
        if not self.continuous or (kept := self.kept) is None:
            return None
        if self.upper == self.law.upper:
            return self.law.upper_quantile(above * kept)
        if self.law.in_upper_tail(self.lower):
            return self.law.upper_quantile(self.law.sf(self.upper) + above * kept)
        before = S.Zero if self.lower == self.law.lower else self.law.cdf(self.lower)
        return self.law.quantile(before + below * kept)
