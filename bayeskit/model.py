"""A prior and a likelihood, declared once."""

from collections.abc import Iterable
from typing import Any

from sympy import Expr

from bayeskit.derive.joint import Joint, joint_of
from bayeskit.derive.statistics import definition
from bayeskit.evaluate.binding import own_axes
from bayeskit.evaluate.contained import contained
from bayeskit.evaluate.containers import any_container
from bayeskit.evaluate.several import bound, posterior_of
from bayeskit.evaluate.totals import check_totals
from bayeskit.notation import declare
from bayeskit.notation.assembly import Source
from bayeskit.notation.declaration import Declaration, name_of
from bayeskit.render import Worked
from bayeskit.symbolic.steps import Step


class Model(Worked):
    """A Bayesian model, from which formulas are derived and numbers computed.

    Parameters
    ----------
    source
        Statements in the notation, or a dict from SymPy symbols to laws.
    observe, assume
        The Python form of those statements: symbols, and relations.

    Examples
    --------
    >>> model = Model("p ~ Beta(a, b); y ~ Binomial(N, p)")
    >>> model.unknowns, model.symbols
    (('p',), ('N', 'a', 'b', 'y'))
    """

    title = "The model"

    def __init__(self, source: Source, /, *, observe: Iterable[Any] = (), assume: Iterable[Any] = ()) -> None:
        self._declaration = declare(source, observe=observe, assume=assume)
        self._joint = joint_of(self._declaration)
        check_totals(self._joint)

    @property
    def declaration(self) -> Declaration:
        """The variables, their laws and the conditions on the symbols."""
        return self._declaration

    @property
    def joint(self) -> Joint:
        """The log joint density, in sufficient statistics."""
        return self._joint

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The names of the variables that have a prior."""
        return tuple(variable.name for variable in self._declaration.unknowns)

    @property
    def symbols(self) -> tuple[str, ...]:
        """The names that take a value: parameters, counts, data and covariates."""
        return tuple(map(name_of, self._declaration.symbols))

    @property
    def statistics(self) -> dict[str, Expr]:
        """The statistics that can stand in for the raw data, each with its definition."""
        return {statistic.name: definition(statistic) for statistic in self._joint.statistics}

    @property
    def steps(self) -> tuple[Step, ...]:
        """The declaration as one step, which is how a model is typeset."""
        from bayeskit.derive.narrative import model_step

        return (model_step(self._joint),)

    def derive(self, /, **fixed: Any) -> Any:
        """The posterior and its estimators as formulas. Keywords fix symbols exactly, as in ``y="N"``."""
        from bayeskit.derived import Derived

        joint = self._joint.fixed(fixed)
        if len(joint.priors) == 1:
            return Derived(joint)
        from bayeskit.derived.several import derived_of

        return derived_of(joint)

    def posterior(self, /, **values: Any) -> Any:
        """The posterior at these values of the symbols, which broadcast as in NumPy.

        It answers for rows of pandas with their index, and for Dask arrays lazily.
        """
        if any_container(values.values()):
            return contained(self.posterior, own_axes(self._joint), values)
        checked = bound(self._joint, values)
        check_totals(self._joint, checked)
        return posterior_of(self._joint, checked)

    def simulate(self, size: int, rng: Any = None, /, **values: Any) -> dict[str, Any]:
        """Draws of the unknowns and the data, by name. An unknown that is given a value is held at it."""
        from bayeskit.evaluate.simulate import simulate

        return simulate(self._joint, size, rng, values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._joint == other._joint

    def __hash__(self) -> int:
        return hash(self._joint)

    def __str__(self) -> str:
        return str(self._declaration)

    def __repr__(self) -> str:
        return f"Model({'; '.join(str(self).splitlines())!r})"
