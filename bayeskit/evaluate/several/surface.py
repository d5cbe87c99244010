"""The log-density of several unknowns, compiled: its values, its derivatives and its bounds over boxes."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from sympy import And, Dummy, Expr, Pow, Sum, Symbol, exp, oo

from bayeskit.compile.derivative import derivative
from bayeskit.compile.graph import ONE, added, apply, in_order, leaf, substituted
from bayeskit.compile.intervals import enclosure
from bayeskit.compile.lower import Lowering, NotCompilable
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.linear import is_linear
from bayeskit.errors import ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.batch import Batch, Rows, in_chunks
from bayeskit.evaluate.expression import evaluator, names_in
from bayeskit.evaluate.routine import Routine
from bayeskit.evaluate.several.axis import FARTHEST, Axis
from bayeskit.evaluate.several.tightening import tightened
from bayeskit.options import current
from bayeskit.symbolic.measure import Measure

_SWITCHES = frozenset(("abs", "min", "max", "select", "floor"))
_CHUNK = 1 << 20  # points times observations


class _Compiled:
    """The routines of one integrand. They take a point under the unknowns' names."""

    def __init__(self, integrand: Integrand) -> None:
        lowered = Lowering()
        # The terms without an unknown would only add rounding error.
        varying = integrand.log_density.as_independent(*integrand.unknowns, as_Add=True)[1]
        self.constant = integrand.log_density - varying
        # In logs, x/exp(l) would have a pole in its derivative at x = 0, and loose bounds.
        parts = [scale for x in integrand.unknowns for scale in _scales(integrand, x)]
        scales = {scale: Symbol(f"scale {k}", positive=True) for k, scale in enumerate(parts)}
        try:
            self._density = lowered(tightened(varying, integrand.unknowns).xreplace(scales))
            self._inside = lowered(And(*integrand.support))
        except NotCompilable as error:
            raise ModelError(
                f"with several unknowns, the function {error.args[0]} of an unknown is not available."
            ) from None
        [self._density] = substituted(
            [self._density], {lowered(name): lowered(scale) for scale, name in scales.items()}
        )
        self._unknowns = [lowered(x) for x in integrand.unknowns]
        self.names = [x.name for x in integrand.unknowns]
        every, self.series = names_in(varying, *integrand.support)
        self.known = every - set(self.names)
        switches = (
            node.inputs & set(self.names) for node in in_order([self._density]) if node.op in _SWITCHES
        )
        self.kinks = [held for held in switches if held]

    @cached_property
    def heights(self) -> Routine:
        return Routine([apply("select", self._inside, self._density, -np.inf)])

    @cached_property
    def derivatives(self) -> Routine:
        slopes = [derivative(self._density, x, ONE) for x in self._unknowns]
        curves = [
            derivative(slope, x, ONE) for k, slope in enumerate(slopes) for x in self._unknowns[: k + 1]
        ]
        return Routine([self._density, *slopes, *curves])

    @cached_property
    def bounds(self) -> Routine:
        """The greatest value in a box, whether any of it is in the support, and the sway along each side."""
        ends = {x: (leaf(f"low {x.label}"), leaf(f"high {x.label}")) for x in self._unknowns}
        slopes = [derivative(self._density, x, (high - low) * 0.5) for x, (low, high) in ends.items()]
        whole, inside, *changes = enclosure([self._density, self._inside, *slopes], ends)
        sways = [change.magnitude().high for change in changes]
        [middle] = substituted([self._density], {x: (low + high) * 0.5 for x, (low, high) in ends.items()})
        return Routine([apply("fmin", whole.high, middle + added(sways)), inside.high, *sways])


_compiled = lru_cache(maxsize=128)(_Compiled)


