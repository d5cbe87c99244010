"""Two fully specified hypotheses about normal vectors."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from sympy import Determinant, Expr, Inverse, MatMul, MatrixSymbol, S, Sum, Trace, expand, expand_mul, log

from bayeskit.decide.evaluation import Array, evaluate
from bayeskit.decide.hypotheses.discriminants import Discriminants
from bayeskit.decide.hypotheses.evidence import log_likelihood
from bayeskit.decide.hypotheses.gaussians import Gaussian, ratio_in_squares
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.decide.hypotheses.tidying import gathered
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.decide.laws.terms import Observation
from bayeskit.errors import ModelError
from bayeskit.evaluate.arithmetic import blocks
from bayeskit.evaluate.matrices import covariance_root, matrix_value
from bayeskit.evaluate.values import Values
from bayeskit.families import MultivariateNormal, Normal
from bayeskit.notation.declaration import Declaration
from bayeskit.notation.vectors import components
from bayeskit.symbolic.tidy import tidy


def normal_law(declaration: Declaration) -> Any:
    """The law of the one observed vector."""
    (variable, *more) = declaration.observed
    if more or not isinstance(variable.law, MultivariateNormal):
        raise ModelError(
            "a hypothesis with matrices must observe one MultivariateNormal vector, or a sample of them."
        )
    return variable.law


def is_explicit(declaration: Declaration) -> bool:
    """Whether it observes a normal vector whose mean and covariance are written out entry by entry."""
    laws = [variable.law for variable in declaration.observed]
    if declaration.unknowns or len(laws) > 1 or not isinstance(laws[0], MultivariateNormal):
        return False
    return S(laws[0].dimension).is_Integer and not any(value.has(MatrixSymbol) for value in laws[0].values)


def _varies(declaration: Declaration) -> bool:
    return any(x.is_Indexed or str(x) in dict(declaration.rows) for x in declaration.observed[0].inputs)


def moments(declaration: Declaration, values: Values) -> tuple[Array, Array]:
    """The observed vector's mean and the root of its covariance, after any axes of batch and observations."""
    law, variable = normal_law(declaration), declaration.observed[0]
    over = variable.range if _varies(declaration) else None
    mean, cov = (matrix_value(each, values, over, dict(declaration.rows)) for each in law.values)
    return mean[..., 0], covariance_root(cov, f"{variable.name}, {law.cov}")


def gaussian(declaration: Declaration, values: Values) -> Gaussian | None:
    """The law of each observed vector, or None if it differs between problems or between observations."""
    mean, root = moments(declaration, values)
    return Gaussian(mean, root) if (mean.ndim, root.ndim) == (1, 2) else None


def copies(declaration: Declaration, values: Values) -> int:
    """How many vectors are observed."""
    over = declaration.observed[0].range
    return int(evaluate(over.size, values)) if over else 1


