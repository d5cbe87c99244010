"""A likelihood-ratio test as formulas."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from sympy import Basic, Eq, Expr, Mul, Ne, S, Symbol, exp, log

from bayeskit.decide.costs import HYPOTHESES, Costs, position
from bayeskit.decide.derived import bounds, checks, error_rates, proofs
from bayeskit.decide.derived.derivation import formula, in_components, ratio_proof, unknown_form, worked
from bayeskit.decide.derived.error_rates import bayes_level
from bayeskit.decide.evaluation import evaluate
from bayeskit.decide.hypotheses.alternatives import Alternatives
from bayeskit.decide.hypotheses.composite import CompositePair
from bayeskit.decide.hypotheses.narrative import (
    POWER,
    SIZE,
    H,
    equal_to,
    hypotheses_step,
    ratio_steps,
    statistic_of,
    statistic_steps,
    threshold_symbol,
)
from bayeskit.decide.hypotheses.pair import Pair, log_ratio_symbol
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.rules.problem import Problem
from bayeskit.decide.stakes import Stakes
from bayeskit.derive.integration import written_integral
from bayeskit.derive.narrative import data_of
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.formula import Formula
from bayeskit.notation.declaration import leaves, plain
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import steps
from bayeskit.symbolic.parse import by_name, parse_expression
from bayeskit.symbolic.printing import text
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import exponential, size, tidy

_LONGEST = 70  # nodes in a bound that is still worth printing unasked


@dataclass(frozen=True, repr=False)
class DerivedTest(Worked):
    """The formulas of a test. One with no closed form has the kind "integral", and can still be called.

    Examples
    --------
    >>> from bayeskit.decide import LikelihoodRatioTest
    >>> test = LikelihoodRatioTest("x[i] ~ Normal(0, sigma)", "x[i] ~ Normal(A, sigma); assume A > 0")
    >>> derived = test.derive()
    >>> derived.statistic(), derived.threshold(), derived.chernoff_information()
    (x_mean, sigma*Qinv(pfa)/sqrt(N), A^2/(8*sigma^2))
    """

    _alternatives: Alternatives
    _settings: Options = field(default_factory=current, compare=False)

    title = "Likelihood-ratio test"

    def log_ratio(self) -> Formula:
        """log f1 - log f0, or the log Bayes factor."""
        expr = self._pair.expr
        expr = unknown_form("log ratio", *self._pair.needs) if expr is None else expr
        proof = ratio_proof(self._alternatives, 0, 1)
        return self._formula(
            "log ratio", expr, self._opening, self._ratio_check, self._pair.conditions, proof=proof
        )

    def ratio(self) -> Formula:
        """f1/f0, or the Bayes factor for H1."""
        logarithm = self.log_ratio()
        expr, symbol = (
            tidy(exponential(logarithm.expr)),
            steps.applied("Lambda", *data_of(self._pair.joints[0])),
        )
        derivation = (*self._opening, step("result", "The ratio itself is", chain(symbol, "=", expr)))
        check = partial(checks.exponential, self._ratio_check)
        proof = logarithm.proof and partial(proofs.is_exponential, logarithm.proof)
        return self._formula("ratio", expr, derivation, check, self._pair.conditions, proof=proof)

    def statistic(self) -> Formula:
        """The sufficient statistic that the log ratio is monotone in, or else the log ratio itself."""
        if self._pair.link == self._pair.plain.link:
            return self.log_ratio()
        check = partial(checks.statistic, self._alternatives)
        return self._formula("statistic", self._pair.link.statistic, self._reduction, check)

    def law(self, hypothesis: Any, /) -> Any:
        """The law of the statistic under ``"H0"`` or ``"H1"``, or None if it is in no known family."""
        return self._pair.closed_laws[position(hypothesis, HYPOTHESES)]

    def threshold(self, size: Any = None, /) -> Formula:
        """The Neyman–Pearson threshold. The size is a number or a name, by default ``pfa``."""
        pfa, pair = self._own(size, "pfa", "threshold"), self._pair
        expr = error_rates.threshold(pair, pfa)
        expr = unknown_form("threshold", *pair.law_needs[0], pair.link.slope, pfa) if expr is None else expr
        derivation, check = (
            (*self._reduction, self._threshold_step(pfa, expr)),
            partial(checks.threshold, pair, pfa),
        )
        return self._formula(
            "threshold", expr, derivation, check, _chance(pfa), numeric=partial(_threshold, pair, pfa)
        )

    def size(self, threshold: Any = None, /) -> Formula:
        """The probability under H0 of passing a threshold, which is a number or a name, by default ``t``."""
        level, pair = self._own(threshold, "t", "size"), self._pair
        expr = error_rates.decision(pair, 0, 1, level)
        expr = unknown_form("size", *pair.law_needs[0], pair.link.slope, level) if expr is None else expr
        last = step(
            "result",
            "The probability of a false alarm is",
            chain(SIZE, "=", self._rejection(0, level), "=", expr),
        )
        return self._formula("size", expr, (*self._reduction, last), partial(checks.size, pair, level))

    def power(self, size: Any = None, /) -> Formula:
        """The Neyman–Pearson power. The size is a number or a name, by default ``pfa``."""
        pfa, pair = self._own(size, "pfa", "power"), self._pair
        expr = error_rates.power(pair, pfa)
        expr = unknown_form("power", *pair.all_parameters, pfa) if expr is None else expr
        if expr.has(steps.Form):
            last = step(
                "power",
                "The power has no closed form, and is computed from the statistic's law:",
                chain(POWER, "=", self._rejection(1)),
            )
        elif pair.smooth:
            last = step("power", "The power is then", chain(POWER, "=", self._rejection(1), "=", expr))
        else:
            last = step(
                "power",
                "The power weighs each value by the probability of deciding for {other} there:",
                chain(POWER, "=", expr),
                other=H[1],
            )
        derivation = (*self.threshold(pfa).working, last)
        check, numeric = (partial(checks.power, each, pfa) for each in (pair.plain, pair))
        return self._formula("power", expr, derivation, check, _chance(pfa), numeric=numeric)

    def bayes_threshold(self, priors: Any = None, costs: Costs | None = None, /) -> Formula:
        """The threshold on the statistic with the least expected cost. Priors and costs may be formulas."""
        stakes = self._stakes(priors, costs)
        level, last, conditions = bayes_level(self._pair, stakes)
        if level is None:
            raise ModelError(
                f"the threshold on {text(statistic_of(self._pair))} has no closed form. Use test.bayes."
            )
        check = partial(checks.bayes_threshold, self._pair, stakes)
        return self._formula("threshold", level, (*self._reduction, last), check, conditions)

    def risk(self, priors: Any = None, costs: Costs | None = None, /) -> Formula:
        """The expected cost of the Bayes rule. With the default costs it is the probability of error."""
        stakes, pair = self._stakes(priors, costs), self._pair
        level, before, conditions = bayes_level(pair, stakes)
        expr = error_rates.mean_cost(pair, level, stakes.priors, stakes.costs, tie_to_h1=True)
        expr = unknown_form("risk", *pair.all_parameters, *stakes.formulas) if expr is None else expr
        last = step("risk", "The expected cost is", chain(Symbol("R"), "=", expr))
        check = partial(checks.risk, pair, stakes, None, 1.0)
        return self._formula("risk", expr, (*self._reduction, before, last), check, conditions)

    def bhattacharyya_bound(self) -> Formula:
        """A bound on the probability of error when the priors are equal."""
        self._require_simple()
        pair, moment = self._pair, bounds.log_moment(self._pair, S.Half, whole=True)
        expr = (self._overlap() if moment is None else tidy(exponential(moment))) / 2
        root = steps.product(*(steps.density(data_of(pair.joints[0]), tag) for tag in H)) ** S.Half
        line = chain(
            steps.subscripted(Symbol("P"), steps.label("error")),
            "<=",
            steps.expectation(exp(log_ratio_symbol(pair.joints[0]) / 2), H[0]) / 2,
            "=",
            expr,
        )
        last = step(
            "error",
            "With equal priors, the smaller density is at most {root}, which gives Bhattacharyya's bound:",
            line,
            root=root,
        )
        return self._formula(
            "Bhattacharyya bound", expr, (*self._opening, last), partial(checks.bhattacharyya_bound, pair)
        )

    def chernoff_information(self) -> Formula:
        """The exponent at which the best error falls, per observation, in nats."""
        self._require_simple()
        pair = self._pair
        share = Symbol(pair.unused("s", "u", "s_0"), positive=True)
        counts = leaves(*(v.range.size for v in pair.declarations[0].observed if v.range))
        if set(self._alternatives.indexed) - set(self._alternatives.observed) or len(counts) > 1:
            raise ModelError("an exponent per observation needs observations that all have the same law.")
        moment = bounds.log_moment(pair, share, whole=False)
        least = None if moment is None else bounds.least(moment, share)
        unknown = unknown_form("Chernoff information", *(pair.all_parameters - counts))
        expr = unknown if least is None else tidy(-least)
        mu, x = steps.applied("mu", share), [v.symbol for v in pair.declarations[0].observed]
        ratio = steps.ratio(steps.density(x, H[1]), steps.density(x, H[0]))
        tilted, inside = log(steps.expectation(ratio**share, H[0])), [plain(share) > 0, plain(share) < 1]
        last = step(
            "error",
            "Chernoff's bound tilts one observation, and takes the best tilt:",
            chain(mu, ":=", tilted, *equal_to(moment), where=inside),
            chain(
                Symbol("C"),
                "=",
                -steps.extremum("min", mu, share),
                *equal_to(None if least is None else expr),
            ),
        )
        check = partial(checks.chernoff_information, pair)
        return self._formula(
            "Chernoff information", expr, (self._opening[0], last), check, _defined(expr, pair)
        )

    @property
    def steps(self) -> tuple[Step, ...]:
        """From the hypotheses to the power and the bounds, as far as there are formulas."""
        results = [self.log_ratio()]
        if not isinstance(self._pair, CompositePair):
            results.append(self.power(self._pair.unused("pfa", "p_FA")))
            for bound in (self.bhattacharyya_bound, self.chernoff_information):
                with suppress(ModelError):
                    if (found := bound()).kind == "closed" and size(found.expr) < _LONGEST:
                        results.append(found)
        return worked(results)

    def __repr__(self) -> str:
        return f"the test with log ratio {self.log_ratio()}"

    @property
    def _pair(self) -> Pair:
        return self._alternatives.pair(0, 1)

    @property
    def _ratio_check(self) -> Callable[[Values], Any]:
        return partial(checks.log_ratio, in_components(self._alternatives), 0, 1)

    @cached_property
    def _opening(self) -> tuple[Step, ...]:
        return (hypotheses_step(self._pair.declarations), *ratio_steps(self._pair))

    @cached_property
    def _reduction(self) -> tuple[Step, ...]:
        return (*self._opening, *statistic_steps(self._pair))

    @property
    def _formula(self) -> Callable[..., Formula]:
        return partial(formula, self._alternatives, self._settings)

    def _require_simple(self) -> None:
        pair = self._pair
        if isinstance(pair, CompositePair) or (
            isinstance(pair, SimplePair) and not bounds.blends(pair, S.Half)
        ):
            raise ModelError(
                "these bounds need independent scalars or normal vectors, and hypotheses without priors."
            )

    def _own(self, given: Any, default: str, method: str) -> Expr:
        if given is None and default in self._alternatives.symbols:
            raise ModelError(
                f'the hypotheses have their own {default}. Name ours, as in {method}("{default}_0").'
            )
        return parse_expression(default if given is None else given, self._alternatives.names)

    def _stakes(self, priors: Any, costs: Costs | None) -> Stakes:
        return Stakes.of(priors, costs, HYPOTHESES).mapped(
            lambda each: by_name(each, self._alternatives.names)
        )

    def _rejection(self, true: int, level: Expr | None = None) -> Expr:
        level = threshold_symbol(self._pair) if level is None else level
        way, statistic = self._pair.known_direction, statistic_of(self._pair)
        event = (
            steps.label("reject") if way is None else (statistic > level if way >= 0 else statistic < level)
        )
        return steps.probability(event, H[true])

    def _threshold_step(self, pfa: Expr, expr: Expr) -> Step:
        if self._pair.smooth:
            line = chain(
                Eq(self._rejection(0), pfa, evaluate=False),
                "=>",
                Eq(threshold_symbol(self._pair), expr, evaluate=False),
            )
            return step("threshold", "The size fixes the threshold:", line)
        lines = [chain(self._rejection(0), "<=", pfa)]
        if not expr.has(steps.Form):
            lines.append(chain(threshold_symbol(self._pair), "=", expr))
        sentence = "Take the most lenient threshold within the size, and randomise a tie to use the rest:"
        return step("threshold", sentence, *lines)

    def _overlap(self) -> Expr:
        """``∫ sqrt(f0 f1)`` as an integral."""
        pair = self._pair
        blends = bounds.blends(pair, S.Half) if isinstance(pair, SimplePair) else None
        if blends is None or set(self._alternatives.indexed) - set(self._alternatives.observed):
            return 2 * unknown_form("bound", *pair.all_parameters)
        counts = (v.range.size if v.range else 1 for v in pair.declarations[0].observed)
        return Mul(
            *(written_integral(S.One, blend) ** count for blend, count in zip(blends, counts, strict=True))
        )


def _defined(expr: Expr, pair: Pair) -> tuple[Basic, ...]:
    """That the hypotheses differ and lie inside their ranges, if a formula takes logs of their parameters."""
    if not expr.has(log) or expr.has(steps.Form):
        return ()
    inside = {
        plain(each.args[0]) > 0
        for each in expr.atoms(log)
        if not each.args[0].has(log) and not each.args[0].is_positive
    }
    differ = {Ne(*pair.sides[0].args)} if pair.known_direction is None else set()
    return tuple(sorted(inside | differ, key=str))


def _threshold(pair: Pair, pfa: Expr, values: Values) -> Any:
    cut = Problem(pair, values).neyman_pearson(evaluate(pfa, values))
    return cut.sign * cut.level + 0.0


def _chance(pfa: Expr) -> tuple[Basic, ...]:
    if pfa.is_number and not 0 < pfa < 1:
        raise ModelError(f"the size is {pfa}, but it must lie strictly between 0 and 1.")
    return () if pfa.is_number else (plain(pfa) > 0, plain(pfa) < 1)
