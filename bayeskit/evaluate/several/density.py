"""One problem with no exact integral: by quadrature for two or three unknowns, or else by sampling."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sympy import Abs, Expr, Piecewise, Symbol
from sympy.core.relational import Relational

from bayeskit.derive.concavity import is_log_concave
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.linear import is_linear
from bayeskit.errors import ConvergenceError, ModelError, UndefinedError
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.listing import SAMPLERS
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several import importance, quadrature
from bayeskit.evaluate.several.importance import Cloud, Estimate
from bayeskit.evaluate.several.lattice import Moments, moments_about
from bayeskit.evaluate.several.peak import Peak, climb
from bayeskit.evaluate.several.quadrature import Quadrature, Terrain
from bayeskit.evaluate.values import Values
from bayeskit.options import current, options

_STARTS = 8
_MOST_SWEEPS = 200
_LEAST_CHANCE = 1e-4  # A probability below this is found to a fraction of this.


def is_sampled(integrand: Integrand) -> bool:
    """Whether there are too many unknowns for quadrature. An error if they cannot be sampled either."""
    count = len(integrand.spaces)
    if count > quadrature.MOST_UNKNOWNS and (
        count > importance.MOST_UNKNOWNS or not is_log_concave(integrand)
    ):
        raise ModelError(
            f"{count} unknowns cannot be integrated exactly. The limit is {quadrature.MOST_UNKNOWNS}, or "
            f"{importance.MOST_UNKNOWNS} where the posterior is proved log-concave. {SAMPLERS}"
        )
    return count > quadrature.MOST_UNKNOWNS


@lru_cache(maxsize=256)
def _deviations(symbols: tuple[Symbol, ...]) -> list[Expr]:
    """Each unknown less its centre, and then the products of those."""
    firsts = [x - Symbol(f"centre of {x}", real=True) for x in symbols]
    return firsts + [a * b for a, b in combinations_with_replacement(firsts, 2)]


class Density(Terrain):
    """The numbers of one row."""

    values: Values

    def __init__(self, integrand: Integrand, values: Values) -> None:
        super().__init__(integrand, values)
        self.sampled = is_sampled(integrand)
        self._moments: dict[tuple[Symbol, ...], tuple[Any, Any, Any]] = {}
        #: What the marginals have worked out, by unknown.
        self.profiles: dict[Symbol, Any] = {}

    @cached_property
    def cloud(self) -> Cloud:
        """The weighted points of a sampled posterior."""
        assert self.peak is not None
        return importance.sampled(self.surface, self.peak)

    @cached_property
    def _quick_moments(self) -> Moments | None:
        if self.peak is None or not self.peak.sharp:
            return None
        return moments_about(self.surface, self.peak, 10 * current().rtol)

    def log_total(self) -> Estimate:
        """The log of the integral."""
        if self.sampled:
            value, error = self.cloud.log_total
            return Estimate(value + evaluator(self.surface.constant, 1.0)(self.values), error)
        if quick := self._quick_moments:
            return Estimate(
                quick.log_total + evaluator(self.surface.constant, 1.0)(self.values), quick.total_error
            )
        found = Quadrature(self).run()
        return Estimate(found.log_total[0], found.errors[0, 0])

    def moments(self, symbols: tuple[Symbol, ...]) -> tuple[Any, Any, Any]:
        """Means, their covariance and their errors. NaN if a second moment may not be finite."""
        if symbols not in self._moments:
            self._moments[symbols] = (self._sampled_moments if self.sampled else self._integrated_moments)(
                symbols
            )
        return self._moments[symbols]

    def _sampled_moments(self, symbols: tuple[Symbol, ...]) -> tuple[Any, Any, Any]:
        places = [self.integrand.unknowns.index(x) for x in symbols]
        mean, error = self.cloud.estimate(lambda points, weights: weights @ points[:, places])
        points, weights = self.cloud.points[..., places].reshape(-1, len(places)), self.cloud.weights.ravel()
        return mean, importance.moments(points, weights / weights.sum())[1], error

    def _integrated_moments(self, symbols: tuple[Symbol, ...]) -> tuple[Any, Any, Any]:
        size, places = len(symbols), [self.integrand.unknowns.index(x) for x in symbols]
        if quick := self._quick_moments:
            return quick.mean[places], quick.covariance[np.ix_(places, places)], quick.mean_error[places]
        if any(space.lattice or space.atoms for space in self.integrand.spaces):
            return np.full(size, np.nan), np.full((size, size), np.nan), np.full(size, np.nan)
        centres, spreads = np.array([self.bulk(x) for x in symbols]).T
        upper = np.triu_indices(size)
        known = {f"centre of {x}": centre for x, centre in zip(symbols, centres, strict=True)}
        floors, means, errors = np.r_[spreads, np.outer(spreads, spreads)[upper]], np.nan, np.nan
        # The squares may be beyond the quadrature where the unknowns themselves are not.
        with suppress(ConvergenceError):
            found = Quadrature(self, None, _deviations(symbols), known).run(floors)
            if np.isfinite([*found.means[0], *found.errors[0]]).all():
                means, errors = found.means[0], found.errors[0, 1:]
        means, errors = means + 0 * floors, errors + 0 * floors
        products = np.empty((size, size))
        products[upper] = products.T[upper] = means[size:]
        return (
            centres + means[:size],
            products - np.outer(means[:size], means[:size]),
            errors[:size],
        )

    def bulk(self, x: Symbol) -> tuple[float, float]:
        """Roughly where an unknown lies, and how widely."""
        axis = self.placed(x)[0]
        low, middle, high = axis.point(np.array([-0.5, 0, 0.5]))[0]
        return middle, high - low

    def average(
        self, function: Expr, known: Mapping[str, float], floor: float = 0.0, outermost: Symbol | None = None
    ) -> Estimate:
        """The mean of a function. It is ``inf`` if that diverges, and an error if it has no value."""
        if self.sampled:
            names, values = [x.name for x in self.integrand.unknowns], self.values.with_(known)
            compiled = evaluator(function, np.inf)
            return self.cloud.average(
                lambda points: compiled(values.with_(dict(zip(names, points.T, strict=True))))
            )
        is_event = isinstance(function, Piecewise) and {piece.expr for piece in function.args} <= {0, 1}
        # Conditional means of both signs can cancel where the mean does not exist.
        signed = not (function.is_nonnegative or is_event or outermost)
        found = Quadrature(self, outermost, [function, *[Abs(function)] * signed], known).run(
            _LEAST_CHANCE if is_event else floor, sized=signed
        )
        value, error = found.means[0, 0], found.errors[0, 1]
        if np.isnan(value) or (np.isfinite(value) and np.isinf(found.means[0, -1])):
            raise UndefinedError(f"the mean of {function} does not exist.")
        if np.isinf(error) or (is_event and value in (0, 1) and not self._has_no_islands(function)):
            raise ConvergenceError(f"the mean of {function} could not be resolved by quadrature.")
        return Estimate(value, error)

    def _has_no_islands(self, event: Expr) -> bool:
        """Whether an event is too plain to have a small part that lies between the nodes."""
        relations, unknowns = event.atoms(Relational), self.integrand.unknowns
        tied = [r for r in relations if sum(r.has(x) for x in unknowns) > 1]
        return all(is_linear(r.lhs - r.rhs, unknowns) for r in relations) and (
            not tied or len(relations) == 1
        )

    @cached_property
    def _summit(self) -> Peak:
        if self.peak is not None:
            return self.peak if self.peak.sharp else self._polished(self.peak.point)
        if any(space.lattice for space in self.integrand.spaces):
            raise ModelError(
                "the joint mode of discrete and continuous unknowns is not computed. Use the marginals."
            )
        boxes, peaks = self.survey, list[Peak]()
        left = np.flatnonzero(boxes.heights > boxes.heights.max() - 5)
        while len(left) and len(peaks) < _STARTS:
            start = boxes.points[left[boxes.heights[left].argmax()]]
            peak = climb(self.surface, start)
            peaks.append(peak if peak.sharp else self._polished(peak.point))
            # The boxes on this hill need no climb of their own.
            offsets = boxes.points[left] - peak.point
            expected = peak.height - np.einsum("ij,jk,ik->i", offsets, peak.precision, offsets) / 2
            left = left[(boxes.heights[left] > expected + 0.5) & (boxes.points[left] != start).any(axis=1)]
        if np.isnan([peak.height for peak in peaks]).any():
            raise ConvergenceError(
                "the joint density has no value at its highest point, which lies on an edge."
            )
        top = max(peak.height for peak in peaks)
        return min((peak for peak in peaks if peak.height >= top - 1e-9), key=lambda peak: tuple(peak.point))

    def _polished(self, point: Any) -> Peak:
        """Maximise exactly along each unknown in turn, which copes with kinks and ends along the axes."""
        integrand, point = self.integrand, point.copy()
        names = [x.name for x in integrand.unknowns]
        ties = [
            *self.surface.kinks,
            *({x.name for x in integrand.unknowns if r.has(x)} for r in integrand.support),
        ]
        if len(names) == 2 and any(len(tie) == 2 for tie in ties):
            return self._along_the_ridge(point)
        for _ in range(_MOST_SWEEPS if all(len(tie) < 2 for tie in ties) else 0):
            before, free = point.copy(), []
            for k, x in enumerate(integrand.unknowns):
                others = {name: value for name, value in zip(names, point, strict=True) if name != x.name}
                line = Posterior(integrand.conditional(x)[0], self.values.with_(others))
                point[k], spread = line.mode(), np.subtract(*line.quantile([0.75, 0.25]))
                free += [k] if abs(point[k] - before[k]) > 1e-9 * spread else []
            if not free:
                peak = climb(self.surface, point)
                height = self.surface.heights(point[None])[0]
                return peak if peak.sharp else Peak(point, height, np.zeros((len(point),) * 2), False)
            point = climb(self.surface, point, np.array(free)).point
        raise ConvergenceError(
            "the joint mode lies on a kink or an edge that ties the unknowns, and cannot be located."
        )

    def _along_the_ridge(self, point: Any) -> Peak:
        """For two unknowns: maximise exactly over the second, and close in on the best value of the first."""
        first, second = self.integrand.unknowns
        measure, axis, width = (
            self.integrand.conditional(second)[0],
            self.surface.axes[0],
            4 * self.bulk(first)[1],
        )
        for _ in range(14):
            trials = np.clip(point[0] + width * np.linspace(-1, 1, 17), axis.lower, axis.upper)
            with options(on_error="nan"):
                modes = Posterior(
                    measure, replace(self.values.with_({first.name: trials}), shape=trials.shape)
                ).mode()
            points = np.column_stack([trials, modes])
            heights = np.nan_to_num(self.surface.heights(points), nan=-np.inf, neginf=-np.inf)
            point, best = points[heights.argmax()], heights.argmax()
            width = width if best in (0, 16) and axis.lower < point[0] < axis.upper else width / 8
        if not np.isfinite(heights[best]) or width > 1e-8 * self.bulk(first)[1]:
            raise ConvergenceError("the joint mode lies on a kink or an edge, and cannot be located.")
        return Peak(point, heights[best], np.zeros((2, 2)), False)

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
        weights = self.cloud.weights.ravel()
        return self.cloud.points.reshape(len(weights), -1)[
            rng.choice(len(weights), size, p=weights / weights.sum())
        ]
