"""Minimise an expected loss: in terms of the posterior's summaries if possible, or from its density."""

from sympy import (
    Add,
    Dummy,
    Eq,
    Expr,
    Function,
    Max,
    Min,
    Mul,
    S,
    Symbol,
    ceiling,
    degree,
    discriminant,
    exp,
    expand,
    floor,
    log,
    oo,
)
from sympy.core.relational import Relational

from bayeskit.derive.kernel import kernel_of
from bayeskit.derive.pieces import Piece, first_switch, smooth_pieces
from bayeskit.families.logs import log_of
from bayeskit.symbolic import steps
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import factored, is_modest
from bayeskit.symbolic.solving import coefficients, isolate
from bayeskit.symbolic.tidy import size, tidy

_LARGEST_SOLVED = 200  # nodes


class Questions:
    """Stands in for a posterior: it answers with notation, and keeps a list of what it was asked."""

    def __init__(self, variable: Symbol, given: tuple[Expr, ...]) -> None:
        self.variable, self.given = variable, given
        self.asked: dict[Expr, tuple[str, tuple[Expr, ...]]] = {}

    def _noted(self, term: Expr, question: str, *arguments: Expr) -> Expr:
        self.asked[term] = (question, arguments)
        return term

    def expect(self, function: Expr) -> Expr:
        return self._noted(steps.expectation(function, self.given), "expect", function)

    def mean(self) -> Expr:
        return self.expect(self.variable)

    def median(self) -> Expr:
        return self._noted(steps.applied("median", self.variable, given=self.given), "quantile", S.Half)

    def mode(self) -> Expr:
        highest = steps.extremum("argmax", steps.density(self.variable, self.given), self.variable)
        return self._noted(highest, "mode")

    def quantile(self, q: Expr) -> Expr:
        term = steps.applied(steps.subscripted(Symbol("q"), q), self.variable, given=self.given)
        return self.median() if q == S.Half else self._noted(term, "quantile", q)

    def log_mgf(self, t: Expr) -> Expr:
        return self._noted(log(steps.expectation(exp(t * self.variable), self.given)), "log_mgf", t)

    def log_pdf(self, x: Expr) -> Expr:
        event = Eq(self.variable, x, evaluate=False)
        return self._noted(log(steps.probability(event, self.given)), "log_mass", S(x))


def stationary_point(slope: Expr, d: Symbol, questions: Questions) -> Expr | None:
    """Solve ``E[slope] = 0`` for the decision, where it separates from the unknown.

    Examples
    --------
    >>> x, d = Symbol("x", positive=True), Symbol("d", real=True)
    >>> stationary_point(1 - d / x, d, Questions(x, ())) == 1 / steps.expectation(1 / x)
    True
    """
    x = questions.variable
    if first_switch(slope, d) is not None or not is_modest(slope):
        return None
    parts = coefficients(expand(slope), x)
    if any(part.has(d) for part in parts):
        return None
    means = {part: Dummy(real=True) if part != 1 else S.One for part in parts}
    root = isolate(Add(*(c * means[part] for part, c in parts.items())), d, S.Zero)
    named = {means[part]: questions.expect(part) for part in parts if part != 1}
    return None if root is None else tidy(root).xreplace(named)


def _in_error(loss: Expr, x: Symbol, d: Symbol, facts: Facts) -> tuple[Symbol, list[Piece]]:
    """The smooth pieces of a loss that depends only on the error ``d - x``. Otherwise there are none."""
    error = Dummy(real=True)
    loss = loss.xreplace({d: x + error})
    loss = loss.xreplace({each: each.func(each.lhs - each.rhs, 0) for each in loss.atoms(Relational)})
    loss = tidy(loss) if loss.has(x) else loss
    return error, [] if loss.has(x) else smooth_pieces(Piece(loss, -oo, oo), error, False, facts) or []


def unit_costs(loss: Expr, x: Symbol, d: Symbol, facts: Facts) -> tuple[Expr, ...]:
    """The cost of a unit too low and too high, if the loss is two straight lines that meet at no error."""
    error, pieces = _in_error(loss, x, d, facts)
    if len(pieces) != 2 or pieces[0].upper != 0:
        return ()
    under, over = -pieces[0].formula.diff(error), pieces[1].formula.diff(error)
    meet = tidy(pieces[0].formula - pieces[1].formula).xreplace({error: S.Zero}) == 0
    return (under, over) if meet and not (under.has(error) or over.has(error)) else ()


def quantile_level(loss: Expr, x: Symbol, d: Symbol, facts: Facts) -> Expr | None:
    """The level whose quantile minimises such a loss."""
    costs = unit_costs(loss, x, d, facts)
    return tidy(costs[0] / Add(*costs)) if costs and all(map(facts.positive, costs)) else None