class Surface:
    """One problem's log-density, less its constant. Points have the unknowns on their last axis."""

    def __init__(self, integrand: Integrand, values: Mapping[str, Any], axes: Sequence[Axis] = ()) -> None:
        self.integrand, self.values, self._compiled = integrand, values, _compiled(integrand)
        self._known = {name: values[name] for name in self._compiled.known}
        self.observations = Batch(self._known, self._known, self._compiled.series).observations
        self.axes = axes or [_axis(space, farthest, values) for space, farthest in _limits(integrand)]
        self._lower, self._upper = np.array([axis[:2] for axis in self.axes]).T[..., None]

    @property
    def constant(self) -> float:
        """The terms that the heights leave out."""
        return evaluator(self._compiled.constant, 1.0)(self.values)

    @property
    def kinks(self) -> list[frozenset[str]]:
        """For each place where the formula switches, the unknowns that the switch depends on."""
        return self._compiled.kinks

    def _run(self, routine: Routine, names: Sequence[str], columns: Any) -> Any:
        inputs = self._known | dict(zip(names, columns, strict=True))
        batch, parts = Batch(inputs, inputs, self._compiled.series), {}

        def work(rows: Rows) -> None:
            parts[rows.start] = routine(batch, rows)  # type: ignore[union-attr]

        in_chunks(work, slice(0, batch.size), _CHUNK // batch.observations, current().threads)
        return parts[0] if len(parts) == 1 else np.hstack([parts[start] for start in sorted(parts)])

    def heights(self, points: Any) -> Any:
        """The log-density, which is ``-inf`` outside the support."""
        inside = ((self._lower <= points.T) & (self._upper >= points.T)).all(axis=0)
        return np.where(inside, self._run(self._compiled.heights, self._compiled.names, points.T)[0], -np.inf)

    def derivatives(self, point: Any) -> tuple[float, Any, Any]:
        """The value, the gradient and the Hessian at one point."""
        size = len(point)
        found = self._run(self._compiled.derivatives, self._compiled.names, point)[:, 0]
        return found[0], found[1 : size + 1], found[size + 1 :][_symmetric(size)]

    def bounds(self, lows: Any, highs: Any) -> tuple[Any, Any]:
        """For each box, a bound on the log-density, and one on its change along each side."""
        names = [f"{end} {name}" for end in ("low", "high") for name in self._compiled.names]
        top, inside, *sways = self._run(self._compiled.bounds, names, [*lows.T, *highs.T])
        return np.where(inside == 0, -np.inf, np.where(np.isnan(top), np.inf, top)), np.array(sways).T


def _axis(space: Measure, farthest: float, values: Mapping[str, Any]) -> Axis:
    lower, upper = (float(elementwise(end)(values)) for end in (space.lower, space.upper))
    return Axis(lower - space.lattice / 2, upper + space.lattice / 2, farthest=farthest, whole=space.lattice)


@lru_cache(maxsize=128)
def _limits(integrand: Integrand) -> list[tuple[Measure, float]]:
    """The ends of each unknown. One that is the log of a scale need go no farther than the scale would."""
    found = []
    for space in map(integrand.space, integrand.unknowns):
        rates = [abs(float(scale.exp / space.variable)) for scale in _scales(integrand, space.variable)]
        found.append((space, np.log(FARTHEST) / min(rates) if rates else FARTHEST))
    return found


def _scales(integrand: Integrand, x: Symbol) -> list[Expr]:
    """Each ``exp(c x)``, if the log-density is otherwise linear in x, or if one of them is an exponent."""
    density, space = integrand.log_density.replace(Sum, lambda term, *_: term), integrand.space(x)
    scales = {part: Dummy() for part in density.atoms(exp) if (part.exp / x).is_number}
    if not scales or (space.lower, space.upper) != (-oo, oo):
        return []
    is_exponent = any(power.exp.has(*scales) for power in density.atoms(exp, Pow))
    return list(scales) if is_exponent or is_linear(density.xreplace(scales), [x]) else []


@lru_cache(maxsize=64)
def _symmetric(size: int) -> Any:
    """The place of each entry of a symmetric matrix in its lower triangle."""
    rows, columns = np.indices((size, size))
    return np.maximum(rows, columns) * (np.maximum(rows, columns) + 1) // 2 + np.minimum(rows, columns)
