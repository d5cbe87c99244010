"""A Bayes classifier as formulas."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from sympy import Add, Basic, Dummy, Eq, Expr, Float, Ne, Piecewise, S, Symbol, exp, expand, log, sqrt

from bayeskit.decide.classes.confusion import mean_cost
from bayeskit.decide.classes.scoring import Scoring
from bayeskit.decide.costs import position
from bayeskit.decide.derived import checks, error_rates
from bayeskit.decide.derived.derivation import formula, in_components, unknown_form
from bayeskit.decide.derived.error_rates import bayes_level
from bayeskit.decide.evaluation import law_of
from bayeskit.decide.hypotheses.narrative import class_tag, classes_steps, ratio_steps
from bayeskit.decide.hypotheses.pair import Pair
from bayeskit.decide.stakes import Stakes
from bayeskit.derive.narrative import data_of
from bayeskit.errors import ConvergenceError, ModelError
from bayeskit.formula import Formula, verdict_step
from bayeskit.losses import require_loss
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import steps
from bayeskit.symbolic.functions import logistic
from bayeskit.symbolic.parse import by_name
from bayeskit.symbolic.solving import coefficients, isolate
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import tidy
from bayeskit.verify.verdict import weakest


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
        expr, priors = self._odds(j, k), self._stakes.priors
        check = partial(checks.shifted, self._check(j, k), log(priors[j] / priors[k]))
        return self._formula("log odds", expr, (*self._opening(j, k), self._odds_step(j, k)), check)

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
        last = step(
            "boundary",
            sentence,
            chain(expr, ">", 0),
            first=class_tag(self._stakes.labels[j]),
            second=class_tag(self._stakes.labels[k]),
        )
        derivation = (*self._opening(j, k), self._odds_step(j, k), last)
        return self._formula("boundary", expr, derivation, partial(checks.shifted, self._check(j, k), offset))

    def thresholds(
        self, name: str | None = None, first: Hashable = None, second: Hashable = None, /
    ) -> tuple[Formula, ...]:
        """The boundary solved for the observation, a statistic or a named component: one root, or two."""
        boundary = self.boundary(first, second)
        held = {name_of(x): x for x in self._held(boundary.expr)}
        if name not in held and (name is not None or len(held) != 1):
            raise ModelError(f"name the variable to solve for: one of {', '.join(sorted(held))}.")
        x = held[name or next(iter(held))]
        roots, conditions = _roots(boundary.expr, x)
        if not roots:
            raise ModelError(f"the boundary cannot be solved for {x}. Use boundary() or regions().")
        last = step(
            "boundary",
            "The boundary lies at",
            *(chain(n, "=", r) for n, r in zip(_root_names(x, len(roots)), roots, strict=True)),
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
            expr = shown = (
                None if level is None else error_rates.mean_cost(pair, level, stakes.priors, wrong, False)
            )
            if expr is None and (found := self._between_roots(pair)):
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
        d, odds = Symbol("d", real=True), Dummy(positive=True)
        chances = [steps.probability(class_tag(labels[each]), self._data) for each in (j, k)]
        costs = [loss.expr(S(code), d) for code in (1, -1)]
        best = _stationary(odds * costs[0] + costs[1], d) if loss.convex and not loss.free_symbols else None
        if best is None:
            raise ModelError(
                f"{loss} gives no formula for a score. Use LogisticLoss, ExponentialLoss or Squared."
            )
        logit = self.log_odds(labels[j], labels[k])
        expr = best.xreplace({log(odds): logit.expr, odds: exp(logit.expr)})
        expected = steps.total(*(steps.product(p, cost) for p, cost in zip(chances, costs, strict=True)))
        slope = steps.total(
            *(steps.product(p, tidy(cost.diff(d))) for p, cost in zip(chances, costs, strict=True))
        )
        added = [*(_divergence_step(chances, d),) * (loss.name == "LogisticLoss")]
        added.append(
            step(
                "loss",
                "With {tag} coded as +1, the expected loss of a score {d} is",
                chain(steps.applied("R", d), "=", expected),
                tag=class_tag(label),
                d=d,
            )
        )
        lines = (
            chain(slope, "=", 0),
            chain(steps.hat(d), "=", best.xreplace({odds: steps.ratio(*chances)}), "=", expr),
        )
        added.append(step("estimator", "It is convex, so it is least where its slope is zero:", *lines))
        return self._formula(
            "score", expr, (*logit.working, *added), partial(checks.best_score, logit.reference, costs, d)
        )

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the classes to the boundaries and the error, as far as there are formulas."""
        labels = self._stakes.labels
        results = [self.probability(labels[0])]
        for pair in combinations(labels, 2):
            try:
                results.append(self.boundary(*pair))
                results += self.thresholds(None, *pair)
            except ModelError:
                continue
        with suppress(ModelError):
            results.append(self.error_probability())
        verdicts = [each.verify() for each in results if not each.expr.has(steps.Form)] or [
            results[0].verify()
        ]
        return (
            *dict.fromkeys(each for result in results for each in result.working),
            verdict_step(weakest(*verdicts)),
        )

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

    def _check(self, j: int, k: int) -> Any:
        return partial(checks.log_ratio, in_components(self._scoring.alternatives), k, j)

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
        return Add(
            *(
                tidy(c) * monomial
                for monomial, c in expand(expr, log=False).as_coefficients_dict(*held).items()
            )
        )

    def _opening(self, j: int, k: int) -> tuple[Step, ...]:
        pair, labels = self._scoring.alternatives.pair(k, j), self._stakes.labels
        ratio = (
            ratio_steps(pair, pair.expr, (class_tag(labels[k]), class_tag(labels[j])))
            if len(labels) == 2
            else ()
        )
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
        items = [steps.probability(error), "=", steps.total(*terms), *(() if shown is None else ("=", shown))]
        if not expr.atoms(Symbol) and shown != expr:
            with suppress(ConvergenceError, ModelError):
                values = self._scoring.alternatives.bind({})
                items += ["approx", Float(mean_cost(self._scoring, values, errors=True))]
        return step("error", "The probability of error is", chain(*items))

    def _between_roots(self, pair: Pair) -> tuple[Expr, dict[Expr, Expr], tuple[Basic, ...]] | None:
        """The error when one class is decided between two roots, what those stand for, and the conditions."""
        (variable, *more), boundary = pair.declarations[0].observed, self.boundary().expr
        laws, x = [law_of(each.observed[0]) for each in pair.declarations], variable.symbol
        plain_normals = all(law.name == "Normal" for law in laws) and not any(
            d.unknowns for d in pair.declarations
        )
        roots, conditions = _roots(boundary, x) if plain_normals and x.is_Symbol and not more else ([], ())
        if len(roots) != 2:
            return None
        priors, bends, names = self._stakes.priors, coefficients(boundary, x)[x**2], _root_names(x, 2)

        def error(outside: int, lower: Expr, upper: Expr) -> Expr:
            wide, narrow = laws[outside], laws[1 - outside]
            beyond = narrow.cdf(lower) + narrow.sf(upper)
            return priors[outside] * (wide.cdf(upper) - wide.cdf(lower)) + priors[1 - outside] * beyond

        # The first root is the smaller one exactly when the first class wins outside the roots.
        cases = Piecewise((error(0, *names), bends > 0), (error(1, *names[::-1]), True))
        return pair.facts.refine(cases), dict(zip(names, roots, strict=True)), conditions

    def _formula(
        self, name: str, expr: Expr, derivation: Iterable[Step], number: Any, conditions: Sequence[Basic] = ()
    ) -> Formula:
        stakes = self._stakes
        total = Add(*stakes.priors)
        needed = [plain(prior) > 0 for prior in stakes.priors if not prior.is_number] + [
            Eq(plain(total), 1)
        ] * (not total.is_number)
        count = range(len(stakes.labels))
        needed += [
            plain(gap) > 0
            for t in count
            for k in count
            if not (gap := stakes.costs[t, k] - stakes.costs[t, t]).is_number
        ]
        return formula(
            self._scoring.alternatives,
            self._settings,
            name,
            expr,
            derivation,
            number,
            (*dict.fromkeys([*needed, *conditions]),),
        )


