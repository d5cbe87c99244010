"""Dirichlet proportions, updated by counts."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sympy import Add, Expr, Symbol

from bayeskit.derive import narrative
from bayeskit.derive.cells import cell_counts, log_normaliser, sticks
from bayeskit.derive.statistics import definition
from bayeskit.derived.several.marginal import Marginal
from bayeskit.derived.several.vector import DerivedVector, numeric_answer
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families import Dirichlet
from bayeskit.formula import Formula
from bayeskit.notation.declaration import plain
from bayeskit.symbolic import steps
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential, tidy


@dataclass(frozen=True, repr=False)
class DerivedCells(DerivedVector):
    """The posterior of Dirichlet proportions."""

    @property
    def components(self) -> tuple[Expr, ...]:
        return tuple(self.joint.declaration.unknowns[0].symbol)

    @cached_property
    def distribution(self) -> Dirichlet:
        """The posterior law."""
        return Dirichlet(self.joint.declaration.unknowns[0].law.alpha + cell_counts(self.joint))  # type: ignore[attr-defined]

    @cached_property
    def working(self) -> tuple[Step, ...]:
        name, law = Symbol(self.joint.declaration.unknowns[0].name), self.distribution
        kernel = steps.product(*(p ** (a - 1) for p, a in zip(self.components, law.alpha, strict=True)))
        used = [chain(s.symbol, ":=", definition(s)) for s in self.joint.statistics]
        return (
            narrative.model_step(self.joint),
            *[step("statistics", "The data enter through the counts", *used)] * bool(used),
            step(
                "kernel",
                "By Bayes' rule, each count adds to the power of its cell:",
                chain(steps.density(name, self.given), "propto", kernel),
            ),
            step(
                "posterior",
                "This is the kernel of the Dirichlet family:",
                steps.distributed(name, law, self.given),
            ),
        )

    def __getitem__(self, name: Any) -> Any:
        x = parse_expression(name, self.joint.names, strict=True)
        if x == self.joint.declaration.unknowns[0].symbol:
            return self
        if x not in self.components:
            raise ModelError(
                f"the model has no unknown {name}. It has {', '.join(map(str, self.components))}."
            )
        integrand, _ = sticks(self.joint, self.distribution.alpha, [x])
        return Marginal(self.joint, integrand.unknowns[0], integrand, self.working, settings=self.settings)

    def cov(self) -> Formula:
        matrix, size = self.distribution.var(), range(len(self.components))
        rows = [[self._entry("covariance", matrix[j, k], "cov", (j, k)) for k in size] for j in size]
        return self._stacked("covariance", steps.applied("Cov", self.components, given=self.given), rows)

    def mode(self) -> Formula:
        alpha = self.distribution.alpha
        inside = tuple(c for a in alpha if (c := plain(a) > 1).free_symbols)
        if any((a - 1).is_nonpositive for a in alpha):
            raise ModelError("the mode lies on the boundary. Use posterior(...).mode().")
        rows = [
            [self._entry("mode", (a - 1) / (Add(*alpha) - len(alpha)), "mode", (k,), inside)]
            for k, a in enumerate(alpha)
        ]
        return self._stacked("mode", steps.hat(steps.conditional(self.components), "MAP"), rows)

    def evidence(self) -> Formula:
        """The probability of the declared data."""
        expr, label = tidy(exponential(log_normaliser(self.joint))), steps.density(self.given)
        ending = partial(self._ending, "evidence", label, expr)
        return Formula(
            expr, "evidence", (self.joint,), (), ending, reference=self._evidence, settings=self.settings
        )

    def _evidence(self, values: Values) -> Any:
        """Prior times likelihood over posterior, at one point, by SciPy's densities."""
        from scipy.stats import dirichlet

        from bayeskit.evaluate.exact import exact
        from bayeskit.verify.references import of_logarithm

        prior, posterior = (
            np.array([float(exact(a, values)) for a in law.alpha])  # type: ignore[attr-defined]
            for law in (self.joint.declaration.unknowns[0].law, self.distribution)
        )
        point = posterior / posterior.sum()
        at = values.with_({x.name: p for x, p in zip(self.components, point, strict=True)})
        ratio = float(dirichlet.logpdf(point, prior) - dirichlet.logpdf(point, posterior))
        return of_logarithm(float(exact(self.joint.log_likelihood, at)) + ratio)

    def _entry(
        self, name: str, expr: Expr, question: str, place: tuple[int, ...], conditions: tuple[Any, ...] = ()
    ) -> Formula:
        reference = partial(numeric_answer, self.joint, question, (), place)
        return Formula(
            tidy(expr),
            f"posterior {name}",
            (self.joint,),
            conditions,
            reference=reference,
            settings=self.settings,
        )

    def __repr__(self) -> str:
        return self._as_law(self.distribution)
