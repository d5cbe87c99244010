"""The choice of route for a model with one unknown."""

from collections.abc import Callable
from functools import lru_cache, partial

from sympy import Abs, Add, I
from sympy.core.relational import Relational

from bayeskit.derive.joint import Joint
from bayeskit.derive.recognise import normalise
from bayeskit.errors import ModelError
from bayeskit.evaluate.posterior import Posterior
from bayeskit.evaluate.values import Values
from bayeskit.options import current

# A closed form in more pieces than this takes longer to find, and to evaluate, than quadrature does.
_MOST_PIECES = 3


@lru_cache(maxsize=256)
def _maker(joint: Joint, route: str) -> Callable[[Values], Posterior]:
    measure = joint.measure()
    if not (measure.atoms or measure.has_density):
        raise ModelError(f"the density of {measure.variable} is zero everywhere.")
    if any(term.has(I) for term in Add.make_args(measure.log_density) if not term.has(measure.variable)):
        raise ModelError(f"the density of {measure.variable} is negative.")
    pieces, match = len(measure.log_density.atoms(Abs, Relational)) + len(measure.atoms), None
    assumed = tuple(condition.relation for condition in joint.conditions)
    if route == "closed" or (route == "auto" and measure.has_density and pieces <= _MOST_PIECES):
        match = normalise(measure, assumed)
    if match is None and route == "closed":
        raise ModelError(f'the posterior of {measure.variable} has no closed form. Use route="auto".')
    known = {"log_constant": joint.log_constant, "priors": joint.unnormalised, "names": joint.names}
    return partial(Posterior, measure, match=match, assumed=assumed, **known)


def posterior(joint: Joint, values: Values) -> Posterior:
    """The posterior at some checked values: by its closed form if it has one, and the options allow."""
    return _maker(joint, current().route)(values)
