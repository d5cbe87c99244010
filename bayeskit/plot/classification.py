"""Figures for classifiers and tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba

from bayeskit.decide import BayesClassifier, LikelihoodRatioTest
from bayeskit.errors import DataError, ModelError
from bayeskit.plot.axes import POINTS, axes, finished, name, words
from bayeskit.symbolic.printing import unicode

_GRID_SIDE = 400


def classes(
    classifier: BayesClassifier,
    data: Mapping[Any, Any] | None = None,
    /,
    *,
    ax: Axes | None = None,
    **values: Any,
) -> Axes:
    """Each class's density times its prior, with the errors shaded. The shaded area is the error probability.

    Parameters
    ----------
    data : dict, optional
        Observations by class, drawn as histograms on the same scale.

    Examples
    --------
    >>> pets = BayesClassifier({"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"})
    >>> classes(pets).get_xlabel()
    'y'
    """
    ax, (variable, points, discrete) = axes(ax), _line(classifier, values)
    heights = np.exp(classifier.discriminants(**values, **{variable: points}))
    decided = classifier.decide_index(**values, **{variable: points})
    priors = classifier.prior_probabilities(**values)
    samples = _by_position(classifier, data)
    for at, label in enumerate(classifier.classes):
        colour, wrong = f"C{at}", decided != at
        ax.plot(points, heights[:, at], "o-" if discrete else "-", color=colour, label=words(label))
        if discrete:
            ax.bar(points[wrong], heights[wrong, at], color=colour, alpha=0.45)
        else:
            ax.fill_between(points, heights[:, at], where=wrong, color=colour, alpha=0.45, linewidth=0)
        if at in samples:
            _histogram(ax, samples[at], priors[at], colour, discrete)
    for edge in np.flatnonzero(np.diff(decided)):
        ax.axvline(points[edge : edge + 2].mean(), color="0.4", linestyle=":", linewidth=1)
    return finished(ax, name(variable), "prior × " + ("probability" if discrete else "density"))


def evidence(
    classifier: BayesClassifier, data: Any = None, /, *, ax: Axes | None = None, **values: Any
) -> Axes:
    """The density of an observation of unknown class, over a histogram of any pooled ``data``.

    Examples
    --------
    >>> pets = BayesClassifier({"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"})
    >>> evidence(pets, [-1.2, 0.3, 0.8]).get_ylabel()
    'density'
    """
    ax, (variable, points, discrete) = axes(ax), _line(classifier, values)
    ax.plot(points, classifier.evidence(**values, **{variable: points}), "o-" if discrete else "-", color="k")
    if data is not None:
        _histogram(ax, data, 1, "0.5", discrete)
    return finished(ax, name(variable), "probability" if discrete else "density")


def class_probabilities(classifier: BayesClassifier, /, *, ax: Axes | None = None, **values: Any) -> Axes:
    """Each class's posterior probability against the observation.

    Examples
    --------
    >>> pets = BayesClassifier({"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"})
    >>> len(class_probabilities(pets).lines)
    2
    """
    ax, (variable, points, discrete) = axes(ax), _line(classifier, values)
    chances = classifier.probabilities(**values, **{variable: points})
    ax.plot(points, chances, "o-" if discrete else "-", label=[words(label) for label in classifier.classes])
    return finished(ax, name(variable), "posterior probability")


def regions(
    classifier: BayesClassifier,
    data: Mapping[Any, Any] | None = None,
    /,
    *,
    ax: Axes | None = None,
    **values: Any,
) -> Axes:
    """The decision regions for an observation of two components, under any ``data`` by class.

    Examples
    --------
    >>> laws = {k: f"y ~ MultivariateNormal([{k}, 0], eye(2))" for k in (-1, 1)}
    >>> regions(BayesClassifier(laws)).get_ylabel()
    'y₂'
    """
    if classifier.dimension != 2 or classifier.indexed:
        raise ModelError(
            "decision regions are drawn for one vector of two components. For a number, use classes."
        )
    ax, (variable,), count = axes(ax), classifier.observed, len(classifier.classes)
    across, up = np.meshgrid(*np.linspace(*classifier.extent(**values), _GRID_SIDE).T)
    costs = classifier.expected_costs(**values, **{variable: np.stack([across, up], axis=-1)})
    colours = [f"C{at}" for at in range(count)]
    shading: dict[str, Any] = {
        "cmap": ListedColormap(colours),
        "vmin": -0.5,
        "vmax": count - 0.5,
        "alpha": 0.2,
    }
    ax.imshow(
        costs.argmin(-1),
        origin="lower",
        extent=(*across[0, [0, -1]], *up[[0, -1], 0]),
        aspect="auto",
        **shading,
    )
    samples = _by_position(classifier, data)
    for at, label in enumerate(classifier.classes):
        margin = np.delete(costs, at, axis=-1).min(-1) - costs[..., at]
        if margin.min() < 0 < margin.max():
            ax.contour(across, up, margin, [0], colors="0.2", linewidths=1)
        sample = np.reshape(samples.get(at, []), (-1, 2))
        ax.scatter(sample[:, 0], sample[:, 1], s=10, color=colours[at], label=words(label))
    return finished(ax, name(f"{variable}_1"), name(f"{variable}_2"), from_zero=False)


def roc(test: LikelihoodRatioTest, /, *, ax: Axes | None = None, **values: Any) -> Axes:
    """Power against size. Call it again with the same ``ax`` for another curve.

    Examples
    --------
    >>> test = LikelihoodRatioTest("y ~ Normal(0, 1)", "y ~ Normal(A, 1)")
    >>> roc(test, A=2).get_legend().get_texts()[0].get_text()
    'A = 2'
    """
    ax, curve = axes(ax), test.roc(**values)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    label = ", ".join(
        f"{name(symbol)} = {unicode(value)}" for symbol, value in values.items() if not np.ndim(value)
    )
    ax.plot(curve.size, curve.power, label=label)
    ax.set_xlim(0, 1)
    return finished(ax, "false-alarm probability", "detection probability")


def _line(classifier: BayesClassifier, values: Mapping[str, Any]) -> tuple[str, Any, bool]:
    """The observation's name, possible values that span it, and whether it is discrete."""
    if classifier.dimension is not None or len(classifier.observed) != 1 or classifier.indexed:
        raise ModelError(
            "this figure needs classes that observe one number. For two components, use regions."
        )
    return classifier.observed[0], *classifier.grid(2 * POINTS, **values)


def _by_position(classifier: BayesClassifier, data: Mapping[Any, Any] | None) -> dict[int, Any]:
    labels = list(classifier.classes)
    for label in (data or {}).keys() - set(labels):
        raise DataError(f"the data have a class {label!r}, but the classes are {labels}.")
    return {labels.index(label): sample for label, sample in (data or {}).items()}


def _histogram(ax: Axes, sample: Any, area: float, colour: str, discrete: bool) -> None:
    style: dict[str, Any] = {"fc": to_rgba(colour, 0.12), "ec": to_rgba(colour, 0.6), "linewidth": 0.8}
    if discrete:
        points, counts = np.unique(sample, return_counts=True)
        ax.bar(points, area * counts / counts.sum(), np.diff(points).min(initial=1), **style)
    else:
        heights, edges = np.histogram(sample, "auto", density=True)
        ax.stairs(area * heights, edges, fill=True, **style)
