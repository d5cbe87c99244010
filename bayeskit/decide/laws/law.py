"""What a rule needs to know of the law of its statistic."""

from abc import ABC, abstractmethod
from typing import Any, Self


class StatisticLaw(ABC):
    """Tail probabilities, each to a relative error of about 1e-7 however small it is.

    A tabulated law is that of one problem, and takes numbers. A family's serves a batch, and broadcasts.
    """

    @abstractmethod
    def above(self, t: Any) -> Any:
        """P(T > t)."""

    @abstractmethod
    def level(self, probability: Any) -> Any:
        """The least t for which P(T > t) is at most a given probability."""

    @abstractmethod
    def times(self, sign: Any) -> Self:
        """The law of T times 1 or -1."""

    @abstractmethod
    def has_atom_at(self, level: Any, probability: Any) -> bool:
        """Whether a rule must randomise at the level that was found for a probability."""

    @property
    @abstractmethod
    def tolerance(self) -> float:
        """How far from a threshold a computed statistic may lie and still tie with it."""
