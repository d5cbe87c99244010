"""From the densities of the classes to their posterior probabilities and the cheapest decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeskit.decide.alternatives import Alternatives
from bayeskit.decide.atoms import Array
from bayeskit.decide.costs import Stakes
from bayeskit.decide.cuts import TIE
from bayeskit.decide.gaussians import log_softmax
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
        needs = (
            need for k in range(1, len(self.stakes.labels)) for need in self.alternatives.pair(0, k).needs
        )
        return self.alternatives.bind(keywords, (*needs, *self.stakes.formulas), self.stakes.symbols)

    def log_priors(self, values: Values) -> Array:
        """The logs of the priors, in the shape of the batch."""
        with np.errstate(divide="ignore"):
            return np.array(
                [np.broadcast_to(np.log(p), values.shape) for p in self.stakes.numbers(values)[0]]
            )

    def log_probabilities(self, values: Values) -> Array:
        """The log posterior. It is NaN where no class allows the data."""
        log_priors = self.log_priors(values)
        with np.errstate(invalid="ignore"):
            scores = self._against(0, values) + log_priors
            # Densities are compared in pairs, so that what they share cancels exactly. Where the first class
            # is hopeless, a better one must be the reference.
            for k in range(1, len(scores)):
                doubtful = ~(scores.max(axis=0) < _CANCELS)
                if not doubtful.any():
                    break
                again = self._against(k, values) + log_priors
                scores = np.where(doubtful & ~(again.max(axis=0) > scores.max(axis=0)), again, scores)
            return log_softmax(scores)

    def choice(self, values: Values, tie: float = TIE) -> Any:
        """The position of the cheapest decision, the first of any that tie. It is NaN for impossible data."""
        regrets = self.regrets(values)
        cheapest = np.argmax(regrets <= regrets.min(axis=0) * (1 + tie), axis=0)
        return np.where(np.isnan(regrets[0]), np.nan, cheapest)

    def regrets(self, values: Values) -> Array:
        """The expected cost of each decision, above that of knowing the class."""
        costs = self.stakes.numbers(values)[1]
        return self.expected(costs - costs.min(axis=1, keepdims=True), values)

    def expected(self, costs: Array, values: Values) -> Array:
        """The posterior mean of each column of a table."""
        return np.einsum("t...,td...->d...", np.exp(self.log_probabilities(values)), costs)

    def _against(self, reference: int, values: Values) -> Array:
        ratios = np.zeros((len(self.stakes.labels), *values.shape))
        for k in range(len(ratios)):
            if k != reference:
                ratio = self.alternatives.pair(*sorted((reference, k))).log_ratio(values)
                ratios[k] = ratio if reference < k else -ratio
        return ratios
