"""A derived law of one variable, whose summaries are formulas."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

from sympy import And, Basic, Eq, Expr, Indexed, Or, S, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive.conclusions import loss_step, result_step, working_for
from bayeskit.derive.decision import Decision, bayes_decision, stationary_decision
from bayeskit.derive.estimators import Questions, unit_costs
from bayeskit.derive.integration import searched
from bayeskit.derive.joint import Joint
from bayeskit.derive.narrative import stated
from bayeskit.derive.polish import polished
from bayeskit.derive.repetition import data_in
from bayeskit.derive.summaries import Result, Summaries
from bayeskit.derived.extended import Extended
from bayeskit.errors import ConvergenceError, DataError, ModelError, UndefinedError
from bayeskit.evaluate.values import Values
from bayeskit.families import LogDensity, Mass
from bayeskit.families.law import Scalar
from bayeskit.formula import Formula, verdict_step
from bayeskit.losses import BaseLoss, Loss, require_loss
from bayeskit.notation.declaration import leaves, name_of, plain
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.domains import is_whole
from bayeskit.symbolic.facts import Facts
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import is_scalar, parse_expression
from bayeskit.symbolic.steps import Step
from bayeskit.symbolic.tidy import exponential, tidy
from bayeskit.verify.numeric import Discrepancy
from bayeskit.verify.proofs import Proof


@dataclass(frozen=True, repr=False)
class DerivedLaw(Worked):
    """A law in the model's symbols: a posterior, a predictive law or the law of an estimator.

    Each method gives a :class:`Formula`. Levels, points, events and functions may be numbers, text or SymPy
    expressions, and a new name in them becomes a new symbol of the formula.
    """

    joint: Joint
    settings: Options = field(default_factory=current, kw_only=True, compare=False)

    #: The word for this law, as in "the posterior mean".
    noun = "posterior"

    @property
    def summaries(self) -> Summaries:
        """The symbolic side."""
        raise NotImplementedError

    @property
    def given(self) -> tuple[Expr, ...]:
        """What the law is conditional on."""
        raise NotImplementedError

    @property
    def working(self) -> tuple[Step, ...]:
        """The steps from the model to this law."""
        raise NotImplementedError

    @property
    def variable(self) -> Symbol:
        """What this is the law of."""
        return self.summaries.measure.variable

    @property
    def joints(self) -> tuple[Joint, ...]:
        """The models whose symbols its formulas take."""
        return (self.joint,)

    @property
    def distribution(self) -> Scalar:
        """The law, which can be the prior of another model. If it has no name, its bare formula."""
        measure, match = self.summaries.measure, self.summaries.match
        if match is not None:
            return match.law
        if measure.atoms:
            raise ModelError(f"the {self.noun} has point masses whose weights have no closed form.")
        typed, formula = (
            (Mass, exponential(measure.log_density)) if measure.lattice else (LogDensity, measure.log_density)
        )
        return typed(formula, measure.lower, measure.upper).bind(measure.variable)

    def mean(self) -> Formula:
        """The mean."""
        return self._summary("mean", self._questions.mean(), "expect", self.variable)

    def var(self) -> Formula:
        """The variance."""
        return self._summary("variance", steps.variance(self.variable, self.given), "var")

    def median(self) -> Formula:
        """The median: a named inverse function, or the root of an equation, if it has no elementary form."""
        return self._summary("median", self._questions.median(), "quantile", S.Half)

    def mode(self) -> Formula:
        """The mode, ends and kinks included. A point mass beats any density."""
        return self._summary("mode", self._questions.mode(), "mode")

    def quantile(self, level: Any = "q", /) -> Formula:
        """The smallest value at which the cdf reaches a level."""
        level = self._scalar(level, "a level")
        conditions = (plain(level) > 0, plain(level) < 1)
        if S.false in conditions:
            raise ModelError(f"a quantile's level must lie between 0 and 1, but it is {level}.")
        return self._summary(
            "quantile", self._questions.quantile(level), "quantile", level, assumed=conditions
        )

    def pdf(self, point: Any = None, /) -> Formula:
        """The density or mass at a point, or as a function of the variable: zero outside the support."""
        at, conditions = self._point(point), self._places() if point is None else ()
        return self._summary("density", steps.density(at, self.given), "pdf", at, assumed=conditions)

    def cdf(self, point: Any = None, /) -> Formula:
        """The probability of not exceeding a point, or that as a function of the variable."""
        at = self._point(point)
        return self._summary("distribution function", steps.applied("F", at, given=self.given), "cdf", at)

    def probability(self, event: Any, /) -> Formula:
        """The probability of an event, such as ``"p > 1/2"``."""
        event = self._read(event)
        if not isinstance(event, Boolean) or event.is_Symbol:
            raise ModelError(
                f'{printing.text(event)} is not an event. Write one such as "{self.variable} > 0".'
            )
        return self._summary("probability", steps.probability(event, self.given), "probability", event)

    def expect(self, function: Any, /) -> Formula:
        """The mean of a function of the variable, such as ``"log(p)"``."""
        function = self._scalar(function, "a function", free=True)
        return self._summary("expectation", steps.expectation(function, self.given), "expect", function)

    def estimator(self, loss: BaseLoss, /) -> Formula:
        """The Bayes estimator: the decision with the least expected loss."""
        loss, assumed = self._loss(loss)
        summaries = self.summaries.assuming(*assumed)
        decision = bayes_decision(loss, summaries, self.given)
        formula = self._estimator(loss, decision, assumed)
        if decision.certain or formula.kind != "closed" or formula.verify():
            return formula
        return self._estimator(loss, stationary_decision(loss, summaries, self.given), assumed)

    @property
    def title(self) -> str:
        """The heading of its worked solution."""
        return f"The {self.noun}" if self.noun == "posterior" else f"The {self.noun} law"

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The derivation, and the verdict on the density that it ends in."""
        return (*self.working, verdict_step(self.pdf().verify()))

    def __repr__(self) -> str:
        return f"{printing.text(steps.conditional(self.variable, self.given))} ~ {self.distribution}"

    # What a subclass may answer differently: the symbolic result, the number and the reference.

    @property
    def _assumed(self) -> tuple[Boolean, ...]:
        """Conditions that every one of its formulas carries, beyond the model's."""
        return ()

    @property
    def _inputs(self) -> tuple[Basic, ...]:
        """Whatever every one of its formulas takes values for, beyond the model's symbols."""
        return ()

    def _result(self, question: str, arguments: tuple[Any, ...], assumed: tuple[Boolean, ...]) -> Result:
        return getattr(self.summaries.assuming(*assumed), question)(*arguments)

    def _quadrature(self, values: Values, measure: Measure | None = None) -> Any:
        from bayeskit.evaluate.posterior import Posterior

        return Posterior(measure or self.summaries.measure, values)

    def _number(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        return self._ask(self._quadrature(values), question, arguments, values)

    def _ask(self, posterior: Any, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        from bayeskit.evaluate.expression import evaluator

        if question in ("quantile", "cdf", "pdf", "log_pdf"):
            arguments = tuple(evaluator(argument)(values) for argument in arguments)
        if (question, arguments) == ("expect", (self.variable,)):
            return posterior.mean()
        return getattr(posterior, question)(*arguments)

    def _reference(self, question: str, arguments: tuple[Any, ...], values: Values) -> Any:
        from bayeskit.verify import references

        posterior = self._quadrature(values)
        self._audit(posterior, values)
        value = self._ask(posterior, "log_pdf" if question == "pdf" else question, arguments, values)
        if question == "pdf":
            return references.of_logarithm(value)
        if question in ("cdf", "probability"):
            return references.of_chance(value)
        if question == "expect" and arguments != (self.variable,):
            return references.of_mean(value, arguments[0], self.variable, posterior, values)
        if question == "var":
            return references.of_variance(value, posterior)
        return references.of_place(value, posterior, sharp=question in ("expect", "quantile"))

    def _audit(self, posterior: Any, values: Values) -> None:
        """Check whatever the formula and the quadrature have in common."""

    def _proof(self, question: str, arguments: tuple[Any, ...]) -> Proof | None:
        return None

    def _simulation(self, question: str, arguments: tuple[Any, ...]) -> Callable[[Values], Any] | None:
        return None

    def _remarks(self, question: str, arguments: tuple[Any, ...], result: Result) -> Iterable[Step]:
        return ()

    # Putting a formula together.

    @property
    def _root(self) -> Symbol:
        """A name for the decision, and for the unknown of an equation, that the model does not use."""
        taken = {name for joint in self.joints for name in joint.names}
        return Symbol(next(name for k in count() if (name := f"d_{k}" if k else "d") not in taken), real=True)

    @property
    def _questions(self) -> Questions:
        return Questions(self.variable, self.given)

    def _summary(
        self, name: str, label: Expr, question: str, *arguments: Any, assumed: tuple[Boolean, ...] = ()
    ) -> Formula:
        assumed = tuple(condition for condition in (*self._assumed, *assumed) if condition is not S.true)
        bound = set() if question in ("pdf", "cdf") else {self.variable}
        return self._formula(
            f"{self.noun} {name}",
            self._result(question, arguments, assumed),
            partial(self._summary_steps, name, label, question, arguments),
            assumed,
            number=partial(self._number, question, arguments),
            reference=partial(self._reference, question, arguments),
            proof=self._proof(question, arguments),
            simulation=self._simulation(question, arguments),
            inputs=[*(set().union(*(each.free_symbols for each in arguments)) - bound), *self._inputs],
        )

    def _summary_steps(
        self, name: str, label: Expr, question: str, arguments: tuple[Any, ...], result: Result
    ) -> tuple[Step, ...]:
        first = (
            working_for(question, arguments, self.summaries, self.given) if result.kind == "closed" else ()
        )
        tagged = steps.hat(self.variable, "MAP") if (question, self.noun) == ("mode", "posterior") else None
        last = result_step(self.summaries, f"{self.noun} {name}", result, tagged, label)
        return (*self.working, *first, last, *self._remarks(question, arguments, result))

    def _estimator(self, loss: BaseLoss, decision: Decision, assumed: tuple[Boolean, ...]) -> Formula:
        return self._formula(
            f"Bayes estimator under {loss}",
            decision.result,
            partial(self._estimator_steps, loss, decision),
            assumed,
            number=partial(self._number, "estimate", (loss,)),
            reference=partial(self._reference, "estimate", (loss,))
            if decision.certain
            else partial(self._minimum, loss),
            proof=self._rule_proof(decision.rule) if decision.certain else None,
            inputs=[loss, *self._inputs],
            costly=loss.minimiser(self._questions) is None,
            extend=any(data_in(self.joint, each) for each in decision.result.conditions),
        )

    def _minimum(self, loss: BaseLoss, values: Values) -> Any:
        """The reference for a stationary point, which is wrong wherever there is no minimum."""
        try:
            return self._reference("estimate", (loss,), values)
        except UndefinedError as error:
            raise Discrepancy(str(error)) from error

    def _rule_proof(self, rule: Expr | None) -> Proof | None:
        """A loss whose minimiser is the mean, a quantile or the mode is proved with it."""
        questions = self._questions
        questions.mean(), questions.median(), questions.mode()
        return self._proof(*questions.asked[rule]) if rule in questions.asked else None

    def _estimator_steps(self, loss: BaseLoss, decision: Decision, result: Result) -> tuple[Step, ...]:
        opening = loss_step(loss, self.variable, self.summaries.root, self.given)
        last = result_step(self.summaries, "estimator", result, steps.hat(self.variable), decision.rule)
        return (*self.working, opening, decision.reasoning, last)

    def _formula(
        self,
        name: str,
        result: Result,
        narrate: Callable[[Result], tuple[Step, ...]],
        assumed: tuple[Boolean, ...] = (),
        *,
        number: Callable[[Values], Any] | None,
        reference: Callable[[Values], Any] | None,
        proof: Proof | None = None,
        simulation: Callable[[Values], Any] | None = None,
        joints: tuple[Joint, ...] = (),
        inputs: Iterable[Any] = (),
        costly: bool = False,
        extend: bool = False,
    ) -> Formula:
        """A formula for a result. Integrals go to SymPy, whose answer stands only if numbers bear it out.

        With ``extend``, and for any truncated law, ``number`` answers beyond the result's own conditions.
        """
        bound = {self.variable}
        extra = {
            x for each in inputs for x in each.free_symbols - (bound if isinstance(each, BaseLoss) else set())
        }
        match, facts = self.summaries.match, self.summaries.facts.given(*assumed)

        def made(result: Result, is_searched: bool = False) -> Formula:
            is_closed = result.kind == "closed"
            if is_closed:
                result = result._replace(expr=polished(result.expr, facts.given(*result.conditions)))
            essential = _distinct(*self._conditions_on(result.expr), *assumed)
            formula = Formula(
                result.expr,
                name,
                joints or self.joints,
                conditions=_distinct(*essential, *_strongest(result.conditions)),
                derivation=partial(narrate, result),
                kind=result.kind,
                root=result.root,
                reference=reference,
                proof=proof if is_closed else None,
                numeric=None if is_closed else number,
                extra=tuple(sorted(extra, key=str)),
                costly=costly,
                settings=self.settings,
            )
            is_wider = is_searched or (result.conditions and (extend or (match and match.is_cut)))
            general = replace(formula, conditions=essential, numeric=number) if number and is_wider else None
            return Extended.of(formula, general, simulation) if general or simulation else formula

        if result.kind != "closed" and number and not leaves(result.expr) - {result.root}:
            # With no symbols left, an improper posterior or an undefined mean shows at once.
            with suppress(ConvergenceError, DataError, ModelError):
                made(result)()
        if result.kind == "integral" and not result.expr.has(steps.Form):
            found = searched(result.expr, facts, self.settings.time_limit)
            if (
                found is not None
                and (formula := made(result._replace(expr=found), is_searched=True)).verify()
            ):
                return formula
        return made(result)

    def _conditions_on(self, expr: Basic) -> list[Boolean]:
        """Those of the model's conditions that concern only the symbols of an expression."""
        names = set(map(name_of, leaves(expr)))
        own = stated(each.relation for joint in self.joints for each in joint.conditions)
        return [each for each in own if set(map(name_of, leaves(each))) <= names and not each.atoms(Indexed)]

    # Reading arguments.

    def _read(self, source: Any) -> Any:
        names = {name: meaning for joint in self.joints[::-1] for name, meaning in joint.names.items()}
        return parse_expression(source, names | {self.variable.name: self.variable})

    def _scalar(self, source: Any, what: str, free: bool = False) -> Expr:
        expr = self._read(source)
        if not is_scalar(expr) or (expr.has(self.variable) and not free):
            raise ModelError(
                f"{printing.text(expr)} cannot be {what}, which is a number or a formula for one."
            )
        return expr

    def _point(self, point: Any) -> Expr:
        at = self.variable if point is None else self._scalar(point, "a point", free=True)
        return at.xreplace({self.variable: plain(self.variable)})

    def _places(self) -> tuple[Boolean, ...]:
        """Where a mass function is asked for."""
        measure, x = self.summaries.measure, plain(self.variable)
        if not measure.has_density:
            return (Or(*(Eq(x, plain(at)) for at, _ in measure.atoms)),)
        return (is_whole(x),) if measure.lattice else ()

    def _loss(self, loss: Any) -> tuple[BaseLoss, tuple[Boolean, ...]]:
        loss = require_loss(loss).within(self.joint.names, self.summaries.measure)
        conditions = [part for each in loss.conditions() for part in And.make_args(each.holds)]
        if isinstance(loss, Loss):  # Two straight lines have a least mean only if both rise from no error.
            facts = self.summaries.facts
            costs = unit_costs(loss.expr(self.variable, self._root), self.variable, self._root, facts)
            conditions += [facts.decide(cost > 0) for cost in costs if not facts.nonnegative(-cost)]
        return loss, (*self._assumed, *(part for part in conditions if part is not S.true))


def _distinct(*conditions: Boolean) -> tuple[Boolean, ...]:
    """Each condition once, whatever its symbols assume."""
    return tuple({plain(each): each for each in conditions}.values())


def _strongest(conditions: Iterable[Boolean]) -> list[Boolean]:
    """The conditions without those that the others imply."""
    kept = list(dict.fromkeys(map(tidy, conditions)))
    for condition in tuple(kept):
        if Facts(other for other in kept if other != condition).decide(condition) is S.true:
            kept.remove(condition)
    return kept
