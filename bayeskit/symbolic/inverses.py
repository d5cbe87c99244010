"""Inverse distribution functions, written so that an argument close to one keeps its digits."""

from sympy import Basic, Dummy, Expr, Piecewise, S, expand_mul

from bayeskit.symbolic import functions as f

_OPPOSITES = {
    f.Phiinv: f.Qinv,
    f.gamma_p_inv: f.gamma_q_inv,
    f.beta_i_inv: f.beta_ic_inv,
    f.Phi: f.Q,
    f.gamma_p: f.gamma_q,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_AREAS = (f.Phi, f.Q, f.gamma_p, f.gamma_q, f.beta_i)


def from_the_nearer_tail(expr: Basic) -> Basic:
    """An equal expression for evaluation, in which each inverse works from the smaller tail.

    The median of a normal law truncated 40 deviations above its mean is ``Phiinv(1 - 1e-350)``, which no
    practical precision can tell from ``Phiinv(1)``. As ``Qinv(1e-350)`` it is easy.
    """
    return expr.replace(
        lambda e: e.func in _OPPOSITES and e.func not in _AREAS and e.has(*_AREAS), _two_sided
    )


def _two_sided(inverse: Expr) -> Expr:
    *shapes, level = inverse.args
    tails = {area: Dummy() for area in level.atoms(*_AREAS)}
    rest = expand_mul(1 - level.xreplace({area: 1 - tail for area, tail in tails.items()}))
    rest = rest.xreplace({tail: _other_tail(area) for area, tail in tails.items()})
    return Piecewise((inverse, level <= S.Half), (_OPPOSITES[inverse.func](*shapes, rest), True))


def _other_tail(area: Expr) -> Expr:
    if area.func is f.beta_i:
        a, b, x = area.args
        return f.beta_i(b, a, 1 - x)
    return _OPPOSITES[area.func](*area.args)
