"""One problem with no exact integral: by quadrature for two or three unknowns, or else by sampling."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from sympy import Abs, Add, Expr, Symbol

from bayeskit.compile.logarithms import signed_logs
from bayeskit.derive.concavity import is_log_concave
from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ConvergenceError, ImproperPosteriorError, ModelError, UndefinedError
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.listing import SAMPLERS
from bayeskit.evaluate.several import importance, quadrature
from bayeskit.evaluate.several.features import features_of
from bayeskit.evaluate.several.importance import Cloud, Estimate
from bayeskit.evaluate.several.outskirts import Outskirts, infinite_signs_at
from bayeskit.evaluate.several.peak import Peak, climb
from bayeskit.evaluate.several.quadrature import Nested, event_of
from bayeskit.evaluate.several.remote import require_fading
from bayeskit.evaluate.several.summit import summit
from bayeskit.evaluate.several.survey import Survey
from bayeskit.evaluate.several.terrain import Terrain
from bayeskit.evaluate.several.trapezoid import PeakMoments, moments_about
from bayeskit.evaluate.values import Values
from bayeskit.options import current

_PROBED = 16  # sampled points, along whose axes a mean is tried for divergence
_RAYS = 1024  # and those through which it is tried along a ray
_LEAST_CHANCE = 1e-4  # A probability below this is found to a fraction of this.


class Moments(NamedTuple):
    """The means of some unknowns, and their covariance."""

    mean: Any
    covariance: Any


def is_sampled(integrand: Integrand) -> bool:
    """Whether there are too many unknowns for quadrature. An error if they cannot be sampled either."""
    count = len(integrand.spaces)
    if count <= quadrature.MOST_UNKNOWNS:
        return False
    if count > importance.MOST_UNKNOWNS or not is_log_concave(integrand):
        raise ModelError(
            f"{count} unknowns cannot be integrated exactly. The limit is {quadrature.MOST_UNKNOWNS}, or "
            f"{importance.MOST_UNKNOWNS} where the posterior is proved log-concave. {SAMPLERS}"
        )
    return True


def centre_of(x: Symbol) -> Symbol:
    """The symbol of a point about which the moments of an unknown are taken."""
    return Symbol(f"centre of {x}", real=True)


def _infinite(signs: set[int]) -> Estimate:
    if len(signs) > 1:
        raise UndefinedError("the mean of this function does not exist.")
    return Estimate(max(signs) * np.inf, 0.0)


class Density(Terrain):
    """The numbers of one row."""

    def __init__(self, integrand: Integrand, values: Values) -> None:
        super().__init__(integrand, values)
        self.sampled = is_sampled(integrand)
        self._moments: dict[tuple[Symbol, ...], Moments] = {}
        self._means: dict[Symbol, Estimate] = {}
        #: What the marginals have worked out, by unknown.
        self.profiles: dict[Symbol, Any] = {}

    @cached_property
    def survey(self) -> Survey:
        try:
            return super().survey
        except ConvergenceError:
            for x in self.integrand.unknowns if len(self.integrand.spaces) == 2 else ():
                self._refuse_if_level(x)
            raise

    def _refuse_if_level(self, x: Symbol) -> None:
        """Name the cause of a failed survey, if the marginal density does not fade far out."""
        axis = self.axis(x)
        t = np.outer([-1, 1], [6, 10, 14] if axis.is_logarithmic else [1e4, 1e8, 1e12])
        logs = Nested(self, x).log_density(axis.x_of_t(t).ravel()).reshape(t.shape)
        logs += axis.log_slope(t) if axis.is_logarithmic else np.log(np.abs(t))
        if (np.diff(logs) > -1e-3).all(axis=1).any():
            raise ImproperPosteriorError(
                f"the marginal density of {x} does not fade towards an end of its support. Use proper priors."
            ) from None

    @cached_property
    def cloud(self) -> Cloud:
        """The weighted points of a sampled posterior."""
        assert self.peak is not None
        return importance.sampled(self.surface, self.peak)

    @cached_property
    def _about_the_peak(self) -> PeakMoments | None:
        return (
            moments_about(self.surface, self.single_peak, 10 * current().rtol) if self.single_peak else None
        )

    def log_total(self) -> Estimate:
        """The log of the integral."""
        if self.sampled or self._about_the_peak:
            value, error = self.cloud.log_total if self.sampled else self._about_the_peak[:2]  # type: ignore[index]
            return Estimate(value + self.surface.constant, error)
        found = Nested(self).run()
        return Estimate(found.log_total[0], found.errors[0, 0])

    def moments(self, symbols: tuple[Symbol, ...]) -> Moments:
        """The moments of some unknowns. They are NaN if a second moment may not be finite."""
        if symbols not in self._moments:
            places, size = list(map(self.integrand.unknowns.index, symbols)), len(symbols)
            found = Moments(np.full(size, np.nan), np.full((size, size), np.nan))
            if self.sampled:
                found = Moments(*self.cloud.moments(places))
            elif quick := self._about_the_peak:
                found = Moments(quick.mean[places], quick.covariance[np.ix_(places, places)])
            elif not any(space.is_summed for space in self.integrand.spaces):
                found = self._integrated_moments(symbols) or found
            self._moments[symbols] = found
        return self._moments[symbols]

    def _integrated_moments(self, symbols: tuple[Symbol, ...]) -> Moments | None:
        size, upper = len(symbols), np.triu_indices(len(symbols))
        centres, spreads = np.array([self.bulk(x) for x in symbols]).T
        known = {centre_of(x).name: centre for x, centre in zip(symbols, centres, strict=True)}
        offsets = [x - centre_of(x) for x in symbols]
        functions = offsets + [a * b for a, b in combinations_with_replacement(offsets, 2)]
        rule = Nested(self, None, functions, known, np.r_[spreads, np.outer(spreads, spreads)[upper]])
        # The squares may be beyond the quadrature where the unknowns themselves are not.
        with suppress(ConvergenceError):
            squares = Outskirts(self, Add(*(offset**2 for offset in offsets)), self.values.with_(known))
            if squares.divergent:
                return None
            (log_total,), (means,), (errors,), _ = rule.run()
            products = np.empty((size, size))
            products[upper] = products.T[upper] = means[size:]
            log_size = log_total + np.log(products.trace())
            if np.isfinite([*means, *errors]).all() and not squares.infinite(log_size, rule.covered):
                return Moments(centres + means[:size], products - np.outer(means[:size], means[:size]))
        return None

    def mean(self, x: Symbol) -> Estimate:
        """The mean of one unknown."""
        if x not in self._means:
            centre, spread = (0.0, 0.0) if self.sampled or self.integrand.space(x).is_summed else self.bulk(x)
            found = self.average(x - centre_of(x), {centre_of(x).name: centre}, spread, x)
            self._means[x] = found._replace(value=found.value + centre)
        return self._means[x]

    def var(self, x: Symbol) -> Estimate:
        """The variance of one unknown."""
        if np.isinf(mean := self.mean(x).value):
            return Estimate(np.inf, 0.0)
        return self.average((x - centre_of(x)) ** 2, {centre_of(x).name: mean}, 0.0, x)

    def average(
        self, function: Expr, known: Mapping[str, float], floor: float = 0.0, outermost: Symbol | None = None
    ) -> Estimate:
        """The mean of a function. It is ``inf`` if that diverges, and an error if it has no value."""
        values, unknowns = self.values.with_(known), self.integrand.unknowns
        if self.sampled:
            return self._sampled_average(function, values)
        # Conditional means of both signs can cancel where the mean does not exist.
        is_signed = len(signed_logs(function)) > 1
        sized = is_signed and outermost is None
        if outermost is None and not features_of(function, unknowns).cut_plainly(unknowns):
            # Given a whole number, the inner quadrature finds every part of an event.
            outermost = next((space.variable for space in self.integrand.spaces if space.lattice), None)
        is_event = event_of(function) is not None
        functions = [function, Abs(function)] if sized else [function]
        rule = Nested(self, outermost, functions, known, _LEAST_CHANCE if is_event else floor, sized)
        outskirts = Outskirts(self, function, values)
        if outskirts.divergent and outskirts.divergent == outskirts.signs:
            self.log_total()  # An improper posterior has no mean at all.
            return _infinite(outskirts.divergent)
        (log_total,), (means,), ((_, error, *_),), _ = rule.run()
        value, size = means[0], abs(means[-1])
        if is_signed and not np.isinf(value) and (np.isinf(size) if sized else np.isnan(value)):
            return _infinite({-1, 1})
        if np.isinf(value):
            return _infinite({int(np.sign(value))} | outskirts.divergent)
        if np.isinf(error) or np.isnan(value):
            raise ConvergenceError(
                f"this {'probability' if is_event else 'mean'} could not be resolved by quadrature."
            )
        if signs := outskirts.infinite(log_total + np.log(np.fmax(size, abs(value)) + floor), rule.covered):
            return _infinite(signs)
        return Estimate(value, error)

    def _sampled_average(self, function: Expr, values: Values) -> Estimate:
        unknowns, compiled = self.integrand.unknowns, evaluator(function, np.inf)
        if event_of(function) is None and not function.is_polynomial(*unknowns):
            points = self.cloud.points[0][self.cloud.weights[0] > 0]
            if signs := infinite_signs_at(self.integrand, function, values, points[:_PROBED]):
                return _infinite(signs)
            require_fading(self, function, values, points[:_RAYS])
        return self.cloud.average(
            lambda points: compiled(values.with_({x.name: points[:, k] for k, x in enumerate(unknowns)}))
        )

    @cached_property
    def _summit(self) -> Peak:
        return summit(self)

    def mode(self) -> Any:
        """The highest point of the joint density."""
        return self._summit.point

    def laplace_covariance(self) -> Any:
        """The inverse of the curvature at the mode."""
        if not self._summit.sharp:
            raise UndefinedError(
                "the mode is at a kink, an end or a flat top, so there is no Laplace approximation."
            )
        return climb(self.surface, self._summit.point).covariance

    def draws(self, size: int, rng: np.random.Generator) -> Any:
        """Draws from the weighted points."""
        if not self.sampled:
            raise ModelError(f"drawing three unknowns that have no closed form is not possible. {SAMPLERS}")
        points, weights = self.cloud.pooled
        return rng.choice(points, size, p=weights)
