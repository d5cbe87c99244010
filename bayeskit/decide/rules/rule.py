"""A decision rule: a threshold on a statistic, with its error probabilities."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr

from bayeskit.decide.evaluation import Array, in_parts, require
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.narrative import rule_steps
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.decide.rules.cuts import Cut, log_threshold
from bayeskit.decide.rules.problem import Problem
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.binding import own_axes
from bayeskit.evaluate.containers import Layout, across, any_lazy, keeps_containers
from bayeskit.evaluate.values import Values, as_number
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic.parse_tokens import canonical_name
from bayeskit.symbolic.printing import text
from bayeskit.symbolic.steps import Step

_NUMBERS = ("direction", "threshold", "log_threshold", "randomization", "size", "power", "miss", "risk")
_BAD = 2  # beside the sides of a cut, the mark of a row that has no statistic


@dataclass(frozen=True, eq=False, repr=False)
class Rule(Worked):
    """Decide for H1 when a statistic is beyond a threshold. The tests' methods make one.

    If the values were arrays, there is one rule for each, and each number below is an array. Error
    probabilities are worked out when they are first asked for.

    Examples
    --------
    >>> from bayeskit.decide import LikelihoodRatioTest
    >>> test = LikelihoodRatioTest("x[i] ~ Bernoulli(0.2)", "x[i] ~ Bernoulli(0.5)")
    >>> rule = test.neyman_pearson(0.1, N=10)
    >>> rule
    decide for H1 if x_sum > 4, and with probability 0.763013 at a tie
    >>> round(rule.size, 9), round(rule.power, 4), rule.reject_probability(x_sum=5)
    (0.1, 0.7795, 1.0)
    """

    _alternatives: Alternatives
    _problem: Problem
    _cut: Cut
    _stakes: tuple[Array, Array] | None = None  # the priors and costs of a Bayes rule
    _settings: Options = field(default_factory=current)

    @property
    def statistic(self) -> Expr:
        """The statistic, as a SymPy expression. It is the log ratio itself where nothing simpler is known."""
        return self._pair.link.statistic

    @property
    def direction(self) -> Any:
        """``">"`` if large values of the statistic decide for H1, and ``"<"`` if small ones do."""
        return self._for_each(np.where(self._cut.sign > 0, ">", "<"))

    @property
    def threshold(self) -> Any:
        """The threshold on the statistic."""
        return self._for_each(self._cut.sign * self._cut.level + 0.0)

    @cached_property
    def log_threshold(self) -> Any:
        """The same threshold on the log ratio."""
        if self._stakes is not None:
            return self._for_each(log_threshold(*self._stakes))
        require("the threshold on the log ratio", self._values, *self._pair.all_parameters)
        ratio = self._worked_out(self._pair.ratio_at, self._cut.sign * self._cut.level, self._values)
        if np.any(np.isnan(ratio)):
            raise DataError(
                "the log ratio has no value at this threshold, as a parameter is at an end of its range."
            )
        return ratio

    @property
    def randomization(self) -> Any:
        """The probability of deciding for H1 at a tie. It is one in a Bayes rule."""
        return self._for_each(self._cut.chance)

    @cached_property
    def size(self) -> Any:
        """P(decide for H1 | H0): the probability of a false alarm."""
        return self._worked_out(self._problem.chance, self._cut, 0, 1)

    @cached_property
    def power(self) -> Any:
        """P(decide for H1 | H1): the probability of detection."""
        return self._worked_out(self._problem.chance, self._cut, 1, 1)

    @cached_property
    def miss(self) -> Any:
        """P(decide for H0 | H1). Unlike ``1 - power``, it keeps its digits when it is tiny."""
        return self._worked_out(self._problem.chance, self._cut, 1, 0)

    @cached_property
    def risk(self) -> Any:
        """The expected cost of a Bayes rule. Any other rule has no priors, and so has None."""
        return self._stakes and self._worked_out(self._problem.mean_cost, self._cut, *self._stakes)

    def table(self) -> Any:
        """P(decision | hypothesis), with rows for the true H0 and H1, and columns for deciding H0 and H1."""
        with self._settings.in_force():
            return self._problem.table(self._cut)

    def summary(self) -> dict[str, Any]:
        """The rule's description and numbers by name, without those that the values do not determine."""
        found = {"statistic": text(self.statistic)}
        for name in _NUMBERS:
            with suppress(DataError, ModelError):
                found[name] = getattr(self, name)
        return {name: value for name, value in found.items() if value is not None}

    @keeps_containers
    def statistic_of(self, /, **data: Any) -> Any:
        """The statistic of some data."""
        with self._settings.in_force():
            values = self._bind(data)
            return self._alternatives.finished(self._pair.statistic(values), values)

    @keeps_containers
    def reject_probability(self, /, **data: Any) -> Any:
        """The probability of deciding for H1 on some data: 0, 1 or, at a tie, the randomization."""
        sides = self._sides(data)
        chances = np.array(sides > 0, float)
        np.copyto(chances, self._cut.chance, where=sides == 0)
        np.copyto(chances, np.nan, where=sides == _BAD)
        return as_number(chances)

    def decide(self, rng: Any = None, /, **data: Any) -> Any:
        """True for H1. A randomised rule needs a NumPy generator or a seed."""
        if self._is_randomised and any_lazy(data.values()):
            raise DataError(
                "this rule is randomised, and every block of a Dask array would get the same draws. "
                "Compare reject_probability with draws from dask.array.random."
            )
        if self._is_randomised and rng is None:
            raise DataError(
                "this rule is randomised, so write decide(rng, ...) with a generator or a seed, "
                "or ask for reject_probability."
            )
        return self._decide(rng, **data)

    @keeps_containers
    def _decide(self, rng: Any, /, **data: Any) -> Any:
        sides = self._sides(data)
        if sides.max(initial=0) == _BAD:
            raise DataError(
                "some rows of the data are bad, and a decision cannot be NaN. Use reject_probability."
            )
        rejected, ties = np.asarray(sides > 0), sides == 0
        if ties.any():
            chances = np.broadcast_to(self._cut.chance, sides.shape)[ties]
            rejected[ties] = np.random.default_rng(rng).random(len(chances)) < chances
        return rejected if rejected.ndim else bool(rejected)

    title = "Decision rule"

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the hypotheses to the rule and its error probabilities."""
        if self._values.shape:
            raise ModelError("only a single rule can be written out, but this is an array of them.")
        return tuple(rule_steps(self._pair, self._alternatives.parameters(self._values), self.summary()))

    def _repr_markdown_(self) -> str | None:
        return None if self._values.shape else super()._repr_markdown_()

    def __repr__(self) -> str:
        if self._values.shape:
            return f"an array of shape {self._values.shape} of rules on {text(self.statistic)}"
        chance = self.randomization
        tie = f", and with probability {chance:.6g} at a tie" if 0 < chance < 1 else ""
        relation = self.direction + "=" * (chance == 1)
        return f"decide for H1 if {text(self.statistic)} {relation} {self.threshold:.9g}{tie}"

    @property
    def _layout(self) -> Layout:
        return Layout(own_axes(*self._alternatives.joints), self._values.shape, given=self._values.given)

    @property
    def _pair(self) -> Pair:
        return self._problem.pair

    @property
    def _values(self) -> Values:
        return self._problem.values

    @cached_property
    def _is_randomised(self) -> bool:
        return bool(np.any((self._cut.chance > 0) & (self._cut.chance < 1)))

    def _worked_out(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        with self._settings.in_force():
            return self._for_each(compute(*arguments))

    def _for_each(self, result: Any) -> Any:
        """A result in the shape of the array of rules, and with the index of any pandas values."""
        if not self._values.shape:
            return np.asarray(result).item()
        return across(lambda _: np.array(np.broadcast_to(result, self._values.shape)), [], self._layout)

    def _bind(self, data: Mapping[str, Any]) -> Values:
        parameters = self._alternatives.parameters(self._values)
        data = {canonical_name(name): value for name, value in data.items()}
        for name in parameters.keys() & data.keys():
            if not np.array_equal(parameters[name], data[name]):
                raise DataError(
                    f"this rule was made for another value of {name}. Make a new rule for this one."
                )
        return self._alternatives.bind(parameters | data, self._pair.statistic_needs)

    def _sides(self, data: Mapping[str, Any]) -> Array:
        """On which side of the cut each row of some data falls."""

        def work(at: Any, part: Values) -> None:
            statistic = part.mask(self._pair.statistic(part))
            sides[at] = self._cut.part(sides.shape, at).side(statistic)
            np.copyto(sides[at], _BAD, where=np.isnan(statistic))

        with self._settings.in_force():
            values = self._bind(data)
            try:
                sides = np.empty(np.broadcast_shapes(values.shape, self._values.shape), np.int8)
            except ValueError:
                raise DataError(
                    f"the batch has the shape {values.shape}, but the rules have {self._values.shape}."
                ) from None
            in_parts(work, replace(values, shape=sides.shape))
        if self._settings.on_error == "raise" and sides.max(initial=0) == _BAD:
            self.statistic_of(**data)  # names the first row that neither hypothesis allows
        return sides
