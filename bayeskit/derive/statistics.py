"""Push sums over observations inward, until the data appear only in sufficient statistics."""

from collections.abc import Iterable, Sequence
from itertools import count

from sympy import (
    Abs,
    Add,
    Basic,
    Eq,
    Expr,
    Function,
    Indexed,
    Integer,
    MatrixSymbol,
    Mul,
    S,
    Sum,
    Symbol,
    cos,
    log,
    sin,
)

from bayeskit.derive.separation import Terms, is_square, separated
from bayeskit.families.finite import indicator
from bayeskit.notation.declaration import Range, Reduction, Statistic, name_of

_MOST_COLUMNS = 4


def definition(statistic: Statistic) -> Expr:
    """What a statistic stands for: a ``Sum``, a ``Sum`` over the count, or ``max(x[i])`` or ``min(x[i])``."""
    if statistic.reduction in ("min", "max"):
        return Function(statistic.reduction)(statistic.term)
    total = Sum(statistic.term, statistic.range.limits)
    return total if statistic.reduction == "sum" else total / statistic.range.size


def spelled_out(expr: Basic, statistics: Sequence[Statistic]) -> Basic:
    """The expression with sums and means in place of their symbols."""
    for statistic in reversed(statistics):
        if statistic.reduction in ("sum", "mean") and not statistic.symbol.is_Matrix:
            expr = expr.xreplace({statistic.symbol: definition(statistic)})
    return expr


def vector_mean(x: MatrixSymbol, over: Range) -> Statistic:
    """The mean of repeated vectors."""
    return Statistic(MatrixSymbol(f"{x.name}_mean", *x.shape), "mean", x, over)


def _stem(term: Expr) -> str | None:
    """``x`` for ``x[i]``, ``x_log`` for its log, and so on. None for a term with no short name."""
    if isinstance(term, Indexed):
        return name_of(term)
    if term.is_Mul and len(term.args) == 2 and all(isinstance(factor, Indexed) for factor in term.args):
        return "_".join(sorted(map(name_of, term.args)))
    if len(term.atoms(Indexed)) != 1:
        return None
    (x,) = term.atoms(Indexed)
    words = {
        log(x): "log",
        x**2: "sq",
        Abs(x): "abs",
        1 / x: "inv",
        log(1 - x): "log1m",
        log(x) ** 2: "log_sq",
    }
    words |= {cos(x): "cos", sin(x): "sin"}
    words |= {indicator(Eq(x, k)): f"is{k}" for k in term.atoms(Integer) if k >= 0 and term.is_Piecewise}
    return f"{name_of(x)}_{words[term]}" if term in words else None


