"""A boundary between two classes solved for one variable, and the error when it has two roots."""

from collections.abc import Sequence

from sympy import Add, Basic, Expr, Ne, Piecewise, S, Symbol, expand, log, sqrt

from bayeskit.decide.evaluation import law_of
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.families import Normal
from bayeskit.notation.declaration import plain
from bayeskit.symbolic.solving import coefficients
from bayeskit.symbolic.tidy import tidy

Conditions = tuple[Basic, ...]


def root_names(x: Symbol, count: int) -> list[Symbol]:
    """How the roots are written."""
    return [x] if count == 1 else [Symbol(f"{x.name}_{letter}", real=True) for letter in "ab"]


def roots_of(boundary: Expr, x: Symbol) -> tuple[list[Expr], Conditions]:
    """The real roots of a line or a quadratic, and when they exist. Any other boundary gives none."""
    parts = coefficients(boundary, x)
    if not parts.keys() <= {S.One, x, x**2}:
        return [], ()
    c, b, a = (parts.get(power, S.Zero) for power in (S.One, x, x**2))
    if a == 0:
        root = Add(*(tidy(-part / b) for part in c.as_independent(log, as_Add=True)))
        if not b.free_symbols or root.free_symbols <= b.free_symbols:
            root = expand(root, log=False)
        return [root], _in_doubt(Ne(plain(b), 0))
    gap = tidy(b**2 - 4 * a * c)
    if gap.is_negative:
        return [], ()
    roots = [tidy(-b / (2 * a)) + side * tidy(1 / (2 * a)) * sqrt(gap) for side in (-1, 1)]
    return roots, _in_doubt(Ne(plain(a), 0), plain(gap) > 0)


def _in_doubt(*conditions: Basic) -> Conditions:
    return tuple(each for each in conditions if each.free_symbols)


def error_between_roots(
    pair: Pair, boundary: Expr, priors: Sequence[Expr]
) -> tuple[Expr, dict[Expr, Expr], Conditions] | None:
    """The error of two normal classes in the names of two roots, what those stand for, and the conditions."""
    (variable, *more), laws = (
        pair.declarations[0].observed,
        [law_of(d.observed[0]) for d in pair.declarations],
    )
    x, has_priors = variable.symbol, any(declaration.unknowns for declaration in pair.declarations)
    if more or has_priors or not x.is_Symbol or not all(isinstance(law, Normal) for law in laws):
        return None
    roots, conditions = roots_of(boundary, x)
    if len(roots) != 2:
        return None

    def error(outside: int, lower: Expr, upper: Expr) -> Expr:
        wide, narrow = laws[outside], laws[1 - outside]
        beyond = narrow.cdf(lower) + narrow.sf(upper)
        return priors[outside] * (wide.cdf(upper) - wide.cdf(lower)) + priors[1 - outside] * beyond

    # The first root is the smaller one exactly when the first class wins outside the roots.
    names, bends = root_names(x, 2), coefficients(boundary, x)[x**2]
    cases = Piecewise((error(0, *names), bends > 0), (error(1, *names[::-1]), True))
    return pair.facts.refine(cases), dict(zip(names, roots, strict=True)), conditions
