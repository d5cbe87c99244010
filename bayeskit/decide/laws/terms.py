"""The law of g(X) for one scalar observation X, as atoms and as panels on which g is smooth and monotone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayeskit.decide.evaluation import Array
from bayeskit.decide.laws.atoms import Atoms
from bayeskit.decide.laws.panels import NODES, gauss_nodes, inner_ends, subdivided
from bayeskit.errors import ConvergenceError

Function = Callable[[Array], Array]

MOST_NODES = 6_000_000


@dataclass(frozen=True)
class Observation:
    """A density on an interval or a mass on its integers, and a function of the variable.

    Attributes
    ----------
    landmarks
        Points at which either formula may have a kink, a jump or a narrow peak.
    spikes
        Values of the variable that carry mass of their own, with the logs of those masses.
    noise
        The absolute error of a function that is a difference of log-densities. It is zero for any other.
    costly
        Whether each value of the density is an integral, so that a heavy tail cannot be followed.
    """

    log_density: Function | None
    value: Function
    lower: float = -np.inf
    upper: float = np.inf
    lattice: bool = False
    landmarks: tuple[float, ...] = ()
    spikes: tuple[tuple[float, float], ...] = ()
    noise: float = 0.0
    costly: bool = False

    def at(self, x: Array) -> tuple[Array, Array]:
        """The log-density and the function."""
        return self.log_f(x), self.g(x)

    def log_f(self, x: Array) -> Array:
        """The log-density, in the shape of ``x``."""
        return (
            np.broadcast_to(self.log_density(self._within(x)), x.shape) if x.size and self.log_density else x
        )

    def g(self, x: Array) -> Array:
        """The function, in the shape of ``x``."""
        return np.broadcast_to(self.value(self._within(x)), x.shape) if x.size else x

    def _within(self, x: Array) -> Array:
        """A node can round to an end of the support, where a density may be infinite."""
        if self.lattice or self.spikes:
            return x
        return x.clip(np.nextafter(self.lower, np.inf), np.nextafter(self.upper, -np.inf))


@dataclass(frozen=True, eq=False)
class Term:
    """The law of g(X).

    Attributes
    ----------
    panels
        Rows ``(lower, upper)`` in x, over each of which g is finite and strictly monotone.
    atoms
        The finite values of g that carry mass.
    infinite
        The masses at minus and plus infinity.
    lost
        About how much mass is left out, or placed only roughly.
    """

    observation: Observation
    panels: Array
    atoms: Atoms
    infinite: tuple[float, float]
    lost: float

    @cached_property
    def ends(self) -> Array:
        """g just inside both ends of each panel."""
        return self.observation.g(inner_ends(self.panels))

    @cached_property
    def cloud(self) -> tuple[Array, Array]:
        """g and the log of its weight at each panel's quadrature nodes."""
        x, log_weights = gauss_nodes(self.panels)
        log_f, g = self.observation.at(x)
        return g, log_f + log_weights

    @cached_property
    def points(self) -> tuple[Array, Array]:
        """The cloud and the atoms together."""
        g, log_weights = self.cloud
        return np.append(g, self.atoms.values), np.append(log_weights, self.atoms.log_masses)

    @cached_property
    def size(self) -> float:
        """A typical magnitude of g, which heavy tails do not sway."""
        g, log_weights = self.points
        weights = np.exp(log_weights) * (g != 0)
        if not weights.any():
            return 0.0
        return float(np.quantile(np.abs(g), 0.75, weights=weights, method="inverted_cdf"))

    @cached_property
    def defect(self) -> float:
        """How far the whole mass is from one."""
        return float(abs(np.exp(self.points[1]).sum() + sum(self.infinite) - 1))

    @cached_property
    def corners(self) -> Array:
        """The values of g at which its law is singular: the atoms, and the ends of each monotone run."""
        rising = np.diff(self.ends)[:, 0] > 0
        jumps = np.abs(self.ends[1:, 0] - self.ends[:-1, 1]) > 1e-9 * self.size
        breaks = np.ones(len(rising) + 1, bool)
        breaks[1:-1] = jumps | (rising[1:] != rising[:-1])
        return np.concatenate([self.ends[breaks[:-1], 0], self.ends[breaks[1:], 1], self.atoms.values])

    def cumulants(self, tilts: Array, centre: float = 0.0) -> Array:
        """``log E[exp(tilt * (g - centre))]`` over the finite values, for each tilt."""
        g, log_weights = self.points
        found = np.empty(len(tilts))
        # One tilt at a time stays in cache, and takes no memory where the points are many.
        with np.errstate(over="ignore"):
            for k, tilt in enumerate(tilts):
                exponents = (log_weights + tilt * (g - centre)).clip(-1e280, 1e280)
                top = exponents.max()
                found[k] = top + np.log(np.exp(np.maximum(exponents - top, -700)).sum())
        return found

    def negated(self) -> "Term":
        """The law of -g(X)."""
        observation = replace(self.observation, value=Negated(self.observation.value))
        atoms = Atoms(-self.atoms.values[::-1], self.atoms.log_masses[::-1])
        return Term(observation, self.panels, atoms, (self.infinite[1], self.infinite[0]), self.lost)

    def refined(self, keep: NDArray[np.bool_], step: float) -> "Term":
        """The panels to ``keep``, cut until g moves by about ``step`` at most over each."""
        pieces = np.maximum(np.ceil(2 * np.ptp(self.ends[keep], axis=1) / step), 1)
        if pieces.sum() * len(NODES) > MOST_NODES:
            raise ConvergenceError(
                "the log ratio ranges too widely for its law to be tabulated finely enough."
            )
        return replace(self, panels=subdivided(self.panels[keep], pieces.astype(int)))

    def crossings(self, level: float) -> tuple[NDArray[np.bool_], Array]:
        """Which panels g passes through a level in, and the x at which it does."""
        from scipy.optimize.elementwise import find_root

        crossed = (self.ends.min(axis=1) <= level) & (level < self.ends.max(axis=1))
        if not crossed.any():
            return crossed, np.empty(0)
        found = find_root(lambda x: self.observation.g(x) - level, tuple(inner_ends(self.panels[crossed]).T))
        if not found.success.all():
            raise ConvergenceError(
                f"the observation at which the statistic is {level:.9g} could not be found."
            )
        return crossed, found.x

    def above(self, level: float) -> float:
        """The probability that g is finite and exceeds a level."""
        crossed, roots = self.crossings(level)
        rising = self.ends[crossed, 1] > self.ends[crossed, 0]
        parts = self.panels[crossed]
        parts[np.arange(len(parts)), np.where(rising, 0, 1)] = roots
        x, log_weights = gauss_nodes(parts)
        whole = np.exp(self.cloud[1][self.ends.min(axis=1) > level]).sum()
        return float(whole + np.exp(self.observation.log_f(x) + log_weights).sum() + self.atoms.above(level))


@dataclass(frozen=True)
class Negated:
    """Minus a function. Unlike a lambda, it can be pickled."""

    function: Function

    def __call__(self, x: Array) -> Array:
        return -self.function(x)
