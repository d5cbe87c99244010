"""What every derivation for several unknowns offers."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from sympy import Basic, Expr, ImmutableMatrix, Piecewise, S

from bayeskit.derive import narrative
from bayeskit.derive.expectation import Found
from bayeskit.derive.joint import Joint
from bayeskit.derived.several.formula import Stacked
from bayeskit.errors import ModelError
from bayeskit.evaluate.values import Values
from bayeskit.families import Law
from bayeskit.formula import Formula, verdict_step
from bayeskit.notation.declaration import plain
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import printing, steps
from bayeskit.symbolic.steps import Step, chain, step


@dataclass(frozen=True, repr=False)
class DerivedVector(Worked):
    """The joint posterior of a vector or of several unknowns, in symbols. ``Model.derive`` makes it.

    ``derived["mu"]`` is one unknown's marginal. The summaries here are vectors, in the order declared.

    Examples
    --------
    >>> import bayeskit as bk
    >>> derived = bk.Model("mu ~ Flat(); v ~ Jeffreys(); x[i] ~ Normal(mu, var=v)").derive()
    >>> derived.mode()
    [x_mean, x_ss/(N + 2)]
    """

    joint: Joint
    settings: Options = field(default_factory=current, kw_only=True, compare=False)

    @property
    def components(self) -> tuple[Expr, ...]:
        """The unknowns, one by one."""
        raise NotImplementedError

    @property
    def working(self) -> tuple[Step, ...]:
        """The steps from the model to the posterior."""
        raise NotImplementedError

    def __getitem__(self, name: Any) -> Any:
        """The marginal posterior of one unknown."""
        raise NotImplementedError

    def mean(self) -> Formula:
        """The mean vector."""
        return self._of_marginals("mean", steps.expectation(self.components, self.given))

    def median(self) -> Formula:
        """The marginal medians."""
        return self._of_marginals("median", steps.applied("median", self.components, given=self.given))

    def var(self) -> Formula:
        """The marginal variances."""
        return self._of_marginals("var", steps.variance(self.components, self.given))

    def cov(self) -> Formula:
        """The covariance matrix."""
        raise NotImplementedError

    def covariance(self) -> Formula:
        """The covariance matrix: :meth:`cov` by its full name."""
        return self.cov()

    def mode(self) -> Formula:
        """The joint mode."""
        raise NotImplementedError

    def estimator(self, loss: Any, /) -> Formula:
        """The Bayes estimator: the mean under Squared, the medians under Absolute, the mode under ZeroOne."""
        from bayeskit.evaluate.several.interface import vector_summary

        return getattr(self, vector_summary(loss))()

    def evidence(self) -> Formula:
        """The density or mass of the declared data."""
        raise ModelError("the evidence of this model is given as numbers. Use posterior(...).log_evidence().")

    def risk(self, loss: Any, /) -> Formula:
        """The Bayes risk."""
        raise ModelError("for several unknowns, the Bayes risk is derived only in the linear Gaussian model.")

    @property
    def distribution(self) -> Law:
        """The joint law, if it is of a known family."""
        raise ModelError(
            f'the joint law is of no one family. Ask for a marginal, as in ["{self.components[0]}"].'
        )

    @property
    def given(self) -> tuple[Expr, ...]:
        """The data."""
        return narrative.data_of(self.joint)

    @property
    def title(self) -> str:
        """The heading of its worked solution."""
        return f"The posterior of {', '.join(map(printing.unicode, self.components))}"

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The derivation, and the verdict on the mean that follows from it."""
        return (*self.working, verdict_step(self.mean().verify()))

    def __repr__(self) -> str:
        return f"the posterior of {', '.join(map(printing.text, self.components))}"

    def _as_law(self, law: Law) -> str:
        """``theta | x ~ law``."""
        declaration = self.joint.declaration
        noise = [v.name for v in declaration.unknowns if v.symbol in law.free_symbols]
        given = ", ".join([*(variable.name for variable in declaration.observed), *noise])
        own = next(v.name for v in declaration.unknowns if v.name not in noise)
        return f"{own} | {given} ~ {law}"

    def _of_marginals(self, question: str, label: Basic) -> Formula:
        return self._stacked(question, label, [[getattr(self[x], question)()] for x in self.components])

    def _stacked(self, name: str, label: Basic, rows: list[list[Formula]]) -> Formula:
        entries = tuple(entry for row in rows for entry in row)
        shown = [
            [e.expr if e.root is None else steps.conditional(e.root, e.expr) for e in row] for row in rows
        ]
        expr, kinds = ImmutableMatrix(shown), {entry.kind for entry in entries}
        conditions = tuple(dict.fromkeys(c for entry in entries for c in entry.conditions))
        return Stacked(
            expr,
            f"posterior {name}",
            (self.joint,),
            conditions,
            partial(self._ending, f"posterior {name}", label, expr),
            "closed" if kinds == {"closed"} else "integral",
            settings=self.settings,
            entries=entries,
        )

    def _ending(self, name: str, label: Basic, expr: Basic) -> tuple[Step, ...]:
        return (*self.working, step("result", "So the {name} is", chain(label, "=", expr), name=name))


def where_finite(moment: Expr) -> Found:
    """A moment's finite branch, which the families put first, with its condition."""
    if not isinstance(moment, Piecewise) or not moment.has(S.NaN, S.Infinity):
        return Found(moment)
    return Found(moment.args[0].expr, (plain(moment.args[0].cond),))


def numeric_answer(
    joint: Joint, question: str, arguments: tuple[Any, ...], place: Any, values: Values
) -> Any:
    """What the numeric posterior says. ``place`` picks from an answer that is a vector or a matrix."""
    from bayeskit.evaluate.several import posterior_of

    answer = getattr(posterior_of(joint, values), question)(*arguments)
    return answer if place is None else answer[(..., *place)]
