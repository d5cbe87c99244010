"""What the data do when the unknown is held fixed: the law of a statistic, and of an estimator."""

from dataclasses import replace
from typing import NamedTuple

from sympy import Add, Dummy, Expr, MatrixBase, Pow, S, Sum, Symbol, log, oo
from sympy.logic.boolalg import Boolean

from bayeskit.derive.expectation import Found, expectation, integral
from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.pieces import Piece, smooth_pieces
from bayeskit.derive.recognise import named
from bayeskit.derive.separation import separated
from bayeskit.derive.statistics import spelled_out
from bayeskit.derive.sums import law_of_sum
from bayeskit.families import Gamma, Normal
from bayeskit.families.law import Scalar
from bayeskit.families.logs import log_of
from bayeskit.notation.declaration import Statistic, leaves, name_of, plain
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.solving import coefficients, isolate
from bayeskit.symbolic.tidy import exponential, tidy


class Sampling(NamedTuple):
    """An observation or a statistic, as a function ``value`` of a variable whose law is ``measure``."""

    symbol: Symbol
    measure: Measure
    value: Expr

    def replace(self, expr: Expr) -> Expr:
        """A formula in the statistic, written in the measure's variable."""
        return expr.xreplace({self.symbol: self.value})


def fixed_unknown(joint: Joint) -> tuple[Boolean, ...]:
    """The values that the unknown can be held at: those for which the data have a law."""
    x = joint.prior.variable
    own = plain(x)
    # What was derived for a positive unknown holds at zero by continuity, if the data have a law there.
    assumed = [own >= 0] if x.is_nonnegative else []
    assumed += [is_whole(own)] if x.is_integer else []
    domain = [each.relation for each in joint.declaration.domain]
    assumed = [each for each in assumed if Facts(domain).decide(each) is not S.true]
    return tuple(dict.fromkeys((*assumed, *domain)))


def with_random_data(joint: Joint) -> Joint:
    """The joint with any data that were fixed set free again, as an average over the data needs."""
    declaration, settled = joint.declaration, dict(joint.settled)
    if not settled:
        return joint
    declared = leaves(*(e for v in declaration.observed for e in (v.symbol, *v.law.free_symbols)))
    restored = [x for x in declared if name_of(x) in settled and x not in declaration.symbols]
    free = joint_of(
        replace(declaration, symbols=(*declaration.symbols, *sorted(restored, key=str)), definitions=())
    )
    names = {name_of(x): x for x in (*restored, *(s.symbol for s in free.statistics))}
    data = {name for name, x in names.items() if name in settled and data_in(free, x)}
    if not data:
        return joint
    kept = tuple((name, value) for name, value in declaration.definitions if name not in names)
    free = joint_of(replace(free.declaration, definitions=kept))
    free = free.fixed({name: value for name, value in settled.items() if name in names.keys() - data})
    return replace(free, settled=tuple((name, value) for name, value in settled.items() if name not in data))


def data_in(joint: Joint, *expressions: Expr) -> list[Expr]:
    """The observations, and the statistics of them, that the expressions hold."""
    symbols = [variable.symbol for variable in joint.declaration.observed]
    observed = [
        entry for symbol in symbols for entry in (symbol if isinstance(symbol, MatrixBase) else [symbol])
    ]
    random = [s.symbol for s in joint.statistics if spelled_out(s.term, joint.statistics).has(*observed)]
    return [each for each in (*observed, *random) if any(expr.has(each) for expr in expressions)]


def sampling_of(joint: Joint, *expressions: Expr) -> Sampling | None:
    """The one observation or statistic that the expressions depend on, with its law given the unknown."""
    found = _source(joint, *expressions)
    if found is None:
        return None
    y, law, statistic = found
    if statistic is None:
        x = Dummy(y.name, **y.assumptions0)
        return Sampling(y, law.measure(x), x)
    term, count = statistic.term, statistic.range.size
    x = Dummy(statistic.name, **statistic.symbol.assumptions0)
    if statistic.reduction in ("min", "max"):
        measure = _extreme(y, law, statistic, x)
        return None if measure is None else Sampling(statistic.symbol, measure, x)
    share = 1 / count if statistic.reduction == "mean" else 1
    if spelled_out(term, joint.statistics).has(Sum):
        centred = spelled_out(term, joint.statistics) == (y - Sum(y, statistic.range.limits) / count) ** 2
        if (
            not centred
            or not isinstance(law, Normal)
            or any(v.has(statistic.range.position) for v in law.values)
        ):
            return None
        return Sampling(
            statistic.symbol, Gamma((count - 1) / 2, rate=1 / (2 * law.variance * share)).measure(x), x
        )
    given = (*joint.facts.conditions, *fixed_unknown(joint))
    total = law_of_sum(law, y, term if law.lattice else term * share, statistic.range, given)
    if total is None:
        return None
    if law.lattice:
        x = Dummy(
            statistic.name if share == 1 else "total",
            integer=True,
            **({"nonnegative": True} if total.lower.is_nonnegative else {}),
        )
    named = total.map(lambda value: in_statistics(value, joint))
    return Sampling(statistic.symbol, named.measure(x), x * share if law.lattice else x)


