"""The programs that each quadrature kernel asks for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sympy import exp

from bayeskit.compile.derivative import derivative
from bayeskit.compile.emit import emit, expanded, hoisted
from bayeskit.compile.graph import ONE, ZERO, Node, added, apply, in_order, leaf, select, substituted
from bayeskit.compile.integrand import BASE, LOCAL, OFFSET, Integrand, ShiftedLowering, centred
from bayeskit.compile.intervals import enclosure
from bayeskit.compile.rounding import STEEP, rounding_error
from bayeskit.compile.terms import Terms
from bayeskit.program import Program
from bayeskit.symbolic.functions import logistic

_LEFT, _RIGHT, _STEP = leaf("the left end"), leaf("the right end"), leaf("the step")
_LANES = LOCAL | {"the left end", "the right end", "the step"}
_NOT_SMOOTH = frozenset(("abs", "min", "max", "select", "floor"))


class Plan(NamedTuple):
    """Programs, with the values that they all take once for each problem, and the series that they read."""

    table: list[Node]
    series: list[str]
    programs: list[Program]


def _plan(*routines: tuple[Sequence[Node], Sequence[Node], bool]) -> Plan:
    """Each routine is its outputs, its own inputs, and whether all its lanes belong to one problem."""
    outputs = [expanded(routine[0]) for routine in routines]
    every = [node for group in outputs for node in group]
    table = hoisted(every, lambda node: _LANES.isdisjoint(node.inputs))
    series = sorted(
        {str(node.label) for node in in_order(every, set(table).__contains__) if node.op == "series"}
    )
    programs = [
        emit(group, table, own, series) if one_problem else emit(group, (), [*own, *table], series)
        for group, (_, own, one_problem) in zip(outputs, routines, strict=True)
    ]
    return Plan(table, series, programs)


def _noise(node: Node) -> Node:
    return rounding_error(node, STEEP).of(node)


def _overflow_under_logs(root: Node) -> Node:
    """Infinite if some log's argument overflowed. In a mixture, that could hide a heavy tail."""
    logs = [
        node for node in in_order([root]) if node.op in ("log", "log1p") and not LOCAL.isdisjoint(node.inputs)
    ]
    flags = (select(apply("fmin", -node.args[0], 0) < -1e300, math.inf, 0) for node in logs)
    return added(apply("total", flag, 1) for flag in flags)


def _least(*nodes: Node) -> Node:
    """The least of the bounds that are numbers."""
    return nodes[0] if len(nodes) == 1 else apply("fmin", nodes[0], _least(*nodes[1:]))


def _rise(node: Node) -> Node:
    return apply("max", node, 0) * (1 + 1e-9)


def panel_plan(log_density: Node, log_weight: Node, from_reference: bool) -> Plan:
    """The programs of kernels/panels: values at nodes, slopes far out, and bounds over a box."""
    plain = log_density + log_weight
    value = centred(log_density) + log_weight if from_reference else plain
    # The plain form bounds the centred one, once their difference is taken off.
    level = (
        substituted([log_density], {BASE: leaf("the reference"), OFFSET: ZERO})[0] if from_reference else ZERO
    )
    noise, width = _noise(value), _RIGHT - _LEFT
    slope = derivative(plain, OFFSET, _STEP)
    curvature = derivative(slope, OFFSET, _STEP)
    across_slope, across_curvature = substituted([slope, curvature], {_STEP: apply("nonnegative", width)})
    whole, slopes, curvatures = enclosure([plain, across_slope, across_curvature], {OFFSET: (_LEFT, _RIGHT)})
    (left, left_noise, left_slope), (right, right_noise, right_slope) = (
        substituted([value, noise, across_slope], {OFFSET: end}) for end in (_LEFT, _RIGHT)
    )
    # Bounds on the slope follow from those on the curvature, and bounds on the value from either.
    up, down = _rise(curvatures.high), _rise(-curvatures.low)
    steepest_up = _least(slopes.high, left_slope + up, right_slope + down)
    steepest_down = _least(-slopes.low, down - left_slope, up - right_slope)
    left_top, right_top = left + 4 * left_noise, right + 4 * right_noise
    top = _least(
        whole.high - level + 4 * _noise(level),
        left_top + _rise(steepest_up),
        right_top + _rise(steepest_down),
        apply("max", left_top, right_top) + down / 8,
    )
    box = [left, right, left_noise, right_noise, top, steepest_up, steepest_down, apply("max", up, down)]
    return _plan(
        ([value, noise], [BASE, OFFSET], True),
        (
            substituted([value, noise + _overflow_under_logs(plain), slope], {_STEP: OFFSET}),
            [BASE, OFFSET],
            True,
        ),
        (box, [BASE, _LEFT, _RIGHT], True),
    )


def _largest_curvature(node: Node, low: Node, high: Node) -> Node:
    [curvature] = substituted([derivative(derivative(node, OFFSET, ONE), OFFSET, ONE)], {BASE: ZERO})
    return enclosure([curvature], {OFFSET: (low, high)})[0].high


class GridPlans:
    """The programs of kernels/grid, for a density with no kink, in the coordinate that covers the line."""

    def __init__(self, integrand: Integrand) -> None:
        self.coordinate = coordinate = integrand.coordinate()
        lowered = ShiftedLowering(coordinate.t)
        terms = Terms(coordinate.log_density + coordinate.log_jacobian, (coordinate.t,))
        self.constant, self.in_t = coordinate.constant + terms.constant, terms.varying
        self._of_t, self._of_x = lowered(terms.varying), lowered(coordinate.log_density)
        self._y = (OFFSET, lowered(exp(coordinate.t)), lowered(logistic(coordinate.t)))[coordinate.kind]
        ends = map(integrand.lowered, (integrand.measure.lower, integrand.measure.upper))
        self._curvature_in_x = _largest_curvature(integrand.log_density, *ends) if coordinate.kind else None

    @staticmethod
    def suit(integrand: Integrand) -> bool:
        """Whether the density is free of kinks and jumps."""
        nodes = in_order([integrand.log_density], lambda node: LOCAL.isdisjoint(node.inputs))
        is_rough = (node.op in _NOT_SMOOTH and not LOCAL.isdisjoint(node.inputs) for node in nodes)
        return not integrand.measure.lattice and not any(is_rough)

    def is_concave(self, for_mode: bool) -> Node:
        """One for the problems whose log-density is proved concave, in x or in t."""
        everywhere = (ZERO - math.inf, ZERO + math.inf)
        in_t = _largest_curvature(self._of_x if for_mode else self._of_t, *everywhere)
        return apply("less_equal", _least(in_t, self._curvature_in_x or in_t), 0)

    def plan(self, for_mode: bool, from_reference: bool) -> Plan:
        """Slopes for Newton's method, the rounding error at the centre, and values at the nodes."""
        plain = self._of_x if for_mode else self._of_t
        slope = derivative(plain, OFFSET, ONE)
        curve = substituted([plain, slope, derivative(slope, OFFSET, ONE)], {OFFSET: ZERO})
        value, y = (centred(plain, BASE), centred(self._y, BASE)) if from_reference else (plain, self._y)
        noises = [_noise(slope)] * 2 if for_mode else [_noise(value), _noise(y)]
        return _plan(
            (curve, [BASE], False), (noises, [BASE, OFFSET], False), ([value, y], [BASE, OFFSET], True)
        )
