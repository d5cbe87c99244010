"""Where a rule cuts the line of its statistic, and the probability on either side."""

from typing import Any, NamedTuple

import numpy as np

from bayeskit.decide.evaluation import Array, part_of
from bayeskit.decide.laws.law import StatisticLaw
from bayeskit.errors import DataError

TIE = 1e-10  # how near its threshold a log ratio ties with it, after rounding
_HUGE = 1e300


class Cut(NamedTuple):
    """Decide for H1 where ``sign`` times the statistic is above a level, and with some chance at a tie.

    Each field is a number, or an array over a batch.

    Attributes
    ----------
    band
        How near the level a computed statistic must be to tie.
    """

    sign: Any
    level: Any
    band: Any = 0.0
    chance: Any = 0.0

    def part(self, shape: tuple[int, ...], place: Any) -> "Cut":
        """The cut at one place in a batch."""
        return Cut(*(part_of(each, shape, place) for each in self))

    def side(self, statistic: Any) -> Any:
        """1 where a statistic decides for H1, -1 where it decides for H0, and 0 at a tie or a NaN."""
        oriented = self.sign * statistic
        return np.subtract(
            oriented > self.level + self.band, oriented < self.level - self.band, dtype=np.int8
        )

    def probability(self, law: StatisticLaw, decided: int = 1) -> Any:
        """The probability of deciding for H1 or for H0. Either keeps its digits when it is tiny."""
        way, chance = (1, self.chance) if decided else (-1, 1 - self.chance)
        law, level = law.times(way * self.sign), way * self.level
        # The tail beyond infinity costs nothing, so it stands in for one that has no weight.
        strictly = law.above(np.where(chance < 1, level + self.band, np.inf))
        at_least = law.above(np.where(chance > 0, np.minimum(level - self.band, _HUGE), np.inf))
        return (1 - chance) * strictly + chance * np.where(level == -np.inf, 1.0, at_least)


def neyman_pearson_cut(null: StatisticLaw, sign: Any, size: Any) -> Cut:
    """The cut of exactly a given size."""
    law = null.times(sign)
    level, band = law.level(size), law.tolerance
    if not law.has_atom_at(level, size):
        return Cut(sign, level)
    strictly, at_least = (Cut(sign, level, band, chance).probability(null) for chance in (0.0, 1.0))
    chance = (size - strictly) / (at_least - strictly)
    # Rounding must leave neither a sliver of randomization nor a threshold a hair off a whole number.
    chance = np.where(np.minimum(chance, 1 - chance) < 1e-12, chance > 0.5, chance)
    whole = np.round(level)
    return Cut(
        sign,
        np.where((whole - band / 100 <= level) & (level <= whole + band / 100), whole, level),
        band,
        chance,
    )


def log_threshold(priors: Array, costs: Array) -> Any:
    """The log ratio above which deciding for the second of two alternatives costs less."""
    regrets = np.array([costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]])
    if (regrets < 0).any():
        raise DataError("a wrong decision costs less than a right one. Costs are indexed (true, decided).")
    with np.errstate(divide="ignore", invalid="ignore"):
        null, other = np.log(regrets) + np.log(priors)
        return np.where(null == other, 0.0, null - other)
