"""The linear Gaussian model, in matrix symbols of any size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
from sympy import Basic, DiagonalOf, Expr, MatMul, MatrixSymbol, S, Symbol, Trace, Transpose
from sympy.matrices.expressions.matexpr import MatrixElement

from bayeskit.derive import narrative
from bayeskit.derive.elimination import reduced
from bayeskit.derive.joint import Joint
from bayeskit.derive.linear import linear_model, marginal_integrand
from bayeskit.derive.normal_equations import Solution, solve, stacked
from bayeskit.derived.several.formula import ArrayFormula
from bayeskit.derived.several.marginal import Marginal
from bayeskit.derived.several.vector import DerivedVector, where_finite
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families import MultivariateNormal
from bayeskit.formula import Formula
from bayeskit.losses import Squared
from bayeskit.notation.declaration import name_of
from bayeskit.symbolic import steps
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.steps import Step, chain, step

_COEFFICIENTS, _OBSERVATIONS = 3, 9  # the sizes at which formulas are checked
_NAMES = {"cov": "posterior covariance", "var": "posterior variance", "risk": "Bayes risk"}


@dataclass(frozen=True, repr=False)
class DerivedLinear(DerivedVector):
    """The posterior of the coefficients of a linear Gaussian model. ``derived["v"]`` is that of its noise."""

    solved: Solution

    @classmethod
    def of(cls, joint: Joint) -> "DerivedLinear":
        """The derivation, or an error that says what can be derived."""
        declaration = stacked(joint.declaration)
        model = linear_model(declaration)
        solution = solve(model, declaration) if model and model.is_conjugate else None
        if solution is None:
            raise ModelError(
                "with vectors, formulas exist for the linear Gaussian model with one unknown vector and a "
                "conjugate or flat prior, and for Dirichlet counts whose cells are listed. For this model, "
                "use posterior() to get numbers."
            )
        return cls(
            replace(joint, declaration=declaration, statistics=joint.statistics + solution.statistics),
            solution,
        )

    @property
    def components(self) -> tuple[Expr, ...]:
        return (self.solved.model.coefficients[0].symbol,)

    @property
    def distribution(self) -> MultivariateNormal:
        """The posterior law of the coefficients, given the noise if that is unknown."""
        return MultivariateNormal(self.solved.mean, self.solved.model.scale * self.solved.spread)

    @cached_property
    def working(self) -> tuple[Step, ...]:
        solution, (theta,) = self.solved, self.components
        size, noise = solution.mean.rows, solution.model.noise
        P, m = MatrixSymbol(self._fresh("P_n"), size, size), MatrixSymbol(self._fresh("m_n"), size, 1)
        given, scale = (*self.given, *([noise.symbol] if noise else [])), solution.model.scale
        both = steps.product(steps.density(self.given, theta), steps.density(theta))
        column = MatrixSymbol(theta.name, size, 1)
        square = S.Exp1 ** (-steps.product(Transpose(column - m), P, column - m) / (2 * scale))
        sentence = "Each factor is the exponential of a quadratic in {theta}. Complete the square:"
        lines = [chain(P, "=", solution.precision), chain(m, "=", solution.mean)]
        law = steps.law("MultivariateNormal", m, scale * P.inv())
        return (
            narrative.model_step(self.joint),
            step(
                "kernel",
                sentence,
                chain(steps.density(theta, given), "propto", both, "propto", square),
                *lines,
                theta=theta,
            ),
            step("posterior", "This is the kernel of a normal law:", steps.distributed(theta, law, given)),
        )

    def __getitem__(self, name: Any) -> Any:
        (theta,), solution = self.components, self.solved
        x, noise = parse_expression(name, self.joint.names, strict=True), solution.model.noise
        if x == theta and theta.is_Matrix:
            return self
        is_component = isinstance(x, MatrixElement) and x.parent == theta
        if not (is_component or x == theta or (noise and x == noise.symbol)):
            raise ModelError(f"the model has no unknown {name}. Write {theta.name}[1] for a component.")
        k = x.i if is_component else 0
        x = Symbol(f"{theta.name}_{k + 1}", real=True) if is_component else x
        rss, spread = (Symbol(self._fresh(word), real=True, positive=True) for word in ("rss", "c"))
        centre = Symbol(self._fresh("m"), real=True)
        where = {rss: solution.residual} if noise else {}
        own = [] if noise and x == noise.symbol else [(x, centre, spread)]
        if own:
            where |= {
                centre: MatrixElement(solution.mean, k, 0),
                spread: MatrixElement(solution.spread, k, k),
            }
        whole = marginal_integrand(solution.model, self.joint.facts.conditions, own, rss, solution.freedom)
        integrand = reduced(whole, frozenset([x]))
        joint = replace(
            self.joint, settled=self.joint.settled + tuple((s.name, value) for s, value in where.items())
        )
        names = step("statistics", "Write", *(chain(symbol, ":=", value) for symbol, value in where.items()))
        return Marginal(
            joint, x, integrand, (*self.working, names), partial(self._points, k + 1), settings=self.settings
        )

    def mean(self) -> Formula:
        return self._formula("mean", steps.expectation(self.components, self.given), self.solved.mean)

    def median(self) -> Formula:
        return self._formula(
            "median", steps.applied("median", *self.components, given=self.given), self.solved.mean
        )

    def mode(self) -> Formula:
        return self._formula("mode", steps.hat(self.components[0], "MAP"), self.solved.mean)

    def cov(self) -> Formula:
        return self._formula(
            "cov", steps.applied("Cov", *self.components, given=self.given), *self._covariance
        )

    def var(self) -> Formula:
        cov, conditions = self._covariance
        return self._formula("var", steps.variance(self.components, self.given), DiagonalOf(cov), conditions)

    def risk(self, loss: Any, /) -> Formula:
        """The Bayes risk under squared error: the trace of a covariance that is the same for all data."""
        if not isinstance(loss, Squared) or self.solved.model.noise:
            raise ModelError("the Bayes risk of a vector is derived under Squared(), with the noise known.")
        (theta,) = self.components
        label = steps.expectation(steps.applied("L", theta, steps.hat(theta)))
        return self._formula("risk", label, Trace(self.solved.spread))

    @cached_property
    def _covariance(self) -> tuple[Expr, tuple[Basic, ...]]:
        model = self.solved.model
        if model.noise is None:
            return self.solved.spread, ()
        marginal = self[model.noise.name]
        found = marginal.expect(model.scale)
        if found.kind != "closed":
            raise ModelError(f"the mean of {model.scale} has no closed form. Use posterior(...).cov().")
        scale, conditions = where_finite(found.expr)
        return MatMul(marginal.spelled_out(scale), self.solved.spread), conditions

    def _formula(self, question: str, label: Expr, expr: Expr, conditions: tuple[Basic, ...] = ()) -> Formula:
        name = _NAMES.get(question, f"posterior {question}")
        return ArrayFormula(
            expr,
            name,
            (self.joint,),
            conditions,
            partial(self._ending, name, label, expr),
            numeric=partial(self._number, question),
            points=partial(self._points, 1),
            settings=self.settings,
        )

    def _number(self, question: str, values: Values) -> Any:
        from bayeskit.evaluate.several import posterior_of

        posterior = posterior_of(self.joint, values)[self.components[0].name]
        return posterior.var().sum(axis=-1) if question == "risk" else getattr(posterior, question)()

    def _fresh(self, name: str) -> str:
        return next(free for k in count() if (free := name + "n" * k) not in self.joint.names)

    def _points(self, least: int) -> Iterator[dict[str, Any]]:
        """Random values: positive numbers, and positive definite matrices wherever one is square."""
        declaration, own = self.joint.declaration, S(self.solved.mean.rows)
        rows = dict(declaration.rows)

        def length(size: Any) -> int:
            if S(size).is_Integer:
                return int(size)
            return max(least, _COEFFICIENTS) if size == own else least + _OBSERVATIONS

        sizes = {S(n) for x in declaration.symbols if x.is_Matrix for n in x.shape}
        sizes |= {over.size for over in declaration.ranges}
        for seed in count():
            rng, point = np.random.default_rng(seed), {}
            for x in (x for x in declaration.symbols if x not in sizes):
                axes = [rows[name_of(x)].size] if name_of(x) in rows else []
                axes += (x.shape if x.cols != 1 else x.shape[:1]) if x.is_Matrix else ()
                value = rng.uniform(0.5, 3, [length(size) for size in axes])
                if x.is_Matrix and x.cols != 1:
                    value = rng.standard_normal(value.shape)
                    value = value @ value.T + np.eye(len(value)) if x.is_square else value
                point[name_of(x)] = value
            yield point | {size.name: length(size) for size in sizes if size in declaration.symbols}

    def __repr__(self) -> str:
        return self._as_law(self.distribution)
