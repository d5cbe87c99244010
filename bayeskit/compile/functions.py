"""What the compiler knows of each smooth function: its derivative, its shape and how exactly it is computed.

A function's parameters come first and its argument last.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bayeskit.compile.graph import ONE, Node, apply, select, times

ROOT_PI = math.sqrt(math.pi)


@dataclass(frozen=True)
class Function:
    """Facts about one operation.

    Attributes
    ----------
    chain
        The change in the function, from its value f, the change du in its argument, and its operands. It is
        arranged so that no part overflows before the whole does.
    shape
        Whether it rises or falls with its argument, or turns once, at `turn`.
    ulps
        A bound on its relative error, in rounding units.
    slack
        A bound on any further absolute error, in the same units, at arguments below `slack_until`.
    scale
        The distance over which it is smooth: one, or its argument's distance from zero.
    least
        The lower end of its domain.
    """

    chain: Callable[..., Node]
    shape: Literal["rising", "falling", "valley", "peak", "other"] = "rising"
    ulps: float = 4
    slack: float = 0
    scale: Literal["one", "argument", "larger"] = "one"
    least: float = -math.inf
    turn: float = 0.0
    slack_until: float = math.inf


def _exp(u: Node) -> Node:
    return apply("exp", u)


def _bell(u: Node) -> Node:
    return _exp(-(u * u)) * (2 / ROOT_PI)


def _gamma_density(a: Node, x: Node) -> Node:
    return _exp(times(a - 1, apply("log", x)) - x - apply("loggamma", a))


def _beta_density(a: Node, b: Node, x: Node) -> Node:
    log_beta = apply("loggamma", a) + apply("loggamma", b) - apply("loggamma", a + b)
    return _exp(times(a - 1, apply("log", x)) + times(b - 1, apply("log1p", -x)) - log_beta)


def _mills_curvature(f: Node, du: Node, u: Node) -> Node:
    mills = apply("mills", u)
    return -(f * (u + 2 * mills) + mills) * du


def _iv_ratio_slope(f: Node, du: Node, order: Node, u: Node) -> Node:
    near = select(abs(u) < 1e-8, 1 / (2 * order + 2), 1 - (2 * order + 1) * f / u - f * f)
    return select(abs(u) > 1e7, (order + 0.5) / (u * u), near) * du


def _unknown(f: Node, du: Node, *operands: Node) -> Node:
    return du * math.nan


FUNCTIONS: dict[str, Function] = {
    "sqrt": Function(lambda f, du, u: du / (2 * f), ulps=1, scale="argument", least=0),
    "exp": Function(lambda f, du, u: times(f, du)),
    "expm1": Function(lambda f, du, u: times(_exp(u), du)),
    "log": Function(lambda f, du, u: du / u, ulps=2, scale="argument", least=0),
    "log1p": Function(lambda f, du, u: du / (1 + u), ulps=2, least=-1),
    "log1mexp": Function(lambda f, du, u: du / apply("expm1", u), scale="argument", least=0),
    "xlogx": Function(
        lambda f, du, u: (apply("log", u) + 1) * du, "valley", scale="argument", least=0, turn=1 / math.e
    ),
    "softplus": Function(lambda f, du, u: times(apply("logistic", u), du)),
    "logistic": Function(lambda f, du, u: times(apply("logistic_slope", u), du)),
    "logistic_slope": Function(lambda f, du, u: -times(f * apply("tanh", u * 0.5), du), "peak", ulps=8),
    "sin": Function(lambda f, du, u: apply("cos", u) * du, "other"),
    "cos": Function(lambda f, du, u: -apply("sin", u) * du, "other"),
    "tan": Function(lambda f, du, u: (1 + f * f) * du, "other"),
    "atan": Function(lambda f, du, u: du / (1 + u * u), scale="larger"),
    "asin": Function(lambda f, du, u: du / apply("sqrt", (1 - u) * (1 + u)), least=-1),
    "acos": Function(lambda f, du, u: -du / apply("sqrt", (1 - u) * (1 + u)), "falling", least=-1),
    "sinh": Function(lambda f, du, u: (_exp(u) + _exp(-u)) * 0.5 * du),
    "tanh": Function(lambda f, du, u: 4 * apply("logistic_slope", 2 * u) * du),
    "erf": Function(lambda f, du, u: times(_bell(u), du)),
    "erfc": Function(lambda f, du, u: -times(_bell(u), du), "falling", ulps=8),
    "erfinv": Function(lambda f, du, u: du / _bell(f), ulps=16, least=-1),
    "ndtri": Function(lambda f, du, u: du * _exp(f * f * 0.5) * math.sqrt(2 * math.pi), ulps=16, least=0),
    "log_ndtr": Function(lambda f, du, u: times(apply("mills", u), du), ulps=8, scale="larger"),
    "mills": Function(lambda f, du, u: times(apply("mills_slope", u), du), "falling", ulps=1e3),
    "mills_slope": Function(_mills_curvature, ulps=1e8),
    # log(Phi(u + h) - Phi(u - h)), and its derivatives in u.
    "log_window": Function(
        lambda f, du, h, u: apply("log_window_slope", h, u) * du, "peak", 8, scale="larger"
    ),
    "log_window_slope": Function(
        lambda f, du, h, u: apply("log_window_curvature", h, u) * du, "falling", 1e3
    ),
    "log_window_curvature": Function(_unknown, "peak", 1e8),
    "loggamma": Function(
        lambda f, du, u: apply("polygamma", 0, u) * du,
        "valley",
        slack=2,
        scale="argument",
        least=0,
        turn=1.4616321449683622,
    ),
    "polygamma": Function(
        lambda f, du, n, u: apply("polygamma", n + 1, u) * du, "other", 16, 2, "argument", least=0
    ),
    "zeta": Function(lambda f, du, s, u: -s * apply("zeta", s + 1, u) * du, "falling", 32, 0, "argument", 0),
    # log(zeta(1 + u)), and its derivatives.
    "log_zeta": Function(lambda f, du, u: apply("log_zeta_slope", u) * du, "falling", 32, 0, "argument", 0),
    "log_zeta_slope": Function(
        lambda f, du, u: apply("log_zeta_curvature", u) * du, "rising", 64, 0, "argument", 0
    ),
    "log_zeta_curvature": Function(_unknown, "falling", 1e3, 0, "argument", 0),
    "stirling": Function(
        lambda f, du, u: apply("stirling_slope", u) * du, "falling", 8, 32, "argument", 0, slack_until=10
    ),
    "stirling_slope": Function(
        lambda f, du, u: apply("stirling_curvature", u) * du, "rising", 1e3, 0, "argument", least=0
    ),
    "stirling_curvature": Function(_unknown, "falling", 1e3, scale="argument", least=0),
    "log_iv": Function(
        lambda f, du, n, u: (times(n, ONE / u) + apply("iv_ratio", n, u)) * du, "other", 16, 64, "argument", 0
    ),
    "iv_ratio": Function(_iv_ratio_slope, ulps=256, scale="argument", least=0),
    "gamma_p": Function(lambda f, du, a, x: _gamma_density(a, x) * du, ulps=2e3, least=0),
    "gamma_q": Function(lambda f, du, a, x: -_gamma_density(a, x) * du, "falling", ulps=2e3, least=0),
    "beta_i": Function(lambda f, du, a, b, x: _beta_density(a, b, x) * du, ulps=2e3, least=0),
    "beta_ic": Function(lambda f, du, a, b, x: -_beta_density(a, b, x) * du, "falling", ulps=2e3, least=0),
    "gamma_p_inv": Function(lambda f, du, a, p: du / _gamma_density(a, f), ulps=2e3, least=0),
    "gamma_q_inv": Function(lambda f, du, a, q: -du / _gamma_density(a, f), "falling", ulps=2e3, least=0),
    "beta_i_inv": Function(lambda f, du, a, b, p: du / _beta_density(a, b, f), ulps=2e3, least=0),
    "beta_ic_inv": Function(lambda f, du, a, b, q: -du / _beta_density(a, b, f), "falling", 2e3, least=0),
}


def _softplus(u: Node) -> Node:
    return apply("max", u, 0) + apply("log1p", _decay(u))


def _decay(u: Node) -> Node:
    """exp(-|u|), which the logistic functions of u and of -u all share."""
    return _exp(apply("neg_abs", u.args[0] if u.op == "neg" else u))


def _mills_slope(u: Node) -> Node:
    mills, inverse_square = apply("mills", u), 1 / (u * u)
    return select(u < -200, inverse_square * (1 - 6 * inverse_square) - 1, -times(mills, mills + u))


def _window_depth(h: Node, u: Node) -> Node:
    """The log of the ratio of the normal tails beyond a window's two ends, without their difference."""
    return 2 * h * abs(u) + apply("log", apply("mills", -h - abs(u)) / apply("mills", h - abs(u)))


