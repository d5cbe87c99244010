"""Check a marginal that was integrated exactly against quadrature of the joint density."""

from typing import Any

import numpy as np

from bayeskit.derive.elimination import Integrand
from bayeskit.errors import ConvergenceError
from bayeskit.evaluate.several.solver import Solver
from bayeskit.evaluate.values import Values
from bayeskit.options import Options
from bayeskit.verify.numeric import Discrepancy, shown

_WITHIN = 1e-6


def audit_marginal(joint: Integrand, posterior: Any, values: Values) -> None:
    """At three points, the marginal density must be proportional to the integral over the other unknowns."""
    x = posterior.measure.variable
    others = joint.around([x]).given_values_of([x])
    if len(others.spaces) > 2:
        raise ConvergenceError("there is no second route to an integral over more than two unknowns.")
    if not others.spaces or posterior.measure.atoms:
        return
    points, solver = posterior.quantile(np.array([0.02, 0.5, 0.98])), Solver(Options(route="quadrature"))
    totals = np.array([solver.log_total(others, values.with_({x.name: point})).value for point in points])
    if np.ptp(totals - posterior.log_pdf(points)) > _WITHIN + 1e-13 * np.abs(totals).max():
        raise Discrepancy(f"the marginal of {x} is not the joint density's integral near {shown(points[1])}")
