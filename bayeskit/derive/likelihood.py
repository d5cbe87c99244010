"""The likelihood as a function of the unknown, over the range in which it is maximised."""

from collections.abc import Iterable
from dataclasses import replace

from sympy import Eq, Indexed, Max, Min, S, Symbol, cos, log, sin
from sympy.logic.boolalg import Boolean

from bayeskit.derive.joint import Joint, weighted
from bayeskit.derive.modes import mode_of
from bayeskit.derive.repetition import fixed_unknown
from bayeskit.derive.support import restricted
from bayeskit.notation.declaration import Variable, plain
from bayeskit.symbolic.measure import Atom, Measure
from bayeskit.symbolic.parse import by_name


def likelihood_of(joint: Joint) -> Measure:
    """The likelihood wherever the data have a law or, if that range is not known, where the prior allows."""
    prior, x = joint.prior, joint.prior.variable
    if not prior.has_density:
        return _within(joint, Measure(x, atoms=tuple(Atom(at, S.Zero) for at, _ in prior.atoms)))
    observed, everywhere = joint.declaration.observed, Measure(x, S.Zero, lattice=prior.lattice)
    # A typed law does not say where it is valid, but for the signs of its factors.
    is_typed = not all(variable.law.normalised for variable in observed)
    # A square or a root may rely on the sign that the prior gives the unknown.
    if not prior.lattice and all(_is_linear(variable, x) for variable in observed):
        valid = [each.relation for each in joint.declaration.domain]
        free = _within(joint, replace(everywhere, variable=plain(x)), valid)
    else:
        logged = (each.args[0] for each in joint.log_kernel.atoms(log) if is_typed and each.has(x))
        valid = [*fixed_unknown(joint), *(plain(each) > 0 for each in logged if not each.has(Indexed))]
        free = _within(joint, everywhere, valid)
    is_known = not free.log_density.has(S.NegativeInfinity) or joint.log_kernel.has(S.NegativeInfinity)
    is_periodic = any(wave.has(x) for wave in joint.log_kernel.atoms(sin, cos))
    if is_known and not is_periodic and (not is_typed or mode_of(free, joint.facts)):
        return free
    ends = [at for at, _ in prior.atoms]
    return _within(joint, replace(everywhere, lower=Min(prior.lower, *ends), upper=Max(prior.upper, *ends)))


def _is_linear(variable: Variable, x: Symbol) -> bool:
    """Whether a named law's parameters are straight lines in the unknown."""
    parts = (part for each in variable.arguments for part in (each if each.is_Matrix else [each]))
    return variable.law.normalised and not any(part.has(x) and part.diff(x).has(x) for part in parts)


def _within(joint: Joint, flat: Measure, valid: Iterable[Boolean] = ()) -> Measure:
    """The likelihood on that part of a range which these conditions and the data leave."""
    # In a plain symbol, since a limit that the prior implies would vanish.
    x, signed = plain(flat.variable), joint.prior.variable
    names = joint.names | {x.name: x}
    limits = [by_name(each, names) for each in (*valid, *joint.support) if not isinstance(each, Eq)]
    bounded = restricted(replace(flat, variable=x), limits, joint.facts)
    own = signed if signed.is_positive and joint.facts.nonnegative(bounded.lower) else flat.variable
    bounded = replace(bounded, variable=own, log_density=bounded.log_density.xreplace({x: own}))
    return weighted(bounded, joint.log_kernel.xreplace({signed: own}))
