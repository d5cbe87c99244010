"""Wald's sequential probability ratio test."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sympy import And, Basic, Float, Symbol

from bayeskit.decide.evaluation import evaluate, missing, require
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.narrative import POWER, SIZE, H, hypotheses_step, values_steps
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.rules.cuts import TIE
from bayeskit.decide.rules.walk import Passage, passage
from bayeskit.errors import ConvergenceError, DataError, ModelError
from bayeskit.evaluate.arithmetic import elementwise
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import leaves, name_of, unindexed
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic.steps import Step, chain, expectation, label, step

_BLOCK = 2048


class Outcome(NamedTuple):
    """How a sequential test ended. The decision is True for H1, and None if the stream ran out first."""

    decision: bool | None
    length: int
    log_ratio: float


class Lines(NamedTuple):
    """After n observations, stop when the statistic's running total reaches ``slope * n`` plus either."""

    slope: float
    accept: float
    reject: float


@dataclass(frozen=True, eq=False, repr=False)
class SequentialTest(Worked):
    """Take observations until the log ratio falls to ``lower`` (H0) or rises to ``upper`` (H1).

    The error rates and mean lengths are the true ones, overshoot included, and not Wald's approximations.

    Examples
    --------
    >>> from bayeskit.decide import LikelihoodRatioTest
    >>> test = LikelihoodRatioTest("x[i] ~ Bernoulli(0.01)", "x[i] ~ Bernoulli(0.1)").sequential(0.05, 0.1)
    >>> test.run([0] * 100)[:2], round(test.size, 4), round(test.mean_length[0], 2)
    ((False, 24), 0.022, 30.21)
    """

    lower: float
    upper: float
    _alternatives: Alternatives
    _values: Values
    _settings: Options = field(default_factory=current)

    @classmethod
    def of(
        cls, alternatives: Alternatives, alpha: float, beta: float, keywords: dict[str, Any]
    ) -> "SequentialTest":
        """The test with Wald's boundaries."""
        declarations = alternatives.declarations
        (variable, *more) = declarations[0].observed
        if more or any(each.unknowns for each in declarations) or set(alternatives.indexed) - {variable.name}:
            raise ModelError(
                "a sequential test needs one observed variable, with no priors and no covariates."
            )
        if alpha + beta >= 1:
            raise DataError(f"alpha + beta is {alpha + beta:g}, but it must be below 1.")
        count = {variable.range.size.name: 1} if variable.range and variable.range.size.is_Symbol else {}
        if count.keys() & keywords.keys() or (variable.range and not count):
            raise DataError(
                "a sequential test chooses the number of observations itself, so leave that open."
            )
        pair = alternatives.pair(0, 1)
        values = alternatives.bind(keywords | count)
        require("a sequential test", values, *pair.all_parameters)
        if values.shape:
            raise DataError("a sequential test takes one value for each symbol, and not an array.")
        return cls(
            float(np.log(beta) - np.log1p(-alpha)),
            float(np.log1p(-beta) - np.log(alpha)),
            alternatives,
            values,
        )

    def run(self, stream: Iterable[Any], /) -> Outcome:
        """Take observations in turn. Of an iterator, none is read after the one that decides."""
        total, length = 0.0, 0
        lower, upper = self.lower * (1 - TIE), self.upper * (1 - TIE)
        with self._settings.in_force(on_error="raise"):
            try:
                for length, log_ratio in enumerate(self._log_ratios(stream), 1):
                    total += log_ratio
                    if not lower < total < upper:
                        return Outcome(total > 0, length, total)
            except DataError as error:
                raise DataError(f"at index {length} of the stream, {error}") from None
        return Outcome(None, length, total)

    @property
    def size(self) -> float:
        """P(decide for H1 | H0)."""
        return self._passages[0].up

    @property
    def miss(self) -> float:
        """P(decide for H0 | H1)."""
        return self._passages[1].up

    @property
    def power(self) -> float:
        """P(decide for H1 | H1)."""
        return 1 - self.miss

    @property
    def mean_length(self) -> tuple[float, float]:
        """The mean number of observations under H0 and under H1."""
        return self._passages[0].length, self._passages[1].length

    @property
    def lines(self) -> Lines:
        """The boundaries as parallel lines on a chart of the statistic's running total."""
        pair = self._alternatives.pair(0, 1)
        levels = pair.statistic_at(np.array([0.0, self.lower, self.upper]), self._values)
        slope, accept, reject = (0.0, self.lower, self.upper) if levels is None else levels.tolist()
        return Lines(slope, accept - slope, reject - slope)

    title = "Sequential test"

    @property
    def steps(self) -> tuple[Step, ...]:
        """The hypotheses, the boundaries and, where they can be found, the true rates and lengths."""
        total, (variable,) = Symbol("ell_n"), self._alternatives.declarations[0].observed
        count = str(variable.range.size) if variable.range else None
        parameters = {k: v for k, v in self._alternatives.parameters(self._values).items() if k != count}
        sentence = "The log ratio {total} decides for {null} below and for {other} above. Go on while"
        boundaries = chain(Float(self.lower), "<", total, "<", Float(self.upper))
        found = [
            hypotheses_step(self._alternatives.declarations),
            *values_steps(parameters),
            step("rule", sentence, boundaries, total=total, null=H[0], other=H[1]),
        ]
        with suppress(ConvergenceError, DataError, ModelError):
            names = SIZE, POWER, *(expectation(label("length"), each) for each in H)
            numbers = self.size, self.power, *self.mean_length
            lines = (chain(name, "approx", Float(x)) for name, x in zip(names, numbers, strict=True))
            found.append(step("power", "It achieves", *lines))
        return tuple(found)

    def __repr__(self) -> str:
        return f"go on while {self.lower:.6g} < log ratio < {self.upper:.6g}"

    def _log_ratios(self, stream: Iterable[Any]) -> Iterator[float]:
        """Each observation's log ratio. Data that are already in memory are taken a block at a time."""
        items = iter(stream)
        in_memory = isinstance(stream, list | tuple) or hasattr(stream, "__array__")
        while in_memory and (block := list(islice(items, _BLOCK))):
            try:
                yield from self._of_block(block, (len(block),)).tolist()
            except DataError:
                # A bad observation is an error only if the test gets as far as it.
                yield from (self._of_block(item, ()) for item in block)
        yield from map(self._of_item, items)

    def _of_item(self, item: Any) -> float:
        """An ordinary number is checked directly, as binding a whole call costs ten times more."""
        if self._formulas and isinstance(item, Real) and math.isfinite(item):
            name, allowed, term = self._formulas
            values = self._values.known | {name: float(item)}
            if elementwise(allowed)(values) and math.isfinite(
                found := evaluate(term, values, logarithm=True)
            ):
                return found
        return self._of_block(item, ())

    @cached_property
    def _formulas(self) -> tuple[str, Basic, Basic] | None:
        """A scalar observation's name, the condition that both hypotheses allow it, and its log ratio."""
        pair, (name,) = self._alternatives.pair(0, 1), self._alternatives.observed
        if not isinstance(pair, SimplePair) or pair.variables[0][0].symbol.is_Matrix:
            return None
        relations = (condition.relation for joint in pair.joints for condition in joint.conditions)
        allowed = And(*(each for each in relations if name in map(name_of, leaves(each))))
        if set(missing(self._values.known, allowed, *pair.terms)) - {name}:
            return None
        return name, allowed, unindexed(pair.terms[0])

    def _of_block(self, items: Any, shape: tuple[int, ...]) -> Any:
        alternatives = self._alternatives
        (variable,), pair = alternatives.declarations[0].observed, alternatives.pair(0, 1)
        data = as_numbers(variable.name, items)
        sample = np.expand_dims(data, len(shape)) if variable.range else data
        values = alternatives.bind(alternatives.parameters(self._values) | {variable.name: sample})
        if values.shape != shape:
            raise DataError(f"{items!r:.40} is not one observation of {variable.name}.")
        return alternatives.finished(pair.log_ratio(values), values)

    @cached_property
    def _passages(self) -> tuple[Passage, Passage]:
        pair = self._alternatives.pair(0, 1).plain
        with self._settings.in_force():
            null, other = (pair.tabulated(which, self._values).terms for which in (0, 1))
            if len(null) > 1 or null[0][1] > 1:
                raise ModelError(
                    "the true error rates need a scalar observation, or vectors with one covariance."
                )
            # Under H1 the walk is mirrored, so that leaving at the top is again the error.
            plain, mirrored = null[0][0], other[0][0].negated()
            return passage(plain, self.lower, self.upper), passage(mirrored, -self.upper, -self.lower)
