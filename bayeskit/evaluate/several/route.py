"""Choose how a posterior gets its numbers, from the structure of the model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sympy import S

from bayeskit.derive.cells import cell_counts
from bayeskit.derive.joint import Joint
from bayeskit.derive.linear import LinearModel, linear_model
from bayeskit.errors import ModelError
from bayeskit.evaluate.binding import Values, bind
from bayeskit.evaluate.listing import SAMPLERS, written_out
from bayeskit.evaluate.totals import check_totals
from bayeskit.notation.declaration import name_of
from bayeskit.options import current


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
        is_scalar = len(found.unknowns) == 1 and not declaration.unknowns[0].symbol.is_Matrix
        return found[0] if is_scalar else found
    if declaration.has_arrays:
        joint, keywords = written_out(declaration, values)
        check_totals(joint)
        check_totals(joint, checked := bind(joint, keywords))
        return posterior_of(joint, checked if values.bad is None else checked.failing(values.bad))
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
    return model if model and (declaration.has_arrays or len(model.coefficients) > 1) else None


@lru_cache(maxsize=256)
def _bare(joint: Joint) -> Joint:
    declaration = joint.declaration
    needed = sum(declaration.symbols, S.Zero)
    return replace(
        joint, log_kernel=needed, conditions=declaration.conditions, statistics=declaration.statistics
    )
