"""A Bayes classifier as formulas."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from sympy import Add, Basic, Eq, Expr, Float, S, Symbol, exp, expand, log

from bayeskit.decide.classes.confusion import mean_cost
from bayeskit.decide.classes.scoring import Scoring
from bayeskit.decide.costs import position
from bayeskit.decide.derived import checks, error_rates
from bayeskit.decide.derived.boundaries import error_between_roots, root_names, roots_of
from bayeskit.decide.derived.derivation import formula, in_components, ratio_proof, unknown_form, worked
from bayeskit.decide.derived.error_rates import bayes_level
from bayeskit.decide.derived.scores import SCORE, best_score, label_costs
from bayeskit.decide.hypotheses.narrative import class_tag, classes_steps, equal_to, ratio_steps
from bayeskit.decide.stakes import Stakes
from bayeskit.derive.narrative import data_of
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.formula import Formula
from bayeskit.losses import require_loss
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import steps
from bayeskit.symbolic.functions import logistic
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import tidy


@dataclass(frozen=True, repr=False)
class DerivedClassifier(Worked):
    """The formulas of a classifier. Where a method takes two labels, they may be left out for two classes.

    The components of a vector ``y`` with a listed mean and covariance are called ``y_1``, ``y_2`` and so on.

    Examples
    --------
    >>> from bayeskit.decide import BayesClassifier
    >>> derived = BayesClassifier({1: "y ~ Normal(1, 1)", -1: "y ~ Normal(-1, 1)"}).derive()
    >>> derived.boundary(), derived.probability(1), derived.error_probability()
    (2*y, logistic(2*y), Q(1))
    """

    _scoring: Scoring
    _settings: Options = field(default_factory=current, compare=False)

    title = "Bayes classifier"

    def log_odds(self, first: Hashable = None, second: Hashable = None, /) -> Formula:
        """The posterior log odds of one class against another. For two classes it is the logit."""
        j, k = self._positions(first, second)
        priors = self._stakes.priors
        return self._shifted_ratio("log odds", self._odds(j, k), j, k, log(priors[j] / priors[k]))

    def probability(self, label: Hashable, /) -> Formula:
        """P(class | data)."""
        j = position(label, self._stakes.labels)
        others = [k for k in range(len(self._stakes.labels)) if k != j]
        odds = [self._odds(j, k) for k in others]
        expr = logistic(odds[0]) if len(odds) == 1 else 1 / (1 + Add(*(exp(-each) for each in odds)))
        data, tag = self._data, class_tag(label)
        bayes = steps.ratio(
            steps.product(steps.probability(tag), steps.density(data, tag)), steps.density(data)
        )
        last = step(
            "posterior", "By Bayes' rule,", chain(steps.probability(tag, data), "=", bayes, "=", expr)
        )
        before = (each for k in others for each in (*self._opening(j, k), self._odds_step(j, k)))
        parts = [self.log_odds(label, self._stakes.labels[k]).reference for k in others]
        return self._formula(
            "probability", expr, (*dict.fromkeys(before), last), partial(checks.probability, parts)
        )

    def boundary(self, first: Hashable = None, second: Hashable = None, /) -> Formula:
        """A function of the data: zero on the boundary, and positive where the first class is cheaper.

        For Gaussian classes it is linear if their covariances are equal, and otherwise quadratic.
        """
        j, k = self._positions(first, second)
        costs, priors = self._stakes.costs, self._stakes.priors
        if any(costs[t, j] != costs[t, k] for t in range(len(priors)) if t not in (j, k)):
            raise ModelError("these costs let a third class move the boundary. Use regions or decide.")
        offset = log(priors[j] * (costs[j, k] - costs[j, j]) / (priors[k] * (costs[k, j] - costs[k, k])))
        if offset.has(S.ComplexInfinity, S.NaN, S.ImaginaryUnit):
            raise ModelError(
                "a boundary needs priors above zero, and errors that cost more than right decisions."
            )
        expr = self._collected(self._ratio(j, k) + offset)
        sentence = "Deciding for {first} is better than for {second} where"
        tags = {"first": class_tag(self._stakes.labels[j]), "second": class_tag(self._stakes.labels[k])}
        return self._shifted_ratio(
            "boundary", expr, j, k, offset, step("boundary", sentence, chain(expr, ">", 0), **tags)
        )

    def thresholds(
        self, name: str | None = None, first: Hashable = None, second: Hashable = None, /
    ) -> tuple[Formula, ...]:
        """The boundary solved for the observation, a statistic or a named component: one root, or two."""
        boundary = self.boundary(first, second)
        held = {name_of(x): x for x in self._held(boundary.expr)}
        if name not in held and (name is not None or len(held) != 1):
            raise ModelError(f"name the variable to solve for: one of {', '.join(sorted(held))}.")
        x = held[name or next(iter(held))]
        roots, conditions = roots_of(boundary.expr, x)
        if not roots:
            raise ModelError(f"the boundary cannot be solved for {x}. Use boundary() or regions().")
        last = step(
            "boundary",
            "The boundary lies at",
            *(chain(n, "=", r) for n, r in zip(root_names(x, len(roots)), roots, strict=True)),
        )
        checked = (partial(checks.on_boundary, boundary.expr, x.name, root) for root in roots)
        return tuple(
            self._formula("threshold", root, (*boundary.working, last), check, conditions)
            for root, check in zip(roots, checked, strict=True)
        )

    def error_probability(self) -> Formula:
        """The probability of a wrong decision."""
        stakes, alternatives = self._stakes, self._scoring.alternatives
        expr, conditions, before = None, (), self._statement
        wrong = 1 - np.eye(len(stakes.labels), dtype=int)
        check, shown = partial(mean_cost, self._scoring, errors=True), None
        if len(stakes.labels) == 2:
            pair, before = alternatives.pair(0, 1), self.boundary().working
            level, _, conditions = bayes_level(pair, stakes)
            expr = shown = error_rates.mean_cost(pair, level, stakes.priors, wrong, tie_to_h1=False)
            if expr is None and (found := error_between_roots(pair, self.boundary().expr, stakes.priors)):
                (shown, roots, conditions), before = found, self.thresholds()[0].working
                expr = shown.xreplace(roots)
            check = check if expr is None else partial(checks.risk, pair, stakes, wrong, 0.0)
        if expr is None:
            expr, conditions = unknown_form("error", *alternatives.all_parameters, *stakes.formulas), ()
        last = self._error_step(shown, expr)
        return self._formula("probability of error", expr, (*before, last), check, conditions)

    def score(self, loss: Any, label: Hashable = None, /) -> Formula:
        """The score with the least expected loss, when one of two classes is coded as +1 and the other as -1.

        The class coded as +1 is by default the one labelled 1, or else the first.
        """
        labels, loss = self._stakes.labels, require_loss(loss)
        label = label if label is not None else 1 if 1 in labels else labels[0]
        j, k = self._positions(label, None)
        logit = self.log_odds(labels[j], labels[k])
        chances = [steps.probability(class_tag(labels[each]), self._data) for each in (j, k)]
        expr, added = best_score(loss, logit.expr, chances, class_tag(label))
        check = partial(checks.best_score, logit.reference, label_costs(loss), SCORE)
        return self._formula("score", expr, (*logit.working, *added), check)

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the classes to the boundaries and the error, as far as there are formulas."""
        labels = self._stakes.labels
        results = [self.probability(labels[0])]
        for pair in combinations(labels, 2):
            with suppress(ModelError):
                results.append(self.boundary(*pair))
                results += self.thresholds(None, *pair)
        with suppress(ModelError):
            results.append(self.error_probability())
        return worked(results)

    def __repr__(self) -> str:
        label = self._stakes.labels[0]
        return f"the classifier with P({label} | data) = {self.probability(label)}"

    @cached_property
    def _stakes(self) -> Stakes:
        return self._scoring.stakes.mapped(lambda each: by_name(each, self._scoring.alternatives.names))

    @property
    def _statement(self) -> tuple[Step, ...]:
        return classes_steps(self._scoring.alternatives.declarations, self._scoring.stakes)

    @property
    def _data(self) -> tuple[Expr, ...]:
        return data_of(self._scoring.alternatives.joints[0])

    def _positions(self, first: Hashable, second: Hashable) -> tuple[int, int]:
        labels = self._stakes.labels
        if len(labels) > 2 and (first is None or second is None):
            raise ModelError(f"this compares two classes. Name two of {', '.join(map(repr, labels))}.")
        j = 0 if first is None else position(first, labels)
        k = 1 - j if second is None else position(second, labels)
        if j == k:
            raise ModelError("name two different classes.")
        return j, k

    def _ratio(self, j: int, k: int) -> Expr:
        pair = self._scoring.alternatives.pair(k, j)
        return unknown_form("log ratio", *pair.needs) if pair.expr is None else pair.expr

    def _odds(self, j: int, k: int) -> Expr:
        priors = self._stakes.priors
        if 0 in (priors[j], priors[k]):
            raise ModelError("a class whose prior is zero has no odds. Leave it out.")
        return self._ratio(j, k) + log(priors[j] / priors[k])

    def _held(self, expr: Expr) -> list[Symbol]:
        """The data and the statistics in an expression."""
        joints = in_components(self._scoring.alternatives).bound
        data = {name_of(x) for v in joints[0].declaration.observed for x in leaves(v.symbol)}
        data |= {s.name for s in joints[0].statistics}
        return sorted((x for x in expr.free_symbols if x.is_Symbol and x.name in data), key=str)

    def _collected(self, expr: Expr) -> Expr:
        held = self._held(expr)
        if not held or not expr.is_polynomial(*held):
            return expr
        terms = expand(expr, log=False).as_coefficients_dict(*held)
        return Add(*(tidy(c) * monomial for monomial, c in terms.items()))

    def _opening(self, j: int, k: int) -> tuple[Step, ...]:
        pair, labels = self._scoring.alternatives.pair(k, j), self._stakes.labels
        ratio = ratio_steps(pair, (class_tag(labels[k]), class_tag(labels[j]))) if len(labels) == 2 else ()
        return (*self._statement, *ratio)

    def _odds_step(self, j: int, k: int) -> Step:
        both = (steps.probability(class_tag(self._stakes.labels[each]), self._data) for each in (j, k))
        line = chain(log(steps.ratio(*both)), "=", self._odds(j, k))
        return step(
            "posterior", "The posterior log odds are the log-likelihood ratio plus the prior log odds:", line
        )

    def _error_step(self, shown: Expr | None, expr: Expr) -> Step:
        error, tags = steps.label("error"), map(class_tag, self._stakes.labels)
        terms = (steps.product(steps.probability(tag), steps.probability(error, tag)) for tag in tags)
        items = [steps.probability(error), "=", steps.total(*terms), *equal_to(shown)]
        if not expr.atoms(Symbol) and shown != expr:
            with suppress(ConvergenceError, ModelError):
                values = self._scoring.alternatives.bind({})
                items += ["approx", Float(mean_cost(self._scoring, values, errors=True))]
        return step("error", "The probability of error is", chain(*items))

    def _formula(
        self,
        name: str,
        expr: Expr,
        derivation: Iterable[Step],
        check: Any,
        conditions: Sequence[Basic] = (),
        proof: Any = None,
    ) -> Formula:
        """A result, which needs priors above zero that total one, and errors that cost something."""
        priors, costs = self._stakes.priors, self._stakes.costs
        regrets = (costs[true, said] - costs[true, true] for true, said in np.ndindex(costs.shape))
        needed = [plain(prior) > 0 for prior in priors if not prior.is_number]
        if not (total := Add(*priors)).is_number:
            needed.append(Eq(plain(total), 1))
        needed += [*(plain(regret) > 0 for regret in regrets if not regret.is_number), *conditions]
        return formula(
            self._scoring.alternatives, self._settings, name, expr, derivation, check, needed, proof=proof
        )

    def _shifted_ratio(self, name: str, expr: Expr, j: int, k: int, offset: Expr, *more: Step) -> Formula:
        """A result that is the log ratio of class j to class k plus an offset."""
        alternatives = self._scoring.alternatives
        check = partial(checks.shifted, partial(checks.log_ratio, in_components(alternatives), k, j), offset)
        derivation = (*self._opening(j, k), self._odds_step(j, k), *more)
        return self._formula(name, expr, derivation, check, proof=ratio_proof(alternatives, k, j, offset))
