"""A decision rule: a threshold on a statistic, with its error probabilities."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr

from bayeskit.decide.alternatives import Alternatives
from bayeskit.decide.cuts import Cut
from bayeskit.decide.laws import StatisticLaw
from bayeskit.decide.observations import require
from bayeskit.decide.pairs import Pair
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.binding import own_axes
from bayeskit.evaluate.containers import Layout, any_lazy, keeps_containers
from bayeskit.evaluate.values import Values, as_number
from bayeskit.options import Options, current, options
from bayeskit.render import Worked
from bayeskit.symbolic.parse_tokens import canonical_name
from bayeskit.symbolic.printing import text
from bayeskit.symbolic.steps import Step


@dataclass(frozen=True, eq=False)
class Problem:
    """Two hypotheses at one set of values, with the laws of their statistic kept once they are found."""

    pair: Pair
    values: Values
    _laws: dict[int, StatisticLaw] = field(default_factory=dict)

    def law(self, which: int) -> StatisticLaw:
        """The law of the statistic under H0 or H1."""
        if which not in self._laws:
            require(("the size", "the power")[which], self.values, *self.pair.law_needs(which))
            self._laws[which] = self.pair.law(which, self.values)
        return self._laws[which]


@dataclass(frozen=True, eq=False)
class Design:
    """The rule for one problem, with the threshold on the log ratio and the stakes if it is a Bayes rule."""

    problem: Problem
    cut: Cut
    log_threshold: float | None = None
    stakes: Any = None  # prior times cost, by true hypothesis and decision

    def chance(self, true: int, decided: int) -> float:
        """The probability of a decision."""
        return (self.cut.rejection if decided else self.cut.acceptance)(self.problem.law(true))

    def table(self) -> Any:
        """The probability of each decision, with a row for each true hypothesis."""
        return np.array([[self.chance(true, decided) for decided in (0, 1)] for true in (0, 1)])

    def ratio(self) -> float:
        """The threshold on the log ratio."""
        if self.log_threshold is not None:
            return self.log_threshold
        pair, values = self.problem.pair, self.problem.values
        require("the threshold on the log ratio", values, *pair.all_parameters)
        return pair.ratio_at(self.cut.sign * self.cut.level, values)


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
    _designs: tuple[Design, ...]
    _values: Values
    _settings: Options = field(default_factory=current)

    @property
    def statistic(self) -> Expr:
        """The statistic, as a SymPy expression. It is the log ratio itself where nothing simpler is known."""
        return self._pair.link.statistic

    @property
    def direction(self) -> Any:
        """``">"`` if large values of the statistic decide for H1, and ``"<"`` if small ones do."""
        directions = np.where(self._cut.sign > 0, ">", "<")
        return directions if directions.ndim else str(directions)

    @property
    def threshold(self) -> Any:
        """The threshold on the statistic."""
        return self._cut.sign * self._cut.level + 0.0

    @cached_property
    def log_threshold(self) -> Any:
        """The same threshold on the log ratio."""
        return self._each(Design.ratio)

    @property
    def randomization(self) -> Any:
        """The probability of deciding for H1 at a tie. It is one in a Bayes rule."""
        return self._cut.chance

    @cached_property
    def size(self) -> Any:
        """P(decide for H1 | H0): the probability of a false alarm."""
        return self._each(lambda design: design.chance(0, 1))

    @cached_property
    def power(self) -> Any:
        """P(decide for H1 | H1): the probability of detection."""
        return self._each(lambda design: design.chance(1, 1))

    @cached_property
    def miss(self) -> Any:
        """P(decide for H0 | H1). Unlike ``1 - power``, it keeps its digits when it is tiny."""
        return self._each(lambda design: design.chance(1, 0))

    @cached_property
    def risk(self) -> Any:
        """The expected cost of a Bayes rule. Any other rule has no priors, and so has None."""
        if self._designs[0].stakes is None:
            return None
        return self._each(
            lambda d: sum(d.stakes[at] * d.chance(*at) for at in zip(*d.stakes.nonzero(), strict=True))
        )

    def table(self) -> Any:
        """P(decision | hypothesis), with rows for the true H0 and H1, and columns for deciding H0 and H1."""
        return self._each(Design.table)

    def summary(self) -> dict[str, Any]:
        """The rule's description and numbers by name, without those that the values do not determine."""
        found = {"statistic": text(self.statistic)}
        for name in (
            "direction",
            "threshold",
            "log_threshold",
            "randomization",
            "size",
            "power",
            "miss",
            "risk",
        ):
            with suppress(DataError, ModelError):
                found[name] = getattr(self, name)
        return {name: value for name, value in found.items() if value is not None}

    @keeps_containers
    def statistic_of(self, /, **data: Any) -> Any:
        """The statistic of some data."""
        pair = self._pair
        with options(**vars(self._settings)):
            values = self._alternatives.bind(self._with(data), pair.statistic_needs)
            return self._alternatives.finished(pair.statistic(values), values)

    @keeps_containers
    def reject_probability(self, /, **data: Any) -> Any:
        """The probability of deciding for H1 on some data: 0, 1 or, at a tie, the randomization."""
        return as_number(self._cut.reject_probability(self.statistic_of(**data)))

    def decide(self, rng: Any = None, /, **data: Any) -> Any:
        """True for H1. A randomised rule needs a NumPy generator or a seed."""
        is_randomised = np.any((self._cut.chance > 0) & (self._cut.chance < 1))
        if is_randomised and any_lazy(data.values()):
            raise DataError(
                "this rule is randomised, and every block of a Dask array would get the same draws. "
                "Compare reject_probability with draws from dask.array.random."
            )
        if is_randomised and rng is None:
            raise DataError(
                "this rule is randomised, so write decide(rng, ...) with a generator or a seed, "
                "or ask for reject_probability."
            )
        return self._decide(rng, **data)

    @keeps_containers
    def _decide(self, rng: Any, /, **data: Any) -> Any:
        chance = self.reject_probability(**data)
        if np.isnan(chance).any():
            raise DataError(
                "some rows of the data are bad, and a decision cannot be NaN. Use reject_probability."
            )
        rejected = (0 if rng is None else np.random.default_rng(rng).random(np.shape(chance))) < chance
        return rejected if np.ndim(rejected) else bool(rejected)

    title = "Decision rule"

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the hypotheses to the rule and its error probabilities."""
        from bayeskit.decide.ratio_steps import rule_steps

        if self._values.shape:
            raise ModelError("only a single rule can be written out, but this is an array of them.")
        return rule_steps(self._pair, self._alternatives.parameters(self._values), self.summary())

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
        return self._designs[0].problem.pair

    @cached_property
    def _cut(self) -> Cut:
        fields = np.moveaxis(self._each(lambda design: design.cut), -1, 0)
        return Cut(*map(as_number, fields))

    def _each(self, number: Callable[[Design], Any]) -> Any:
        with options(**vars(self._settings)):
            numbers = np.array([number(design) for design in self._designs], dtype=float)
        return as_number(numbers.reshape(self._values.shape + numbers.shape[1:]))

    def _with(self, data: Mapping[str, Any]) -> dict[str, Any]:
        parameters = self._alternatives.parameters(self._values)
        data = {canonical_name(name): value for name, value in data.items()}
        for name in parameters.keys() & data.keys():
            if not np.array_equal(parameters[name], data[name]):
                raise DataError(
                    f"this rule was made for another value of {name}. Make a new rule for this one."
                )
        return parameters | data
