"""Figures of posteriors."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from sympy import Indexed, S

from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.support import restricted
from bayeskit.errors import ConvergenceError, DataError, ImproperPosteriorError, ModelError, UndefinedError
from bayeskit.evaluate.binding import bind
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.values import Values
from bayeskit.model import Model
from bayeskit.notation.declaration import name_of
from bayeskit.plot.axes import LEGEND, POINTS, axes, finished, labelled, name, require_one_problem, words
from bayeskit.plot.curves import Shape
from bayeskit.symbolic.measure import Atom, Measure

_TAIL = 0.005
_FURTHEST_REACH = 2  # in widths of the posterior
_CONTOUR_MASSES = (0.99, 0.9, 0.5)
_GRID_SIDE = 300
_RUNNING_POINTS = 100


def posterior(model: Model, unknown: str | None = None, /, *, ax: Axes | None = None, **values: Any) -> Axes:
    """The prior, the likelihood and the posterior, with the mean, median and mode marked.

    The likelihood is scaled to the posterior's height, and an improper prior to half of it. Where the model
    has several unknowns, name one: its marginal is drawn alone.

    Examples
    --------
    >>> ax = posterior(Model("p ~ Beta(2, 5); y ~ Binomial(N, p)"), N=12, y=9)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['posterior', 'prior', 'likelihood (scaled)', 'mean 0.5789', 'median 0.5818', 'mode 0.5882']
    """
    ax, law = axes(ax), _marginal(model, unknown, values)
    points = _span([law])
    with_prior = len(model.joint.priors) == 1 and model.declaration.observed
    if with_prior:
        bound = bind(model.joint, values)
        points = _widened(_widened(points, _likelihood(model.joint), bound), model.joint.prior, bound)
    shape = _shape(law, points)
    shape.draw(ax, "posterior", color="C0")
    ax.fill_between(shape.points, np.exp(shape.log_density), color="C0", alpha=0.12, linewidth=0)
    shapes = [
        shape,
        *(_draw_ingredients(ax, model.joint, bound, points, shape.log_peak) if with_prior else ()),
    ]
    for estimator, marker, colour in (("mean", "^", "C3"), ("median", "s", "C4"), ("mode", "o", "k")):
        with suppress(UndefinedError):
            value = getattr(law, estimator)()
            if points[0] <= value <= points[-1]:
                top = min(law.pdf(value), np.exp(shape.log_peak))
                mark: dict[str, Any] = {"marker": marker, "markevery": [0], "markersize": 5, "clip_on": False}
                ax.plot(
                    [value] * 2, [0, top], colour, linewidth=0.8, label=f"{estimator} {value:.4g}", **mark
                )
    _framed(ax, law, shapes, headroom=1.45).legend(loc="upper center", ncols=2, **LEGEND)
    return ax


def densities(
    posteriors: Mapping[Any, Any] | Iterable[tuple[Any, Any]], /, *, ax: Axes | None = None
) -> Axes:
    """Posteriors of one unknown side by side, by label.

    Examples
    --------
    >>> model = Model("p ~ Beta(a, 2)")
    >>> len(densities({f"a = {a}": model.posterior(a=a) for a in (1, 2, 5)}).lines)
    3
    """
    if not (pairs := labelled(posteriors)):
        raise DataError("there are no posteriors to draw.")
    ax, (labels, laws) = axes(ax), zip(*pairs, strict=True)
    points = _span(laws)
    shapes = [_shape(law, points) for law in laws]
    for label, shape in zip(labels, shapes, strict=True):
        shape.draw(ax, words(label))
    return _framed(ax, laws[0], shapes)


def sharpening(
    model: Model,
    sizes: Iterable[int],
    unknown: str | None = None,
    /,
    *,
    ax: Axes | None = None,
    **values: Any,
) -> Axes:
    """The posterior after the first n observations, for each n in ``sizes``.

    Examples
    --------
    >>> model = Model("m ~ Normal(0, 1); x[i] ~ Normal(m, 1)")
    >>> len(sharpening(model, [1, 2, 4], x=[0.9, 1.4, 0.2, 1.1]).lines)
    3
    """
    sizes = list(sizes)
    laws = _after_each(model, sizes, unknown, values)
    return densities(zip((f"N = {size}" for size in sizes), laws, strict=True), ax=ax)


def running(model: Model, unknown: str | None = None, /, *, ax: Axes | None = None, **values: Any) -> Axes:
    """The posterior median and 95% interval as observations arrive, over a strip that shows each by colour.

    Examples
    --------
    >>> running(Model("p ~ Beta(1, 1); x[i] ~ Bernoulli(p)"), x=[1, 0, 1, 1]).get_xlabel()
    'observations'
    """
    ax, samples = axes(ax), _samples(model, values)
    data = next(samples[each.name] for each in model.declaration.observed if each.name in samples)
    sizes = np.unique(np.linspace(1, len(data), _RUNNING_POINTS).round().astype(int))
    laws = _after_each(model, sizes.tolist(), unknown, values)
    lower, upper = np.transpose([law.interval() for law in laws])
    ax.plot(sizes, [law.median() for law in laws], label="median")
    ax.fill_between(sizes, lower, upper, alpha=0.2, linewidth=0, label="95% interval")
    strip = {"cmap": "coolwarm", "marker": "|", "transform": ax.get_xaxis_transform()}
    ax.scatter(np.arange(len(data)) + 1, np.full(len(data), 0.03), c=data, **strip)  # type: ignore[arg-type]
    return finished(ax, "observations", name(laws[0].measure.variable), from_zero=False)


def contours(model: Model, across: str, up: str, /, *, ax: Axes | None = None, **values: Any) -> Axes:
    """The joint posterior of a model's two unknowns: the regions that hold about 50, 90 and 99% of it.

    Examples
    --------
    >>> model = Model("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Normal(a + b, 1)")
    >>> contours(model, "a", "b", y=1).get_ylabel()
    'b'
    """
    law = model.posterior(**values)
    marginals, unknowns = [law[across], law[up]], getattr(law, "unknowns", ())
    names = [each.measure.variable.name for each in marginals]
    if sorted(unknowns) != sorted(names) or any(each.measure.is_summed for each in marginals):
        raise ModelError(f"contours need a model whose only unknowns are the continuous {across} and {up}.")
    ax, spans = axes(ax), (_span([each], 0.002) for each in marginals)
    grid = np.meshgrid(*(np.linspace(span[0], span[-1], _GRID_SIDE) for span in spans))
    logs = law.log_pdf(np.stack([grid[names.index(each)] for each in unknowns], axis=-1))
    heights = np.exp(logs - logs.max())
    ordered = np.sort(heights, axis=None)[::-1]
    levels = ordered[np.searchsorted(np.cumsum(ordered) / ordered.sum(), _CONTOUR_MASSES)]
    shares = dict(zip(levels, (f"{mass:.0%}" for mass in _CONTOUR_MASSES), strict=True))
    ax.contourf(*grid, heights, [*shares, 2], colors=[to_rgba("C0", shade) for shade in (0.12, 0.3, 0.55)])
    ax.clabel(ax.contour(*grid, heights, list(shares), colors="C0", linewidths=0.8), fmt=shares, colors="k")
    return finished(ax, name(names[0]), name(names[1]), from_zero=False)


def _marginal(model: Model, unknown: str | None, values: Mapping[str, Any]) -> Any:
    """The posterior of the named unknown, or of the only one."""
    law = model.posterior(**values)
    law = law[unknown] if unknown else law
    if not isinstance(law, Posterior):
        raise ModelError(f"name the unknown to draw: one of {', '.join(law.unknowns)}.")
    return law


def _samples(model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    indexed = [name_of(symbol) for symbol in model.declaration.symbols if isinstance(symbol, Indexed)]
    if not any(each.name in indexed and each.name in values for each in model.declaration.observed):
        raise DataError("this figure needs repeated observations, such as x[i], given as a list.")
    return {each: np.atleast_1d(values[each]) for each in indexed if each in values}


def _after_each(model: Model, sizes: list[int], unknown: str | None, values: dict[str, Any]) -> list[Any]:
    """The posterior after the first n observations, for each n."""
    samples = _samples(model, values)
    count = min(sample.shape[-1] for sample in samples.values())
    if not sizes or not all(1 <= size <= count for size in sizes):
        raise DataError(f"the sizes are {sizes}, but there are only {count} observations to take them from.")
    firsts = ({each: sample[..., :size] for each, sample in samples.items()} for size in sizes)
    return [_marginal(model, unknown, values | first) for first in firsts]


def _span(laws: Iterable[Any], tail: float = _TAIL) -> Any:
    """Points that cover the laws, and that resolve the narrow ones too."""
    grids = []
    for law in laws:
        require_one_problem(law.shape)
        lower, first, third, upper = (law.quantile(level) for level in (tail, 0.25, 0.75, 1 - tail))
        if third > first:  # A heavy tail would squeeze the body out of sight.
            lower, upper = max(lower, first - 6 * (third - first)), min(upper, third + 6 * (third - first))
        margin = 0.12 * (upper - lower) or 1
        grids.append(np.linspace(lower - margin, upper + margin, POINTS))
    return np.unique([*grids, np.linspace(np.min(grids), np.max(grids), POINTS)]) if grids[1:] else grids[0]


def _widened(points: Any, measure: Measure, values: Values) -> Any:
    """Further points that show a prior or a likelihood too, as far as the posterior stays easy to see."""
    try:
        more = _span([Posterior(measure, values)])
    except (ImproperPosteriorError, ConvergenceError):
        return points
    reach = _FURTHEST_REACH * (points[-1] - points[0])
    lower, upper = np.clip(more[[0, -1]], points[0] - reach, points[-1] + reach)
    outer = np.linspace(min(lower, points[0]), max(upper, points[-1]), POINTS)
    return np.concatenate([outer[outer < points[0]], points, outer[outer > points[-1]]])


def _likelihood(joint: Joint) -> Measure:
    """The likelihood, where the prior has a density or else at its atoms."""
    prior = joint.prior
    flat = replace(prior, atoms=tuple(Atom(atom.value, S.Zero) for atom in prior.atoms))
    if prior.has_density:
        flat = replace(prior, log_density=S.Zero, atoms=())
    return restricted(weighted(flat, joint.log_kernel), joint.support, joint.facts)


def _shape(law: Any, points: Any) -> Shape:
    return Shape.of(law.measure, law.values, points, law.log_pdf)


def _draw_ingredients(ax: Axes, joint: Joint, values: Values, points: Any, log_peak: float) -> list[Shape]:
    prior = joint.prior
    shape = Shape.of(prior, values, points)
    try:
        shape, label = _shape(Posterior(prior, values), points), "prior"
    except ImproperPosteriorError:
        shape, label = shape.scaled(log_peak - np.log(2) - shape.log_peak), "prior (improper, scaled)"
    shape.draw(ax, label, "--", "C1")
    likelihood = Shape.of(_likelihood(joint), values, points)
    likelihood.scaled(log_peak - likelihood.log_peak).draw(ax, "likelihood (scaled)", ":", "C2")
    return [shape]


def _framed(ax: Axes, law: Any, shapes: list[Shape], headroom: float = 1.08) -> Axes:
    """Fit the view to the shapes, with no room lost to a pole or to what lies outside every support."""
    ax.set_ylim(0, headroom * np.exp(max(shape.log_peak for shape in shapes)))
    seen = np.concatenate(
        [part for shape in shapes for part in (shape.points[shape.log_density > -np.inf], shape.atoms)]
    )
    margin = 0.03 * np.ptp(seen) or 1
    ax.set_xlim(seen.min() - margin, seen.max() + margin)
    up = "density" if any(len(shape.points) for shape in shapes) else "probability"
    return finished(ax, name(law.measure.variable), up)