def in_statistics(expr: Expr, joint: Joint) -> Expr:
    """The expression with each sum for which the model has a name replaced by that name."""
    totals = {
        Sum(s.term, s.range.limits): s.symbol * (s.range.size if s.reduction == "mean" else 1)
        for s in joint.statistics
        if s.reduction in ("sum", "mean")
    }
    return expr.xreplace(totals)


def _source(joint: Joint, *expressions: Expr) -> tuple[Expr, Scalar, Statistic | None] | None:
    """The only random quantity in the expressions: an observation, its law, and any statistic of it."""
    data, observed = data_in(joint, *expressions), joint.declaration.observed
    if len(data) != 1:
        return None
    statistic = next((s for s in joint.statistics if s.symbol == data[0]), None)
    term = data[0] if statistic is None else spelled_out(statistic.term, joint.statistics)
    sources = [variable for variable in observed if term.has(variable.symbol)]
    if len(sources) != 1 or (statistic is None and not data[0].is_Symbol):
        return None
    (variable,) = sources
    independent = not variable.law.free_symbols & {each.symbol for each in observed}
    if not independent or not isinstance(variable.law, Scalar):
        return None
    given = (*joint.facts.conditions, *fixed_unknown(joint))
    return variable.symbol, named(variable.law, tuple(c for c in given if not data_in(joint, c))), statistic


def _extreme(y: Expr, law: Scalar, statistic: Statistic, x: Symbol) -> Measure | None:
    """The law of the largest or the smallest of several observations."""
    count = statistic.range.size
    if statistic.term != y or statistic.range.position in law.free_symbols:
        return None
    area = law.cdf if statistic.reduction == "max" else law.sf
    if not (law.continuous or law.lattice) or (beyond := area(x)) is None:
        return None
    if law.lattice:
        rise = beyond**count - area(x - 1) ** count
        return Measure(x, log(rise if statistic.reduction == "max" else -rise), law.lower, law.upper, True)
    return Measure(x, log(count) + (count - 1) * log_of(beyond) + law.log_pdf(x), law.lower, law.upper)


def quadratic_mean(function: Expr, joint: Joint) -> Found | None:
    """The mean of a quadratic in independent observations or sums. It needs their moments, and no law."""
    sources = [source for each in data_in(joint, function) if (source := _source(joint, each))]
    if len({y for y, _, _ in sources}) < len(data_in(joint, function)):
        return None
    mean = Found(function)
    for source in sources:
        if (found := _quadratic_mean(mean.expr, *source, joint)) is None:
            return None
        mean = Found(found.expr, mean.conditions + found.conditions)
    return mean


def _quadratic_mean(
    function: Expr, y: Expr, law: Scalar, statistic: Statistic | None, joint: Joint
) -> Found | None:
    symbol, term = (statistic.symbol, statistic.term) if statistic else (y, y)
    terms = coefficients(function, symbol)
    is_sum = statistic is None or statistic.reduction in ("sum", "mean")
    if not is_sum or not set(terms) <= {1, symbol, symbol**2} or spelled_out(term, joint.statistics).has(Sum):
        return None
    x, given = Dummy(real=True), (*joint.facts.conditions, *fixed_unknown(joint))
    first, second = (mean_under(term.xreplace({y: x}) ** k, x, law, given) for k in (1, 2))
    if first is None or second is None:
        return None
    mean, var = first.expr, tidy(second.expr - first.expr**2)
    if statistic is not None:
        share = 1 / statistic.range.size if statistic.reduction == "mean" else 1
        mean, var = _summed(mean * share, statistic, joint), _summed(var * share**2, statistic, joint)
    value = tidy(function.xreplace({symbol: mean})) + tidy(terms.get(symbol**2, 0) * var)
    return Found(tidy(value), first.conditions + second.conditions)


def mean_under(function: Expr, x: Symbol, law: Scalar, given: tuple[Boolean, ...]) -> Found | None:
    """The mean of a function of ``x`` under a law."""
    terms, mean, var = coefficients(function, x), law.mean(), law.var()
    if set(terms) <= {1, x, x**2} and mean is not None and var is not None:
        value = Facts(given).refine(function.xreplace({x: mean}) + terms.get(x**2, 0) * var)
        return None if value.has(oo, -oo, S.NaN) else Found(value)
    return expectation(function, law.measure(x), given, type(law))


def _summed(term: Expr, statistic: Statistic, joint: Joint) -> Expr:
    over = statistic.range
    parts = separated(term, over.position)
    return in_statistics(Add(*(c * (over.size if g == 1 else Sum(g, over.limits)) for c, g in parts)), joint)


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
