"""What every law can be asked, and the registry that each one joins by being declared."""

from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sympy import And, Basic, Expr, Max, Min, Piecewise, S, Symbol, ceiling, exp, floor, oo

from bayeskit.errors import BayeskitError, DataError, ModelError
from bayeskit.families.logs import log_of
from bayeskit.symbolic.declaration import Declaration
from bayeskit.symbolic.domains import as_scalar, in_order, is_whole
from bayeskit.symbolic.measure import Measure

if TYPE_CHECKING:
    from numpy.random import Generator as Generator
else:
    Generator = Any  # Importing numpy.random would slow every start.

#: Every law that a model can name.
LAWS: dict[str, type["Law"]] = {}

Size = tuple[int, ...]
Array = NDArray[Any]
#: Gives an expression's numbers, as an array that broadcasts to the size drawn.
Numbers = Callable[[Any], Any]


def as_integers(numbers: Any) -> Any:
    """Whole numbers in the type that NumPy's samplers take."""
    if np.any(np.abs(numbers) >= 2.0**62):
        raise OverflowError("a count does not fit in 64 bits")
    return np.int64(numbers)


def log_gamma_draws(rng: Generator, shape: Any, size: Size | None = None) -> Array:
    """The logs of gamma variables, which at a small shape would themselves underflow to zero."""
    return np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(1 / shape, size)


class Law(Declaration):
    """A probability law. A subclass is registered under its name unless it says ``abstract=True``."""

    #: The parameters that move with the variable when a constant is added to it.
    locations: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()
        if not abstract:
            LAWS[cls.__name__] = cls

    @property
    def normalised(self) -> bool:
        """Whether the law is known to total one as it stands."""
        return True

    def bind(self, variable: Expr) -> Self:
        """This law as the law of ``variable``. Only formulas typed by the user need to be told."""
        return self

    def shifted(self, offset: Any) -> "Law":
        """The law of this variable plus ``offset``."""
        if not self.locations:
            return LAWS["Shifted"](self, offset)
        pairs = zip(self.parameters, self.arguments.items(), strict=True)
        return type(self)(**{k: v + offset if p.name in self.locations else v for p, (k, v) in pairs})

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array | None:
        """Random values, or None if the law has no sampler of its own."""
        return None


def _at_any_point(method: Callable[..., Any], below: Expr, above: Expr) -> Callable[..., Any]:
    """Extend a formula that holds on the support to any number."""

    @wraps(method)
    def guarded(self: "Scalar", x: Any) -> Expr | None:
        x = as_scalar(x)
        if not x.is_number:
            return method(self, x)
        if self.lattice and x.is_finite and not x.is_integer:
            if below == above:
                return below
            x = floor(x)
        # A cdf is settled at the ends too, where its formula may be 0/0.
        at_ends = below != above
        if x is -oo or (x < self.lower) is S.true or (at_ends and x == self.lower and self.continuous):
            return below
        if x is oo or (x > self.upper) is S.true or (at_ends and x == self.upper):
            return above
        return method(self, x)

    return guarded


def _at_any_level(method: Callable[..., Any], ends: tuple[str, str]) -> Callable[..., Any]:
    """Extend a quantile function to the levels 0 and 1, and refuse the numbers beyond."""

    @wraps(method)
    def guarded(self: "Scalar", q: Any) -> Expr | None:
        q = as_scalar(q)
        if q.is_number and not 0 <= q <= 1:
            raise ModelError(f"the level of a quantile is {q}, but it must be from 0 to 1.")
        return getattr(self, ends[q]) if q in (0, 1) else method(self, q)

    return guarded


