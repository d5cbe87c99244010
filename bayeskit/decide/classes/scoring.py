"""From the densities of the classes to their posterior probabilities and the cheapest decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.discriminants import log_softmax, softmax
from bayeskit.decide.rules.cuts import TIE
from bayeskit.decide.stakes import Stakes
from bayeskit.evaluate.values import Values
from bayeskit.symbolic.parse import by_name, parse_expression
from bayeskit.symbolic.parse_tokens import canonical_name

_CANCELS = 1e4  # two log ratios this large lose digits in their difference


@dataclass(frozen=True)
class Scoring:
    """Classes with priors and costs. Every array here has the classes on its first axis."""

    alternatives: Alternatives
    stakes: Stakes

    def fixed(self, keywords: dict[str, Any]) -> "Scoring":
        """The same with some symbols replaced exactly."""
        values = {canonical_name(name): parse_expression(value) for name, value in keywords.items()}
        own = {
            n: v for n, v in values.items() if n in self.alternatives.symbols or n not in self.stakes.symbols
        }
        stakes = self.stakes.mapped(lambda each: by_name(each, values))
        return Scoring(self.alternatives.fixed(own) if own else self.alternatives, stakes)

    def bind(self, keywords: dict[str, Any]) -> Values:
        """The checked values of a call that has data."""
        needs = (need for pair in self.alternatives.against_first for need in pair.needs)
        return self.alternatives.bind(keywords, (*needs, *self.stakes.formulas), self.stakes.symbols)

    def log_priors(self, values: Values) -> Array:
        """The logs of the priors, with an axis for each of the batch's."""
        priors = self.stakes.numbers(values)[0]
        with np.errstate(divide="ignore"):
            return np.expand_dims(np.log(priors), tuple(range(1, 2 + len(values.shape) - priors.ndim)))

    def discriminants(self, values: Values) -> Array:
        """Log prior plus log-density."""
        densities = [self.alternatives.log_evidence(k, values) for k in range(len(self.stakes.labels))]
        return self.log_priors(values) + [np.broadcast_to(each, values.shape) for each in densities]

    def probabilities(self, values: Values) -> Array:
        """The posterior. It is NaN where no class allows the data."""
        with np.errstate(invalid="ignore"):
            return softmax(self._scores(values))

    def log_probabilities(self, values: Values) -> Array:
        """The logs of the posterior."""
        with np.errstate(invalid="ignore"):
            return log_softmax(self._scores(values))

    def log_odds(self, own: int, values: Values) -> Any:
        """The log odds of one class against all the others."""
        logs = self.log_probabilities(values)
        return logs[own] - np.logaddexp.reduce(np.delete(logs, own, axis=0))

    def expected_costs(self, values: Values) -> Array:
        """The posterior mean cost of each decision."""
        return _mean_of(self.stakes.numbers(values)[1], self.probabilities(values))

    def choice(self, values: Values, tie: float = TIE) -> Any:
        """The position of the cheapest decision, the first of any that tie. It is NaN for impossible data."""
        return self._cheapest(self.probabilities(values), values, tie)

    def error(self, values: Values) -> Any:
        """The probability that the cheapest decision is wrong."""
        chances = self.probabilities(values)
        choice = self._cheapest(chances, values, TIE)
        return sum(chance * (choice != k) for k, chance in enumerate(chances))

    def _cheapest(self, chances: Array, values: Values, tie: float) -> Any:
        costs = self.stakes.numbers(values)[1]
        # A cost that no decision avoids would only hide the difference between them.
        regrets = _mean_of(costs - costs.min(axis=1, keepdims=True), chances)
        cheapest = np.argmax(regrets <= regrets.min(axis=0) * (1 + tie), axis=0)
        return np.where(np.isnan(regrets[0]), np.nan, cheapest)

    def _scores(self, values: Values) -> Array:
        """The log posterior, but for a constant."""
        log_priors = self.log_priors(values)
        scores = self._against(0, values) + log_priors
        # Densities are compared in pairs, so that what they share cancels exactly. Where the first class
        # is hopeless, a better one must be the reference.
        for k in range(1, len(scores)):
            doubtful = ~(scores.max(axis=0) < _CANCELS)
            if not doubtful.any():
                break
            again = self._against(k, values) + log_priors
            scores = np.where(doubtful & ~(again.max(axis=0) > scores.max(axis=0)), again, scores)
        return scores

    def _against(self, reference: int, values: Values) -> Array:
        ratios = np.zeros((len(self.stakes.labels), *values.shape))
        for k in range(len(ratios)):
            if k != reference:
                ratio = self.alternatives.pair(*sorted((reference, k))).log_ratio(values)
                ratios[k] = ratio if reference < k else -ratio
        return ratios


def _mean_of(costs: Array, chances: Array) -> Array:
    return np.einsum("t...,td...->d...", chances, costs)
