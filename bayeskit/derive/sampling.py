"""The joint law of the observations and statistics in a formula, with the unknown held fixed."""

from typing import NamedTuple

from sympy import Add, Dummy, Expr, S, Symbol, log
from sympy.logic.boolalg import Boolean

from bayeskit.derive.joint import Joint
from bayeskit.derive.pieces import interior
from bayeskit.derive.recognise import normalise
from bayeskit.derive.repetition import Source, by_source, data_in, held_fixed, in_statistics
from bayeskit.derive.sums import law_of_sum
from bayeskit.derive.transformed import Transformed
from bayeskit.families import Gamma, Normal
from bayeskit.families.logs import log_of
from bayeskit.families.shifted import Shifted
from bayeskit.notation.declaration import Range, Statistic, plain
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.solving import coefficients
from bayeskit.symbolic.tidy import size, tidy


class Sampling(NamedTuple):
    """Some data, as functions of a few random variables.

    Attributes
    ----------
    measures
        The law of each variable, given those before it.
    values
        Each observation or statistic, in those variables.
    conditions
        What the laws need, such as two observations for a spread.
    """

    measures: tuple[Measure, ...]
    values: dict[Expr, Expr]
    conditions: tuple[Boolean, ...] = ()

    def replace(self, expr: Expr) -> Expr:
        """A formula in the data, written in the variables."""
        return expr.xreplace(self.values)

    def inside(self, count: int | None = None) -> tuple[Boolean, ...]:
        """What holds with probability one of the variables, or of the first few."""
        return (*self.conditions, *(c for measure in self.measures[:count] for c in interior(measure)))


def sampling_of(joint: Joint, *expressions: Expr) -> Sampling | None:
    """The law of the data that the expressions depend on, if it is known."""
    groups = by_source(joint, *expressions)
    if groups is None:
        return None
    whole = Sampling((), {})
    for source, data in groups.items():
        if (own := _of_source(source, data, joint, expressions)) is None:
            return None
        whole = Sampling(
            whole.measures + own.measures, whole.values | own.values, whole.conditions + own.conditions
        )
    if S.false in whole.conditions:
        return None
    return (len(groups) > 1 and _combined(whole, joint, expressions)) or whole


def _combined(sampling: Sampling, joint: Joint, uses: tuple[Expr, ...]) -> Sampling | None:
    """One normal variable in place of several, if only a linear combination of them matters."""
    matches = [normalise(measure, held_fixed(joint)) for measure in sampling.measures]
    laws = {m.variable: match.law for m, match in zip(sampling.measures, matches, strict=True) if match}
    formulas = [sampling.replace(each) for each in uses]
    sums = (part for each in formulas for part in each.atoms(Add) if all(map(part.has, laws)))
    line = min(sums, key=size, default=None)
    if line is None or len(laws) < len(matches) or not all(isinstance(law, Normal) for law in laws.values()):
        return None
    slopes = {x: line.diff(x) for x in laws}
    (first, *others), total = laws, Dummy("S", real=True)
    if any(slope.atoms(Dummy) for slope in slopes.values()) or not slopes[first].is_nonzero:
        return None
    solved = (total - Add(*(slopes[x] * x for x in others))) / slopes[first]
    if any(tidy(each.xreplace({first: solved})).has(*others) for each in formulas):
        return None
    mean = Add(*(slopes[x] * law.mean() for x, law in laws.items()))
    var = Add(*(slopes[x] ** 2 * law.var() for x, law in laws.items()))
    point = dict.fromkeys(others, S.Zero) | {first: total / slopes[first]}
    values = {datum: value.xreplace(point) for datum, value in sampling.values.items()}
    return Sampling((Normal(tidy(mean), var=tidy(var)).measure(total),), values)


def _of_source(source: Source, data: list[Expr], joint: Joint, uses: tuple[Expr, ...]) -> Sampling | None:
    if source.range is None:
        x = _variable(source.symbol)
        return Sampling((source.law.measure(x),), {source.symbol: x})
    statistics = [each for each in joint.statistics if each.symbol in data]
    alike = source.range.position not in source.law.free_symbols
    if all(each.reduction in ("min", "max") and each.term == source.symbol for each in statistics):
        return _extremes(source, source.range, statistics) if alike else None
    first = statistics[0]
    is_one_sum = len(statistics) == 1 and first.reduction in ("sum", "mean")
    if (
        is_one_sum
        and data_in(joint, first.term) == [source.symbol]
        and (found := _total(source, first, joint))
    ):
        return found
    if alike and isinstance(source.law, Normal):
        return _normal_sample(source.symbol, source.law, source.range, joint, uses)
    return None


def _variable(symbol: Symbol) -> Symbol:
    return Dummy(symbol.name, **symbol.assumptions0)


