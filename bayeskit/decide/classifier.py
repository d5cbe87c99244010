"""The Bayes classifier of declared classes."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeskit.decide.classes.confusion import confusion, mean_cost
from bayeskit.decide.classes.regions import Line, Region
from bayeskit.decide.classes.scoring import Scoring
from bayeskit.decide.costs import Costs, position
from bayeskit.decide.evaluation import Array, in_parts, require
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.narrative import classes_steps
from bayeskit.decide.hypotheses.vectors import moments
from bayeskit.decide.stakes import Stakes
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.arguments import check_draws
from bayeskit.evaluate.binding import own_axes
from bayeskit.evaluate.containers import Layout, keeps_containers
from bayeskit.evaluate.simulate import simulate
from bayeskit.evaluate.values import Values
from bayeskit.notation.declaration import name_of
from bayeskit.options import current
from bayeskit.render import Worked
from bayeskit.symbolic.steps import Step

if TYPE_CHECKING:
    from bayeskit.decide.derived.classifier import DerivedClassifier

_UNDRAWN = 0.002  # the share of a class that a figure may leave out on either side


class Simulated(NamedTuple):
    """A Monte Carlo estimate."""

    value: float
    standard_error: float


class BayesClassifier(Worked):
    """Decide for the class with the least expected cost. A tie goes to the class listed first.

    Keywords are the data and the classes' own symbols, and broadcast. Where a result has a number for each
    class, the classes lie on its last axis, as listed.

    Parameters
    ----------
    classes : mapping
        The model of the observations for each label.
    priors : mapping or sequence, optional
        Numbers, or formulas such as ``"1 - p"``. By default they are equal.
    costs : Costs, optional
        By default every error costs 1, so that the most probable class is chosen.

    Examples
    --------
    >>> pets = BayesClassifier({"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"})
    >>> pets.probabilities(y=0.3).round(4), pets.decide(y=0.3), round(pets.error_probability(), 6)
    (array([0.6457, 0.3543]), 'cat', 0.158655)
    """

    title = "Classes"

    def __init__(
        self, classes: Mapping[Hashable, Any], priors: Any = None, costs: Costs | None = None
    ) -> None:
        if not isinstance(classes, Mapping) or len(classes) < 2:
            raise ModelError(
                'a classifier needs two classes or more, as in {"cat": "y ~ Normal(1, 1)", ...}.'
            )
        self._scoring = Scoring(Alternatives.of(classes), Stakes.of(priors, costs, tuple(classes)))
        self._settings = current()
        for name in set(self._scoring.stakes.symbols) & set(self.observed):
            raise ModelError(f"a prior or a cost cannot depend on the observation {name}.")

    @property
    def classes(self) -> tuple[Hashable, ...]:
        """The labels, as listed."""
        return self._scoring.stakes.labels

    @property
    def symbols(self) -> tuple[str, ...]:
        """Every name that takes a value."""
        return tuple(sorted({*self._scoring.alternatives.symbols, *self._scoring.stakes.symbols}))

    @property
    def observed(self) -> tuple[str, ...]:
        """The names of the data."""
        return self._scoring.alternatives.observed

    @property
    def indexed(self) -> tuple[str, ...]:
        """The names that have a value for each observation."""
        return self._scoring.alternatives.indexed

    @property
    def dimension(self) -> Any:
        """The length of an observed vector (a symbol, if it is not stated), or None for a scalar."""
        symbol = self._scoring.alternatives.declarations[0].observed[0].symbol
        if not symbol.is_Matrix:
            return None
        return int(symbol.rows) if str(symbol.rows).isdigit() else symbol.rows

    def prior_probabilities(self, /, **values: Any) -> Array:
        """P(class)."""
        stakes = self._scoring.stakes
        bound = self._scoring.alternatives.design_values(values, stakes.symbols)
        require("this", bound, *stakes.formulas)
        return np.moveaxis(stakes.numbers(bound)[0], 0, -1).copy()

    @keeps_containers
    def log_probabilities(self, /, **values: Any) -> Array:
        """The logs of the posterior probabilities."""
        return self._of_data(values, self._scoring.log_probabilities, by_class=True)

    @keeps_containers
    def probabilities(self, /, **values: Any) -> Array:
        """P(class | data)."""
        return self._of_data(values, self._scoring.probabilities, by_class=True)

    @keeps_containers
    def log_odds(self, label: Hashable, /, **values: Any) -> Any:
        """The log odds of one class against all the others: its logit."""
        return self._of_data(values, partial(self._scoring.log_odds, position(label, self.classes)))

    @keeps_containers
    def odds(self, label: Hashable, /, **values: Any) -> Any:
        """The odds of one class against all the others."""
        return _exponential(self.log_odds(label, **values))

    @keeps_containers
    def discriminants(self, /, **values: Any) -> Array:
        """Log prior plus log-density, for each class."""
        return self._of_data(values, self._scoring.discriminants, by_class=True)

    @keeps_containers
    def log_evidence(self, /, **values: Any) -> Any:
        """The log-density of the data, whatever their class."""
        return self._of_data(values, lambda part: np.logaddexp.reduce(self._scoring.discriminants(part)))

    @keeps_containers
    def evidence(self, /, **values: Any) -> Any:
        """The density of the data, whatever their class."""
        return _exponential(self.log_evidence(**values))

    @keeps_containers
    def expected_costs(self, /, **values: Any) -> Array:
        """The expected cost of each decision, given the data."""
        return self._of_data(values, self._scoring.expected_costs, by_class=True)

    @keeps_containers
    def decide_index(self, /, **values: Any) -> Any:
        """The position of the decided class in :attr:`classes`."""
        choice = self._choice(values)
        return choice.astype(np.intp) if choice.ndim else int(choice)

    @keeps_containers
    def decide(self, /, **values: Any) -> Any:
        """The decided label, or an array of them."""
        choice = self._choice(values)
        return self._labels[choice] if choice.ndim else self.classes[choice]

    @keeps_containers
    def error_given(self, /, **values: Any) -> Any:
        """The probability that the decision for these data is wrong."""
        return self._of_data(values, self._scoring.error)

    def confusion(self, /, **values: Any) -> Array:
        """P(decision | class), with a row for each true class."""
        return self._of_design(values, partial(confusion, self._scoring))

    @keeps_containers
    def error_probability(self, /, **values: Any) -> Any:
        """The probability of a wrong decision. With the default costs it is the Bayes error."""
        return self._of_design(values, partial(mean_cost, self._scoring, errors=True))

    @keeps_containers
    def risk(self, /, **values: Any) -> Any:
        """The expected cost."""
        return self._of_design(values, partial(mean_cost, self._scoring))

    def error_bound(self) -> float:
        """``(R - 1)/R``, which the Bayes error of R classes never exceeds."""
        return 1 - 1 / len(self.classes)

    @keeps_containers
    def nearest_neighbor_bound(self, /, **values: Any) -> Any:
        """The most that the nearest-neighbour rule errs in the limit: ``P (2 - R P/(R - 1))``.

        Here P is the Bayes error of the R classes.
        """
        stakes = self._scoring.stakes
        plain = Scoring(self._scoring.alternatives, Stakes.of(stakes.priors, None, stakes.labels))
        error = self._of_design(values, partial(mean_cost, plain))
        return error * (2 - error / self.error_bound())

    def regions(self, /, **values: Any) -> list[Region]:
        """Where each class is decided, from left to right, on the observation or its sufficient statistic."""
        with self._settings.in_force():
            return self._line(self._single(values)).regions()

    def extent(self, /, **values: Any) -> tuple[Any, Any]:
        """The corners of a box that holds nearly all of each class, for drawing."""
        bound = self._single(values)
        if self.dimension is None:
            return self._line(bound).extent(_UNDRAWN)
        laws = [moments(each, bound) for each in self._scoring.alternatives.declarations]
        ends = np.array([mean + z * np.linalg.norm(root, axis=1) for mean, root in laws for z in (-3.2, 3.2)])
        return ends.min(axis=0), ends.max(axis=0)

    def grid(self, count: int, /, **values: Any) -> tuple[Array, bool]:
        """About so many possible values of a scalar observation, for drawing, and whether it is discrete."""
        return self._line(self._single(values)).grid(count, _UNDRAWN)

    def sample(self, size: int, rng: Any = None, /, **values: Any) -> tuple[Any, dict[str, Array]]:
        """Labels drawn from the priors, and data by name drawn from their classes."""
        alternatives, bound = self._scoring.alternatives, self._single(values)
        rng = np.random.default_rng(rng)
        check_draws(size)
        members = rng.choice(len(self.classes), size, p=self._scoring.stakes.numbers(bound)[0])
        parameters, draws = alternatives.parameters(bound), []
        for k, joint in enumerate(alternatives.joints):
            names = parameters.keys() & map(name_of, joint.declaration.symbols)
            own = {name: parameters[name] for name in names}
            draws.append(simulate(joint, int((members == k).sum()), rng, own))
        order = np.argsort(np.argsort(members, kind="stable"))
        data = {name: np.concatenate([each[name] for each in draws])[order] for name in self.observed}
        return self._labels[members], data

    def simulated_error(self, size: int, rng: Any = None, /, **values: Any) -> Simulated:
        """The mean of :meth:`error_given` over drawn data, with its standard error."""
        check_draws(size, 2)
        errors = self.error_given(**values | self.sample(size, rng, **values)[1])
        return Simulated(float(errors.mean()), float(errors.std(ddof=1) / size**0.5))

    def derive(self, /, **fixed: Any) -> "DerivedClassifier":
        """The classifier as formulas. Keywords fix parameters exactly."""
        from bayeskit.decide.derived.classifier import DerivedClassifier

        with self._settings.in_force():
            return DerivedClassifier(self._scoring.fixed(fixed))

    @property
    def steps(self) -> tuple[Step, ...]:
        """The statement of the classes."""
        return classes_steps(self._scoring.alternatives.declarations, self._scoring.stakes)

    def __repr__(self) -> str:
        classes = dict(zip(self.classes, self._scoring.alternatives.written, strict=True))
        return f"BayesClassifier({classes}, priors={list(self._scoring.stakes.priors)})"

    @property
    def _layout(self) -> Layout:
        return Layout(own_axes(*self._scoring.alternatives.joints), columns=self.classes)

    @property
    def _labels(self) -> Any:
        alike = len(set(map(type, self.classes))) == 1 and np.isscalar(self.classes[0])
        return np.array(self.classes) if alike else np.fromiter(self.classes, object)

    def _choice(self, keywords: dict[str, Any]) -> Array:
        """The positions of the decided classes, in the narrowest type."""
        choice = np.asarray(self._of_data(keywords, self._scoring.choice, dtype=np.float32))
        if np.isnan(choice).any():
            raise DataError("some rows of the data are bad, and a decision cannot be NaN. Use probabilities.")
        return choice.astype(np.min_scalar_type(len(self.classes)))

    def _of_data(
        self,
        keywords: dict[str, Any],
        compute: Callable[[Values], Any],
        by_class: bool = False,
        dtype: Any = float,
    ) -> Any:
        def work(at: Any, part: Values) -> None:
            with np.errstate(invalid="ignore"):  # NaN marks impossible data
                result[at] = np.moveaxis(compute(part), 0, -1) if by_class else compute(part)

        with self._settings.in_force():
            values = self._scoring.bind(keywords)
            result = np.empty(values.shape + (len(self.classes),) * by_class, dtype)
            in_parts(work, values)
            return self._scoring.alternatives.finished(result, values)

    def _design_values(self, keywords: dict[str, Any]) -> Values:
        alternatives, stakes = self._scoring.alternatives, self._scoring.stakes
        values = alternatives.design_values(keywords, stakes.symbols)
        require("this", values, *alternatives.all_parameters, *stakes.formulas)
        return values

    def _single(self, keywords: dict[str, Any]) -> Values:
        values = self._design_values(keywords)
        if values.shape:
            raise DataError("this takes one value for each symbol, and not an array.")
        return values

    def _of_design(self, keywords: dict[str, Any], compute: Callable[[Values], Any]) -> Any:
        with self._settings.in_force():
            return compute(self._design_values(keywords))

    def _line(self, values: Values) -> Line:
        if (line := Line.of(self._scoring, values)) is None:
            raise ModelError(
                "regions need one scalar observation, or a sample with one sufficient statistic. "
                "Use derive().boundary(), or decide on a grid."
            )
        return line


def _exponential(logs: Any) -> Any:
    """The exponential of a result, in its place."""
    with np.errstate(over="ignore"):
        return np.exp(logs, out=logs) if np.ndim(logs) else float(np.exp(logs))
