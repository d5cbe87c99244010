"""The posterior of a linear Gaussian model: normal given the noise, from one QR factorisation."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, S, Symbol
from sympy.core.relational import Relational

from bayeskit.derive.elimination import Integrand
from bayeskit.derive.joint import Joint
from bayeskit.derive.linear import LinearModel, is_linear, marginal_integrand, noise_prior
from bayeskit.errors import DataError, ImproperPosteriorError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several.interface import JointPosterior, Problem
from bayeskit.evaluate.several.least_squares import fitted, rows_of, widths
from bayeskit.evaluate.summary import Entry
from bayeskit.evaluate.values import Values
from bayeskit.symbolic.measure import Measure

RESIDUAL = Symbol("residual sum of squares", real=True, nonnegative=True)
FREEDOM = Symbol("degrees of freedom", real=True, nonnegative=True)


class LinearPosterior(JointPosterior):
    """Coefficients that are jointly normal, given any unknown scale."""

    def __init__(self, joint: Joint, values: Values, model: LinearModel) -> None:
        declaration = joint.declaration
        super().__init__(joint, values, widths(declaration.unknowns, values))
        self._model = model
        self._noise: Any = model.noise.symbol if model.noise else None
        self._coefficients = [x for x in self._symbols if x != self._noise]
        self._places = [self._symbols.index(x) for x in self._coefficients]
        with np.errstate(divide="ignore"):
            self._rows = [rows_of(block, model, declaration, values) for block in model.blocks]
        self._fit = fitted(self._rows)
        if self._noise:
            self._require_raw_data()
        if (singular := self._fit.is_singular).any():
            if self.options.on_error == "raise" or not model.is_conjugate:
                index = "".join(f"[{k}]" for k in first(singular))
                raise ImproperPosteriorError(
                    f"the data{index} do not determine every coefficient: the columns of the design are "
                    f"dependent, or outnumber its rows. Drop a column, or use a proper prior."
                )
            root = np.where(singular[..., None, None], np.eye(len(self._places)), self._fit.root)
            self._fit, self._values = self._fit._replace(root=root), values.failing(singular)

    @cached_property
    def _known(self) -> Values:
        freedom = self._fit.length - len(self._places)
        return self._values.with_({RESIDUAL.name: self._fit.residual, FREEDOM.name: freedom})

    @cached_property
    def _mean(self) -> Any:
        return self._fit.mean

    @cached_property
    def _spread(self) -> Any:
        return self._fit.spread

    def _integrand(self, normals: Sequence[tuple[Symbol, Expr, Expr]], freedom: Expr = FREEDOM) -> Integrand:
        return marginal_integrand(self._model, self._joint.facts.conditions, normals, RESIDUAL, freedom)

    def _marginal_problem(self, x: Symbol) -> tuple[Integrand, Values]:
        if x == self._noise:
            return self._integrand([]), self._known
        k = self._coefficients.index(x)
        centre, spread = Symbol("its mean", real=True), Symbol("its spread", real=True, positive=True)
        numbers = {
            centre.name: self._mean[..., k],
            spread.name: np.square(self._spread[..., k, :]).sum(axis=-1),
        }
        return self._integrand([(x, centre, spread)]), self._known.with_(numbers)

    def _problem(self, function: Basic, values: Values) -> Problem:
        """The function in as few standard normal variables as its linear parts need."""
        function, lines = self._linear_parts(function)
        normals = [Symbol(f"standard normal {k}", real=True) for k in range(len(lines))]
        numbers, meanings = dict[str, Any](), dict[Expr, Expr]()
        if lines:
            slopes = np.stack(np.broadcast_arrays(*(self._slopes(line, values) for line in lines)), axis=-2)
            root = np.linalg.qr((slopes @ self._spread).mT).R.mT
        at_mean = values.with_({x.name: self._mean[..., k] for k, x in enumerate(self._coefficients)})
        for j, line in enumerate(lines):
            centre = Symbol(f"mean {j}", real=True)
            weights = [Symbol(f"weight {j} {k}", real=True) for k in range(j + 1)]
            numbers[centre.name] = elementwise(line)(at_mean)
            numbers |= {weight.name: root[..., j, k] for k, weight in enumerate(weights)}
            meanings[line] = centre + Add(*(w * z for w, z in zip(weights, normals, strict=False)))
        integrand = self._integrand([(z, S.Zero, S.One) for z in normals])
        own = {symbol.name: self._known[symbol.name] for symbol in (RESIDUAL, FREEDOM)}
        return Problem(integrand, values.with_(own | numbers), function.xreplace(meanings))

    def _linear_parts(self, function: Basic) -> tuple[Basic, list[Expr]]:
        """The function with each comparison on one side, and its fewest linear parts."""
        held = [x for x in self._coefficients if function.has(x)]
        function = function.replace(lambda e: isinstance(e, Relational), lambda e: e.func(e.lhs - e.rhs, 0))
        lines = list(dict.fromkeys(_lines(function, held, self._noise)))
        return function, lines if len(lines) < len(held) else held

    def _slopes(self, line: Expr, values: Mapping[str, Any]) -> Any:
        return np.stack(
            np.broadcast_arrays(*(elementwise(line.diff(x))(values) for x in self._coefficients)), axis=-1
        )

    def _scale_at(self, noise: Any) -> Any:
        """The factor of the scaled covariances, at some values of the noise."""
        at = self._values.with_({self._noise.name: noise} if self._noise else {})
        return np.asarray(elementwise(self._model.scale)(at))

    def _with_noise(self, coefficients: Any, noise: Any) -> Any:
        """A vector in the order of the unknowns."""
        batch = np.broadcast_shapes(self.shape, np.shape(noise), coefficients.shape[:-1])
        found = np.empty((*batch, len(self._symbols)))
        found[...] = np.asarray(noise)[..., None]
        found[..., self._places] = coefficients
        return found

    def _matrix(self, scale: Any, noise_variance: Any) -> Any:
        """A covariance, in which the noise is uncorrelated with the coefficients."""
        found: Any = np.zeros((*self.shape, len(self._symbols), len(self._symbols)))
        if self._noise:
            k = self._symbols.index(self._noise)
            found[..., k, k] = noise_variance
        with np.errstate(invalid="ignore"):
            found[(..., *np.ix_(self._places, self._places))] = np.asarray(scale)[..., None, None] * (
                self._spread @ self._spread.mT
            )
        return found

    def _means(self, symbols: Sequence[Symbol]) -> Any:
        if self._noise:
            # The coefficients have a mean together or not at all, so one of them can tell.
            self._marginal(self._coefficients[0]).mean()
        noise = self._marginal(self._noise).mean() if self._noise in symbols else np.nan
        return self._picked(self._with_noise(self._mean, noise), symbols)

    def _covariance(self, symbols: Sequence[Symbol]) -> Any:
        noise = self._noise and self._marginal(self._noise)
        variance = noise.var() if self._noise in symbols else np.nan
        return self._picked(
            self._matrix(noise.expect(self._model.scale) if noise else 1.0, variance), symbols, 2
        )

    @cached_property
    def _profile(self) -> Posterior:
        """The joint density along the noise, with the coefficients at their best."""
        integrand = self._integrand([], FREEDOM + len(self._places))
        return self._solver.marginal(integrand, self._known, self._noise)

    def _mode(self, symbols: Sequence[Symbol]) -> Any:
        noise = self._profile.mode() if self._noise in symbols else np.nan
        return self._picked(self._with_noise(self._mean, noise), symbols)

    def _curvature(self) -> Any:
        if not self._noise:
            return self._matrix(1.0, 0.0)
        at, variance = self._profile.laplace()
        return self._matrix(self._scale_at(at), variance)

    def _draws(self, size: int, rng: np.random.Generator) -> Any:
        noise = self._marginal(self._noise).sample(size, rng) if self._noise else np.nan
        normal = self._spread @ rng.standard_normal((size, *self.shape, len(self._places), 1))
        return self._with_noise(
            self._mean + np.sqrt(self._scale_at(noise))[..., None] * normal[..., 0], noise
        )

    def _log_pdf(self, points: Any) -> Any:
        noise = points[..., self._symbols.index(self._noise)] if self._noise else None
        own = self._marginal(self._noise).log_pdf(noise) if self._noise else 0.0
        z, log_slope = self._standardised(points[..., self._places], noise)
        normal = log_slope - np.square(z).sum(axis=-1) / 2 - len(self._places) * np.log(2 * np.pi) / 2
        return np.where(own == -np.inf, -np.inf, own + normal)

    def _standardised(self, coefficients: Any, noise: Any) -> tuple[Any, Any]:
        """The standard normals that give these coefficients at this noise, and the log of the Jacobian."""
        root = self._fit.root / np.sqrt(self._scale_at(noise))[..., None, None]
        pivots = np.abs(np.diagonal(root, axis1=-2, axis2=-1))
        return (root @ (coefficients - self._mean)[..., None])[..., 0], np.log(pivots).sum(axis=-1)

    def _require_raw_data(self) -> None:
        if np.isnan(self._fit.log_factor).any():
            raise DataError("this needs the raw observations, and not only their mean.")

    def _log_normalizer(self) -> Entry:
        self._require_raw_data()
        if not self._noise:
            value = self._fit.log_volume - self._fit.residual / 2
            return Entry(value, 1e-13 * (1 + np.abs(value)), "closed form")
        found = self._solver.log_total(self._integrand([]), self._known)
        return found._replace(value=found.value + self._fit.log_volume)

    def _unnormalised(self) -> Sequence[Measure]:
        flat = [
            Measure(Symbol(v.name, real=True), S.Zero)
            for v in self._model.coefficients
            if not v.law.normalised
        ]
        noise = self._model.noise
        return flat + ([noise_prior(self._model)] if noise and not noise.law.normalised else [])


def _lines(expr: Basic, unknowns: Sequence[Symbol], noise: Symbol | None) -> Iterator[Expr]:
    """The largest parts of an expression that are linear in the unknowns."""
    is_line = isinstance(expr, Expr) and expr.has(*unknowns) and is_linear(expr, unknowns)
    if is_line and not (noise and expr.has(noise)):
        yield expr
    else:
        for arg in expr.args:
            yield from _lines(arg, unknowns, noise)
