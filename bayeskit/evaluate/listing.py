"""Write a model's arrays out in scalars, once the values have shown their sizes."""

from functools import lru_cache
from typing import Any

import numpy as np
from sympy import S

from bayeskit.derive.joint import Joint, joint_of
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.values import Values
from bayeskit.families import Dirichlet, MultivariateNormal
from bayeskit.notation.assembly import MAX_UNKNOWNS, in_scalars
from bayeskit.notation.declaration import Declaration, leaves
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.parse_tokens import canonical_name

SAMPLERS = "Use a sampler such as PyMC or Stan."
MAX_CELLS = 200


def written_out(declaration: Declaration, values: Values) -> tuple[Joint, dict[str, Any]]:
    """The joint in scalars, and the keywords that it still takes."""
    for variable in (v for v in declaration.variables if v.symbol.is_Matrix):
        length = elementwise(S(variable.symbol.rows))(values)
        limit = MAX_CELLS if isinstance(declaration.unknowns[0].law, Dirichlet) else MAX_UNKNOWNS
        if length > limit:
            raise ModelError(
                f"{variable.name} has {length:.0f} components, and the limit here is {limit}. {SAMPLERS}"
            )
    sides = (S(side) for x in declaration.names.values() if x.is_Matrix for side in x.shape)
    fixed = {size.name: S(int(values[size.name])) for size in leaves(*sides)}
    # A covariance is factorised as it is written out, which takes its numbers.
    normal = (v.law for v in declaration.variables if isinstance(v.law, MultivariateNormal))
    for name in (x.name for law in normal for x in leaves(law.cov) if x.is_Matrix and x.cols != 1):
        if np.ndim(matrix := values[name]) > 2:
            raise DataError(f"outside the linear Gaussian model, one {name} must serve the whole batch.")
        is_symmetric = matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T, 1e-12, 0)
        fixed[name] = parse_expression((matrix + matrix.T) / 2 if is_symmetric else matrix)
    keywords = {name: values[name] for name in map(canonical_name, values.given) if name not in fixed}
    return _joint_in_scalars(declaration, tuple(sorted(fixed.items()))), keywords


@lru_cache(maxsize=64)
def _joint_in_scalars(declaration: Declaration, fixed: tuple[tuple[str, Any], ...]) -> Joint:
    return joint_of(in_scalars(declaration, dict(fixed)))
