"""Laws that are reached through another: a future observation's, and an estimator's.

A mean or a probability under such a law is the mean of some function under the other. That gives a formula
where the law itself has none, and a check that does not pass through the law's own density.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import Eq, Expr, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive.summaries import Result
from bayeskit.derived.law import DerivedLaw
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.evaluate.values import Values, as_number
from bayeskit.families.finite import indicator
from bayeskit.symbolic.tidy import tidy
from bayeskit.verify.numeric import RTOL, UNDERFLOW, Reference

_ROUNDING = 1e-12
_AVERAGES = ("expect", "var", "probability", "cdf", "pdf")
_CENTRE, _EDGE = Symbol("centre of the law", real=True), Symbol("edge of the event", real=True)


@dataclass(frozen=True, repr=False)
class IndirectLaw(DerivedLaw):
    """A law that is reached through a base law."""

    def _conditional(self, question: str, argument: Any) -> Expr | None:
        """The function whose mean under the base law is the answer, if it is closed."""
        raise NotImplementedError

    def _base_mean(self, function: Expr, assumed: tuple[Boolean, ...]) -> Result:
        """The mean of such a function, as a formula."""
        raise NotImplementedError

    def _base_number(self, function: Expr, values: Values) -> Any:
        """The mean of such a function, by quadrature."""
        raise NotImplementedError

    def _base_reference(self, function: Expr, values: Values) -> Any:
        """The same, with the error that is allowed if the function changes sign."""
        raise NotImplementedError

    @property
    def _own_density(self) -> bool:
        """Whether the law has a density in closed form."""
        raise NotImplementedError

    def _result(self, question: str, arguments: tuple[Any, ...], assumed: tuple[Boolean, ...]) -> Result:
        own = super()._result(question, arguments, assumed) if self._own_density else None
        if own is not None and own.kind == "closed":
            return own
        if (result := self._indirect(question, arguments, assumed) or own) is None:
            raise self._no_density()
        return result

    def _indirect(
        self, question: str, arguments: tuple[Any, ...], assumed: tuple[Boolean, ...]
    ) -> Result | None:
        def average(question: str, argument: Any) -> Result | None:
            function = self._conditional(question, argument)
            return None if function is None else self._base_mean(function, assumed)

        if question == "var":
            first, second = (average("expect", self.variable**k) for k in (1, 2))
            if first and second:
                return Result(tidy(second.expr - first.expr**2), first.conditions + second.conditions)
        elif question in _AVERAGES:
            return average(question, arguments[0])
        elif question == "quantile" and not self._own_density and (cdf := average("cdf", self._root)):
            return Result(Eq(cdf.expr, arguments[0], evaluate=False), cdf.conditions, self._root)
        return None

    def _no_density(self) -> ModelError:
        return ModelError(
            f"this needs the density of the {self.noun} law of {self.variable}, which has no closed form."
        )

    def _integrand(self, question: str, arguments: tuple[Any, ...]) -> Expr | None:
        if question == "var":
            return self._conditional("expect", (self.variable - _CENTRE) ** 2)
        return self._conditional(question, arguments[0]) if question in _AVERAGES else None

    def _number(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        if (integrand := self._integrand(question, arguments)) is not None:
            if question == "var":
                values = values.with_({_CENTRE.name: self._number("expect", (self.variable,), values)})
            return self._base_number(integrand, values)
        if self._own_density:
            return super()._number(question, arguments, values)
        if question != "quantile":
            raise self._no_density()
        return self._bisected(arguments[0], values)

    def _bisected(self, level: Expr, values: Values) -> Any:
        """A quantile from the cdf, starting from Chebyshev's bounds."""
        from bayeskit.evaluate.expression import evaluator

        q, mean = evaluator(level)(values), self._number("expect", (self.variable,), values)
        reach = 2 * np.sqrt(self._number("var", (), values) / np.minimum(q, 1 - q))
        if not np.isfinite(reach).all():
            raise ConvergenceError(f"a quantile of {self.variable} needs its density or a finite variance.")
        low, high = mean - reach, mean + reach
        for _ in range(54):
            middle = (low + high) / 2
            reached = self._number("cdf", (_EDGE,), values.with_({_EDGE.name: middle})) >= q
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return as_number(high)

    def _reference(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        from bayeskit.verify import references

        integrand = self._integrand(question, arguments)
        if integrand is None and self._own_density:
            return super()._reference(question, arguments, values)
        if question == "expect" and integrand is not None:
            return self._base_reference(integrand, values)
        value = self._number(question, arguments, values)
        if question == "var":  # It is taken about a mean that is rounded.
            rounding = _ROUNDING * self._number("expect", (self.variable,), values)
            return Reference(value, RTOL * value + rounding**2 + UNDERFLOW)
        return references.of_chance(value) if question in ("probability", "cdf", "pdf") else value

    def _function(self, question: str, argument: Any) -> Expr:
        """The function of this law's own variable whose mean is the answer."""
        if question in ("cdf", "pdf"):
            argument = self.variable <= argument if question == "cdf" else Eq(self.variable, argument)
        return argument if question == "expect" else indicator(argument)
