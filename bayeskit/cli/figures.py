"""``--plot FILE``."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bayeskit.render import files

_ENDINGS = (".png", ".pdf", ".svg")


def plot_option(purpose: str) -> Callable[[Any], Any]:
    """The option, which refuses a wrong file name before any work is done."""

    def checked(_context: object, _parameter: object, path: str | None) -> str | None:
        if path and Path(path).suffix.lower() not in _ENDINGS:
            raise click.BadParameter(f"end the name in {', '.join(_ENDINGS)}.")
        return path

    return click.option(
        "--plot",
        type=click.Path(dir_okay=False),
        callback=checked,
        help=f"{purpose} in a .png, .pdf or .svg file.",
    )


def save_figure(path: str, draw: Callable[[Any, Any], object]) -> None:
    """Call ``draw(bayeskit.plot, ax)`` and write the figure. Matplotlib loads only now."""
    import bayeskit.plot  # isort: skip (its error names the extra to install)
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=(6.4, 4), dpi=150, layout="constrained"), io.BytesIO()
    draw(bayeskit.plot, figure.subplots())
    figure.savefig(image, format=Path(path).suffix[1:].lower())
    files.write(path, [image.getvalue()])
