"""Choose how a posterior gets its numbers, from the structure of the model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import S

from bayeskit.derive.cells import cell_counts
from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.linear import LinearModel, linear_model
from bayeskit.errors import ModelError
from bayeskit.evaluate.binding import Values, bind
from bayeskit.families import MultivariateNormal
from bayeskit.notation.assembly import MAX_UNKNOWNS, in_scalars
from bayeskit.notation.declaration import Declaration, leaves, name_of
from bayeskit.options import current
from bayeskit.symbolic.parse import parse_expression

SAMPLERS = "Use a sampler such as PyMC or Stan."


def bound(joint: Joint, keywords: Mapping[str, Any]) -> Values:
    """The checked values for :func:`posterior_of`."""
    if len(joint.priors) > 1 and _linear(joint, keywords):
        # The QR route has no use for the statistics, nor for the conditions under which they exist.
        return bind(_bare(joint), keywords)
    return bind(joint, keywords)


def posterior_of(joint: Joint, values: Values) -> Any:
    """A ``Posterior`` for one scalar unknown, and a ``JointPosterior`` for any other model."""
    if len(joint.priors) == 1:
        from bayeskit.evaluate.route import posterior

        return posterior(joint, values)
    from bayeskit.evaluate.several.cells import CellsPosterior
    from bayeskit.evaluate.several.linear import LinearPosterior
    from bayeskit.evaluate.several.scalars import ScalarsPosterior
    from bayeskit.evaluate.several.semiconjugate import SemiconjugatePosterior

    declaration = joint.declaration
    if model := _linear(joint, values):
        found = (LinearPosterior if model.is_conjugate else SemiconjugatePosterior)(joint, values, model)
        return (
            found
            if len(found.unknowns) > 1 or declaration.unknowns[0].symbol.is_Matrix
            else found[found.unknowns[0]]
        )
    if declaration.has_arrays:
        return posterior_of(*_written_out(declaration, values))
    if cell_counts(joint) is not None:
        return CellsPosterior(joint, values)
    if not joint.priors:
        raise ModelError(
            f"Dirichlet proportions must be the only unknown, and be observed by counts. {SAMPLERS}"
        )
    return ScalarsPosterior(joint, values)


def _linear(joint: Joint, given: Mapping[str, Any]) -> LinearModel | None:
    declaration = joint.declaration
    if not declaration.has_arrays:
        raw = all(name_of(x) in given for x in declaration.symbols if not x.is_Symbol)
        if not raw or len(joint.priors) < 2 or current().route == "quadrature":
            return None
    model = linear_model(declaration)
    # One coefficient and its noise are no work for a matrix, and have simpler formulas.
    worthwhile = model and (declaration.has_arrays or len(model.coefficients) > 1)
    return model if model and worthwhile else None


@lru_cache(maxsize=256)
def _bare(joint: Joint) -> Joint:
    declaration = joint.declaration
    needed = sum((x for x in declaration.symbols), S.Zero)
    return replace(
        joint, log_kernel=needed, conditions=declaration.conditions, statistics=declaration.statistics
    )


def _written_out(declaration: Declaration, values: Values) -> tuple[Joint, Values]:
    """The model in scalars, now that the sizes are known."""
    arrays = [x for x in declaration.names.values() if x.is_Matrix]
    sizes = {x.name: S(int(values[x.name])) for x in leaves(*(S(n) for array in arrays for n in array.shape))}
    count = sum(
        S(v.symbol.rows).subs(_by_symbol(v.symbol, sizes)) if v.symbol.is_Matrix else 1
        for v in declaration.unknowns
    )
    normal = [v.law for v in declaration.variables if isinstance(v.law, MultivariateNormal)]
    if any(S(law.dimension).subs(_by_symbol(law.loc, sizes)) > MAX_UNKNOWNS for law in normal) or (
        count > MAX_UNKNOWNS and normal
    ):
        raise ModelError(
            f"outside a linear model, a normal vector may have {MAX_UNKNOWNS} components. {SAMPLERS}"
        )
    # A covariance is factorised before it is written out, which takes its numbers.
    numbers = {
        x.name: values[x.name] for law in normal for x in leaves(law.cov) if x.is_Matrix and x.cols != 1
    }
    if any(np.ndim(matrix) > 2 for matrix in numbers.values()):
        raise ModelError(
            "outside the linear Gaussian model, one covariance matrix must serve the whole batch."
        )
    fixed = sizes | {
        name: parse_expression((matrix + matrix.T) / 2 if np.allclose(matrix, matrix.T, 1e-12, 0) else matrix)
        for name, matrix in numbers.items()
    }
    joint = _joint_in_scalars(declaration, tuple(fixed.items()))
    keywords = {
        name: values[name]
        for name in map(name_of, declaration.symbols)
        if name in values and name not in fixed
    }
    rebound = bind(joint, keywords)
    return joint, rebound if values.bad is None else rebound.failing(values.bad)


def _by_symbol(array: Any, sizes: Mapping[str, Any]) -> dict[Any, Any]:
    return {x: sizes[x.name] for x in leaves(S(array.rows))}


@lru_cache(maxsize=64)
def _joint_in_scalars(declaration: Declaration, fixed: tuple[tuple[str, Any], ...]) -> Joint:
    return joint_of(in_scalars(declaration, dict(fixed)))
