"""Coordinates in which an unknown's support is the whole line, and its tails are short."""

from typing import Any, NamedTuple

import numpy as np

FARTHEST = 1e100
_NEAREST = 2.0**-50


class Axis(NamedTuple):
    """``t`` is x on the line, its log-distance from a single finite end, or its log-odds between two.

    ``u`` then stretches t about the bulk: ``t = centre + scale sinh(u)``. An axis of ``whole`` numbers
    ends half a unit beyond the first and the last.
    """

    lower: float
    upper: float
    centre: float = 0.0
    scale: float = 1.0
    farthest: float = FARTHEST
    whole: bool = False

    @property
    def is_line(self) -> bool:
        """Whether neither end is finite."""
        return self.lower == -np.inf and self.upper == np.inf

    @property
    def is_logarithmic(self) -> bool:
        """Whether t is the log of something: of a distance from an end, or of a scale in the model."""
        return not self.is_line or self.farthest < FARTHEST

    def x_of_t(self, t: Any) -> Any:
        """The unknown itself."""
        lower, upper = self.lower, self.upper
        if np.isfinite(lower) and np.isfinite(upper):
            gap = (upper - lower) / (1 + np.exp(np.abs(t)))
            return np.where(t < 0, lower + gap, upper - gap)
        return lower + np.exp(t) if np.isfinite(lower) else upper - np.exp(-t) if np.isfinite(upper) else t

    def t_of_x(self, x: Any) -> Any:
        """The inverse of :meth:`x_of_t`."""
        if self.is_line:
            return x
        x = np.clip(x, self.lower, self.upper)
        with np.errstate(divide="ignore"):
            below = np.log(x - self.lower) if np.isfinite(self.lower) else 0
            return below - (np.log(self.upper - x) if np.isfinite(self.upper) else 0)

    def log_slope(self, t: Any) -> Any:
        """The log of dx/dt."""
        if np.isfinite(self.lower) and np.isfinite(self.upper):
            return np.log(self.upper - self.lower) - np.abs(t) - 2 * np.log1p(np.exp(-np.abs(t)))
        return t if np.isfinite(self.lower) else -t if np.isfinite(self.upper) else 0 * t

    def t_of_u(self, u: Any) -> Any:
        """The coordinate before stretching."""
        return self.centre + self.scale * np.sinh(u)

    def u_of_t(self, t: Any) -> Any:
        """The inverse of :meth:`t_of_u`."""
        return np.arcsinh((t - self.centre) / self.scale)

    def u_of_x(self, x: Any) -> Any:
        """The place of a value of the unknown."""
        return self.u_of_t(self.t_of_x(x))

    def point(self, u: Any) -> tuple[Any, Any]:
        """x, and the log of dx/du."""
        t = self.t_of_u(u)
        return self.x_of_t(t), self.log_slope(t) + np.log(self.scale * np.cosh(u))

    @property
    def reach(self) -> tuple[float, float]:
        """The range of t within which doubles tell x from the ends, and its square does not overflow."""
        lower, upper, gap = self.lower, self.upper, 0.25 if self.whole else 1 / FARTHEST
        start = lower + max(abs(lower) * _NEAREST, gap) if np.isfinite(lower) else -self.farthest
        end = upper - max(abs(upper) * _NEAREST, gap) if np.isfinite(upper) else self.farthest
        return float(self.t_of_x(start)), float(self.t_of_x(end))

    @property
    def reach_in_u(self) -> Any:
        """The same range, in u."""
        return self.u_of_t(np.array(self.reach))
