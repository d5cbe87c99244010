"""A bound on a graph's rounding error, as another graph.

The part of the bound that is a fixed multiple of a node's size is worked out here, once. Only where terms can
cancel does the bound cost anything at run time.
"""

import math
import sys
from typing import NamedTuple

from bayeskit.compile.derivative import COMPARISONS
from bayeskit.compile.functions import FUNCTIONS
from bayeskit.compile.graph import ONE, TOTALS, ZERO, Node, added, apply, constant, in_order, select, times

UNIT = sys.float_info.epsilon / 2
TINY = sys.float_info.min
#: The functions that leave the range of doubles at ordinary arguments, and all the operations that can.
#: SILENT ones can do so without raising the processor's flag.
SILENT = frozenset(("erfc", "gamma_p", "gamma_q", "beta_i", "beta_ic"))
STEEP = SILENT | {"pow", "exp", "logistic"}
_QUANTILES = frozenset(("gamma_p_inv", "gamma_q_inv", "beta_i_inv", "beta_ic_inv"))
UNBOUNDED = STEEP | _QUANTILES | {"mul", "mul0", "div", "square", "softplus", "zeta"}
_GRADUAL = frozenset(("mul", "mul0", "div", "square", "pow", "exp"))  # these underflow a digit at a time
_CAN_HIDE_OVERFLOW = frozenset(("div", "pow", "sqrt", "log1p"))
# These change, relatively, by at most a few times the relative change in their operands.
_WELL_CONDITIONED = frozenset(("sqrt", "atan", "tanh", "erf", "stirling", "stirling_slope", "iv_ratio"))


class Error(NamedTuple):
    """At most ``relative * |value| + absolute``."""

    relative: float = 0.0
    absolute: Node = ZERO

    def of(self, node: Node) -> Node:
        """The whole bound."""
        return self.relative * abs(node) + self.absolute


def rounding_error(root: Node, guarded: frozenset[str] = frozenset()) -> Error:
    """The error of a graph whose inputs are exact.

    The bound holds if only the `guarded` operations overflow or underflow.
    """
    errors: dict[Node, Error] = {}
    for node in in_order([root]):
        if not node.args:
            inexact = node.value is not None and math.isfinite(node.value) and (node.value * 1024) % 1 != 0
            errors[node] = Error(UNIT if inexact or 2**53 < abs(node.value or 0) < math.inf else 0.0)
            continue
        error = _propagated(node, [errors[arg] for arg in node.args])
        if node.op in guarded:
            error = Error(error.relative, error.absolute + _out_of_range(node))
        if "exp" in guarded and node.op in _CAN_HIDE_OVERFLOW:
            # An overflow's NaN must outlive a factor of zero, such as the 1/inf in this node's own bound.
            lost = added(errors[arg].absolute - errors[arg].absolute for arg in node.args)
            error = Error(error.relative, error.absolute + lost)
        errors[node] = error
    return errors[root]


def _out_of_range(node: Node) -> Node:
    """The error of a result that underflowed, and NaN for one that overflowed."""
    factors = [abs(arg) > 0 for arg in node.args] if node.op in ("mul", "mul0", "div", "square") else [ONE]
    if node.op == "pow":
        factors = [abs(node.args[0]) > 0]
    gap = TINY / 2**46 if node.op in _GRADUAL else TINY
    lost = select(abs(node) < TINY, gap, select(abs(node) < math.inf, 0, math.nan))
    finite = [abs(arg) < math.inf for arg in node.args]
    for factor in (*factors, *finite):
        lost = times(factor, lost)
    return lost


