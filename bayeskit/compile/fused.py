"""Functions that the kernels compute in one piece, where their parts would overflow or cancel."""

from collections.abc import Callable
from typing import ClassVar

from sympy import Function

from bayeskit.symbolic.precision import mp, mpf


class Fused(Function):
    """A function that exists to be computed in one piece. It has the name of its operation in the graph."""

    numeric: ClassVar[Callable[..., mpf]]
    is_real = True


class softplus(Fused):
    numeric = staticmethod(lambda u: mp.log1p(mp.exp(u)))
    is_positive = True


class log1p(Fused):
    numeric = staticmethod(mp.log1p)


class log1mexp(Fused):
    numeric = staticmethod(lambda u: mp.log(-mp.expm1(-u)))


class logaddexp(Fused):
    numeric = staticmethod(lambda a, b: mp.log(mp.exp(a) + mp.exp(b)))


class xlogx(Fused):
    numeric = staticmethod(lambda u: u * mp.log(u) if u else u)


class log_ndtr(Fused):
    numeric = staticmethod(lambda u: mp.log1p(-mp.ncdf(-u)) if u > 0 else mp.log(mp.ncdf(u)))


class log_normal_mass(Fused):
    """log(Phi(b) - Phi(a))."""

    numeric = staticmethod(
        lambda a, b: mp.log(mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a))
    )


class log_iv(Fused):
    numeric = staticmethod(lambda order, u: mp.log(mp.besseli(order, u)))


class log_zeta(Fused):
    """log(zeta(1 + u)), which has its pole at zero."""

    numeric = staticmethod(lambda u: mp.log(mp.zeta(1 + u)) if u else mp.inf)


class stirling(Fused):
    """What Stirling's formula leaves out of loggamma."""

    numeric = staticmethod(lambda u: mp.loggamma(u) - (u - 0.5) * mp.log(u) + u - mp.log(2 * mp.pi) / 2)