class Reducer:
    """Rewrites sums, minima and maxima in statistics, and keeps the list of those it has used.

    Parameters
    ----------
    unknowns
        Symbols that no statistic may hold.
    known
        Statistics to use where they fit, in preference to new ones.
    taken
        Names that a new statistic must not have.

    Examples
    --------
    >>> from sympy import IndexedBase, symbols
    >>> i, N, mu = symbols("i N mu")
    >>> Reducer([mu]).total((IndexedBase("x")[i] - mu) ** 2, Range(i, N))
    N*(mu - x_mean)**2 + x_ss
    """

    def __init__(
        self, unknowns: Iterable[Symbol] = (), known: Iterable[Statistic] = (), taken: Iterable[str] = ()
    ) -> None:
        self._unknowns = frozenset(unknowns)
        self._all = {(s.reduction, s.term): s for s in known}
        self._taken = set(taken) | {s.name for s in self._all.values()}
        self._used: set[Symbol] = set()
        self.divisors: list[Statistic] = []

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """Those used so far, each after the ones that its term holds."""
        return self.within(*self._used)

    def within(self, *expressions: Basic) -> tuple[Statistic, ...]:
        """The statistics that the expressions depend on, each after the ones that its term holds."""
        wanted = {symbol for expr in expressions for symbol in expr.free_symbols}
        for statistic in reversed(self._all.values()):
            if statistic.symbol in wanted:
                wanted |= statistic.term.free_symbols
        return tuple(statistic for statistic in self._all.values() if statistic.symbol in wanted)

    def total(self, term: Expr, over: Range, *, invent: bool = True) -> Expr:
        """The sum of a term over the range. Whatever does not reduce stays a ``Sum``.

        A statistic with no short name is called ``T1``, ``T2``, ... It is made only with ``invent``, and
        where there are unknowns only if it bears on them.
        """
        reduced, varying, fixed = list[Expr](), list[Expr](), list[Expr]()
        # Squares go first, so that the other terms can use the means that they bring in.
        for part in sorted(
            Add.make_args(term), key=lambda p: (not any(map(is_square, Mul.make_args(p))), str(p))
        ):
            pieces = self._pieces(part, over.position)
            if any(self._bears(factor) and not self._centres(factor, over.position) for _, factor in pieces):
                varying.append(part)
                continue
            for coefficient, factor in pieces:
                wanted = invent and (not self._unknowns or self._bears(coefficient) or self._bears(factor))
                if (found := self._reduced(factor, over, wanted)) is None:
                    (varying if self._bears(coefficient) else fixed).append(coefficient * factor)
                else:
                    reduced += [coefficient * each for each in found]
        return Add(
            *self._collected(reduced), *(Sum(Add(*rest), over.limits) for rest in (varying, fixed) if rest)
        )

    def extreme(self, reduction: Reduction, term: Expr, over: Range) -> Expr:
        """The least or the greatest value of a term over the range."""
        offset, varying = term.as_independent(over.position, as_Add=True)
        if varying == 0:
            return term
        scale, varying = varying.as_independent(over.position, as_Add=False)
        if scale.is_negative:
            reduction = "min" if reduction == "max" else "max"
        elif not scale.is_positive:
            scale, varying = S.One, scale * varying
        return offset + scale * self.statistic(reduction, varying, over)

    def statistic(
        self,
        reduction: Reduction,
        term: Expr,
        over: Range,
        name: str | None = None,
        *,
        positive: bool = False,
    ) -> Expr:
        """The symbol of a statistic, or its value in those that there already are."""
        if term == 1:
            return over.size if reduction == "sum" else S.One
        other = {"sum": "mean", "mean": "sum"}.get(reduction)
        if (reduction, term) not in self._all and (other, term) in self._all:
            return self.statistic(other, term, over) * (over.size if other == "mean" else 1 / over.size)  # type: ignore[arg-type]
        if (reduction, term) not in self._all:
            name = name or (f"{stem}_{reduction}" if (stem := _stem(term)) else None)
            if name is None or name in self._taken:
                name = next(free for k in count(1) if (free := f"T{k}") not in self._taken)
            self._taken.add(name)
            symbol = (
                Symbol(name, real=True, positive=True)
                if positive
                else Statistic.of(name, reduction, term, over).symbol
            )
            self._all[reduction, term] = Statistic(symbol, reduction, term, over)
        self._used.add(self._all[reduction, term].symbol)
        return self._all[reduction, term].symbol

    def _collected(self, terms: Iterable[Expr]) -> list[Expr]:
        """Like terms joined, so that ``(N - x_sum) log(1 - p)`` is not ``oo - oo`` at p = 1."""
        groups: dict[Expr, Expr] = {}
        for term in terms:
            logs = Mul(*(factor for factor in Mul.make_args(term) if isinstance(factor, log)))
            groups[logs] = groups.get(logs, S.Zero) + term / logs
        return [logs * weight for logs, weight in groups.items()]

    def _bears(self, expr: Expr) -> bool:
        return not self._unknowns.isdisjoint(expr.free_symbols)

    def _pieces(self, term: Expr, index: Symbol) -> Terms:
        pieces = []
        for coefficient, factor in separated(term, index, keep_squares=True):
            whole = self._centres(factor, index) or not any(map(is_square, Mul.make_args(factor)))
            pieces += (
                [(coefficient, factor)]
                if whole
                else [(coefficient * c, g) for c, g in separated(factor, index)]
            )
        return pieces

    def _reduced(self, factor: Expr, over: Range, invent: bool) -> list[Expr] | None:
        if form := self._centres(factor, over.position):
            weight, columns = form
            simple = weight == 1 and len(columns) == 2 and columns[0][1] == 1 and _stem(columns[1][1])
            return self._centred(weight, columns, over) if invent or simple else None
        if factor.is_Pow and factor.exp == 2 and self._has_spread(factor.base):
            return self._centred(S.One, [(S.Zero, S.One), (S.One, factor.base)], over)
        known = factor == 1 or _stem(factor) or ("sum", factor) in self._all or ("mean", factor) in self._all
        return [self.statistic("sum", factor, over)] if invent or known else None

    def _has_spread(self, term: Expr) -> bool:
        mean = self._all.get(("mean", term))
        return mean is not None and ("sum", (term - mean.symbol) ** 2) in self._all

    def _centres(self, factor: Expr, index: Symbol) -> tuple[Expr, Terms] | None:
        """``(w, [(c, g), ...])`` if the factor is ``w (Σ c g)²`` with no unknown in ``w`` or in any ``g``."""
        squares = [each for each in Mul.make_args(factor) if is_square(each)]
        if len(squares) != 1:
            return None
        weight, terms = factor / squares[0], separated(squares[0].base, index)
        if self._bears(weight) or not weight.is_positive or any(self._bears(g) for _, g in terms):
            return None
        if weight.atoms(Indexed) & squares[0].atoms(Indexed):
            return None
        if sum(g != 1 for _, g in terms) == 1:
            return weight, sorted(terms, key=lambda term: term[1] != 1)
        columns = self._columns(terms, index)
        return (weight, columns) if self._unknowns and len(columns) <= _MOST_COLUMNS else None

    def _columns(self, terms: Terms, index: Symbol) -> Terms:
        """The terms gathered by function of the unknowns: the constant first, and the response last."""
        groups: dict[Expr, Expr] = {}
        for coefficient, g in terms:
            for term in Add.make_args(coefficient):
                known, unknown = (
                    term.as_independent(*self._unknowns, as_Add=False) if self._unknowns else (term, S.One)
                )
                groups[unknown] = groups.get(unknown, S.Zero) + known * g
        constant = Add(*(unknown * column for unknown, column in groups.items() if not column.has(index)))
        columns = [(constant, S.One)] if constant != 0 else []
        for unknown in sorted(groups, key=lambda unknown: (unknown == 1, str(unknown))):
            if groups[unknown].has(index):
                scale, column = groups[unknown].as_independent(index, as_Add=False)
                sign = -1 if column.could_extract_minus_sign() else 1
                columns.append((sign * scale * unknown, sign * column))
        return columns

    def _centred(self, weight: Expr, columns: Terms, over: Range) -> list[Expr]:
        """``Σ w (Σ c g)²`` as a sum of squares, by Gram–Schmidt.

        Multiplied out it would be a difference of huge sums. This way it is ``x_ss + N (x_mean - mu)²``,
        and in a regression the residual sum of squares plus one square for each coefficient.
        """
        coefficients, residuals = [c for c, _ in columns], [g for _, g in columns]
        stems = [_stem(g) if weight == 1 else None for g in residuals]
        centred, squares = residuals[0] == 1, []
        for j, base in enumerate(residuals):
            kind = "rss" if j > centred else "ss" if centred else None
            divides = j + 1 < len(columns) and base != 1
            name = f"{stems[j]}_{kind}" if stems[j] and kind else None
            norm = self.statistic("sum", weight * base**2, over, name, positive=divides)
            self.divisors += self.within(norm)[-1:] * divides
            offset = coefficients[j]
            for k in range(j + 1, len(columns)):
                if weight * base == 1:
                    slope = self.statistic("mean", residuals[k], over)
                else:
                    name = f"{stems[j]}_{stems[k]}_sp" if kind == "ss" and stems[j] and stems[k] else None
                    slope = self.statistic("sum", weight * base * residuals[k], over, name) / norm
                residuals[k] -= slope * base
                offset += coefficients[k] * slope
            squares.append(norm * (-offset if offset.could_extract_minus_sign() else offset) ** 2)
        return squares
