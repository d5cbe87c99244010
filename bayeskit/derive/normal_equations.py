"""The linear Gaussian posterior as matrix formulas."""

from dataclasses import replace
from typing import NamedTuple

from sympy import (
    Expr,
    Identity,
    Indexed,
    Inverse,
    MatAdd,
    MatMul,
    MatrixSymbol,
    OneMatrix,
    S,
    Transpose,
    ZeroMatrix,
)
from sympy.matrices.expressions.matexpr import MatrixElement

from bayeskit.derive.linear import Block, LinearModel
from bayeskit.derive.statistics import vector_mean
from bayeskit.families import MultivariateNormal, Normal
from bayeskit.notation.declaration import Declaration, Statistic, Variable, leaves, name_of


class Solution(NamedTuple):
    """Given the scale f, the coefficients are normal with this mean and the covariance ``f * spread``.

    ``residual`` is the least weighted sum of squares, which has ``freedom`` degrees of freedom.
    """

    model: LinearModel
    precision: Expr
    mean: Expr
    residual: Expr
    freedom: Expr
    statistics: tuple[Statistic, ...]

    @property
    def spread(self) -> Expr:
        """The inverse of the precision."""
        return Inverse(self.precision).doit(inv_expand=False)


class _Equation(NamedTuple):
    """``target ≈ design θ``, with a weight matrix."""

    design: Expr
    target: Expr
    weight: Expr


def stacked(declaration: Declaration) -> Declaration:
    """``y[i] ~ Normal(X[i] @ b, var=v)`` as ``y ~ MultivariateNormal(X @ b, v*eye(N))``."""
    for y in declaration.observed:
        law = y.law
        if not (y.range and isinstance(law, Normal) and isinstance(law.loc, MatrixElement)):
            continue
        factors = [factor.arg if isinstance(factor, Transpose) else factor for factor in law.loc.parent.args]
        rows = [x for x in factors if isinstance(x, MatrixSymbol) and x.name in dict(declaration.rows)]
        if (
            len(factors) != 2
            or len(rows) != 1
            or len(declaration.observed) > 1
            or law.var().has(Indexed, *rows)
        ):
            continue
        size, (row,) = y.range.size, rows
        design, column = MatrixSymbol(row.name, size, row.rows), MatrixSymbol(y.name, size, 1)
        joint_law = MultivariateNormal(design * factors[factors[0] == row], law.var() * Identity(size))
        symbols = tuple({row: design, y.symbol: column}.get(x, x) for x in declaration.symbols)
        return replace(
            declaration, observed=(Variable(column, joint_law),), symbols=symbols, ranges=(), rows=()
        )
    return declaration


def solve(model: LinearModel, declaration: Declaration) -> Solution | None:
    """The formulas, for one unknown vector (or one scalar) and data that are vectors."""
    rows, (theta, *others) = dict(declaration.rows), [variable.symbol for variable in model.coefficients]
    data = [block for block in model.blocks if block.variable in declaration.observed]
    varies = any(
        name_of(x) in rows or isinstance(x, Indexed)
        for block in data
        for x in leaves(block.mean, block.spread)
    )
    if others or varies or not data or not all(block.variable.symbol.is_Matrix for block in data):
        return None
    if model.noise and any(block.variable.range for block in data):
        return None
    size = theta.rows if theta.is_Matrix else 1
    equations = [_equation(block, theta) for block in data]
    if None in equations:
        return None
    priors = [_prior(block, size) for block in model.blocks if block not in data]
    centre = priors[0].target if priors else ZeroMatrix(size, 1)
    centre = ZeroMatrix(size, 1) if getattr(centre, "is_zero_matrix", False) else centre
    everything = [*priors, *filter(None, equations)]
    precision = MatAdd(*(e.design.T * e.weight * e.design for e in everything)).doit()
    pull = MatAdd(
        *(e.design.T * e.weight * (e.target - e.design * centre) for e in everything[len(priors) :])
    ).doit()
    if priors or len(data) > 1:
        mean = centre + Inverse(precision).doit(inv_expand=False) * pull
    else:
        mean = _least_squares(everything[0])
    gaps = [(e.target - e.design * mean, e.weight) for e in everything]
    residual = sum(_quadratic(gap, weight) for gap, weight in gaps)
    freedom = sum(e.target.rows for e in everything) - size
    statistics = tuple(vector_mean(b.variable.symbol, b.variable.range) for b in data if b.variable.range)
    return Solution(model, precision, mean, residual, S(freedom), statistics)


def _quadratic(gap: Expr, weight: Expr) -> Expr:
    middle = [] if isinstance(weight, Identity) else [weight]
    return MatrixElement(MatMul(Transpose(gap), *middle, gap), 0, 0)


def _least_squares(equation: _Equation) -> Expr:
    """With a flat prior, a weight that is a mere multiple cancels."""
    design, weight = equation.design, equation.weight.as_coeff_mmul()[1].doit()
    return (
        Inverse(design.T * weight * design).doit(inv_expand=False) * design.T * weight * equation.target
    ).doit(inv_expand=False)


def _inverse(spread: Expr, size: Expr) -> Expr:
    if not spread.is_Matrix:
        return Identity(size) / spread
    scalar, matrix = spread.as_coeff_mmul()
    return Inverse(matrix.doit()).doit(inv_expand=False) / scalar


def _prior(block: Block, size: Expr) -> _Equation:
    target = block.mean
    if not target.is_Matrix:
        target = ZeroMatrix(size, 1) if target == 0 else target * OneMatrix(size, 1)
    return _Equation(Identity(size), target, _inverse(block.spread, size))


def _equation(block: Block, theta: Expr) -> _Equation | None:
    variable, width = block.variable, block.variable.symbol.rows
    design, offset = ZeroMatrix(width, theta.rows if theta.is_Matrix else 1), ZeroMatrix(width, 1)
    for term in block.mean.args if isinstance(block.mean, MatAdd) else (block.mean,):
        if not theta.is_Matrix and term.has(theta):
            start = term.xreplace({theta: S.Zero}).doit()
            design, offset = design + (term.xreplace({theta: S.One}) - start).doit(), offset + start
        elif not term.has(theta):
            offset += term
        elif term == theta or (isinstance(term, MatMul) and term.args[-1] == theta):
            design += term.xreplace({theta: Identity(theta.rows)}).doit()
        else:
            return None
    weight = _inverse(block.spread, width)
    if variable.range:
        return _Equation(
            design, vector_mean(variable.symbol, variable.range).symbol - offset, variable.range.size * weight
        )
    return _Equation(design, variable.symbol - offset, weight)
