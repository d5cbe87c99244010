"""One problem with no exact integral: by quadrature for two or three unknowns, or else by sampling."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from sympy import Abs, Add, Expr, Piecewise, Symbol

from bayeskit.derive.concavity import is_log_concave
from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ConvergenceError, ModelError, UndefinedError
from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.listing import SAMPLERS
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.several import importance, quadrature
from bayeskit.evaluate.several.corners import is_plain
from bayeskit.evaluate.several.importance import Cloud, Estimate
from bayeskit.evaluate.several.lattice import Moments, moments_about
from bayeskit.evaluate.several.outskirts import Outskirts, infinite_signs_at
from bayeskit.evaluate.several.peak import Peak, climb
from bayeskit.evaluate.several.quadrature import Quadrature, Terrain
from bayeskit.evaluate.values import Values
from bayeskit.options import current, options

_NO_MEAN = "the mean of this function does not exist."
_STARTS = 8
_PROBED = 16  # sampled points, along whose axes a mean is tried for divergence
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


def _infinite(signs: set[int]) -> Estimate:
    if len(signs) > 1:
        raise UndefinedError(_NO_MEAN)
    return Estimate(max(signs) * np.inf, 0.0)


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
            squares = Outskirts(
                self, Add(*(x**2 for x in _deviations(symbols)[:size])), self.values.with_(known)
            )
            found = (
                None if squares.divergent else Quadrature(self, None, _deviations(symbols), known).run(floors)
            )
            is_finite = found and np.isfinite([*found.means[0], *found.errors[0]]).all()
            if found and is_finite and not squares.infinite(found.log_total[0] + np.log(spreads @ spreads)):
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
        is_event = isinstance(function, Piecewise) and {piece.expr for piece in function.args} <= {0, 1}
        if self.sampled:
            return self._sampled_average(function, self.values.with_(known), is_event)
        # Conditional means of both signs can cancel where the mean does not exist.
        signed = not (function.is_nonnegative or is_event or outermost)
        if not (outermost or is_plain(function, self.integrand.unknowns)):
            # Given a whole number, the inner quadrature finds every part of an event.
            outermost = next((space.variable for space in self.integrand.spaces if space.lattice), None)
        rule = Quadrature(self, outermost, [function, *[Abs(function)] * signed], known)
        is_probed = not (is_event or self.integrand.space(rule.order[0]).lattice)
        outskirts = Outskirts(self, function, self.values.with_(known)) if is_probed else None
        if outskirts and outskirts.divergent and outskirts.divergent == outskirts.signs:
            self.log_total()  # An improper posterior has no mean at all.
            return _infinite(outskirts.divergent)
        found = rule.run(_LEAST_CHANCE if is_event else floor, sized=signed)
        value, error = found.means[0, 0], found.errors[0, 1]
        if not is_event and (np.isnan(value) or (np.isfinite(value) and np.isinf(found.means[0, -1]))):
            raise UndefinedError(_NO_MEAN)
        if outskirts:
            size = np.nan_to_num(abs(found.means[0, -1]), posinf=1) + floor
            signs = outskirts.infinite(found.log_total[0] + np.log(size))
            if signs := signs | ({int(np.sign(value))} if np.isinf(value) else set()):
                return _infinite(signs)
        if np.isinf(error) or np.isnan(value):
            raise ConvergenceError(
                f"this {'probability' if is_event else 'mean'} could not be resolved by quadrature."
            )
        return Estimate(value, error)

    def _sampled_average(self, function: Expr, values: Values, is_event: bool) -> Estimate:
        unknowns, compiled = self.integrand.unknowns, evaluator(function, np.inf)
        if not (is_event or function.is_polynomial(*unknowns)):
            points = self.cloud.points[0][self.cloud.weights[0] > 0][:_PROBED]
            if signs := infinite_signs_at(self.integrand, function, values, points):
                return _infinite(signs)
        return self.cloud.average(
            lambda points: compiled(values.with_({x.name: points[:, k] for k, x in enumerate(unknowns)}))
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
