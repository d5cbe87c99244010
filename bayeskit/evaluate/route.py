"""The choice of route for a model with one unknown."""

from functools import lru_cache, partial

from sympy import Abs
from sympy.core.relational import Relational

from bayeskit.derive.joint import Joint
from bayeskit.derive.recognise import Match, normalise
from bayeskit.errors import ModelError
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.values import Values
from bayeskit.options import current

# A closed form in more pieces than this takes longer to find, and to evaluate, than quadrature does.
_MOST_PIECES = 3


@lru_cache(maxsize=256)
def _closed_form(joint: Joint, at_any_cost: bool) -> Match | None:
    measure = joint.measure()
    if (
        len(measure.log_density.atoms(Abs, Relational)) + len(measure.atoms) > _MOST_PIECES
        and not at_any_cost
    ):
        return None
    return normalise(measure, tuple(condition.relation for condition in joint.conditions))


def posterior(joint: Joint, values: Values) -> Posterior:
    """The posterior at some checked values: by its closed form if it has one, and the options allow."""
    route = current().route
    match = None if route == "quadrature" else _closed_form(joint, route == "closed")
    if match is None and route == "closed":
        raise ModelError(f'the posterior of {joint.unknowns[0]} has no closed form. Use route="auto".')
    return Posterior(
        joint.measure(),
        values,
        match,
        log_constant=joint.log_constant,
        priors=joint.unnormalised,
        names=partial(getattr, joint, "names"),
    )