def _root_names(x: Symbol, count: int) -> list[Symbol]:
    return [x] if count == 1 else [Symbol(f"{x.name}_{letter}", real=True) for letter in "ab"]


def _roots(expr: Expr, x: Symbol) -> tuple[list[Expr], tuple[Basic, ...]]:
    parts = coefficients(expr, x)
    if not parts.keys() <= {S.One, x, x**2}:
        return [], ()
    c, b, a = (parts.get(power, S.Zero) for power in (S.One, x, x**2))
    if a == 0:
        logs, rest = c.as_independent(log, as_Add=True)[::-1]
        root = Add(*(tidy(-part / b) for part in (logs, rest)))
        return [
            root
            if root.has(*(root.free_symbols - b.free_symbols)) and b.free_symbols
            else expand(root, log=False)
        ], (Ne(plain(b), 0),) * (not b.is_number)
    gap = tidy(b**2 - 4 * a * c)
    if gap.is_negative:
        return [], ()
    conditions = (Ne(plain(a), 0),) * (not a.is_number) + (plain(gap) > 0,) * (not gap.is_number)
    return [tidy(-b / (2 * a)) + side * tidy(1 / (2 * a)) * sqrt(gap) for side in (-1, 1)], conditions


def _stationary(expected: Expr, d: Symbol) -> Expr | None:
    growth = Dummy(positive=True)
    slope = expected.diff(d)
    if not slope.has(exp):
        return isolate(slope, d, S.Zero)
    numerator = slope.xreplace({d: log(growth)}).together().as_numer_denom()[0].factor()
    (factor, *more) = [
        each for each in numerator.as_ordered_factors() if not each.is_positive and not each.is_number
    ]
    found = None if more else isolate(factor, growth, S.Zero)
    return None if found is None else log(found).expand()


def _divergence_step(chances: Sequence[Expr], d: Symbol) -> Step:
    """The logistic loss is minus the log of the probability that a score models."""
    modelled = [logistic(d), logistic(-d)]
    divergence = steps.total(
        *(steps.product(p, log(steps.ratio(p, g))) for p, g in zip(chances, modelled, strict=True))
    )
    entropy = steps.total(*(steps.product(p, log(p)) for p in chances))
    sentence = (
        "Let a score {d} model the two probabilities as {modelled}. The Kullback–Leibler divergence from the "
        "true ones is the expected logistic loss, plus terms that do not depend on {d}:"
    )
    line = chain(
        steps.subscripted(Symbol("D"), steps.label("KL")),
        "=",
        divergence,
        "=",
        steps.total(steps.applied("R", d), entropy),
    )
    return step("loss", sentence, line, d=d, modelled=tuple(modelled))
