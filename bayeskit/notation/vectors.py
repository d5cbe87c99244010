"""Vectors and matrices: their sizes, and their components once the sizes are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sympy import Add, Basic, Expr, ImmutableMatrix, IndexedBase, MatrixExpr, MatrixSymbol, S, Symbol

from bayeskit.errors import ModelError
from bayeskit.families import Dirichlet, MultivariateNormal, Normal
from bayeskit.families.vector import Vector
from bayeskit.notation.assumptions import mapped
from bayeskit.notation.declaration import Declaration, Range, Variable, leaves, name_of, plain
from bayeskit.notation.shapes import equal_sizes
from bayeskit.symbolic.polynomials import cancelled

_LARGEST_SYMBOLIC = 4


def with_equal_sizes(draft: Declaration) -> Declaration:
    """The declaration with one symbol or number for each set of sizes that must be equal."""
    expressions: list[Basic] = [value for _, value in draft.definitions]
    pairs = []
    for variable in draft.variables:
        expressions += variable.arguments
        if isinstance(variable.law, Vector):
            sides = variable.law.cov.shape if isinstance(variable.law, MultivariateNormal) else ()
            pairs += [(S(variable.law.dimension), S(side)) for side in (variable.symbol.rows, *sides)]
    if not pairs and not any(expr.has(MatrixSymbol) for expr in expressions):
        return draft
    same = equal_sizes(expressions, pairs)
    return mapped(draft, lambda expr: expr.xreplace(same))


def matched_shapes(one: Expr, other: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The sizes that are equal if two arrays are the same."""
    if not (one.is_Matrix and other.is_Matrix):
        raise ModelError(f"{one} is an array in one place, and a number in another.")
    return zip(map(S, one.shape), map(S, other.shape), strict=True)


def with_shared_sizes(declarations: Sequence[Declaration]) -> list[Declaration]:
    """Declarations in which arrays of one name have one shape."""
    symbols = [x for each in declarations for x in (*each.symbols, *(v.symbol for v in each.unknowns))]
    arrays = {name_of(x): x for x in symbols if x.is_Matrix}
    pairs = [pair for x in symbols if name_of(x) in arrays for pair in matched_shapes(arrays[name_of(x)], x)]
    same = equal_sizes((), pairs)
    return [mapped(each, lambda expr: expr.xreplace(same)) if same else each for each in declarations]


def components(array: MatrixSymbol, over: Range | None = None) -> ImmutableMatrix:
    """``x_1, x_2, ...``, or ``C_11, C_12, ...``. With a range, each is ``x_1[i]``."""
    width = len(str(max(array.shape)))

    def entry(row: int, column: int) -> Expr:
        place = f"{row + 1}" if array.cols == 1 else f"{row + 1:0{width}}{column + 1:0{width}}"
        symbol = Symbol(f"{array.name}_{place}", real=True)
        return IndexedBase(symbol)[over.position] if over else symbol

    return ImmutableMatrix(*array.shape, entry)


def is_listable(declaration: Declaration) -> bool:
    """Whether the arrays are only short vectors of data or of parameters, best handled as so many scalars."""
    arrays = [x for x in declaration.names.values() if isinstance(x, MatrixSymbol)]
    if any(x.cols != 1 or not S(x.rows).is_Integer for x in arrays):
        return False
    normal = [v.law for v in declaration.observed if isinstance(v.law, MultivariateNormal)]
    small = all(law.dimension <= _LARGEST_SYMBOLIC for law in normal)
    scalar = all(isinstance(v.law, Dirichlet) or not v.symbol.is_Matrix for v in declaration.unknowns)
    return bool(arrays) and scalar and small and bool(declaration.unknowns or not normal)


def listed(declaration: Declaration, values: Mapping[str, Expr]) -> Declaration:
    """A draft in scalars, given the sizes and any arrays that are to be replaced by their numbers."""
    draft = mapped(declaration, plain)
    sizes = {
        x: values[x.name]
        for x in leaves(*(S(n) for a in draft.names.values() if a.is_Matrix for n in a.shape))
    }
    draft, rows = mapped(draft, lambda expr: expr.xreplace(sizes)), dict(draft.rows)
    arrays = sorted((x for x in draft.names.values() if isinstance(x, MatrixSymbol)), key=str)
    entries = {x: values[x.name] if x.name in values else components(x, rows.get(x.name)) for x in arrays}
    for clash in {name_of(x) for x in leaves(*entries.values())} & draft.names.keys():
        raise ModelError(f"{clash} is also the name of a component of an array. Rename it.")

    def explicit(expr: Basic) -> Basic:
        if not (expr.is_Matrix or expr.has(MatrixSymbol)):
            return expr
        done = expr.xreplace(entries).doit()
        return done.as_explicit() if isinstance(done, MatrixExpr) else done

    draft, hidden = mapped(replace(draft, symbols=()), explicit), {v.name for v in draft.unknowns}
    named = {x.name: value for x, value in entries.items() if x.name not in values}
    return replace(
        draft,
        unknowns=tuple(part for variable in draft.unknowns for part in _in_scalars(variable)),
        observed=tuple(part for variable in draft.observed for part in _in_scalars(variable)),
        conditions=tuple(
            replace(c, relation=explicit(plain(c.relation).xreplace(sizes)))
            for c in draft.conditions + draft.domain
            if c.assumed
        ),
        definitions=draft.definitions + tuple(item for item in named.items() if item[0] in hidden),
        arrays=tuple(value for name, value in named.items() if name not in hidden),
    )


def _in_scalars(variable: Variable) -> Iterator[Variable]:
    """A normal vector as a chain of conditional normals, and independent components one by one."""
    law, symbol = variable.law, variable.symbol
    if isinstance(law, MultivariateNormal):
        if not law.cov.is_symmetric():
            raise variable.error(f"the covariance of {variable.name} is not symmetric.")
        lower, pivots = law.cov.LDLdecomposition(hermitian=False)
        weights, residuals = lower.inv(method="LU"), symbol - law.loc
        for k, x in enumerate(symbol):
            mean = law.loc[k] - Add(*(cancelled(weights[k, j]) * residuals[j] for j in range(k)))
            yield replace(variable, symbol=x, law=Normal(mean, var=cancelled(pivots[k, k])))
    elif symbol.is_Matrix and not isinstance(law, Vector):
        yield from (replace(variable, symbol=x, law=law.bind(x)) for x in symbol)
    else:
        yield variable
