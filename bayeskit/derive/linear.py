"""The linear Gaussian model: normal laws whose means are linear in the unknowns, up to one unknown scale."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sympy import (
    Abs,
    Add,
    Basic,
    Expr,
    ImmutableMatrix,
    MatAdd,
    MatMul,
    Max,
    Mul,
    S,
    Symbol,
    Transpose,
    factor_terms,
    oo,
)
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement

from bayeskit.derive.elimination import Integrand
from bayeskit.families import Flat, Jeffreys, MultivariateNormal, Normal
from bayeskit.families.logs import log_of
from bayeskit.notation.assumptions import is_jeffreys
from bayeskit.notation.declaration import Declaration, Variable
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.polynomials import cancelled


class Block(NamedTuple):
    """One normal variable. Its covariance is ``spread``, times the model's scale if it is ``scaled``."""

    variable: Variable
    spread: Expr
    scaled: bool

    @property
    def mean(self) -> Expr:
        """The mean, which is linear in the coefficients."""
        return self.variable.law.loc  # type: ignore[attr-defined]


class LinearModel(NamedTuple):
    """Coefficients with normal or flat priors, normal data, and perhaps an unknown scale."""

    coefficients: tuple[Variable, ...]
    blocks: tuple[Block, ...]
    noise: Variable | None
    scale: Expr

    @property
    def is_conjugate(self) -> bool:
        """Whether the coefficients' posterior mean is free of the scale."""
        return self.noise is None or all(block.scaled for block in self.blocks)


@lru_cache(maxsize=256)
def linear_model(declaration: Declaration) -> LinearModel | None:
    """The model's linear Gaussian structure, if it has one.

    Examples
    --------
    >>> from bayeskit.notation import declare
    >>> linear_model(declare("b ~ Flat(); s ~ Jeffreys(); y[i] ~ Normal(X[i] @ b, sd=s)")).scale
    s**2
    """
    normal = [v for v in declaration.variables if isinstance(v.law, Normal | MultivariateNormal)]
    spreads = {v: v.law.var() for v in normal}  # type: ignore[attr-defined]
    scales = [v for v in declaration.unknowns if any(spread.has(v.symbol) for spread in spreads.values())]
    coefficients = tuple(v for v in declaration.unknowns if v not in scales)
    symbols, noise = [v.symbol for v in coefficients], scales[0] if scales else None
    if len(scales) > 1 or not coefficients or not all(v in normal for v in declaration.observed):
        return None
    if not all(v in normal or _is_flat(v) for v in coefficients):
        return None
    if noise and (noise.symbol.is_Matrix or not noise.inputs.isdisjoint(symbols)):
        return None
    blocks, factors = [], set()
    for variable in (v for v in normal if v is not noise):
        factor, spread = _split(spreads[variable], noise.symbol) if noise else (S.One, spreads[variable])
        block = Block(variable, spread, factor != 1)
        if not is_linear(block.mean, symbols) or (
            noise and any(e.has(noise.symbol) for e in (spread, block.mean))
        ):
            return None
        blocks.append(block)
        factors |= {factor} - {S.One}
    if len(factors) > 1 or not blocks:
        return None
    return LinearModel(coefficients, tuple(blocks), noise, Mul(*factors))


def _is_flat(variable: Variable) -> bool:
    """Jeffreys' prior is flat for a coefficient, whose information is constant."""
    law = variable.law
    return isinstance(law, Flat | Jeffreys) and (law.lower, law.upper) == (-oo, oo)


def _split(spread: Expr, noise: Expr) -> tuple[Expr, Expr]:
    """The factor of a covariance that holds the noise, and the rest."""
    if isinstance(spread, MatMul):
        scalar, matrix = spread.as_coeff_mmul()
        known, factor = scalar.as_independent(noise, as_Add=False)
        return factor, (known * matrix).doit()
    entry = spread[0, 0] if isinstance(spread, ImmutableMatrix) else spread
    factor = S.One if entry.is_Matrix else factor_terms(entry).as_independent(noise, as_Add=False)[1]
    return factor, spread if factor == 1 else factor_terms(spread) / factor


def is_linear(expr: Basic, unknowns: Collection[Expr]) -> bool:
    """Whether an expression, of scalars or of arrays, is a constant plus multiples of the unknowns."""
    if expr in unknowns or not expr.has(*unknowns):
        return True
    if isinstance(expr, Add | MatAdd | Transpose | ImmutableMatrix | MatrixElement):
        return all(
            is_linear(part, unknowns) for part in (expr if isinstance(expr, ImmutableMatrix) else expr.args)
        )
    holders = [factor for factor in expr.args if factor.has(*unknowns)]
    return isinstance(expr, Mul | MatMul) and len(holders) == 1 and is_linear(holders[0], unknowns)


def noise_prior(model: LinearModel) -> Measure:
    """The prior of the unknown scale. Jeffreys' is flat in the log of the variance."""
    assert model.noise is not None
    x, law = model.noise.symbol, model.noise.law
    if not is_jeffreys(law):
        return law.measure(x)  # type: ignore[attr-defined]
    slope = cancelled(model.scale.diff(x) / model.scale).as_independent(x, as_Add=False)[1]
    lower = Max(0, law.lower) if x.is_nonnegative else law.lower  # type: ignore[attr-defined]
    return Measure(x, log_of(Abs(slope)), lower, law.upper)  # type: ignore[attr-defined]


def marginal_integrand(
    model: LinearModel,
    given: tuple[Boolean, ...],
    normals: Sequence[tuple[Symbol, Expr, Expr]],
    residual: Expr,
    freedom: Expr,
) -> Integrand:
    """The posterior of the noise, and of some ``(x, mean, spread)`` that are normal given it."""
    spaces = [Measure(x, S.Zero) for x, _, _ in normals]
    log_scale = log_of(model.scale)
    terms = [-((x - mean) ** 2) / (2 * spread * model.scale) - log_scale / 2 for x, mean, spread in normals]
    if model.noise:
        prior = noise_prior(model)
        spaces.append(prior if prior.atoms else replace(prior, log_density=S.Zero))
        terms += [
            S.Zero if prior.atoms else prior.log_density,
            -freedom * log_scale / 2,
            -residual / (2 * model.scale),
        ]
    return Integrand(tuple(spaces), Add(*terms), (), given)
