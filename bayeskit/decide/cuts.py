"""Where a rule cuts the line of its statistic, and the probability on either side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sympy import S

from bayeskit.decide.laws import StatisticLaw
from bayeskit.decide.observations import Numbers, require
from bayeskit.decide.pairs import VALUE, Pair
from bayeskit.errors import DataError

TIE = 1e-10  # how near its threshold a log ratio ties with it, after rounding
_HUGE = 1e300


class Cut(NamedTuple):
    """Decide for H1 where ``sign`` times the statistic is above a level, and with some chance at a tie.

    Attributes
    ----------
    band
        How near the level a computed statistic must be to tie.
    """

    sign: Any
    level: Any
    band: Any = 0.0
    chance: Any = 0.0

    def reject_probability(self, statistic: Any) -> Any:
        """The probability of deciding for H1 at a value of the statistic."""
        with np.errstate(invalid="ignore"):
            oriented = self.sign * statistic
            ties = (oriented == self.level) | (np.abs(oriented - self.level) <= self.band)
            return np.where(ties, self.chance, np.where(np.isnan(oriented), np.nan, oriented > self.level))

    def rejection(self, law: StatisticLaw) -> float:
        """The probability of deciding for H1, when the statistic has a given law."""
        return self._beyond(law if self.sign > 0 else law.mirror, self.level, self.chance)

    def acceptance(self, law: StatisticLaw) -> float:
        """The probability of deciding for H0. It keeps its digits when it is tiny."""
        return self._beyond(law.mirror if self.sign > 0 else law, -self.level, 1 - self.chance)

    def _beyond(self, law: StatisticLaw, level: float, chance: float) -> float:
        strictly = law.above(level + self.band) if chance < 1 else 0.0
        if not chance:
            return strictly
        at_least = 1.0 if level == -np.inf else law.above(min(level - self.band, _HUGE))
        return (1 - chance) * strictly + chance * at_least


def neyman_pearson_cut(null: StatisticLaw, sign: int, size: float) -> Cut:
    """The cut of exactly a given size."""
    law = null if sign > 0 else null.mirror
    level, band = law.level(size), law.tolerance
    if not band:
        return Cut(sign, level)
    if np.isinf(level):
        # The size is spent before every value that H0 alone allows is reached.
        strictly, at_least = law.above(level), 1.0
    else:
        strictly, at_least = law.above(level + band), law.above(level - band)
        tied = at_least - strictly
        # A density steep enough that doubles cannot place the level is treated as an atom too.
        if tied < 0.1 * size and not (tied > 1e-8 * size and _narrow_share(law, level, band) > tied / 2):
            return Cut(sign, level)
    chance = (size - strictly) / (at_least - strictly)
    level = np.round(level) if np.isclose(level, np.round(level), 0, band / 100) else level
    return Cut(sign, level, band, 0.0 if chance < 1e-12 else 1.0 if chance > 1 - 1e-12 else chance)


def _narrow_share(law: StatisticLaw, level: float, band: float) -> float:
    return law.above(level - band / 100) - law.above(level + band / 100)


def log_threshold(priors: Any, costs: Any) -> float:
    """The log ratio above which deciding for the second of two alternatives costs less."""
    regrets = np.array([costs[0][1] - costs[0][0], costs[1][0] - costs[1][1]], dtype=float)
    if (regrets < 0).any():
        raise DataError("a wrong decision costs less than a right one. Costs are indexed (true, decided).")
    with np.errstate(divide="ignore", invalid="ignore"):
        stakes = np.log(regrets) + np.log(priors)
        return float(np.nan_to_num(stakes[0] - stakes[1], nan=0, posinf=np.inf, neginf=-np.inf))


def bayes_cuts(
    pair: Pair, rows: Sequence[Numbers], stakes: Sequence[tuple[Any, Any]], tie: float
) -> tuple[Pair, list[tuple[Cut, float]]]:
    """For each problem, the cut with the least expected cost and its threshold on the log ratio.

    The pair that comes back is the one whose statistic the cuts are on.
    """
    thresholds = [log_threshold(*each) for each in stakes]
    for row in rows if pair.link.ratio != VALUE else ():
        require("a Bayes rule", row, pair.link.ratio.xreplace({VALUE: S.One}), pair.link.slope)
    levels = [pair.statistic_at(threshold, row) for threshold, row in zip(thresholds, rows, strict=True)]
    if np.isnan(levels).any():
        pair, levels = pair.plain, thresholds
    cuts = []
    for level, row in zip(levels, rows, strict=True):
        sign, lumpy = pair.direction(row), not pair.smooth and np.isfinite(level)
        band = min(TIE * (1 + abs(level)), 1e-4 + 1e-14 * abs(level))
        cuts.append(Cut(sign, sign * level, band if lumpy else 0.0, tie))
    return pair, list(zip(cuts, thresholds, strict=True))
