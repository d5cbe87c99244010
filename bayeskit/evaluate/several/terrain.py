"""Where the mass of one problem lies: about the peak of a log-concave density, or where a survey finds it."""

from functools import cached_property
from typing import Any

import numpy as np
from sympy import Symbol

from bayeskit.derive.concavity import is_log_concave
from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ImproperPosteriorError, ModelError
from bayeskit.evaluate.several.axis import Axis
from bayeskit.evaluate.several.corners import Region
from bayeskit.evaluate.several.peak import Peak, climb, never_falls
from bayeskit.evaluate.several.surface import Surface
from bayeskit.evaluate.several.survey import Survey, survey
from bayeskit.evaluate.values import Values

_ABOUT_A_PEAK = np.array([-3.4, -2.2, -1.1, 0, 1.1, 2.2, 3.4])  # in u


class Terrain:
    """One problem's density, and what has been found out about its shape."""

    def __init__(self, integrand: Integrand, values: Values) -> None:
        self.integrand, self.values = integrand, values
        self._placed: dict[Symbol, tuple[Axis, Any]] = {}

    @cached_property
    def surface(self) -> Surface:
        """The compiled log-density."""
        if any(space.atoms for space in self.integrand.spaces):
            raise ModelError(
                "point masses in the prior of one of several unknowns are beyond this computation."
            )
        return Surface(self.integrand, self.values)

    def axis(self, unknown: Symbol) -> Axis:
        """The axis of an unknown, before it is stretched about the mass."""
        return self.surface.axes[self.integrand.unknowns.index(unknown)]

    @cached_property
    def peak(self) -> Peak | None:
        """The end of a climb, if the density is log-concave."""
        if not is_log_concave(self.integrand):
            return None
        start = np.array([axis.x_of_t(0.0) for axis in self.surface.axes], float)
        peak = climb(self.surface, start)
        if not peak.sharp and np.isfinite(peak.height) and never_falls(self.surface, peak, start):
            raise ImproperPosteriorError(
                f"the joint density of {', '.join(map(str, self.integrand.unknowns))} never falls along "
                f"some line, so its integral is infinite. The data may be separable, or a covariate "
                f"redundant. Use proper priors."
            )
        return peak

    @property
    def single_peak(self) -> Peak | None:
        """The peak, if there is one smooth one, away from which the density falls at least exponentially."""
        return self.peak if self.peak and self.peak.sharp else None

    @cached_property
    def survey(self) -> Survey:
        """The boxes that hold the mass."""
        return survey(self.surface)

    def placed(self, unknown: Symbol) -> tuple[Axis, Any]:
        """The axis of an unknown, stretched about its mass, and the edges of its first panels."""
        if unknown not in self._placed:
            k, peak = self.integrand.unknowns.index(unknown), self.single_peak
            axis = self.axis(unknown)
            self._placed[unknown] = _about(axis, peak, k) if peak else self.survey.placed(axis, k)
        return self._placed[unknown]

    def region(self, unknown: Symbol, margin: float = 1.0) -> Region:
        """The axis of an unknown, and a range of u beyond which there is next to no mass."""
        axis, edges = self.placed(unknown)
        start, end = np.clip(edges[[0, -1]] + [-margin, margin], *axis.reach_in_u)
        return axis, start, end

    def bulk(self, unknown: Symbol) -> tuple[float, float]:
        """Roughly where an unknown lies, and how widely."""
        low, middle, high = self.placed(unknown)[0].point(np.array([-0.5, 0, 0.5]))[0]
        return middle, high - low


def _about(axis: Axis, peak: Peak, k: int) -> tuple[Axis, Any]:
    at = peak.point[k]
    # The log of a scale is followed as far as its peak, wherever that is.
    axis = axis._replace(farthest=max(axis.farthest, 2 * abs(at)))
    centre = float(axis.t_of_x(np.clip(at, *axis.x_of_t(np.array(axis.reach)))))
    scale = np.sqrt(peak.covariance[k, k]) / np.exp(axis.log_slope(centre))
    return axis._replace(centre=centre, scale=scale if axis.is_line else min(scale, 2)), _ABOUT_A_PEAK
