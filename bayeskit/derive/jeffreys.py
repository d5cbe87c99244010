"""Jeffreys' prior: the root of the Fisher information."""

from collections.abc import Sequence

from sympy import Abs, Add, Dummy, Expr, Ge, Mul, S, Symbol, cos, expand_log, oo, sin
from sympy.logic.boolalg import Boolean

from bayeskit.derive.domain import with_chances
from bayeskit.derive.expectation import mean_under
from bayeskit.derive.pieces import interior
from bayeskit.derive.statistics import Reducer
from bayeskit.derive.support import is_inequality, restricted
from bayeskit.families.logs import log_of
from bayeskit.notation.declaration import Declaration, Variable, plain
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.polynomials import cancelled, factored


def jeffreys_prior(unknown: Variable, declaration: Declaration, reducer: Reducer) -> Measure:
    """The prior of one unknown with the others held fixed, without any constant factor."""
    theta = unknown.symbol
    children = [variable for variable in declaration.variables if theta in variable.inputs]
    for child in children:
        if child.symbol.is_Matrix:
            continue
        if child.law.lower.has(theta) or child.law.upper.has(theta) or theta.is_integer:  # type: ignore[attr-defined]
            raise unknown.error(
                f"there is no Fisher information for {theta}, as the support of {child.name} depends on it. "
                f"Type a prior: for a scale, Density(1/{theta}, 0, oo)."
            )
    information = _by_symmetry(children[0], theta) if len(children) == 1 else None
    if information is None:
        parts = [(_information(child, unknown), child.range) for child in children]
        information = Add(*(reducer.total(part, over) if over else part for part, over in parts))
    information = information.xreplace({wave**2: 1 - sin(*wave.args) ** 2 for wave in information.atoms(cos)})
    information = factored(information).as_independent(theta, as_Add=False)[1]
    if information.has(*(other.symbol for other in declaration.unknowns if other is not unknown)):
        raise unknown.error(
            f"the information on {theta} depends on another unknown. Type the prior as a Density."
        )
    whole = Measure(theta, S.Zero, unknown.law.lower, unknown.law.upper)  # type: ignore[attr-defined]
    facts = Facts(each.relation for each in declaration.conditions)
    prior = restricted(whole, _limits(theta, declaration), facts)
    return prior.weighted(_half_log(information, facts.given(*interior(prior))))


def _half_log(information: Expr, facts: Facts) -> Expr:
    """Half the log of a positive product, with each factor turned to its positive side."""
    terms = []
    for base, power in (part.as_base_exp() for part in Mul.make_args(information)):
        sign = facts.sign(with_chances(base))
        terms.append(power * log_of(sign * base if sign else Abs(base)) / 2)
    return Add(*terms)


def _limits(theta: Symbol, declaration: Declaration) -> Sequence[Boolean]:
    """The inequalities that the likelihood puts on this unknown alone."""
    others = [plain(other.symbol) for other in declaration.unknowns if other.symbol != theta]
    own = (each.relation for each in declaration.domain if is_inequality(each.relation))
    left = (by_name(r, declaration.names) for r in own if r.has(plain(theta)) and not r.has(*others))
    signs = [theta.is_nonnegative and (theta, S.Zero), theta.is_nonpositive and (S.Zero, theta)]
    return [*(Ge(*pair, evaluate=False) for pair in signs if pair), *(r for r in left if r is not S.true)]


def _by_symmetry(child: Variable, theta: Symbol) -> Expr | None:
    """The information, up to a constant, if the unknown is a location or a scale."""
    if child.symbol.is_Matrix or not child.law.continuous:  # type: ignore[attr-defined]
        return None
    x, a, k = Dummy(real=True), Dummy(real=True), Dummy(positive=True)
    law = child.law
    density, ends = law.log_pdf(x), {law.lower, law.upper}  # type: ignore[attr-defined]
    if ends == {-oo, oo} and density.xreplace({x: x + a, theta: theta + a}) == density:
        return S.One
    centre = getattr(law, "loc", S.Zero)
    if theta.is_positive and not centre.has(theta) and ends <= {-oo, oo, centre}:
        scaled = [density.xreplace({x: centre + c * x, theta: c * theta}) for c in (k, S.One)]
        if expand_log(scaled[0] - scaled[1] + log_of(k)).expand() == 0:
            return theta**-2
    return None


def _information(child: Variable, unknown: Variable) -> Expr:
    """The expected curvature of one observation's log-density."""
    theta, law = unknown.symbol, child.law
    if child.symbol.is_Matrix:
        curvature = -law.log_pdf(child.symbol).diff(theta, 2)  # type: ignore[attr-defined]
        if all(not curvature.diff(x).has(*child.symbol) for x in child.symbol):
            return cancelled(curvature.xreplace(dict(zip(child.symbol, law.mean(), strict=True))))  # type: ignore[attr-defined]
    else:
        x = Dummy(**child.symbol.assumptions0)
        curvature = -law.log_pdf(x).diff(theta, 2)  # type: ignore[attr-defined]
        if (found := mean_under(curvature, x, law, ())) is not None:  # type: ignore[arg-type]
            return factored(found.expr)
    raise unknown.error(
        f"the Fisher information of {child} has no closed form here. Type the prior as a Density."
    )
