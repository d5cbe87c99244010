"""The mean of a polynomial in sums over the data. It needs only their cumulants, and not their law."""

from collections.abc import Iterator
from math import factorial, prod
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, S, Symbol
from sympy.logic.boolalg import Boolean
from sympy.utilities.iterables import multiset_partitions

from bayeskit.derive.expectation import Found, mean_under
from bayeskit.derive.joint import Joint
from bayeskit.derive.repetition import Source, by_source, held_fixed, summed
from bayeskit.derive.separation import separated
from bayeskit.symbolic.tidy import tidy

_HIGHEST_DEGREE = 4  # that of the variance of a sum of squares about the mean


def polynomial_mean(function: Expr, joint: Joint) -> Found | None:
    """The mean of a polynomial in observations, sums and means, with the unknown held fixed.

    Examples
    --------
    >>> from bayeskit import Model
    >>> from bayeskit.derive.vocabulary import read
    >>> polynomial_mean(*read("x_ss", Model("r ~ Flat(0, oo); x[i] ~ Poisson(r)").joint)).expr
    r*(N - 1)
    """
    groups = by_source(joint, function)
    if groups is None:
        return None
    sums = _Sums(joint)
    try:
        for source, data in groups.items():
            function = function.xreplace({datum: sums.expanded(datum, source) for datum in data})
        terms = [tidy(tidy(c) * sums.moment(product)) for c, product in _taylor(function, tuple(sums.errors))]
    except _NoMoment:
        return None
    return Found(tidy(Add(*terms)), tuple(dict.fromkeys(sums.conditions)))


class _NoMoment(Exception):
    """The function is no polynomial in sums, or a moment that it needs has no finite closed form."""


def _taylor(
    function: Expr, variables: tuple[Symbol, ...], taken: tuple[Symbol, ...] = ()
) -> Iterator[tuple[Expr, tuple[Symbol, ...]]]:
    """Each coefficient of a polynomial, not multiplied out, with the factors of its monomial."""
    if len(taken) > _HIGHEST_DEGREE or (variables and not function.is_polynomial(*variables)):
        raise _NoMoment
    repeats = prod(factorial(taken.count(each)) for each in set(taken))
    yield function.xreplace(dict.fromkeys(variables, S.Zero)) / repeats, taken
    for each in variables[variables.index(taken[-1]) if taken else 0 :]:
        if (slope := function.diff(each)) != 0:
            yield from _taylor(slope, variables, (*taken, each))


class _Term(NamedTuple):
    """A function of one observation, less its mean."""

    centred: Expr
    source: Source


class _Sums:
    """Writes each sum over the data as its mean plus an error, and finds the errors' joint moments."""

    def __init__(self, joint: Joint) -> None:
        self.joint, self.given = joint, held_fixed(joint)
        self.errors: dict[Symbol, _Term] = {}
        self.conditions: list[Boolean] = []

    def expanded(self, datum: Expr, source: Source) -> Expr:
        """An observation or a statistic, in errors."""
        statistics = {each.symbol: each for each in self.joint.statistics}
        if datum not in statistics:
            return self._total(datum, source)
        statistic = statistics[datum]
        if statistic.reduction in ("min", "max"):
            raise _NoMoment
        inner = (each for each in statistics if statistic.term.has(each) and by_source(self.joint, each))
        term = statistic.term.xreplace({each: self.expanded(each, source) for each in inner})
        total = Add(*(c * self._total(g, source) for c, g in separated(term, statistic.range.position)))
        return total / statistic.range.size if statistic.reduction == "mean" else total

    def _total(self, term: Expr, source: Source) -> Expr:
        if term.has(*self.errors):
            raise _NoMoment
        if not term.has(source.symbol):
            return summed(term, source.range, self.joint)
        mean = self._mean(term, source)
        own = _Term(term - mean, source)
        error = next((each for each, known in self.errors.items() if known == own), Dummy(real=True))
        self.errors[error] = own
        return summed(mean, source.range, self.joint) + error

    def _mean(self, function: Expr, source: Source) -> Expr:
        x = Dummy(integer=True) if source.law.lattice else Dummy(real=True)
        found = mean_under(function.xreplace({source.symbol: x}), x, source.law, self.given)
        if found is None:
            raise _NoMoment
        self.conditions += found.conditions
        return tidy(found.expr)

    def moment(self, errors: tuple[Symbol, ...]) -> Expr:
        """The mean of a product of errors. The cumulants of independent terms add up."""

        def cumulant(terms: list[_Term]) -> Expr:
            source = terms[0].source
            if any(term.source != source for term in terms):
                return S.Zero
            return summed(self._cumulant(terms), source.range, self.joint)

        terms = [self.errors[each] for each in errors]
        return Add(*(Mul(*map(cumulant, blocks)) for blocks in _partitions(terms))) if terms else S.One

    def _cumulant(self, terms: list[_Term]) -> Expr:
        """The joint cumulant of some functions of one observation."""
        moment = self._mean(Mul(*(term.centred for term in terms)), terms[0].source)
        lower = (Mul(*map(self._cumulant, blocks)) for blocks in _partitions(terms) if len(blocks) > 1)
        return tidy(moment - Add(*lower))


def _partitions(terms: list[_Term]) -> Iterator[list[list[_Term]]]:
    """The ways to group the terms with none alone, since one alone has the mean zero."""
    for blocks in multiset_partitions(len(terms)):
        if all(len(block) > 1 for block in blocks):
            yield [[terms[k] for k in block] for block in blocks]
