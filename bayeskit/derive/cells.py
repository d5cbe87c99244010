"""Dirichlet proportions: the counts that update them, and their law as independent beta variables."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import Add, Expr, ImmutableMatrix, S, Symbol, log

from bayeskit.derive.elimination import Integrand
from bayeskit.derive.joint import Joint
from bayeskit.families import Beta, Dirichlet
from bayeskit.symbolic.functions import loggamma


def cell_counts(joint: Joint) -> ImmutableMatrix | None:
    """The power of each proportion in the likelihood, if that is all there is to it.

    Examples
    --------
    >>> from bayeskit import Model
    >>> list(cell_counts(Model("p ~ Dirichlet([1, 1]); y ~ Multinomial(n, p)").joint))
    [y_1, y_2]
    """
    (unknown, *others) = joint.declaration.unknowns
    if others or not isinstance(unknown.law, Dirichlet) or joint.declaration.has_arrays or joint.support:
        return None
    counts = dict.fromkeys(map(log, unknown.symbol), S.Zero)
    for term in Add.make_args(joint.log_kernel) if joint.log_kernel != 0 else ():
        count, part = term.as_independent(*unknown.symbol, as_Add=False)
        if part not in counts:
            return None
        counts[part] += count
    return ImmutableMatrix(list(counts.values()))


def log_normaliser(joint: Joint) -> Expr:
    """The log of the evidence."""

    def log_beta(alpha: ImmutableMatrix) -> Expr:
        return Add(*map(loggamma, alpha)) - loggamma(Add(*alpha))

    alpha = joint.declaration.unknowns[0].law.alpha  # type: ignore[attr-defined]
    return joint.log_constant + log_beta(alpha + cell_counts(joint)) - log_beta(alpha)


def sticks(
    joint: Joint, alpha: ImmutableMatrix, cells: Sequence[Symbol]
) -> tuple[Integrand, dict[Symbol, Expr]]:
    """Independent beta variables, each a cell's share of what is left, and the cells in terms of them."""
    shapes = dict(zip(joint.declaration.unknowns[0].symbol, alpha, strict=True))
    measures, meanings, left = [], {}, S.One
    for cell in cells:
        shape, share = shapes.pop(cell), cell if shapes else S.One
        measures += [Beta(shape, Add(*shapes.values())).measure(share)] if shapes else []
        meanings[cell], left = left * share, left * (1 - share)
    spaces = tuple(replace(measure, log_density=S.Zero) for measure in measures)
    return Integrand(spaces, Add(*(m.log_density for m in measures)), (), joint.facts.conditions), meanings