def _total(source: Source, statistic: Statistic, joint: Joint) -> Sampling | None:
    """The law of a sum or a mean. On the integers it is the sum that has a mass function."""
    law, over = source.law, statistic.range
    share = 1 / over.size if statistic.reduction == "mean" else S.One
    term = statistic.term if law.lattice else statistic.term * share
    total = law_of_sum(law, source.symbol, term, over, held_fixed(joint))
    if total is None:
        return None
    total = total.map(lambda each: in_statistics(each, joint))
    if law.lattice:
        sign = {"nonnegative": True} if total.lower.is_nonnegative else {}
        x = Dummy(statistic.name if share == 1 else "total", integer=True, **sign)
        return Sampling((total.measure(x),), {statistic.symbol: x * share})
    if isinstance(total, Shifted | Transformed):
        # Integrals are recognised best in the variable that starts at zero.
        x = Dummy("S", nonnegative=True) if total.law.lower == 0 else Dummy("S", real=True)
        value = x + total.offset if isinstance(total, Shifted) else total.forward(x)
        return Sampling((total.law.measure(x),), {statistic.symbol: value})
    x = _variable(statistic.symbol)
    return Sampling((total.measure(x),), {statistic.symbol: x})


def _extremes(source: Source, over: Range, statistics: list[Statistic]) -> Sampling | None:
    """The law of the largest observation, of the smallest, or of the largest and then the smallest."""
    law, count = source.law, over.size
    first, *others = sorted(statistics, key=lambda each: each.reduction)
    x, is_max = _variable(first.symbol), first.reduction == "max"
    area = law.cdf if is_max else law.sf
    if not (law.continuous or law.lattice) or (beyond := area(x)) is None:
        return None
    if law.lattice:
        rise = beyond**count - area(x - 1) ** count
        log_density = log(rise if is_max else -rise)
    else:
        log_density = log(count) + (count - 1) * log_of(beyond) + law.log_pdf(x)
    measure = Measure(x, log_density, law.lower, law.upper, law.lattice)
    if not others or count == 1:
        return Sampling((measure,), {each.symbol: x for each in statistics})
    if law.lattice:
        return None
    # Given the largest, the others are a sample from the law below it.
    least = _variable(others[0].symbol)
    between = (count - 2) * log_of(tidy(beyond - law.cdf(least))) - (count - 1) * log_of(beyond)
    below = Measure(least, log(count - 1) + between + law.log_pdf(least), law.lower, x)
    return Sampling((measure, below), {first.symbol: x, others[0].symbol: least}, _several(over))


def _several(over: Range) -> tuple[Boolean, ...]:
    return () if (enough := plain(over.size) > 1) is S.true else (enough,)


def _normal_sample(
    y: Expr, law: Normal, over: Range, joint: Joint, uses: tuple[Expr, ...]
) -> Sampling | None:
    """A normal sample's mean and spread are independent, and they settle the sum of every quadratic."""
    name, count = y.base.name, over.size
    mean, spread = Dummy(f"{name}_mean", real=True), Dummy(f"{name}_ss", nonnegative=True)
    x, values = Dummy(real=True), dict[Expr, Expr]()
    for statistic in (each for each in joint.statistics if each.reduction in ("sum", "mean")):
        term = statistic.term.xreplace(values | {y: x})
        terms = coefficients(term, x)
        if statistic.term.has(y) and set(terms) <= {1, x, x**2} and not term.has(over.position):
            total = count * term.xreplace({x: mean}) + terms.get(x**2, 0) * spread
            values[statistic.symbol] = total / count if statistic.reduction == "mean" else total
    formulas = [each.xreplace(values) for each in uses]
    if any(source.symbol == y for source in by_source(joint, *formulas) or ()):
        return None

    def squares(variable: Symbol, freedom: Expr) -> Measure:
        return Gamma(freedom / 2, rate=1 / (2 * law.variance)).measure(variable)

    def at_centre(variable: Symbol) -> dict[Expr, Expr]:
        return {symbol: value.xreplace({mean: law.loc, spread: variable}) for symbol, value in values.items()}

    if not any(tidy(each).has(mean) for each in formulas):
        return Sampling((squares(spread, count - 1),), at_centre(spread), _several(over))
    # Where the centre is known, often only the squares about it matter.
    about = Dummy("S", nonnegative=True)
    if not any(
        tidy(each.xreplace({spread: about - count * (mean - law.loc) ** 2})).has(mean) for each in formulas
    ):
        return Sampling((squares(about, count),), at_centre(about))
    measures = (squares(spread, count - 1), Normal(law.loc, var=law.variance / count).measure(mean))
    return Sampling(measures, values, _several(over))
