"""Figures that compare losses and estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sympy import Symbol

from bayeskit.derived import Derived
from bayeskit.errors import ModelError
from bayeskit.evaluate.binding import bind
from bayeskit.evaluate.expression import evaluator
from bayeskit.losses import BaseLoss, require_loss
from bayeskit.plot.axes import POINTS, axes, finished, labelled, name, require_one_problem, words
from bayeskit.plot.curves import Shape
from bayeskit.symbolic.printing import unicode

_RISK_POINTS = 81


def losses(*chosen: BaseLoss, ax: Axes | None = None, reach: float = 2.0) -> Axes:
    """Losses against the error from ``-reach`` to ``reach``, or for losses on labels against the margin.

    Examples
    --------
    >>> from bayeskit import Absolute, Squared, Window
    >>> len(losses(Squared(), Absolute(), Window(0.5)).lines)
    3
    """
    ax, decision, points = axes(ax), Symbol("d", real=True), np.linspace(-reach, reach, POINTS)
    on_labels = any(require_loss(loss).labels for loss in chosen)
    for loss in chosen:
        if loss.free_symbols:
            raise ModelError(
                f"only a named loss with numbers for its parameters can be drawn, and not {loss}."
            )
        heights = evaluator(loss.expr(int(on_labels), decision))({"d": points})
        ax.plot(points, heights, label=words(unicode(loss).removesuffix("()")))
    return finished(ax, "label × score" if on_labels else "estimate − true value", "loss")


def risk(
    derived: Derived,
    loss: BaseLoss,
    estimators: Mapping[str, Any],
    limits: tuple[float, float],
    /,
    *,
    ax: Axes | None = None,
    **values: Any,
) -> Axes:
    """The risk of competing estimators against the true value of the unknown, between ``limits``.

    Parameters
    ----------
    estimators : dict
        By label: text, a Formula, or None for the Bayes estimator.

    Examples
    --------
    >>> from bayeskit import Model, Squared
    >>> derived = Model("p ~ Beta(2, 2); y ~ Binomial(N, p)").derive()
    >>> risk(derived, Squared(), {"Bayes": None, "ML": "y/N"}, (0, 1), N=10).get_xlabel()
    'p'
    """
    ax, unknown = axes(ax), derived.variable.name
    # The model may not be defined on the limits themselves.
    points = limits[0] + (limits[1] - limits[0]) * np.linspace(1e-9, 1 - 1e-9, _RISK_POINTS)
    for label, estimator in labelled(estimators):
        ax.plot(points, derived.risk_at(loss, estimator)(**values, **{unknown: points}), label=words(label))
    return finished(ax, name(unknown), "risk")


def sampling_law(
    derived: Derived, estimator: Any, limits: tuple[float, float], /, *, ax: Axes | None = None, **values: Any
) -> Axes:
    """An estimator's density at a fixed value of the unknown. A stem shows the probability of each atom.

    Examples
    --------
    >>> from bayeskit import Model
    >>> derived = Model("A ~ Uniform(-1, 1); y ~ Normal(A, 1)").derive()
    >>> sampling_law(derived, "Max(-1, Min(1, y))", (-2, 2), A=0.5).get_xlabel()
    'estimate of A'
    """
    ax, law = axes(ax), derived.law_of(estimator)
    measure = law.distribution.measure(law.variable)
    bound = bind(law.joint, values, (), extra=[derived.variable.name])
    require_one_problem(bound.shape)
    shape = Shape.of(measure, bound, np.linspace(*limits, POINTS))
    shape.draw(ax, words(estimator))
    ax.margins(y=0.3)
    ax.autoscale(axis="y")
    return finished(
        ax, f"estimate of {name(derived.variable)}", "density" if len(shape.points) else "probability"
    )