def window_width(loss: Expr, x: Symbol, d: Symbol, facts: Facts) -> Expr | None:
    """The half-width, if the loss is one constant inside a window about the truth and more outside."""
    error, pieces = _in_error(loss, x, d, facts)
    if len(pieces) != 3 or any(piece.formula.has(error) for piece in pieces):
        return None
    left, middle, right = pieces
    is_window = left.formula == right.formula and facts.positive(left.formula - middle.formula)
    return middle.upper if is_window and middle.lower == -middle.upper else None


def best_window(measure: Measure, width: Expr, d: Symbol, facts: Facts) -> Expr | None:
    """The centre of the window that holds most of a log-concave density: its two ends are equally high."""
    x = measure.variable
    if not _is_log_concave(measure, facts):
        return None
    gap = measure.log_density.xreplace({x: d + width}) - measure.log_density.xreplace({x: d - width})
    if (root := isolate(gap, d, S.Zero)) is None:
        return None
    root = tidy(root)
    # The window can only press against an end at which the density is not zero.
    for extreme, end, inward in ((Max, measure.lower, width), (Min, measure.upper, -width)):
        if end.is_finite and not measure.log_density.xreplace({x: end}).has(S.ComplexInfinity):
            root = extreme(root, end + inward)
    ends = (measure.lower, measure.upper)
    return (
        root
        if any(end.is_infinite for end in ends) or facts.positive(ends[1] - ends[0] - 2 * width)
        else None
    )


def only_root(slope: Expr, d: Symbol, facts: Facts) -> Expr | None:
    """The root of a rational function of ``d`` or of ``exp(d)``, if one factor of it holds them all."""
    w = Dummy(positive=True)
    unknown, slope = (w, slope.xreplace({d: log(w)})) if slope.has(exp(d), exp(-d)) else (d, slope)
    if not slope.is_rational_function(unknown) or size(slope) > _LARGEST_SOLVED or not is_modest(slope):
        return None
    hidden = {part: Dummy(positive=part.is_positive) for part in slope.atoms(Function)}
    top = factored(slope.xreplace(hidden)).as_numer_denom()[0].xreplace({v: k for k, v in hidden.items()})
    open_factors = [
        each for each in Mul.make_args(top) if each.has(unknown) and not _never_zero(each, unknown, facts)
    ]
    root = isolate(open_factors[0], unknown, S.Zero) if len(open_factors) == 1 else None
    return root if root is None or unknown == d else log_of(tidy(root), facts.nonnegative)


def _never_zero(polynomial: Expr, unknown: Symbol, facts: Facts) -> bool:
    quadratic = degree(polynomial, unknown) == 2
    return bool(facts.sign(polynomial)) or (quadratic and facts.positive(-discriminant(polynomial, unknown)))


def rises_away(loss: Expr, measure: Measure, d: Symbol, facts: Facts) -> bool:
    """Whether the loss grows with a positive error, and the density has a single peak."""
    x, error = measure.variable, Dummy(positive=True)
    right = facts.refine(loss.xreplace({d: x + error}))
    smooth = not right.has(x) and first_switch(right, error) is None and not right.has(floor, ceiling)
    return smooth and facts.positive(right.diff(error)) and _is_log_concave(measure, facts)


def is_even(loss: Expr, x: Symbol, d: Symbol) -> bool:
    """Whether an error costs the same on either side."""
    t = Dummy(positive=True)
    return bool(loss.xreplace({x: d - t}) == loss.xreplace({x: d + t}))


def is_symmetric(measure: Measure, centre: Expr) -> bool:
    """Whether a density is the same on either side of a point."""
    x, t = measure.variable, Dummy(positive=True)
    whole_line = (measure.lower, measure.upper) == (-oo, oo)
    if (
        measure.atoms
        or measure.lattice
        or not (whole_line or tidy(measure.lower + measure.upper - 2 * centre) == 0)
    ):
        return False
    left, right = (kernel_of(measure.log_density.xreplace({x: centre + side}), t)[0] for side in (-t, t))
    return all(tidy(left.get(part, S.Zero) - right.get(part, S.Zero)) == 0 for part in left | right)


def is_symmetric_peak(measure: Measure, centre: Expr, facts: Facts) -> bool:
    """Whether a density on the whole line falls away from a point, alike on both sides."""
    if (measure.lower, measure.upper) != (-oo, oo) or not is_symmetric(measure, centre):
        return False
    t = Dummy(positive=True)
    right = facts.refine(measure.log_density.xreplace({measure.variable: centre + t}))
    return first_switch(right, t) is None and facts.positive(tidy(-right.diff(t)))


def _is_log_concave(measure: Measure, facts: Facts) -> bool:
    x, whole = measure.variable, Piece(measure.log_density, measure.lower, measure.upper)
    if measure.is_summed or first_switch(measure.log_density, x) is not None:
        return False
    return facts.given(*whole.inside(x, False)).positive(-measure.log_density.diff(x, 2))