def _propagated(node: Node, errors: list[Error]) -> Error:
    op, a, b, ea, eb = node.op, node.args[0], node.args[-1], errors[0], errors[-1]
    worst = max(error.relative for error in errors)
    match op:
        case "neg" | "abs" | "nonnegative":
            return ea
        case "placed":
            # Rounding a root or a reference point moves the posterior by an ulp, which its tolerance allows.
            return Error(
                0.0, apply("max", ea.absolute - 8 * UNIT * abs(a), 0) if ea.absolute is not ZERO else ZERO
            )
        case "add" if a.nonnegative and b.nonnegative:
            return Error(worst + UNIT, ea.absolute + eb.absolute)
        case "add" | "sub":
            # The log of an exact zero is exactly infinite, and so is a sum that holds it.
            rounded = ea.relative * abs(a) + eb.relative * abs(b)
            return Error(
                UNIT,
                (rounded if rounded is ZERO else apply("min", rounded, 1e300)) + ea.absolute + eb.absolute,
            )
        case "mul" | "mul0":
            both = times(ea.absolute, abs(b) + eb.absolute) + times(eb.absolute, abs(a))
            return Error(ea.relative + eb.relative + UNIT, both)
        case "square":
            return Error(2 * ea.relative + UNIT, times(ea.absolute, 2 * abs(a) + ea.absolute))
        case "div":
            margin = abs(b) if eb.absolute is ZERO else apply("max", abs(b) - eb.absolute, 0)
            spill = ea.absolute + times(eb.absolute, abs(node))
            return Error(ea.relative + eb.relative + UNIT, times(spill, 1 / margin))
        case "min" | "max" | "fmin":
            return Error(worst, select(apply("equal", node, a), ea.absolute, eb.absolute))
        case "select":
            return Error(worst, select(a, errors[1].absolute, eb.absolute))
        case "pow":
            by_base = times(ea.absolute, abs(b * apply("pow", a, b - 1)))
            if b.value is not None and abs(b.value) < 100:
                # A rounded exponent errs by its own error times log(a), which is at most 745.
                return Error(abs(b.value) * (ea.relative + 745 * eb.relative) + 4 * UNIT, by_base)
            by_exponent = times(eb.of(b), abs(apply("log", abs(a)))) + ea.relative * abs(b)
            return Error(4 * UNIT, by_base + times(by_exponent, abs(node)))
        case "logaddexp":
            shares = [times(apply("exp", u - node), error.of(u)) for u, error in ((a, ea), (b, eb))]
            return Error(2 * UNIT, select(node > -math.inf, added(shares) + 4 * UNIT, 0))
        case _ if op in TOTALS:
            return _of_total(node, ea)
        case _ if op in FUNCTIONS:
            return _of_function(node, errors)
        case "log_residue":
            return Error(0.0, constant(1e-21))
        case _ if op in (*COMPARISONS, "floor", "jump", "exact", "sum_residue", "product_residue"):
            return Error()
    raise NotImplementedError(op)


def _of_total(node: Node, error: Error) -> Error:
    term, count = node.args
    absolute = apply("total", error.absolute, count) + (2 * UNIT if node.op == "loose_total" else 0) * count
    relative = error.relative + 4 * UNIT
    if term.nonnegative:
        return Error(relative, absolute)
    return Error(0.0, absolute + relative * apply("total", abs(term), count))


def _steepness(node: Node) -> Node:
    """A bound on the size of a function's derivative."""
    if node.op == "log_iv" and node.args[0].nonnegative:
        # The ratio of two Bessel functions is costly, and below one.
        return times(node.args[0], ONE / abs(node.args[1])) + 1
    return abs(FUNCTIONS[node.op].chain(node, ONE, *node.args))


def _of_function(node: Node, errors: list[Error]) -> Error:
    function, argument, error = FUNCTIONS[node.op], node.args[-1], errors[-1]
    relative, absolute = function.ulps * UNIT, function.slack * UNIT * (argument < function.slack_until)
    if node.op == "log_window":
        absolute += 32 * UNIT / apply("min", node.args[0], 1)
    if node.op == "log":
        # The true argument may be as small as the computed one less its error.
        margin = apply("max", argument - error.absolute, 0)
        return Error(relative, times(error.absolute, 1 / margin) + error.relative)
    if (node.op == "log1p" and argument.nonnegative) or (node.op in _WELL_CONDITIONED and len(errors) == 1):
        relative, moved = relative + 2 * error.relative, error.absolute
    else:
        moved = error.of(argument)
    if moved is not ZERO:
        absolute += times(moved, _steepness(node))
    if node.op in _QUANTILES:
        return Error(4 * UNIT, absolute + _of_quantile(node, errors[:-1]))
    for parameter, own in zip(node.args[:-1], errors[:-1], strict=True):
        if node.op in _WELL_CONDITIONED:
            relative += 1e3 * own.relative
            own = Error(0.0, own.absolute)
        if own != Error():
            # No formula for this derivative is at hand. That of the log of the function is about the depth
            # of its tail, plus the root of the least parameter, for each relative change in a parameter.
            depth = 40 * (1 + apply("sqrt", abs(apply("min", node.args[0], node.args[-2])))) + 700
            absolute += times(times(own.of(parameter), 1 / abs(parameter)) * depth, abs(node))
    return Error(relative, absolute)


def _of_quantile(node: Node, errors: list[Error]) -> Node:
    """The error of a gamma or beta quantile, apart from that of its level."""
    *shapes, level = node.args
    moved = added(e.relative + times(e.absolute, 1 / abs(x)) for x, e in zip(shapes, errors, strict=True))
    # A quantile moves, relatively, by at most its own log times as much as a shape does.
    share = FUNCTIONS[node.op].ulps * UNIT + 1e3 * moved
    if level.value == 0.5 and node.op in ("gamma_p_inv", "beta_i_inv"):
        # At large shapes a median comes from its series, and moves no faster than they do.
        share = select(apply("min", shapes[0], shapes[-1]) > 40, 32 * UNIT + 2 * moved, share)
    # A beta quantile near one is found as its distance from one, and only then rounded.
    return times(share, apply("min", node, 1 - node) if len(shapes) == 2 else node)
