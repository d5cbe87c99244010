"""Complete the square without multiplying out, so that the result keeps its digits."""

from typing import NamedTuple

from sympy import Add, Expr, S, Symbol

from bayeskit.symbolic.polynomials import factored


class Square(NamedTuple):
    """``-precision (x - centre)² / 2``."""

    precision: Expr
    centre: Expr

    def at(self, x: Symbol) -> Expr:
        """The term itself."""
        return -self.precision * (x - self.centre) ** 2 / 2


def completed(log_density: Expr, x: Symbol) -> tuple[Square, Expr] | None:
    """A sum of squares of lines in ``x`` as one such square, and terms free of ``x``.

    Examples
    --------
    >>> from sympy import symbols
    >>> x, m, k = symbols("x m k", positive=True)
    >>> completed(-((x - m) ** 2) / 2 - k * x**2 / 2, x)[0]
    Square(precision=k + 1, centre=m/(k + 1))
    """
    rest, own = log_density.as_independent(x, as_Add=True)
    lines = [_weighted_line(term, x) for term in Add.make_args(own)]
    if None in lines:
        return None
    # The first slope is divided by, so it must be one that cannot vanish.
    (weight, slope, offset), *others = sorted(
        filter(None, lines), key=lambda line: (not line[1].is_nonzero, str(line))
    )
    if not slope.is_nonzero:
        return None
    precision, centre = weight * slope**2, -offset / slope
    for weight, slope, offset in others:
        total = factored(precision + weight * slope**2)
        rest -= factored(precision * weight / total) * (slope * centre + offset) ** 2 / 2
        precision, centre = (
            total,
            factored(precision / total) * centre - factored(weight * slope / total) * offset,
        )
    return Square(precision, centre), rest


def _weighted_line(term: Expr, x: Symbol) -> tuple[Expr, Expr, Expr] | None:
    """``(w, a, b)`` if the term is ``-w (a x + b)² / 2``."""
    scale, power = term.as_independent(x, as_Add=False)
    line, exponent = power.as_base_exp()
    if exponent != 2 or not scale.is_nonpositive or not line.is_polynomial(x) or line.diff(x).has(x):
        return None
    return -2 * scale, factored(line.diff(x)), line.xreplace({x: S.Zero})