class GaussianPair(Pair):
    """The log ratio is a quadratic form."""

    @property
    def needs(self) -> tuple[Expr, ...]:
        return (*(v.symbol for v in self.declarations[0].observed), *self.all_parameters)

    @cached_property
    def expr(self) -> Expr | None:
        (variable,) = self.declarations[0].observed
        explicit = all(map(is_explicit, self.declarations))
        x = components(variable.symbol, variable.range) if explicit else variable.symbol
        if variable.range and not explicit:
            return None
        null, other = (self._distance(x - law.loc, law.cov) for law in self._laws)
        each = (
            (null - other) / 2 + self._log_det(self._laws[0].cov) / 2 - self._log_det(self._laws[1].cov) / 2
        )
        each = gathered(expand(each, log=False)) if explicit else each
        return Sum(each, variable.range.limits) if variable.range else each

    @cached_property
    def closed_laws(self) -> tuple[Any, Any]:
        null, other = self._laws
        if null.cov != other.cov or self._count is None or null.loc == other.loc:
            return None, None
        distance = self._count * self._distance(other.loc - null.loc, null.cov)
        return Normal(-distance / 2, var=distance), Normal(distance / 2, var=distance)

    def log_moment(self, share: Expr, whole: bool) -> Expr | None:
        """``log ∫ f0^(1 - share) f1^share``, for the ``whole`` of the data or for one vector."""
        null, other = self._laws
        if self._count is None:
            return None
        blend = null.cov if null.cov == other.cov else share * null.cov + (1 - share) * other.cov
        sizes = (
            share * self._log_det(null.cov) + (1 - share) * self._log_det(other.cov) - self._log_det(blend)
        )
        each = (expand_mul(sizes) - share * (1 - share) * self._distance(other.loc - null.loc, blend)) / 2
        return each * (self._count if whole else 1)

    @property
    def _laws(self) -> list[Any]:
        return [normal_law(declaration) for declaration in self.declarations]

    @property
    def _count(self) -> Expr | None:
        """How many vectors there are, or None if their laws differ."""
        over = self.declarations[0].observed[0].range
        return None if any(map(_varies, self.declarations)) else over.size if over else S.One

    @staticmethod
    def _distance(offset: Any, cov: Any) -> Expr:
        if offset.has(MatrixSymbol) or cov.has(MatrixSymbol):
            return Trace(MatMul(offset.T, Inverse(cov), offset))
        column = offset.as_explicit()
        return tidy((column.T * cov.as_explicit().LUsolve(column))[0, 0])

    @staticmethod
    def _log_det(cov: Any) -> Expr:
        return log(Determinant(cov) if cov.has(MatrixSymbol) else cov.as_explicit().det())

    def log_ratio(self, values: Values) -> Any:
        is_fixed = not any(declaration.observed[0].inputs for declaration in self.declarations)
        if (discriminants := self._fixed if is_fixed else self._discriminants(values)) is None:
            return log_likelihood(self.joints[1], values) - log_likelihood(self.joints[0], values)
        (variable,) = self.declarations[0].observed
        data = values[variable.name]
        rows = np.atleast_2d(data)
        each = np.empty(rows.shape[:-1])
        for place, block in blocks({"rows": rows}, rows.shape):
            null, other = discriminants.scores(block["rows"].reshape(-1, rows.shape[-1]))
            each[place] = (other - null).reshape(block["rows"].shape[:-1])
        each = each.reshape(data.shape[:-1])
        return each.sum(axis=-1) if variable.range else each

    def _discriminants(self, values: Values) -> Discriminants | None:
        null, other = (gaussian(declaration, values) for declaration in self.declarations)
        return Discriminants((null, other), np.zeros(2)) if null and other else None

    @cached_property
    def _fixed(self) -> Discriminants | None:
        return self._discriminants(Values({}))

    def squares(self, which: int, values: Values) -> tuple[Array, Array, float]:
        """``(a, b, c)`` such that one vector's log ratio is ``Σ (a z² + b z) + c``, with ``z`` white."""
        laws = [law for declaration in self.declarations if (law := gaussian(declaration, values))]
        if len(laws) < 2:
            raise ModelError(
                "the law of the log ratio needs vectors that all have the same law. Simulate the rule."
            )
        return ratio_in_squares(laws[0], laws[1], laws[which])

    def tabulated(self, which: int, values: Values) -> SumLaw:
        curvatures, slopes, constant = self.squares(which, values)
        count, bent = copies(self.declarations[0], values), curvatures != 0
        terms = [(a, b, count) for a, b in zip(curvatures[bent], slopes[bent], strict=True)]
        # The linear terms add up to one normal variable.
        if slopes[~bent].any() or not terms:
            terms.append((0.0, np.linalg.norm(slopes[~bent]) * count**0.5, 1))
        terms.sort(key=lambda term: -abs(term[0]) - abs(term[1]))
        shares = [constant * count / terms[0][2]] + [0.0] * (len(terms) - 1)
        parts = zip(terms, shares, strict=True)
        return SumLaw.of(
            [(Observation(_log_normal, partial(np.polyval, [a, b, c])), n) for (a, b, n), c in parts]
        )


def _log_normal(z: Array) -> Array:
    return -(z * z + np.log(2 * np.pi)) / 2
