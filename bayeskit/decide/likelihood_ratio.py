"""The likelihood-ratio test between two declared hypotheses."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Symbol

from bayeskit.decide.costs import HYPOTHESES, Costs
from bayeskit.decide.evaluation import evaluate, missing, probabilities, require
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.composite import CompositePair
from bayeskit.decide.hypotheses.narrative import hypotheses_step
from bayeskit.decide.rules import solving
from bayeskit.decide.rules.cuts import log_threshold
from bayeskit.decide.rules.problem import Problem
from bayeskit.decide.rules.roc import Roc
from bayeskit.decide.rules.rule import Rule
from bayeskit.decide.rules.sequential import SequentialTest
from bayeskit.decide.stakes import Stakes
from bayeskit.errors import DataError
from bayeskit.evaluate.binding import own_axes
from bayeskit.evaluate.containers import Layout, keeps_containers
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import name_of
from bayeskit.options import current
from bayeskit.render import Worked
from bayeskit.symbolic.parse import suggestion
from bayeskit.symbolic.parse_tokens import canonical_name
from bayeskit.symbolic.solving import isolate
from bayeskit.symbolic.steps import Step

if TYPE_CHECKING:
    from bayeskit.decide.derived.likelihood_ratio import DerivedTest

_SIZE = "the size"  # carries an array of sizes through the broadcasting; no model can use this name


class LikelihoodRatioTest(Worked):
    """The test of one hypothesis against another by the ratio f1/f0 of their densities.

    Parameters
    ----------
    h0, h1 : str, mapping or Model
        Each describes the same observations. One with a prior of its own is composite, and the ratio is then
        a Bayes factor.

    Examples
    --------
    >>> test = LikelihoodRatioTest(h0="x[i] ~ Normal(0, sigma)", h1="x[i] ~ Normal(A, sigma); assume A > 0")
    >>> test.log_ratio(x=[1.5, 2.5], A=1, sigma=2)
    0.75
    >>> rule = test.neyman_pearson(1e-6, A=1, sigma=2, N=100)
    >>> rule, round(rule.power, 6)
    (decide for H1 if x_mean > 0.950684862, 0.597382)
    """

    title = "Hypotheses"

    def __init__(self, h0: Any, h1: Any) -> None:
        self._alternatives = Alternatives.of(dict(zip(HYPOTHESES, (h0, h1), strict=True)))
        self._settings = current()

    @property
    def symbols(self) -> tuple[str, ...]:
        """Every name that takes a value."""
        return self._alternatives.symbols

    @property
    def observed(self) -> tuple[str, ...]:
        """The names of the data."""
        return self._alternatives.observed

    @property
    def indexed(self) -> tuple[str, ...]:
        """The names that have a value for each observation."""
        return self._alternatives.indexed

    @keeps_containers
    def log_ratio(self, /, **values: Any) -> Any:
        """log f1 - log f0, or the log Bayes factor. It is infinite for data that one hypothesis rules out."""
        with self._settings.in_force():
            return self._alternatives.log_ratio(values)

    @keeps_containers
    def generalized_log_ratio(self, /, **values: Any) -> Any:
        """The log of the ratio of the greatest likelihoods. A prior only says which values are allowed."""
        pair = self._alternatives.pair(0, 1)
        if not isinstance(pair, CompositePair):
            return self.log_ratio(**values)
        with self._settings.in_force():
            bound = self._alternatives.bind(values, [pair.constant])
            return self._alternatives.finished(pair.generalized(bound), bound)

    def neyman_pearson(self, pfa: Any, /, **values: Any) -> Rule:
        """The most powerful rule whose size is exactly ``pfa``. It is randomised at an atom."""
        size = probabilities("size", pfa)
        with self._settings.in_force():
            bound = self._alternatives.design_values(values | {_SIZE: pfa}, [_SIZE])
            problem = Problem.of(self._alternatives.pair(0, 1), bound)
            return Rule(self._alternatives, problem, problem.neyman_pearson(size))

    def bayes(self, priors: Any = None, costs: Costs | None = None, /, **values: Any) -> Rule:
        """The rule with the least expected cost. A tie goes to H1.

        Parameters
        ----------
        priors
            The probabilities of H0 and H1. By default they are equal.
        costs
            By default either error costs 1, so that the risk is the probability of error.
        """
        stakes, pair = Stakes.of(priors, costs, HYPOTHESES), self._alternatives.pair(0, 1)
        with self._settings.in_force():
            bound = self._alternatives.design_values(values, stakes.symbols)
            require("a Bayes rule", bound, *stakes.formulas)
            numbers = stakes.numbers(bound)
            problem, cut = Problem.of(pair, bound).bayes(log_threshold(*numbers), tie=1.0)
            return Rule(self._alternatives, problem, cut, numbers)

    def roc(self, /, **values: Any) -> Roc:
        """Power against size."""
        with self._settings.in_force():
            bound = self._alternatives.design_values(values)
            if bound.shape:
                raise DataError("an ROC curve takes one value for each symbol. Call roc once for each curve.")
            return Roc(Problem.of(self._alternatives.pair(0, 1), bound), self._alternatives.parameters(bound))

    def solve(self, symbol: str, power: float, pfa: float, /, **values: Any) -> float:
        """The least number of observations, or the value of a parameter, that gives a power at a size.

        Examples
        --------
        >>> test = LikelihoodRatioTest("x[i] ~ Normal(0, 1)", "x[i] ~ Normal(A, 1); assume A > 0")
        >>> test.solve("N", 0.9, 0.01, A=0.5), round(test.solve("A", 0.9, 0.01, N=100), 6)
        (53, 0.36079)
        """
        name, values = canonical_name(str(symbol)), {canonical_name(k): v for k, v in values.items()}
        pair = self._alternatives.pair(0, 1)
        parameters = {name_of(x): x for x in pair.all_parameters if x.is_Symbol}
        if name not in parameters or name in values:
            open_ = sorted(parameters.keys() - values.keys())
            raise DataError(f"{name} is not a number that is left to solve for.{suggestion(name, open_)}")
        wanted, size = probabilities("power", power), probabilities("size", pfa)
        bound = self._alternatives.design_values(values)
        if bound.shape or wanted.ndim or size.ndim or not size < wanted:
            raise DataError("solve takes one value for each symbol, and a power above the size.")
        require("the power", bound, *(x for x in pair.all_parameters if name_of(x) != name))

        @cache
        def shortfall(value: float) -> float:
            return float(self.neyman_pearson(size, **values, **{name: value}).power - wanted)

        if parameters[name].is_integer:
            return solving.least_count(name, shortfall)
        return solving.level(name, shortfall, self._indifferent(parameters[name], bound))

    def sequential(self, alpha: float, beta: float, /, **values: Any) -> SequentialTest:
        """Wald's test, designed for a false-alarm probability ``alpha`` and a miss probability ``beta``."""
        rates = float(probabilities("alpha", alpha)), float(probabilities("beta", beta))
        with self._settings.in_force():
            return SequentialTest.of(self._alternatives, *rates, values)

    def derive(self, /, **fixed: Any) -> "DerivedTest":
        """The test as formulas. Keywords fix parameters exactly."""
        from bayeskit.decide.derived.likelihood_ratio import DerivedTest

        with self._settings.in_force():
            return DerivedTest(self._alternatives.fixed(fixed) if fixed else self._alternatives)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The statement of the hypotheses."""
        return (hypotheses_step(self._alternatives.declarations),)

    def __repr__(self) -> str:
        h0, h1 = self._alternatives.written
        return f"LikelihoodRatioTest(h0={h0!r}, h1={h1!r})"

    @property
    def _layout(self) -> Layout:
        return Layout(own_axes(*self._alternatives.joints))

    def _indifferent(self, symbol: Symbol, values: Values) -> float:
        """The value of a parameter at which the hypotheses coincide, or else zero."""
        null, other = (each.observed[0].law for each in self._alternatives.declarations)
        for a, b in zip(null.values, other.values, strict=True) if type(null) is type(other) else ():
            if getattr(a, "is_scalar", False) and not a.is_Matrix and (a - b).has(symbol):
                found = isolate(b, symbol, a) if not a.has(symbol) else isolate(b - a, symbol, a - a)
                if found is not None and found.is_real is not False and not missing(values, found):
                    return float(np.nan_to_num(evaluate(found, values), posinf=0, neginf=0))
        return 0.0
