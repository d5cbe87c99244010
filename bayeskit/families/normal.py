"""The normal family."""

import re
from typing import Any

from sympy import Expr, S, exp, log, oo, pi, sqrt

from bayeskit.families.law import Array, Continuous, Generator, Numbers, Size
from bayeskit.symbolic.declaration import Parameter, keyword, name_of, reciprocal, same, spelt
from bayeskit.symbolic.domains import Positive, Real
from bayeskit.symbolic.functions import Phi, Phiinv, Q, Qinv

#: Names that always mean a standard deviation. ``sigma2`` is left out: it is often a variance.
SIGMA = re.compile(r"(sigma|σ)([013-9]|_\d+|_[^\W\d_])?")


class NormalArguments(Continuous, abstract=True):
    """A family that takes the mean of a normal law and its spread, in any of three spellings."""

    loc: Real = spelt("mean")
    variance: Positive = keyword(var=same, sd=lambda sd: sd**2, precision=reciprocal)

    def meaning(self, parameter: Parameter, value: Any) -> str | None:
        is_sigma = parameter.by_keyword and SIGMA.fullmatch(name_of(value) or "")
        return "sd" if is_sigma else super().meaning(parameter, value)

    @property
    def sd(self) -> Expr:
        """The standard deviation of the normal law."""
        return self.arguments.get("sd", sqrt(self.variance))


class Normal(NormalArguments):
    """The Gaussian law.

    Examples
    --------
    >>> Normal(0, sd=2).var()
    4
    """

    locations = ("loc",)

    def log_pdf(self, x: Expr) -> Expr:
        return -((x - self.loc) ** 2) / (2 * self.variance) - log(self.sd) - log(2 * pi) / 2

    def mean(self) -> Expr:
        return self.loc

    def var(self) -> Expr:
        return self.variance

    def mode(self) -> Expr:
        return self.loc

    def cdf(self, x: Expr) -> Expr:
        return Phi((x - self.loc) / self.sd)

    def sf(self, x: Expr) -> Expr:
        return Q((x - self.loc) / self.sd)

    def quantile(self, q: Expr) -> Expr:
        return self.loc + self.sd * Phiinv(q)

    def upper_quantile(self, q: Expr) -> Expr:
        return self.loc + self.sd * Qinv(q)

    def mgf(self, t: Expr) -> Expr:
        return exp(self.loc * t + self.variance * t**2 / 2)

    def _edge_term(self, power: int, lo: Expr, hi: Expr) -> Expr:
        """The fall in ``z**power`` times the standard density from lo to hi, over the mass between."""

        def at(end: Expr) -> Expr:
            z = (end - self.loc) / self.sd
            return S.Zero if end in (-oo, oo) else z**power * exp(-(z**2) / 2)

        return (at(lo) - at(hi)) / (sqrt(2 * pi) * self.mass_between(lo, hi))

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr:
        return self.loc + self.sd * self._edge_term(0, lo, hi)

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr:
        return self.variance * (1 + self._edge_term(1, lo, hi) - self._edge_term(0, lo, hi) ** 2)

    def truncated_mgf(self, t: Expr, lo: Expr, hi: Expr) -> Expr:
        tilted = Normal(self.loc + self.variance * t, var=self.variance)
        return self.mgf(t) * tilted.mass_between(lo, hi) / self.mass_between(lo, hi)

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        return rng.normal(numbers(self.loc), numbers(self.sd), size)
