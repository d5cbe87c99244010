"""Two hypotheses compared: their log ratio, the statistic that it rests on, and that statistic's law."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sympy import Add, Basic, Expr, Mul, S, Symbol, log

from bayeskit.decide.evaluation import Curve, Numbers, evaluate, missing
from bayeskit.decide.laws.sums import SumLaw
from bayeskit.derive.joint import Joint
from bayeskit.derive.narrative import data_of
from bayeskit.errors import DataError
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import Declaration, Statistic, leaves, name_of, plain
from bayeskit.symbolic import steps
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.polynomials import factored
from bayeskit.symbolic.solving import isolate

# Stands for the value of a statistic or of the log ratio. It is not a name that a model can use.
VALUE = Symbol("the value", real=True)


class Link(NamedTuple):
    """The log ratio as a strictly monotone function of a statistic.

    Attributes
    ----------
    ratio
        The log ratio when the statistic is ``VALUE``.
    slope
        An expression with the sign of its slope.
    """

    statistic: Expr
    ratio: Expr = VALUE
    slope: Expr = S.One

    def inverse(self, log_ratio: Expr) -> Expr | None:
        """The value of the statistic at which the log ratio has a given value, if it is a line."""
        return isolate(self.ratio, VALUE, log_ratio) if self.ratio.is_polynomial(VALUE) else None


@dataclass(frozen=True)
class Pair(ABC):
    """The second hypothesis against the first.

    Attributes
    ----------
    declarations
        As they were declared. In the joints, a short vector is written out in components.
    reduced
        Whether to use a simpler statistic than the log ratio, where there is one.
    """

    declarations: tuple[Declaration, Declaration]
    joints: tuple[Joint, Joint]
    reduced: bool = True

    @property
    @abstractmethod
    def needs(self) -> tuple[Expr, ...]:
        """Expressions that hold every symbol of the log ratio."""

    @abstractmethod
    def log_ratio(self, values: Values) -> Any:
        """log f1 - log f0. It is NaN where the data are impossible under both."""

    @abstractmethod
    def tabulated(self, which: int, values: Values) -> SumLaw:
        """The law of the statistic under the first or the second hypothesis, for one problem."""

    def family(self, which: int) -> Any:
        """That law as a family whose tails can be computed from their formulas, or None."""
        return None

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """Those that the formulas are written in."""
        return ()

    @property
    def expr(self) -> Expr | None:
        """The log ratio as a formula, if it has one."""
        return None

    @property
    def conditions(self) -> tuple[Basic, ...]:
        """What must hold for that formula, beyond the hypotheses' own conditions."""
        return ()

    @property
    def closed_laws(self) -> tuple[Any, Any]:
        """The statistic's family under each hypothesis, or None."""
        return None, None

    @cached_property
    def sides(self) -> tuple[Basic, Basic]:
        """The conditions under which large and small values of the statistic favour H1."""
        slope = plain(self._lean)
        loss = -Add(*(term for term in Add.make_args(slope) if term.could_extract_minus_sign()))
        if loss == -slope:
            return loss < 0, loss > 0
        return slope + loss > loss, slope + loss < loss

    @cached_property
    def _lean(self) -> Expr:
        """The simplest expression with the sign of the slope: ``p1 - p0`` for a difference of log odds."""
        factors = Mul.make_args(self.link.slope)
        slope = Mul(*(each.args[0] - 1 if isinstance(each, log) else each for each in factors))
        kept = S.One
        for base, power in (each.as_base_exp() for each in Mul.make_args(factored(slope))):
            sign = 1 if self.facts.nonnegative(base) else -1 if self.facts.nonnegative(-base) else base
            kept *= sign ** abs(power)
        return kept

    @property
    def telltale(self) -> Expr | None:
        """A form of the log ratio that is not finite if any of the data is not, where that saves a pass."""
        return None

    @property
    def statistic_needs(self) -> tuple[Expr, ...]:
        """Expressions that hold every symbol of the statistic."""
        return self.needs

    @cached_property
    def law_needs(self) -> tuple[set[Expr], ...]:
        """The symbols that the statistic's law depends on under each hypothesis."""
        return self.all_parameters, self.all_parameters

    @property
    def smooth(self) -> bool:
        """Whether the statistic is known to have no atoms."""
        return all(law is not None and law.continuous for law in self.closed_laws)

    @cached_property
    def link(self) -> Link:
        """The statistic, and how the log ratio depends on it."""
        return Link(log_ratio_symbol(self.joints[0]))

    def statistic(self, values: Values) -> Any:
        """The statistic of some data."""
        return self.log_ratio(values)

    @cached_property
    def facts(self) -> Facts:
        """What the conditions on the parameters imply."""
        return Facts(c.relation for declaration in self.declarations for c in declaration.conditions)

    @cached_property
    def plain(self) -> Self:
        """The same comparison, with the log ratio itself as the statistic."""
        return replace(self, reduced=False)

    @cached_property
    def known_direction(self) -> int | None:
        """1 if large values of the statistic favour H1 whatever the parameters, and -1 if small ones do."""
        assumed = Facts(c.relation for each in self.declarations for c in each.conditions if c.assumed)
        return assumed.sign(self._lean) or self.facts.sign(self._lean)

    def direction(self, values: Numbers) -> Any:
        """1 if large values of the statistic favour H1, and -1 if small ones do."""
        if self.known_direction is not None:
            return self.known_direction or 1
        if names := missing(values, self._lean):
            raise DataError(
                f"which side favours H1 depends on {', '.join(names)}. Pass a value, or make "
                f"the test one-sided with a condition such as 'assume {names[0]} > 0'."
            )
        return 1 - 2 * (evaluate(self._lean, values) < 0)

    def ratio_at(self, statistic: Any, values: Numbers) -> Any:
        """The log ratio at a value of the statistic."""
        return (
            statistic if self.link.ratio == VALUE else Curve(self.link.ratio, VALUE.name, values)(statistic)
        )

    def statistic_at(self, log_ratio: Any, values: Numbers) -> Any:
        """The statistic at a value of the log ratio, or None unless it has a formula in every problem."""
        if self.link.ratio == VALUE:
            return log_ratio
        if self._inverse is None or np.isinf(log_ratio).any():
            return None
        slope = evaluate(self.link.slope, values)
        if not (np.isfinite(slope) & (slope != 0)).all():
            return None
        statistic = Curve(self._inverse, VALUE.name, values)(log_ratio)
        return None if np.isnan(statistic).any() else statistic

    @cached_property
    def _inverse(self) -> Expr | None:
        return self.link.inverse(VALUE)

    def unused(self, *names: str) -> str:
        """The first of some names that neither hypothesis has."""
        return next(name for name in names if not any(name in joint.names for joint in self.joints))

    @cached_property
    def all_parameters(self) -> set[Expr]:
        """The symbols of both hypotheses, without the data and the unknowns."""
        return self.parameters(0) | self.parameters(1)

    def parameters(self, which: int) -> set[Expr]:
        """The symbols that the law of the data depends on under one hypothesis."""
        variables = self.declarations[which].variables
        sizes = leaves(*(variable.range.size for variable in variables if variable.range))
        random = {variable.name for variable in variables}
        return {x for x in sizes.union(*(v.inputs for v in variables)) if name_of(x) not in random}


def keywords_of(values: Values) -> dict[str, Any]:
    """The values as they were passed, after checking, with any counts that the arrays showed."""
    return {name: value for name, value in values.known.items() if name not in values.recipes}


def log_ratio_symbol(joint: Joint) -> Expr:
    """``ℓ(x)``."""
    return steps.applied("ell", *data_of(joint))
