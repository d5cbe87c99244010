"""Several scalar unknowns: every result comes from integrating them out, one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sympy import Basic, Expr, S, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.elimination import Integrand, joint_expectation, joint_mode, reduced
from bayeskit.derive.expectation import Found
from bayeskit.derive.statistics import definition
from bayeskit.derived.several.marginal import Marginal, written_total
from bayeskit.derived.several.vector import DerivedVector, numeric_answer, where_finite
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families.finite import indicator
from bayeskit.formula import Formula
from bayeskit.options import options
from bayeskit.symbolic import steps
from bayeskit.symbolic.parse import is_scalar, parse_expression, suggestion
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential, tidy
from bayeskit.verify.numeric import RTOL, Reference


@dataclass(frozen=True, repr=False)
class DerivedScalars(DerivedVector):
    """The joint posterior of several scalar unknowns."""

    @property
    def components(self) -> tuple[Expr, ...]:
        return self.joint.unknowns

    @cached_property
    def integrand(self) -> Integrand:
        """The joint density, not normalised."""
        return Integrand.of(self.joint)

    @cached_property
    def opening(self) -> tuple[Step, ...]:
        """The steps up to the joint density."""
        joint, unknowns, data = self.joint, self.components, self.given
        both = steps.product(steps.density(data, unknowns), steps.density(unknowns))
        kernel = exponential(self.integrand.log_density.as_independent(*unknowns, as_Add=True)[1])
        shown = () if any(space.atoms for space in self.integrand.spaces) else ("propto", kernel)
        line = chain(steps.density(unknowns, data), "propto", both, *shown, where=joint.support)
        used = [chain(s.symbol, ":=", definition(s)) for s in joint.statistics]
        statistics = [step("statistics", "The data enter through", *used)] * bool(used)
        return (
            narrative.model_step(joint),
            *statistics,
            step("bayes", "By Bayes' rule, the joint posterior is", line),
        )

    @cached_property
    def working(self) -> tuple[Step, ...]:
        return tuple(dict.fromkeys(each for x in self.components for each in self[x].working))

    def __getitem__(self, name: Any) -> Marginal:
        unknowns = {x.name: x for x in self.components}
        if (x := unknowns.get(str(parse_expression(name)))) is None:
            raise ModelError(
                f"the model has no unknown {name}.{suggestion(str(name), unknowns)} "
                f"It has {', '.join(unknowns)}."
            )
        integrand = reduced(self.integrand.around([x]), frozenset([x]))
        return Marginal(self.joint, x, integrand, self.opening, settings=self.settings)

    def expect(self, function: Any, /) -> Formula:
        """The mean of a function of the unknowns, such as ``"mu1 - mu2"``."""
        function = parse_expression(function, self.joint.names)
        if not is_scalar(function):
            raise ModelError(f"expect takes a formula, but got {function}. Use probability for an event.")
        return self._average(
            "expectation", steps.expectation(function, self.given), function, "expect", function
        )

    def probability(self, event: Any, /) -> Formula:
        """The probability of an event, such as ``"p1 > p2"``."""
        event = parse_expression(event, self.joint.names)
        if not isinstance(event, Boolean) or event.is_Symbol:
            raise ModelError(f'{event} is not an event. Write one such as "{self.components[0]} > 0".')
        return self._average(
            "probability", steps.probability(event, self.given), indicator(event), "probability", event
        )

    def cov(self) -> Formula:
        rows = [
            [self._covariance(*sorted((j, k))) for k in range(len(self.components))]
            for j in range(len(self.components))
        ]
        return self._stacked("covariance", steps.applied("Cov", self.components, given=self.given), rows)

    def mode(self) -> Formula:
        found, label = joint_mode(self.integrand), steps.hat(steps.conditional(self.components), "MAP")
        entries = []
        for k, x in enumerate(self.components):
            closed = found and Found(found[0][x], found[1])
            entries.append(
                [self._formula("posterior mode", steps.hat(x, "MAP"), closed, None, "mode", (), (k,))]
            )
        return self._stacked("mode", label, entries)

    def evidence(self) -> Formula:
        """The density or mass of the declared data. The priors must be proper."""
        left = reduced(self.integrand, frozenset())
        closed = not left.spaces and not self.joint.unnormalised
        found = (
            Found(tidy(exponential(left.log_density + self.joint.log_constant)), left.needs)
            if closed
            else None
        )
        number = partial(_evidence, self.joint)
        return self._formula("evidence", steps.density(self.given), found, None, number)

    def _covariance(self, j: int, k: int) -> Formula:
        x, y = self.components[j], self.components[k]
        if j == k:
            return self[x].var()
        moments = [getattr(self[each], question)() for question in ("mean", "var") for each in (x, y)]
        found = Found(S.Zero) if y not in self.integrand.around([x]).unknowns else None
        if found is None and all(moment.kind == "closed" for moment in moments):
            finite = [where_finite(moment.expr) for moment in moments]
            if product := joint_expectation(self.integrand, x * y):
                conditions = (c for each in (*finite, *moments, product) for c in each.conditions)
                found = Found(
                    tidy(product.expr - finite[0].expr * finite[1].expr), tuple(dict.fromkeys(conditions))
                )
        label = steps.applied("Cov", x, y, given=self.given)
        return self._formula("posterior covariance", label, found, None, "cov", (), (j, k))

    def _average(self, name: str, label: Expr, function: Expr, question: str, argument: Basic) -> Formula:
        held = frozenset(x for x in self.components if function.has(x))
        if len(held) == 1:
            return getattr(self[next(iter(held))], question)(argument)
        left = reduced(self.integrand.around(held), held)
        written = steps.ratio(written_total(left, function), written_total(left)) if held else function
        found = joint_expectation(self.integrand, function)
        return self._formula(f"posterior {name}", label, found, written, question, (argument,))

    def _formula(
        self,
        name: str,
        label: Expr,
        found: Found | None,
        written: Expr | None,
        question: str | Callable[[Values], Any],
        arguments: tuple[Basic, ...] = (),
        place: tuple[int, ...] | None = None,
    ) -> Formula:
        """The closed form if one was found. If not, what can be written, with the numeric route behind it."""
        number = (
            partial(numeric_answer, self.joint, question, arguments, place)
            if isinstance(question, str)
            else question
        )
        expr = found.expr if found else label if written is None else written
        extra = {s for argument in arguments for s in argument.atoms(Symbol)} - set(self.joint.names.values())
        return Formula(
            expr,
            name,
            (self.joint,),
            found.conditions if found else (),
            partial(self._ending, name, label, expr),
            "closed" if found else "integral",
            reference=partial(_by_quadrature, self.joint, number, place),
            numeric=None if found else number,
            extra=tuple(sorted(extra, key=str)),
            settings=self.settings,
        )


def _evidence(joint: Any, values: Values) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(numeric_answer(joint, "log_evidence", (), None, values))


def _by_quadrature(joint: Any, number: Callable[[Values], Any], place: Any, values: Values) -> Reference:
    """The number with nothing integrated exactly. A mode or a covariance is judged against the spreads."""
    with options(route="quadrature"):
        value = float(number(values))
        spreads = np.prod(numeric_answer(joint, "std", (), None, values)[list(place)]) if place else 0
    return Reference(value, 10 * RTOL * (abs(value) + min(spreads, 1e300)) + 1e-290)
