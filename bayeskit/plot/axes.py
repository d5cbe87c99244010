"""What the figures share: their axes, labels and legends."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes

from bayeskit.errors import DataError
from bayeskit.symbolic.printing.names import printable, symbol

POINTS = 601
LEGEND: dict[str, Any] = {"edgecolor": "none", "framealpha": 0.85}


def axes(ax: Axes | None) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 4), dpi=125, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def words(label: object) -> str:
    """A label that Matplotlib will neither read as mathematics nor, for a leading underscore, hide."""
    text = printable(str(label)).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def name(variable: object) -> str:
    """A symbol's name, with Greek letters and subscripts."""
    return words(symbol(str(variable)).unicode)


def labelled(items: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """The pairs of a dict or of a list of pairs."""
    return list(items.items() if isinstance(items, Mapping) else items)


def require_one_problem(shape: tuple[int, ...]) -> None:
    """Refuse a batch."""
    if shape:
        raise DataError(f"a figure shows one problem, but these values make a batch of shape {shape}.")


def finished(ax: Axes, across: str, up: str, from_zero: bool = True) -> Axes:
    """Label the axes, and add a legend of whatever has a label."""
    ax.set(xlabel=across, ylabel=up)
    if from_zero:
        ax.set_ylim(bottom=0)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**LEGEND)
    return ax