def _window_edge(h: Node, u: Node) -> Node:
    """The density at a window's nearer end, over the window's mass."""
    return apply("mills", h - abs(u)) / -apply("expm1", -_window_depth(h, u))


def _log_window_slope(h: Node, u: Node) -> Node:
    return select(u > 0, 1, -1) * _window_edge(h, u) * apply("expm1", -2 * h * abs(u))


def _log_window_curvature(h: Node, u: Node) -> Node:
    """The variance of the normal law within the window, less one."""
    ends = _window_edge(h, u) * (abs(u) - h - (abs(u) + h) * _exp(-2 * h * abs(u)))
    return select(abs(u) - h > 1e4, -1, apply("min", ends - apply("square", _log_window_slope(h, u)), 0))


# Functions that the kernels lack, in terms of those that they have.
EXPANSIONS: dict[str, Callable[..., Node]] = {
    "softplus": _softplus,
    "logistic": lambda u: select(u < 0, _decay(u), 1) / (1 + _decay(u)),
    "logistic_slope": lambda u: _decay(u) / apply("square", 1 + _decay(u)),
    "log1mexp": lambda u: select(u < 0.5, apply("log", -apply("expm1", -u)), apply("log1p", -_exp(-u))),
    "xlogx": lambda u: times(u, apply("log", u)),
    "mills_slope": _mills_slope,
    "log_window": lambda h, u: apply("log_ndtr", h - abs(u)) + apply("log1mexp", _window_depth(h, u)),
    "log_window_slope": _log_window_slope,
    "log_window_curvature": _log_window_curvature,
    "nonnegative": lambda u: u,
    "placed": lambda u: u,
    "exact": lambda u: u,
    "jump": lambda u: apply("mul", 0, u),
}
