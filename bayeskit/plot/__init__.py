"""Figures with Matplotlib. Each function draws on ``ax``, or on a new figure, and returns the axes.

Every other keyword is one of the model's own symbols.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError('figures need Matplotlib. In your clone of bayeskit, run: pip install ".[plot]"')

from bayeskit.plot.classification import class_probabilities, classes, evidence, regions, roc
from bayeskit.plot.estimation import contours, densities, posterior, running, sharpening
from bayeskit.plot.risks import losses, risk, sampling_law

__all__ = [
    "class_probabilities",
    "classes",
    "contours",
    "densities",
    "evidence",
    "losses",
    "posterior",
    "regions",
    "risk",
    "roc",
    "running",
    "sampling_law",
    "sharpening",
]
