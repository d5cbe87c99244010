"""Changes of variable that a kernel itself suggests."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from sympy import Expr, Pow, S, default_sort_key, exp, log, oo

from bayeskit.derive.kernel import Kernel
from bayeskit.derive.matching import X
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.functions import loggamma
from bayeskit.symbolic.solving import as_linear


class Substitution(NamedTuple):
    """A new variable ``u = backward(X)``, so that the old one is ``forward(X)`` with ``X`` for ``u``.

    It maps the range from ``start`` to ``end`` onto that from zero to ``top``.
    """

    forward: Expr
    backward: Expr
    direction: int
    start: Expr
    end: Expr
    top: Expr = oo

    def image(self, lower: Expr, upper: Expr) -> tuple[Expr, ...]:
        """The limits of the new variable."""
        ends = {self.start: S.Zero, self.end: self.top}
        images = (ends[x] if x in ends else self.backward.xreplace({X: x}) for x in (lower, upper))
        return tuple(images)[:: self.direction]

    def preimage(self, u: Expr) -> Expr:
        """The old variable at an end of the new one's range."""
        return self.start if u == 0 else self.end if u == self.top else self.forward.xreplace({X: u})


def substitutions(
    kernel: Kernel, lower: Expr, upper: Expr, lattice: bool, facts: Facts
) -> Iterator[Substitution]:
    """Those worth trying: each makes a power, an exponential or a root of the kernel a standard one."""
    parts = sorted(kernel, key=default_sort_key)
    if lattice:
        roots = [1 + root for root in _roots(parts, loggamma)]
        yield from (
            _shift(root, 1) for root in dict.fromkeys([lower, *roots]) if _is_below(root, lower, facts)
        )
        return
    if kernel == {log(X): -1} and lower != 0 and facts.nonnegative(lower) and not upper.is_infinite:
        yield Substitution(lower * exp(X), log(X / lower), 1, lower, oo)
    inner = sorted(set().union(*(part.atoms(exp, Pow) for part in parts)), key=default_sort_key)
    curved = [each for each in inner if each.has(X)]
    for rate in dict.fromkeys(each.exp / X for each in curved if isinstance(each, exp)):
        if not rate.has(X) and (direction := facts.sign(rate)):
            yield Substitution(log(X) / rate, exp(rate * X), direction, -direction * oo, direction * oo)
    if facts.nonnegative(lower):
        for power in dict.fromkeys(facts.refine(abs(each.exp)) for each in curved if each.base == X):
            if power != 1 and not power.has(X) and facts.positive(power):
                yield Substitution(X ** (1 / power), X**power, 1, S.Zero, oo)
    yield from _fractional(_roots(parts, log), lower, upper, facts)


def _fractional(roots: list[Expr], lower: Expr, upper: Expr, facts: Facts) -> Iterator[Substitution]:
    """Ratios of linear functions that send the roots, or else the limits, to zero and one."""
    below = [root for root in roots if facts.nonnegative(lower - root)]
    above = [root for root in roots if facts.nonnegative(root - upper)]
    for near, far in permutations(below, 2):
        if facts.positive(near - far):
            yield Substitution((near - far * X) / (1 - X), (X - near) / (X - far), 1, near, oo, S.One)
    for low in below or [lower]:
        for high in above or [upper]:
            if roots and not low.is_infinite and not high.is_infinite and (low, high) != (0, 1):
                yield Substitution(low + (high - low) * X, (X - low) / (high - low), 1, low, high, S.One)
    yield from (_shift(low, 1) for low in below or [lower] if _is_below(low, lower, facts))
    yield from (_shift(high, -1) for high in above or [upper] if not high.is_infinite)


def _is_below(origin: Expr, lower: Expr, facts: Facts) -> bool:
    return origin != 0 and not origin.is_infinite and facts.nonnegative(lower - origin)


def _shift(origin: Expr, direction: int) -> Substitution:
    return Substitution(origin + direction * X, direction * (X - origin), direction, origin, direction * oo)


def _roots(parts: list[Expr], function: type) -> list[Expr]:
    """Where the argument is zero, in each ``function(X - root)``."""
    lines = (as_linear(part.args[0], X) for part in parts if part.func is function)
    return [-line[0] for line in lines if line is not None and line[1:] == (1, X)]
