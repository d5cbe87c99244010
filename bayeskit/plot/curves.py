"""Draw a law of one variable: a curve for its density, and stems for its masses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bayeskit.evaluate.expression import evaluator
from bayeskit.evaluate.values import Values
from bayeskit.symbolic.measure import Measure


class Shape(NamedTuple):
    """The log of a law's density at some points, and the logs of the masses at others."""

    points: Any
    log_density: Any
    atoms: Any
    log_masses: Any

    @classmethod
    def of(
        cls, measure: Measure, values: Values, points: Any, log_pdf: Callable[[Any], Any] | None = None
    ) -> "Shape":
        """A measure over the range of the points: as typed, or with the heights that ``log_pdf`` gives."""

        def as_typed(at: Any) -> Any:
            return evaluator(measure.log_density, floor=1.0)(values.with_({measure.variable.name: at}))

        atoms = np.reshape([[evaluator(part)(values) for part in atom] for atom in measure.atoms], (-1, 2))
        atoms = atoms[(points[0] <= atoms[:, 0]) & (atoms[:, 0] <= points[-1])]
        if log_pdf and len(atoms):
            atoms[:, 1] = log_pdf(atoms[:, 0])
        if not measure.has_density:
            return cls(points[:0], points[:0], *atoms.T)
        lower, upper = (evaluator(limit)(values) for limit in (measure.lower, measure.upper))
        if measure.lattice:
            whole = np.unique(np.round(points))
            whole = np.setdiff1d(whole[(lower <= whole) & (whole <= upper)], atoms[:, 0])
            masses = np.column_stack(np.broadcast_arrays(whole, (log_pdf or as_typed)(whole)))
            return cls(points[:0], points[:0], *np.concatenate([atoms, masses]).T)
        points = np.setdiff1d(points, [lower, upper, *atoms[:, 0]])
        inside, heights = (lower < points) & (points < upper), np.full(len(points), -np.inf)
        heights[inside] = (log_pdf or as_typed)(points[inside])
        return cls(points, heights, *atoms.T)

    @property
    def log_peak(self) -> float:
        """The log of the greatest height that is worth showing. A pole is cut off."""
        heights = self.log_density[np.isfinite(self.log_density)]
        ends = [0, -1] if len(heights) > 100 else []
        pole = any(heights[end] == heights.max() > heights[1 if end == 0 else -2] + 0.1 for end in ends)
        return float(
            np.max([*(heights[10:-10] + 0.3 if pole else heights), *self.log_masses], initial=-np.inf)
        )

    def scaled(self, log_factor: float) -> "Shape":
        """The shape with every height multiplied."""
        return self._replace(
            log_density=self.log_density + log_factor, log_masses=self.log_masses + log_factor
        )

    def draw(self, ax: Axes, label: str, linestyle: Any = "-", color: str | None = None) -> None:
        """Draw the curve and the stems in one colour."""
        (line,) = ax.plot(
            self.points, np.exp(self.log_density), linestyle=linestyle, color=color, label=label
        )
        if len(self.atoms):
            ax.vlines(self.atoms, 0, np.exp(self.log_masses), line.get_color(), linestyle, linewidth=1)
            # A ring leaves a dot at the same height visible.
            size, face = (18, line.get_color()) if linestyle == "-" else (45, "none")
            ax.scatter(
                self.atoms, np.exp(self.log_masses), size, facecolors=face, edgecolors=line.get_color()
            )
