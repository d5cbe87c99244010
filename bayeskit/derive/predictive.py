"""The law of a future observation, with the unknown averaged out."""

from dataclasses import replace
from typing import Any, NamedTuple

from sympy import Expr, Indexed, S, Symbol, log, oo

from bayeskit.derive.integration import written_integral
from bayeskit.derive.joint import Joint, joint_of, weighted
from bayeskit.derive.pieces import interior
from bayeskit.derive.recognise import named, normalise
from bayeskit.derive.summaries import Summaries, substituted
from bayeskit.derive.support import restricted
from bayeskit.errors import ModelError
from bayeskit.families import Finite, Flat, Mass
from bayeskit.families.law import Scalar
from bayeskit.notation import declare
from bayeskit.notation.declaration import name_of, plain
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.parse import by_name


class Experiment(NamedTuple):
    """A future observation, its law given the unknown, and the model that holds their conditions."""

    variable: Symbol
    law: Scalar
    joint: Joint


def experiment_of(joint: Joint, source: Any) -> Experiment:
    """The experiment that a statement declares. With None, one more observation like those of the model."""
    declaration, prior = (
        joint.declaration if source is None else declare(source, hypothesis=True),
        joint.prior,
    )
    if len(declaration.observed) != 1 or (
        source is not None and (declaration.unknowns or declaration.ranges)
    ):
        raise ModelError(
            f"say what to predict in one statement of a single value, as in "
            f'predictive("z ~ Normal({prior.variable}, 1)").'
        )
    (observed,) = declaration.observed
    if not isinstance(observed.law, Scalar):
        raise ModelError(f"only a single number can be predicted, and {observed.name} is a vector.")
    name = observed.name if source is not None else f"{observed.name}_new"
    if name in joint.names:
        raise ModelError(f"the model already has a symbol {name}. Give the future observation another name.")
    future = Symbol(name, real=True)

    def renamed(expr: Expr) -> Expr:
        return plain(expr.xreplace({x: Symbol(f"{name_of(x)}_new") for x in expr.atoms(Indexed)}))

    law = observed.law.bind(future).map(renamed)
    if prior.variable.name not in map(str, law.free_symbols):
        raise ModelError(f"the law of {name} does not hold the unknown, which is called {prior.variable}.")
    declared = declare({plain(prior.variable): _anywhere_in(prior).map(plain), future: law})
    stated = declaration.conditions if source is not None else ()
    own = joint_of(replace(declared, conditions=declared.conditions + stated))
    names = own.names | joint.names
    given = (*joint.facts.conditions, *own.facts.conditions, *interior(prior))
    given = tuple(each for each in given if name not in map(str, each.free_symbols))
    return Experiment(names[name], named(law.map(lambda e: by_name(e, names)), given), own)


def _anywhere_in(prior: Measure) -> Scalar:
    """A law with the prior's support, which is all that the conditions of an experiment depend on."""
    if not prior.has_density:
        return Finite([at for at, _ in prior.atoms], [1] * len(prior.atoms))
    return Mass(1, prior.lower, prior.upper) if prior.lattice else Flat(prior.lower, prior.upper)


def predictive_measure(experiment: Experiment, posterior: Summaries, names: dict[str, Any]) -> Measure:
    """The ratio of the normalisers with and without the future observation."""
    z, law, x = experiment.variable, experiment.law, posterior.measure.variable
    names = experiment.joint.names | names
    kernel, constant, *support = (
        by_name(each, names)
        for each in (experiment.joint.log_kernel, experiment.joint.log_constant, *experiment.joint.support)
    )
    lower, upper = (_farthest(end, side, posterior) for end, side in ((law.lower, -1), (law.upper, 1)))
    inside = (z >= lower, z <= upper) if law.lattice else (z > lower, z < upper)
    facts = posterior.facts.given(*(each.relation for each in experiment.joint.conditions), *inside)
    updated = restricted(weighted(posterior.measure, kernel), support, facts)
    match = normalise(updated, facts.conditions, posterior.prefer) if posterior.match else None
    # A proper posterior stays proper, so a whole family's conditions hold of themselves.
    if match is None or posterior.match is None or (match.conditions and (match.is_cut or support)):
        log_ratio = log(written_integral(S.One, updated)) - log(posterior.total)
    else:
        log_ratio = match.log_total - posterior.match.log_total
    measure = Measure(z, constant + log_ratio, lower, upper, law.lattice)
    if law.continuous or law.lattice:
        return measure
    points = [at for at, _ in law.measure(z).atoms]
    if law.measure(z).has_density or any(at.has(x) for at in points):
        raise ModelError(f"the atoms of {law} cannot be carried into a predictive law.")
    return Measure(z, atoms=tuple(Atom(at, substituted(measure.log_density, z, at)) for at in points))


def _farthest(end: Expr, side: int, posterior: Summaries) -> Expr:
    """How far out an end of the support can be, over the values of the unknown."""
    measure = posterior.measure
    if not end.has(measure.variable):
        return end
    slope = posterior.facts.sign(end.diff(measure.variable))
    if not slope or measure.atoms:
        return side * oo
    return end.xreplace({measure.variable: measure.upper if slope == side else measure.lower})
