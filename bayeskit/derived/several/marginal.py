"""The posterior of one unknown among several, with the others integrated out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

from sympy import Eq, Expr, Integral, Sum, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive import narrative
from bayeskit.derive.elimination import Integrand
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.law import DerivedLaw
from bayeskit.derived.several.formula import ArrayFormula
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families.law import Scalar
from bayeskit.formula import Formula
from bayeskit.losses import Squared
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.symbolic import steps
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential


def written_total(integrand: Integrand, function: Any = 1, keep: Iterable[Symbol] = ()) -> Expr:
    """The integral of a function against the density, over all unknowns but those to keep, left as it is."""
    total = function * exponential(integrand.log_density.as_independent(*integrand.unknowns, as_Add=True)[1])
    for relation in integrand.support:
        total *= steps.indicator(relation)
    for space in (space for space in integrand.spaces[::-1] if space.variable not in keep):
        x = space.variable
        atoms = sum(total.xreplace({x: at}) * exponential(mass) for at, mass in space.atoms)
        over = Sum if space.lattice else Integral
        spread = (
            over(total * exponential(space.log_density), (x, space.lower, space.upper))
            if space.has_density
            else 0
        )
        total = atoms + spread
    return total


def _with_own(
    points: Callable[[], Iterable[Mapping[str, Any]]], names: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """The points, with values for a formula's own symbols that suit a level or a positive unknown."""
    return (dict.fromkeys(names, 0.1 + k * 0.618 % 0.8) | dict(point) for k, point in enumerate(points()))


@dataclass(frozen=True, repr=False)
class Marginal(DerivedLaw):
    """One unknown's posterior, as ``derived["mu"]`` gives it.

    Attributes
    ----------
    integrand
        What is left of the joint density. If that has other unknowns too, the results are integrals.
    opening
        The steps up to the joint density.
    points
        Where to check formulas whose symbols are arrays. Their numbers then come from the matrix route.

    Examples
    --------
    >>> import bayeskit as bk
    >>> derived = bk.Model("mu ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(mu, var=v)").derive()
    >>> derived["v"].distribution
    InverseGamma(N/2 - 1/2, x_ss/2)
    """

    unknown: Symbol
    integrand: Integrand
    opening: tuple[Step, ...] = field(default=(), compare=False)
    points: Callable[[], Iterable[Mapping[str, Any]]] | None = field(default=None, compare=False)

    @cached_property
    def summaries(self) -> Summaries:
        integrand, x = self.integrand, self.unknown
        measure = integrand.conditional(x)[0] if self._is_alone else integrand.space(x)
        return Summaries(measure, (*integrand.given, *integrand.needs), self._root)

    @property
    def given(self) -> tuple[Expr, ...]:
        return narrative.data_of(self.joint)

    @cached_property
    def working(self) -> tuple[Step, ...]:
        x, density = self.unknown, steps.density(self.unknown, self.given)
        if not self._is_alone:
            line = chain(density, "propto", written_total(self.integrand, keep=[x]))
            return (*self.opening, step("posterior", "The marginal of {x} has no closed form:", line, x=x))
        kernel, *rest = narrative.law_steps(self.summaries, self.given, self.joint)
        sentence = "Integrate out the other unknowns, and keep only the factors that depend on {x}:"
        return (
            *self.opening,
            replace(kernel, sentence=sentence) if kernel.sentence.startswith("Keep") else kernel,
            *rest,
        )

    @property
    def distribution(self) -> Scalar:
        if not self._is_alone:
            raise ModelError(
                f"the marginal of {self.unknown} has no formula free of integrals. Use posterior()."
            )
        return super().distribution

    def __repr__(self) -> str:
        return (
            super().__repr__() if self._is_alone else f"the marginal posterior of {self.unknown}, an integral"
        )

    @property
    def _is_alone(self) -> bool:
        return len(self.integrand.spaces) == 1

    @property
    def _assumed(self) -> tuple[Boolean, ...]:
        return self.integrand.needs

    def _result(self, question: str, arguments: tuple[Any, ...], assumed: tuple[Boolean, ...]) -> Result:
        if self._is_alone:
            return super()._result(question, arguments, assumed)
        x, root, total = self.unknown, self._root, written_total(self.integrand)
        if question == "mode":
            return Result(
                Eq(root, steps.extremum("argmax", steps.density(x, self.given), x), evaluate=False), root=root
            )
        if question == "quantile":
            return Result(
                Eq(steps.applied("F", root, given=self.given), arguments[0], evaluate=False), root=root
            )
        if question == "pdf":
            return Result(steps.ratio(written_total(self.integrand, keep=[x]).subs(x, arguments[0]), total))
        if question == "var":
            function = (x - steps.expectation(x, self.given)) ** 2
        elif question == "cdf":
            return Result(
                steps.probability(plain(x) <= arguments[0], self.given)
                if arguments[0] != plain(x)
                else steps.applied("F", x, given=self.given)
            )
        else:
            function = steps.indicator(arguments[0]) if question == "probability" else arguments[0]
        return Result(steps.ratio(written_total(self.integrand, function), total))

    def estimator(self, loss: Any, /) -> Formula:
        if self._is_alone:
            return super().estimator(loss)
        raise ModelError(
            f"the marginal of {self.unknown} has no closed form. Use posterior(...)[name].estimate(loss)."
        )

    def risk(self, loss: Any, /) -> Formula:
        """The Bayes risk under squared error, where the posterior variance is the same for all data."""
        variance = self.var() if isinstance(loss, Squared) and self._is_alone else None
        data = {v.name for v in self.joint.declaration.observed} | {s.name for s in self.joint.statistics}
        if variance is None or data & set(map(name_of, leaves(self.spelled_out(variance.expr)))):
            raise ModelError(
                "a marginal's Bayes risk is derived under Squared(), if its variance is free of the data."
            )
        return replace(variance, name="Bayes risk")

    def _quadrature(self, values: Values, measure: Any = None) -> Any:
        from bayeskit.evaluate.several import posterior_of

        if self._is_alone and self.points is None:
            return super()._quadrature(values, measure)
        return posterior_of(self.joint, values)[self.unknown.name]

    def _audit(self, posterior: Any, values: Values) -> None:
        from bayeskit.verify.marginals import audit_marginal

        if self._is_alone and self.joint.priors:
            audit_marginal(Integrand.of(self.joint), posterior, values)

    def _formula(self, *arguments: Any, **keywords: Any) -> Formula:
        formula = super()._formula(*arguments, **keywords)
        if self.points is None:
            return formula
        settled = dict(self.joint.settled)
        free = tuple(
            name for name, x in formula._own_symbols.items() if not x.is_integer and name not in settled
        )
        formula = replace(formula, points=partial(_with_own, self.points, free), numeric=keywords["number"])
        if formula.kind != "closed" or len(self.joint.declaration.unknowns) > 1:
            return formula
        own = {each.name: getattr(formula, each.name) for each in fields(formula)}
        return ArrayFormula(**own | {"expr": self.spelled_out(formula.expr)})

    def spelled_out(self, expr: Expr) -> Expr:
        """The expression with the matrix formulas in place of the names that stand for them."""
        where = dict(self.joint.settled)
        return expr.xreplace({s: where[s.name] for s in expr.atoms(Symbol) if s.name in where})