def _exact_argument(method: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(method)(lambda self, value: method(self, as_scalar(value)))


def _within_numpys_range(method: Callable[..., Any]) -> Callable[..., Any]:
    """A sampler that explains why NumPy refuses parameters which the law allows."""

    @wraps(method)
    def guarded(self: "Scalar", rng: Generator, size: Size, numbers: Numbers) -> Array | None:
        try:
            return method(self, rng, size, numbers)
        except BayeskitError:
            raise
        except (ValueError, OverflowError) as error:
            raise DataError(
                f"{self} cannot be drawn at these values, which are too extreme: {error}."
            ) from None

    return guarded


_GUARDS: dict[str, Callable[..., Any]] = {
    "log_pdf": partial(_at_any_point, below=-oo, above=-oo),
    "cdf": partial(_at_any_point, below=S.Zero, above=S.One),
    "sf": partial(_at_any_point, below=S.One, above=S.Zero),
    "quantile": partial(_at_any_level, ends=("lower", "upper")),
    "upper_quantile": partial(_at_any_level, ends=("upper", "lower")),
    "mgf": _exact_argument,
    "draw": _within_numpys_range,
}


class Scalar(Law, abstract=True):
    """The law of one real variable.

    Each method gives a SymPy expression, or None where there is no closed form. A moment is ``oo`` where it
    is infinite and ``nan`` where it is undefined. At a symbol, ``log_pdf``, ``cdf`` and ``sf`` give the
    formula that holds on the support; at a number they are right everywhere.
    """

    #: The two ends of the support.
    support: Any = (-oo, oo)
    #: Whether the values are the integers of the support.
    lattice: Any = False
    #: Whether no single value carries mass.
    continuous: Any = True

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__(abstract)
        for name in _GUARDS.keys() & vars(cls).keys():
            setattr(cls, name, _GUARDS[name](vars(cls)[name]))

    @property
    def lower(self) -> Expr:
        """The lower end of the support."""
        return S(self.support[0])

    @property
    def upper(self) -> Expr:
        """The upper end of the support."""
        return S(self.support[1])

    def contains(self, x: Expr) -> Basic:
        """The condition that x lies in the support, ends included."""
        ends = (self.lower is -oo or x >= self.lower, self.upper is oo or x <= self.upper)
        return And(*ends, is_whole(x) if self.lattice else True)

    def measure(self, x: Symbol) -> Measure:
        """The law as formulas in x."""
        return Measure(x, self.log_pdf(x), self.lower, self.upper, self.lattice)

    def log_pdf(self, x: Expr) -> Expr:
        """The log of the density, or of the mass."""
        raise NotImplementedError

    def pdf(self, x: Any) -> Expr:
        """The density or mass, which is zero outside the support."""
        x = as_scalar(x)
        return Piecewise((exp(self.log_pdf(x)), self.contains(x)), (0, True))

    def mean(self) -> Expr | None:
        """The expected value."""
        return None

    def var(self) -> Expr | None:
        """The variance."""
        return None

    def mode(self) -> Expr | None:
        """The most probable value: of several, the smallest."""
        return None

    def median(self) -> Expr | None:
        """The quantile at one half."""
        return self.quantile(S.Half)

    def cdf(self, x: Expr) -> Expr | None:
        """P(X <= x)."""
        return None

    def sf(self, x: Expr) -> Expr | None:
        """P(X > x)."""
        return None

    def quantile(self, q: Expr) -> Expr | None:
        """The smallest x whose cdf reaches q."""
        return None

    def upper_quantile(self, q: Expr) -> Expr | None:
        """The smallest x with at most q of the mass above it."""
        return None

    def mgf(self, t: Expr) -> Expr | None:
        """E[exp(t X)], which is ``oo`` where the integral diverges."""
        return None

    def log_mgf(self, t: Expr) -> Expr | None:
        """The log of :meth:`mgf`."""
        return None if (mgf := self.mgf(t)) is None else log_of(mgf)

    def cdf_anywhere(self, x: Expr) -> Expr | None:
        """P(X <= x) for a symbol x that may lie outside the support."""
        return self._anywhere(self.cdf, x, S.Zero, S.One)

    def sf_anywhere(self, x: Expr) -> Expr | None:
        """P(X > x) for a symbol x that may lie outside the support."""
        return self._anywhere(self.sf, x, S.One, S.Zero)

    def _anywhere(
        self, area: Callable[[Expr], Expr | None], x: Expr, below: Expr, above: Expr
    ) -> Expr | None:
        inside = area(floor(x) if self.lattice else x)
        if inside is None:
            return None
        before = self.lower is not -oo and (x <= self.lower if self.continuous else x < self.lower)
        return Piecewise((below, before), (above, self.upper is not oo and x >= self.upper), (inside, True))

    def clip(self, lo: Expr, hi: Expr) -> tuple[Expr, Expr]:
        """The ends of the part of the support that lies from lo to hi."""
        if self.lattice:
            lo, hi = ceiling(lo), floor(hi)
        return Max(lo, self.lower), Min(hi, self.upper)

    def mass_anywhere(self, lo: Expr, hi: Expr) -> Expr | None:
        """P(lo <= X <= hi), for any limits."""
        lo, hi = self.clip(lo, hi)
        overlaps = in_order(lo, hi, may_meet=not self.continuous)
        mass = S.Zero if overlaps is S.false else self.mass_between(lo, hi)
        return None if mass is None else Piecewise((mass, overlaps), (0, True))

    def mass_between(self, lo: Expr, hi: Expr) -> Expr | None:
        """P(lo <= X <= hi), for limits in the support."""
        before = lo - 1 if self.lattice else lo
        if lo == self.lower:
            return S.One if hi == self.upper else self.cdf(hi)
        if hi == self.upper:
            return self.sf(before)
        area = self.sf if self.in_upper_tail(before) else self.cdf
        at_lo, at_hi = area(before), area(hi)
        if at_lo is None or at_hi is None:
            return None
        return at_hi - at_lo if area == self.cdf else at_lo - at_hi

    def size_biased(self) -> "Family | None":
        """The family member with density ``x f(x) / mean``, which gives the truncated moments."""
        return None

    def truncated_mean(self, lo: Expr, hi: Expr) -> Expr | None:
        """E[X | lo <= X <= hi]."""
        biased, mean, kept = self.size_biased(), self.mean(), self.mass_between(lo, hi)
        if biased is None or mean is None or kept is None:
            return None
        return mean * biased.mass_between(lo, hi) / kept

    def truncated_var(self, lo: Expr, hi: Expr) -> Expr | None:
        """Var[X | lo <= X <= hi]."""
        biased, mean = self.size_biased(), self.truncated_mean(lo, hi)
        biased_mean = None if biased is None else biased.truncated_mean(lo, hi)
        return None if mean is None or biased_mean is None else mean * (biased_mean - mean)

    def in_upper_tail(self, x: Expr) -> bool:
        """Whether x is known to be past the median. Far out there the cdf rounds to one, but sf does not."""
        below = self.cdf(x)
        return below is not None and below.is_number and bool(below.evalf(5) > 0.5)


_MIRRORED = {"cdf": "sf", "sf": "cdf", "quantile": "upper_quantile", "upper_quantile": "quantile"}


def _complement(area: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda self, x: 1 - area(self, x)


def _at_the_other_level(quantile: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda self, q: quantile(self, 1 - q)


class Family(Scalar, abstract=True):
    """A named family, which a posterior may be recognised as. Formulas for one tail give the other's."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        for name, mirrored in () if abstract else _MIRRORED.items():
            is_missing = getattr(cls, name) is getattr(Scalar, name) and mirrored in vars(cls)
            if is_missing and "quantile" not in name:
                setattr(cls, name, _complement(vars(cls)[mirrored]))
            elif is_missing and cls.continuous:
                setattr(cls, name, _at_the_other_level(vars(cls)[mirrored]))
        super().__init_subclass__(abstract)

    def truncated_mode(self, lo: Expr, hi: Expr) -> Expr | None:
        """The mode from lo to hi. A family whose density can be flat, or have a dip, must override this."""
        mode = self.mode()
        return None if mode is None else Max(lo, Min(hi, mode))

    def truncated_mgf(self, t: Expr, lo: Expr, hi: Expr) -> Expr | None:
        """E[exp(t X) | lo <= X <= hi]."""
        return None


class Continuous(Family, abstract=True):
    """A family with a density on an interval."""


class Symmetric(Continuous, abstract=True):
    """A family that falls away alike on both sides of ``loc``, so that its upper tail gives its lower."""

    loc: Expr

    locations = ("loc",)

    def mode(self) -> Expr:
        return self.loc

    def median(self) -> Expr:
        return self.loc

    def cdf(self, x: Expr) -> Expr:
        return self.sf(2 * self.loc - x)

    def quantile(self, q: Expr) -> Expr:
        return 2 * self.loc - self.upper_quantile(q)


class Discrete(Family, abstract=True):
    """A family with a mass on a run of integers."""

    lattice = True
    continuous = False


def families() -> list[type[Family]]:
    """Every scalar family, the simplest first."""
    found = [law for law in LAWS.values() if issubclass(law, Family)]
    return sorted(found, key=lambda family: (len(family.parameters), family.__name__))
