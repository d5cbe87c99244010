"""A linear Gaussian model whose unknown scale applies to only some of its normal laws.

That is regression with a prior that is independent of the noise, or ridge regression with an unknown penalty.
One basis makes both sets of rows diagonal. In it the coefficients are independent given the scale, and they
integrate out into a sum over the basis.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Basic, Expr, IndexedBase, S, Sum, Symbol, log

from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.several.interface import PARTIAL_MODE, Problem
from bayeskit.evaluate.several.least_squares import Fit, fitted, solved
from bayeskit.evaluate.several.linear import FREEDOM, RESIDUAL, LinearPosterior
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values
from bayeskit.symbolic.parse import position

_J, _SIZE = position("j"), Symbol("the size", positive=True, integer=True)
_FIXED, _SCALED, _CLASH = (
    IndexedBase(Symbol(f"{word} weight", nonnegative=True))[_J] for word in ("fixed", "scaled", "clash")
)
_FIXED_PULL, _SCALED_PULL, _LOADING = (
    IndexedBase(Symbol(f"the {word}", real=True))[_J] for word in ("fixed", "scaled", "loading")
)
_STEPS = np.arange(-56, 57) / 16  # of the tanh-sinh rule over the scale's quantiles


class Basis(NamedTuple):
    """``θ = matrix z``. At the scale f, ``z[j]`` has the precision ``fixed + scaled/f``. Pulls add alike."""

    matrix: Any
    fixed: Any
    scaled: Any
    fixed_pull: Any
    scaled_pull: Any
    clash: Any
    residual: Any
    log_factor: Any


def common_basis(one: Fit, other: Fit) -> Basis:
    """The generalised singular value decomposition of the unscaled rows and the scaled ones."""
    size = one.root.shape[-1]
    # Near the likely scale, neither set of rows is lost in the rounding of the other.
    unit = np.sqrt(np.where(other.residual > 0, other.residual / max(other.length, 1), 1))[..., None]
    stack = np.concatenate(np.broadcast_arrays(one.root, other.root / unit[..., None]), axis=-2)
    basis, root = np.linalg.qr(stack)
    left, d, turn = np.linalg.svd(basis[..., :size, :])
    columns = basis[..., size:, :] @ turn.mT
    c = np.linalg.norm(columns, axis=-2)
    c, d = np.where(c < 1e-9, 0, c), np.where(d < 1e-14, 0, d)
    columns = columns / np.where(c > 0, c, np.inf)[..., None, :]
    first = (left.mT @ one.projected[..., None])[..., 0]
    second = (columns.mT @ other.projected[..., None])[..., 0]
    left_over = np.square(other.projected - (columns @ second[..., None])[..., 0]).sum(axis=-1)
    c, pivots = c * unit, np.abs(np.diagonal(root, axis1=-2, axis2=-1))
    log_volume = np.log(np.sqrt(2 * np.pi) / pivots).sum(axis=-1)
    log_factor = one.log_factor + other.log_factor - one.residual / 2 + log_volume
    matrix, clash = solved(root, turn.mT, lower=False), np.square(c * first - d * second)
    return Basis(matrix, d * d, c * c, d * first, c * second, clash, other.residual + left_over, log_factor)


class SemiconjugatePosterior(LinearPosterior):
    """Coefficients whose mean, given the scale, depends on it."""

    @cached_property
    def _basis(self) -> Basis:
        groups = (
            [rows for rows, block in zip(self._rows, self._model.blocks, strict=True) if block.scaled == side]
            for side in (False, True)
        )
        return common_basis(*map(fitted, groups))

    @cached_property
    def _known(self) -> Values:
        basis, scaled = self._basis, zip(self._rows, self._model.blocks, strict=True)
        series = dict(zip((_FIXED, _SCALED, _FIXED_PULL, _SCALED_PULL, _CLASH), basis[1:6], strict=True))
        count = sum(rows.length for rows, block in scaled if block.scaled)
        numbers = {_SIZE.name: len(self._places), FREEDOM.name: count, RESIDUAL.name: basis.residual}
        return _with_series(self._values.with_(numbers), series)

    def _density(self, normal: Symbol | None = None, integrated: bool = True) -> Integrand:
        """That of the scale, and of one linear function of the coefficients if a symbol is given for it."""
        scale, total = self._model.scale, lambda term: Sum(term, (_J, 1, _SIZE))
        weight = _FIXED * scale + _SCALED
        mean = total(_LOADING * (_FIXED_PULL * scale + _SCALED_PULL) / weight)
        normals = [(normal, mean, total(_LOADING**2 / weight))] if normal is not None else []
        integrand = self._integrand(normals, FREEDOM - _SIZE * int(integrated))
        extra = -total(_CLASH / weight + log(weight) * int(integrated)) / 2
        spread = -log(normals[0][2]) / 2 if normals else 0
        return replace(integrand, log_density=integrand.log_density + extra + spread)

    def _marginal_problem(self, x: Symbol) -> tuple[Integrand, Values]:
        if x == self._noise:
            return self._density(), self._known
        loadings = self._basis.matrix[..., self._coefficients.index(x), :]
        return self._density(x), _with_series(self._known, {_LOADING: loadings})

    def _problem(self, function: Basic, values: Values) -> Problem:
        function, lines = self._linear_parts(function)
        if len(lines) > 1:
            raise ModelError(
                "in this model a function may hold the coefficients in only one linear combination."
            )
        known = replace(self._known.with_(values.known), shape=values.shape)
        if not lines:
            return Problem(self._density(), known, function)
        x = Symbol("the combination", real=True)
        offset = lines[0].xreplace(dict.fromkeys(self._coefficients, S.Zero))
        loadings = (self._slopes(lines[0], values)[..., None, :] @ self._basis.matrix)[..., 0, :]
        return Problem(
            self._density(x),
            _with_series(known, {_LOADING: loadings}),
            function.xreplace({lines[0]: x + offset}),
        )

    def _given(self, noise: Any) -> tuple[Any, Any]:
        """The means and the variances of z at some values of the noise."""
        scale, basis = self._scale_at(noise)[..., None], self._basis
        weight = basis.fixed * scale + basis.scaled
        return (basis.fixed_pull * scale + basis.scaled_pull) / weight, scale / weight

    def _turned(self, z: Any) -> Any:
        return (self._basis.matrix @ z[..., None])[..., 0]

    @cached_property
    def _nodes(self) -> tuple[Any, Any]:
        """Values of the noise, and the weights of a rule and of its every second node."""
        tails = 1 / (1 + np.exp(np.pi * np.sinh(np.abs(_STEPS))))
        levels, noise = tails.reshape(-1, *[1] * len(self.shape)), self._marginal(self._noise)
        points = np.concatenate(
            [noise.quantile(levels[_STEPS < 0]), noise.upper_quantile(levels[_STEPS >= 0])]
        )
        weights = np.tile(np.cosh(_STEPS) * tails * (1 - tails), (2, 1))
        weights[1, 1::2] = 0
        return points, weights / weights.sum(axis=1, keepdims=True)

    def _averaged(self, terms: Any, sizes: Any) -> Any:
        fine, coarse = np.tensordot(self._nodes[1], terms, 1)
        edge = self._nodes[1][0, 0] * np.abs(terms[[0, -1]]).max(axis=0)
        if (np.abs(fine - coarse) + 1e3 * edge > 1e-7 * sizes + 1e-14 * np.abs(fine)).any():
            raise ConvergenceError(
                f'the average over {self._noise} does not settle. Ask for one marginal, as in post["b[1]"].'
            )
        return fine

    @cached_property
    def _conditional(self) -> tuple[Any, Any]:
        """At each node, the coefficients' means and their covariance."""
        means, variances = self._given(self._nodes[0])
        return self._turned(means), (self._basis.matrix * variances[..., None, :]) @ self._basis.matrix.mT

    @cached_property
    def _mean(self) -> Any:
        means, covariances = self._conditional
        return self._averaged(means, np.sqrt(np.diagonal(covariances[len(means) // 2], axis1=-2, axis2=-1)))

    def _means(self, symbols: Sequence[Symbol]) -> Any:
        noise = self._marginal(self._noise).mean() if self._noise in symbols else np.nan
        return self._picked(self._with_noise(self._mean, noise), symbols)

    def _covariance(self, symbols: Sequence[Symbol]) -> Any:
        noise, (means, covariances) = self._marginal(self._noise), self._conditional
        offsets = self._nodes[0] - noise.mean() if self._noise in symbols else 0.0
        deviations = self._with_noise(means - self._mean, offsets)
        terms = deviations[..., :, None] * deviations[..., None, :]
        terms[(..., *np.ix_(self._places, self._places))] += covariances
        terms = self._picked(terms, symbols, 2)
        spreads = np.sqrt(np.tensordot(self._nodes[1][0], np.diagonal(terms, axis1=-2, axis2=-1), 1))
        return self._averaged(terms, spreads[..., :, None] * spreads[..., None, :])

    @cached_property
    def _profile(self) -> Any:
        return self._solver.marginal(self._density(integrated=False), self._known, self._noise)

    def _mode(self, symbols: Sequence[Symbol]) -> Any:
        if len(symbols) < len(self._symbols):
            raise ModelError(PARTIAL_MODE)
        noise = self._profile.mode()
        return self._with_noise(self._turned(self._given(noise)[0]), noise)

    def _curvature(self) -> Any:
        """Along the ridge the noise has the profile's variance, and carries the coefficients with it."""
        (at, variance), basis = self._profile.laplace(), self._basis
        values, (means, variances) = self._values.with_({self._noise.name: at}), self._given(at)
        rate = elementwise(self._model.scale.diff(self._noise) / self._model.scale)(values)
        drift = (basis.fixed_pull - basis.fixed * means) * variances * np.asarray(rate)[..., None]
        slope = self._with_noise(self._turned(drift), 1.0)
        found = slope[..., :, None] * slope[..., None, :] * np.asarray(variance)[..., None, None]
        found[(..., *np.ix_(self._places, self._places))] += (
            basis.matrix * variances[..., None, :]
        ) @ basis.matrix.mT
        return found

    def _draws(self, size: int, rng: np.random.Generator) -> Any:
        noise = self._marginal(self._noise).sample(size, rng)
        means, variances = self._given(noise)
        return self._with_noise(self._turned(rng.normal(means, np.sqrt(variances))), noise)

    def _standardised(self, coefficients: Any, noise: Any) -> tuple[Any, Any]:
        (means, variances), matrix = self._given(noise), self._basis.matrix
        z = (np.linalg.solve(matrix, coefficients[..., None])[..., 0] - means) / np.sqrt(variances)
        return z, -np.linalg.slogdet(matrix).logabsdet - np.log(variances).sum(axis=-1) / 2

    def _log_normalizer(self) -> Entry:
        self._require_raw_data()
        found = self._solver.log_total(self._density(), self._known)
        return found._replace(value=found.value + self._basis.log_factor)


def _with_series(values: Values, series: dict[Expr, Any]) -> Values:
    named = {x.base.name: array for x, array in series.items()}
    return replace(values.with_(named), axes={**values.axes, **dict.fromkeys(named, (_SIZE,))})
