"""Draw the unknowns from their priors, and then the data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, ImmutableMatrix, Indexed, Symbol

from bayeskit.derive.joint import Joint
from bayeskit.errors import DataError, ImproperPosteriorError
from bayeskit.evaluate.arguments import check_draws
from bayeskit.evaluate.arithmetic import aligned, elementwise
from bayeskit.evaluate.binding import bind
from bayeskit.evaluate.listing import written_out
from bayeskit.evaluate.matrices import matrix_value
from bayeskit.families import Categorical, Flat, MultivariateNormal
from bayeskit.notation.assumptions import is_jeffreys
from bayeskit.notation.declaration import Variable, leaves, name_of
from bayeskit.options import options
from bayeskit.symbolic.measure import Measure


def simulate(joint: Joint, size: int, rng: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """``size`` draws of every variable, by name. An unknown that is given a value is held at it.

    The axes of each array are the draws, any batch, the observations of an ``x[i]``, and any components.
    """
    check_draws(size)
    declaration, rng = joint.declaration, np.random.default_rng(rng)
    random = {name_of(x) for variable in declaration.variables for x in leaves(variable.symbol)}
    needs = [x for x in declaration.symbols if name_of(x) not in random]
    held = [variable.name for variable in declaration.unknowns]
    values = bind(joint, keywords, needs, extra=held, conditions=declaration.domain, on_error="raise")
    for variable in declaration.observed:
        if variable.name in values and not any(variable.symbol in v.inputs for v in declaration.variables):
            raise DataError(f"{variable.name} is what simulate draws, so it takes no value.")
    waiting = [variable for variable in declaration.variables if variable.name not in values]
    if declaration.has_arrays and any(map(_needs_components, waiting)):
        joint, keywords = written_out(declaration, values)
        return simulate(joint, size, rng, keywords)
    drawn: dict[str, Any] = {}
    while waiting:
        variable = next(v for v in waiting if all(name_of(x) in values for x in v.inputs))
        waiting.remove(variable)
        draws = _draw(variable, (size, *values.shape), values, rng, joint)
        listed = variable.symbol if isinstance(variable.symbol, ImmutableMatrix) else ()
        drawn[variable.name] = draws
        values = values.with_(
            {variable.name: draws} | {name_of(x): draws[..., k] for k, x in enumerate(listed)}
        )
    for array in (x for x in declaration.names.values() if isinstance(x, ImmutableMatrix)):
        if all(isinstance(x, Symbol | Indexed) and name_of(x) in drawn for x in array):
            drawn[name_of(array)] = np.stack([drawn.pop(name_of(x)) for x in array], axis=-1)
    return drawn


def _needs_components(variable: Variable) -> bool:
    """Only a normal vector can be drawn as a whole."""
    law = variable.law
    return isinstance(law, Categorical) or (
        variable.symbol.is_Matrix and not isinstance(law, MultivariateNormal)
    )


def _draw(
    variable: Variable,
    shape: tuple[int, ...],
    values: Mapping[str, Any],
    rng: np.random.Generator,
    joint: Joint,
) -> Any:
    law, repeated = variable.law, variable.range is not None
    if is_jeffreys(law) or (isinstance(law, Flat) and (law.upper - law.lower).is_infinite):
        for prior in (each for each in joint.priors if each.variable == variable.symbol):
            with suppress(ImproperPosteriorError):  # Jeffreys' prior for a chance is proper.
                return _by_inversion(prior, values, shape, rng)
        raise ImproperPosteriorError(
            f"{variable} is improper, and cannot be drawn from. Pass a value for {variable.name}."
        )
    if variable.range:
        count = np.unique(elementwise(variable.range.size)(values))
        if len(count) != 1:
            raise DataError(f"simulate needs one value of {variable.range.size} for the whole batch.")
        shape = (*shape, int(count[0]))

    def numbers(expr: Basic) -> Any:
        if expr.is_Matrix or any(x.is_Matrix for x in leaves(expr)):
            return matrix_value(expr, values, variable.range, dict(joint.declaration.rows))
        arrays = aligned(list(leaves(expr)), values, repeated)
        return elementwise(expr)({name: array * 1.0 for name, array in arrays.items()})

    draws = law.draw(rng, shape, numbers)
    return _by_quadrature(variable, shape, values, rng) if draws is None else np.asarray(draws)


def _by_quadrature(
    variable: Variable, shape: tuple[int, ...], values: Mapping[str, Any], rng: np.random.Generator
) -> Any:
    """Draws from a law that has no sampler of its own."""
    scalars = {
        x: Symbol(name_of(x), **x.assumptions0)
        for x in (*variable.inputs, variable.symbol)
        if isinstance(x, Indexed)
    }
    measure = variable.law.xreplace(scalars).measure(scalars.get(variable.symbol, variable.symbol))  # type: ignore[attr-defined]
    arrays = aligned(list(variable.inputs), values, variable.range is not None)
    return _by_inversion(measure, arrays, shape, rng)


def _by_inversion(
    measure: Measure, values: Mapping[str, Any], shape: tuple[int, ...], rng: np.random.Generator
) -> Any:
    from bayeskit.evaluate.posterior import Posterior

    with options(on_error="raise"):
        return Posterior(measure, values).quantile(rng.random(shape))
