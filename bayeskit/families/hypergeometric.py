"""The hypergeometric family."""

from sympy import Expr, Max, Min, ceiling, log

from bayeskit.families.law import Array, Discrete, Generator, Numbers, Size, as_integers
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Condition, Count
from bayeskit.symbolic.functions import binomial


class Hypergeometric(Discrete):
    """The marked items among those drawn, without replacement, from a population.

    Examples
    --------
    >>> Hypergeometric(population=50, marked=10, draws=5).mean()
    1
    """

    population: Count = keyword(population=same)
    marked: Count = keyword(marked=same)
    draws: Count = keyword(draws=same)

    @property
    def support(self) -> tuple[Expr, Expr]:
        return Max(0, self.draws + self.marked - self.population), Min(self.draws, self.marked)

    def constraints(self) -> tuple[Condition, ...]:
        limit = f"at most the population, {self.population}"
        return (
            self.require(self.population >= 2, "population", "2 or more"),
            self.require(self.marked <= self.population, "marked", limit),
            self.require(self.draws <= self.population, "draws", limit),
        )

    def log_pdf(self, x: Expr) -> Expr:
        total, marked, draws = self.values
        return (
            log(binomial(marked, x)) + log(binomial(total - marked, draws - x)) - log(binomial(total, draws))
        )

    def mean(self) -> Expr:
        return self.draws * self.marked / self.population

    def var(self) -> Expr:
        total, marked, draws = self.values
        return self.mean() * (total - marked) * (total - draws) / (total * (total - 1))

    def mode(self) -> Expr:
        return ceiling((self.draws + 1) * (self.marked + 1) / (self.population + 2)) - 1

    def draw(self, rng: Generator, size: Size, numbers: Numbers) -> Array:
        total, marked, draws = (as_integers(numbers(value)) for value in self.values)
        return rng.hypergeometric(marked, total - marked, draws, size)
