"""Keywords to floats and arrays, whose shapes give the counts, the sizes and the shape of the batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Expr

from bayeskit.errors import DataError


def as_numbers(name: str, value: Any) -> Any:
    """A float, or an array of real numbers that is not a copy if the value already is one."""
    try:
        if type(value) in (float, int, bool):
            return float(value)
        if _has_masked(value):
            raise DataError(f"{name} has masked entries. Remove them, or fill them in.")
        array = np.asarray(None if isinstance(value, bytearray) else value)
        if array.dtype == object and not any(isinstance(item, str | bytes | None) for item in array.flat):
            array = array.astype(float)
    except DataError:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise DataError(
            f"{name} must be a real number or a rectangular array of them, but it is {value!r:.60}."
        )
    return float(array) if array.ndim == 0 else array.view(np.uint8) if array.dtype == bool else array


def _has_masked(value: Any) -> bool:
    """Whether an array, or one in a list, hides some entries. NumPy would drop the masks of a list."""
    if isinstance(value, list | tuple):
        return not set(map(type, value)) <= {float, int} and any(map(_has_masked, value))
    return hasattr(value, "filled") and bool(np.ma.is_masked(value))  # numpy.ma is slow to import


def read_shapes(
    known: dict[str, Any], axes: Mapping[str, tuple[Expr, ...]], samples: Mapping[str, bool]
) -> tuple[int, ...]:
    """The shape of the batch. Every count and size that the arrays show is added to ``known``.

    Parameters
    ----------
    axes
        The lengths of the last axes of each name that has axes of its own.
    samples
        The names written ``x[i]``, each with whether it is observed rather than a covariate.
    """
    passed, sources = set(known), dict[Expr, str]()
    # Matrices come first and lone numbers last, as each can only be read once the sizes are known.
    for name in sorted(axes.keys() & known.keys(), key=lambda n: (-len(axes[n]), not np.ndim(known[n]), n)):
        known[name] = array = _fitted(name, known, axes[name], samples, passed)
        for size, length in zip(axes[name], array.shape[-len(axes[name]) :], strict=True):
            wanted = known.setdefault(size.name, float(length)) if size.is_Symbol else int(size)
            if length == 0:
                raise DataError(f"{name} is empty. It needs at least one value.")
            if np.any(wanted != length):
                origin = (
                    f"{sources[size]} has {wanted:.0f}"
                    if size in sources
                    else f"{size} is {np.ravel(wanted)[np.argmax(np.ravel(wanted) != length)]:g}"
                    if size.is_Symbol
                    else f"the model has {size}"
                )
                raise DataError(
                    f"{name} has {length} values along an axis where {origin}. Its shape is {array.shape}."
                )
            if size.is_Symbol:
                known[size.name] = float(length)
            sources.setdefault(size, name)
    shapes = {name: np.shape(v)[: np.ndim(v) - len(axes.get(name, ()))] for name, v in known.items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise DataError(f"the shapes of the batch do not broadcast: {listed}.") from None


def _fitted(
    name: str,
    known: Mapping[str, Any],
    sizes: tuple[Expr, ...],
    samples: Mapping[str, bool],
    passed: set[str],
) -> Any:
    array = np.asarray(known[name])
    last = known.get(sizes[-1].name) if sizes[-1].is_Symbol else int(sizes[-1])
    if name in samples and array.ndim == 0:
        # One number is one observation, or the same covariate for them all.
        return np.broadcast_to(array, 1 if samples[name] or last is None else int(np.max(last)))
    if array.ndim < len(sizes):
        raise DataError(
            f"{name} must be a {'vector' if len(sizes) == 1 else 'matrix'}, but its shape is {array.shape}."
        )
    if len(sizes) == 1 and array.ndim == 2 and array.shape[0] > 1 == array.shape[1]:
        if name not in samples and last == len(array):
            return array[:, 0]
        if sizes[0].is_Symbol and sizes[0].name not in passed and (name in samples or last is None):
            n, count = len(array), f", or pass {sizes[0]}=1 too for {len(array)} problems" * (name in samples)
            raise DataError(
                f"{name} is a column of shape {array.shape}. Pass {name}.ravel() for {n} values{count}."
            )
    return array
