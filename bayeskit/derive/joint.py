"""The log joint density of a model, with the data reduced to sufficient statistics."""

from dataclasses import dataclass

from sympy import Basic, Expr, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.notation.declaration import Condition, Declaration, Statistic
from bayeskit.symbolic.measure import Measure


@dataclass(frozen=True)
class Joint:
    """Prior times likelihood, in logs.

    Attributes
    ----------
    priors
        One for each unknown, as typed: ``Jeffreys()`` is resolved, but nothing is normalised.
    log_kernel, log_constant
        The terms of the log-likelihood with an unknown, and those without. Each is written in the
        statistics, and keeps as a ``Sum`` whatever does not reduce.
    support
        Where the likelihood is not zero, as relations between unknowns and statistics.
    conditions
        All that the values must satisfy, including the support of the data. None holds an unknown.
    statistics
        Each after those that its term holds.
    """

    declaration: Declaration
    priors: tuple[Measure, ...]
    log_kernel: Expr
    log_constant: Expr
    support: tuple[Boolean, ...]
    conditions: tuple[Condition, ...]
    statistics: tuple[Statistic, ...]

    @property
    def unknowns(self) -> tuple[Symbol, ...]:
        """The symbols of the unknowns."""
        return tuple(prior.variable for prior in self.priors)

    @property
    def log_likelihood(self) -> Expr:
        """The log-density of the declared data, inside its support."""
        return self.log_kernel + self.log_constant

    @property
    def names(self) -> dict[str, Basic]:
        """What each name means, statistics included: the ``names`` argument of ``parse_expression``."""
        return {statistic.name: statistic.symbol for statistic in self.statistics} | self.declaration.names
