"""The posterior expected loss and its slope, as functions of the decision."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, Piecewise, Symbol, sign

from bayeskit.derive.risk import DECISION
from bayeskit.errors import DataError, ImproperPosteriorError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.losses import BaseLoss, require_loss
from bayeskit.losses.switches import Jump, jumps
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse_tokens import canonical_name

if TYPE_CHECKING:
    from bayeskit.evaluate.posterior import Posterior


@dataclass(frozen=True)
class ExpectedLoss:
    """A loss under a batch of posteriors. Decisions broadcast against the batch, and may add leading axes."""

    post: "Posterior"
    loss: BaseLoss
    numbers: Mapping[str, Any]

    @classmethod
    def of(cls, post: "Posterior", loss: Any, keywords: Mapping[str, Any]) -> "ExpectedLoss":
        """Check the loss against the posterior, and the values of the loss's own symbols."""
        names = {name: Symbol(name, real=True) for name in post.values}
        loss = require_loss(loss).within(
            names | {post.measure.variable.name: post.measure.variable}, post.measure
        )
        given = {canonical_name(name): as_numbers(name, value) for name, value in keywords.items()}
        needed = {str(symbol) for symbol in loss.free_symbols} - {post.measure.variable.name}
        for name in given:
            if name not in needed or name in post.values:
                raise DataError(f"{name} is not a symbol that {loss} still needs.")
            if not np.isfinite(given[name]).all():
                raise DataError(f"{name} must be finite.")
        for name in sorted(needed - given.keys()):
            if name not in post.values:
                raise DataError(f"{loss} needs a value for {name}. Pass it as a keyword: {name}=….")
        risk = cls(post, loss, given)
        risk._check_conditions()
        return risk

    def _check_conditions(self) -> None:
        for condition in self.loss.conditions():
            failing = np.logical_not(self.value(condition.holds))
            if failing.any():
                index = first(failing)
                found = np.broadcast_to(self.value(condition.value), failing.shape)[index]
                raise DataError((f"at index {list(index)}: " if index else "") + condition.complaint(found))

    @property
    def theta(self) -> Symbol:
        """The unknown."""
        return self.post.measure.variable

    @property
    def discrete(self) -> bool:
        """Whether any single value of the unknown carries mass."""
        return self.post.measure.lattice or bool(self.post.measure.atoms)

    @cached_property
    def cost(self) -> Expr:
        """The loss, in the unknown and ``DECISION``."""
        return self.loss.expr(self.theta, DECISION).rewrite(sign, Piecewise)

    @cached_property
    def derivative(self) -> Expr:
        """The loss's slope between its jumps."""
        return self.loss.slope(self.theta, DECISION)

    @cached_property
    def jumps(self) -> list[Jump]:
        """Where the loss jumps."""
        return [] if self.loss.convex else jumps(self.cost, self.theta, DECISION)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch, with any that the loss's own symbols add."""
        return np.broadcast_shapes(self.post.shape, *map(np.shape, self.numbers.values()))

    @cached_property
    def lenient(self) -> "Posterior":
        """The posterior, with NaN in place of any error."""
        post = copy(self.post)
        post.options = replace(post.options, on_error="nan")
        return post

    def rows(self, flat: Any) -> "ExpectedLoss":
        """Some rows of the batch, by their flat indices."""
        index = np.unravel_index(flat, self.shape)
        values = replace(replace(self.post.values, shape=self.shape).row(index), shape=flat.shape)
        numbers = {name: np.broadcast_to(value, self.shape)[index] for name, value in self.numbers.items()}
        return ExpectedLoss(self.post.given(values), self.loss, numbers)

    def value(self, expr: Any, more: Mapping[str, Any] | None = None) -> Any:
        """An expression in the known symbols and some more. Where it has no real value it is NaN."""
        known = {**self.numbers, **(more or {})}
        names = map(str, expr.free_symbols)
        with np.errstate(all="ignore"):
            return elementwise(expr)(
                {n: np.asarray(known[n] if n in known else self.post.values[n], float) for n in names}
            )

    def mean_of(self, expr: Expr, decision: Any, post: "Posterior") -> Any:
        """The mean of an expression that may hold the decision, under ``self.post`` or ``self.lenient``."""
        known = np.isfinite(decision)
        more = {**self.numbers, DECISION.name: np.where(known, decision, 1.0)}
        held = {name: more[name] for name in map(str, expr.free_symbols) if name in more}
        found = post.expect(expr, **held) if expr.has(self.theta) else self.value(expr, more)
        return np.where(known, found, np.nan) + np.zeros(self.shape)

    def _best_effort(self, expr: Expr, decision: Any) -> Any:
        """The mean, or NaN. Terms that cancel can defeat the quadrature together, and yet not one by one."""
        found = self.mean_of(expr, decision, self.lenient)
        failed = np.isnan(found) & np.isfinite(decision)
        if not (expr.is_Add and failed.any()):
            return found
        with np.errstate(invalid="ignore"):
            return np.where(
                failed, sum(self.mean_of(term, decision, self.lenient) for term in expr.args), found
            )

    def __call__(self, decision: Any) -> Any:
        """The expected loss, or NaN where it has no value."""
        return self._best_effort(self.cost, decision)

    def slope(self, decision: Any) -> Any:
        """The derivative in the decision, or NaN. The steps that point masses make are left out."""
        slope, at = self._best_effort(self.derivative, decision), {DECISION.name: decision}
        if self.post.measure.lattice or not self.post.measure.has_density:
            return slope
        for jump in self.jumps:
            place, rate = self.value(jump.place, at), self.value(jump.rate, at)
            real = np.isfinite(place) & np.isfinite(rate) & (rate != 0)
            with np.errstate(invalid="ignore"):
                slope = slope + np.where(real, rate * self.lenient.pdf(np.where(real, place, 0.0)), 0)
        return slope

    def log_mean_exp(self, tilt: Expr, decision: Any) -> Any:
        """The log of the mean of ``exp(tilt)``, even where that mean overflows. NaN where it is infinite."""
        measure, more = self.post.measure, {**self.numbers, DECISION.name: np.nan_to_num(decision)}
        values = replace(self.post.values.with_(more), shape=self.shape)

        def log_total(of: Measure, on_error: str) -> Any:
            with self.post.options.in_force(on_error=on_error):
                return type(self.post)(of, values).log_normalizer()

        tilted = log_total(measure.weighted(tilt), "nan")
        if np.isnan(tilted).any():
            # If the total is only beyond the quadrature, let that say so.
            with suppress(ImproperPosteriorError):
                log_total(measure.weighted(tilt), self.post.options.on_error)
        return tilted - log_total(measure, self.post.options.on_error)
