"""The number of observations, or the level of a signal, at which a test reaches a given power."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from itertools import zip_longest

from bayeskit.errors import ConvergenceError, DataError, ModelError

Shortfall = Callable[[float], float]  # the power less the one wanted; a DataError outside the symbol's range

_STEPS = 24


def least_count(name: str, shortfall: Shortfall) -> int:
    """The least whole number that is enough. More observations never lower the best power."""

    def is_enough(count: int) -> bool:
        try:
            return shortfall(count) >= 0
        except DataError:  # past the end of its range, as with more draws than there are items
            return True

    upper = next((4**k for k in range(21) if is_enough(4**k)), None)
    if upper is None:
        raise ConvergenceError(f"no {name} up to 1e+12 reaches that power.")
    count = bisect_left(range(upper), True, upper // 4 + 1, upper, key=is_enough)
    shortfall(count)  # Raises if the range ends first.
    return count


def level(name: str, shortfall: Shortfall, origin: float) -> float:
    """The one value that gives the power, searched for on both sides of the value that gives none."""
    from scipy.optimize import brentq

    @cache
    def tried(value: float) -> float | None:
        try:
            return shortfall(value)
        except (DataError, ConvergenceError):
            return None

    brackets = [found for side in (-1, 1) if (found := _bracket(tried, origin, side))]
    if not brackets and (tried(origin - 1e-9) or 0) * (tried(origin + 1e-9) or 0) < 0:
        brackets = [(origin - 1e-9, origin + 1e-9)]
    roots = [
        float(brentq(shortfall, *ends, xtol=1e-12 * abs(ends[1] - ends[0]), rtol=1e-13)) for ends in brackets
    ]
    if not roots:
        raise ConvergenceError(f"no value of {name} was found that gives that power.")
    if len(roots) > 1:
        raise ModelError(
            f"both {name} = {roots[0]:.9g} and {name} = {roots[1]:.9g} give that power. "
            f"Add 'assume {name} > {origin:g}' or 'assume {name} < {origin:g}' to H1."
        )
    return roots[0]


def _bracket(tried: Callable[[float], float | None], origin: float, side: int) -> tuple[float, float] | None:
    def at(distance: float) -> float | None:
        return tried(origin + side * distance)

    scale = abs(origin) or 1.0
    distances = (scale * 4.0 ** (k * way) for k in range(_STEPS) for way in (-1, 1))
    start = next((distance for distance in distances if at(distance) is not None), None)
    if start is None:
        return None
    for steps in zip_longest(*(_march(at, start, factor) for factor in (4.0, 0.25))):
        for near, far in filter(None, steps):
            if (at(near) or 0) * (at(far) or 0) <= 0:
                return origin + side * near, origin + side * far
    return None


def _march(at: Callable[[float], float | None], start: float, factor: float) -> Iterator[tuple[float, float]]:
    """Neighbouring distances, which close in on the end of the symbol's range if they meet one."""
    here, wall = start, None
    for _ in range(_STEPS):
        there = here * factor if wall is None else (here + wall) / 2
        if at(there) is None:
            wall = there
        else:
            yield here, there
            here = there
