"""A derived result: an expression that can be printed, checked and called on numbers."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Basic, Expr, Float, Indexed, Limit, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.derive.conclusions import with_number
from bayeskit.derive.joint import Joint
from bayeskit.derive.limits import in_averages, limit_of
from bayeskit.derive.summaries import Kind
from bayeskit.derive.vocabulary import read
from bayeskit.errors import BayeskitError, ConvergenceError, ModelError, UndefinedError
from bayeskit.evaluate.binding import Values, bind, data_names, own_axes
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.containers import Layout, keeps_containers
from bayeskit.evaluate.stand_ins import catalogue
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.options import Options, current
from bayeskit.render import Worked
from bayeskit.symbolic import printing
from bayeskit.symbolic.inverses import from_the_nearer_tail
from bayeskit.symbolic.parse import is_scalar, parse_expression
from bayeskit.symbolic.steps import Form, Step, chain, step
from bayeskit.verify.points import Point, Space
from bayeskit.verify.proofs import Proof
from bayeskit.verify.verdict import Verdict

if TYPE_CHECKING:
    from bayeskit.verify.trial import Trial

_POINTS = {"closed": 24, "implicit": 6, "integral": 3}


@dataclass(frozen=True, repr=False)
class Formula(Worked):
    """A derived result. Call it with the values of its symbols to get numbers.

    Attributes
    ----------
    expr
        A SymPy expression. For the kind "implicit" it is an equation in the symbol ``root``.
    conditions
        When it holds.
    kind
        "closed", "implicit" (the root of the equation) or "integral" (it holds an integral or a series).
    joints
        The models whose symbols, statistics and conditions it is written in.
    derivation
        The steps from the model to the result, or a function that records them when they are wanted.
    reference
        An independent numeric route to the value at one point.
    proof
        Gives the identities that hold if an expression is this result.
    numeric
        Evaluates the result where the compiled expression cannot.
    points
        The values at which to check it, where they cannot be drawn at random.
    extra
        Symbols that take a value although neither the models nor the expression need show them.
    costly
        Whether the reference is slow, so that a few moderate points must do.

    Examples
    --------
    >>> from bayeskit import Model
    >>> mean = Model("p ~ Beta(a, b); y ~ Binomial(N, p)").derive().mean()
    >>> mean
    (a + y)/(N + a + b)
    >>> mean(a=1, b=1, N=8, y=[0, 3])
    array([0.1, 0.4])
    >>> mean.verify().status, mean.check("y/N").status
    ('proved', 'failed')
    """

    expr: Basic
    name: str = "result"
    joints: tuple[Joint, ...] = ()
    conditions: tuple[Boolean, ...] = ()
    derivation: tuple[Step, ...] | Callable[[], tuple[Step, ...]] = field(default=(), compare=False)
    kind: Kind = "closed"
    root: Symbol | None = None
    reference: Callable[[Any], Any] | None = field(default=None, compare=False)
    proof: Proof | None = field(default=None, compare=False)
    numeric: Callable[[Any], Any] | None = field(default=None, compare=False)
    points: Callable[[], Iterable[Point]] | None = field(default=None, compare=False)
    extra: tuple[Symbol, ...] = ()
    costly: bool = field(default=False, compare=False)
    settings: Options = field(default_factory=current, compare=False)

    @keeps_containers
    def __call__(self, /, **keywords: Any) -> Any:
        """The value, as a float or an array. The keywords broadcast, and must meet the conditions."""
        from bayeskit.evaluate.expression import evaluator

        with self.settings.in_force():
            values = self._bind(keywords)
            if self.numeric:
                result, has_gaps = self.numeric(values), True
            else:
                result, has_gaps = evaluator(self._evaluable, data=data_names(*self.joints)).with_gaps(values)
        if self.settings.on_error == "raise" and has_gaps and np.isnan(result).any():
            index = "".join(f"[{k}]" for k in first(np.isnan(result))) if np.ndim(result) else ""
            raise UndefinedError(f"the {self.name}{index} does not exist at these values.")
        # A symbol that cancelled out still sets the shape of the batch.
        if np.ndim(result) <= len(values.shape) and np.shape(result) != values.shape:
            result = result + np.zeros(values.shape)
        return values.mask(result)

    def verify(self) -> Verdict:
        """Check the formula by routes other than the one that gave it: by algebra, and against numbers."""
        return self._verdict

    def check(self, answer: Any, /) -> Verdict:
        """Whether somebody's answer equals this formula. If not, the verdict has values at which they differ.

        Parameters
        ----------
        answer : str, number or SymPy expression
            In the model's own symbols and statistics. A decimal in text is exact. A float need only be
            right to ten digits.
        """
        is_rounded = isinstance(answer, float | np.floating) or (
            isinstance(answer, Basic) and answer.has(Float)
        )
        answer, formula = self._read(answer)
        if not is_scalar(answer):
            raise ModelError(
                f"the answer must be a number or a formula, but {printing.text(answer)} is neither."
            )
        for unknown in (x for joint in self.joints for x in joint.unknowns):
            if unknown.name in _names(answer) - self._own_symbols.keys():
                raise ModelError(f"the answer holds the unknown {unknown}, but the {self.name} does not.")
        with self.settings.in_force():
            return formula._trial.of_answer(answer, self.expr, self.numeric, exactly=not is_rounded)

    def limit(self, symbol: str | Symbol, point: Any = "oo", /) -> "Formula":
        """The limit as one symbol tends to a point (from above, if that is finite).

        The other symbols stay fixed. As the number of observations grows, so do their sums: the means stay.
        """
        from bayeskit.verify.references import far_along

        moving = next((each for each in self.expr.free_symbols if str(each) == str(symbol)), None)
        if self.kind != "closed" or moving is None:
            raise ModelError(
                f"a limit needs a closed form that holds {symbol}, but the {self.name} is {self}."
            )
        point, _ = self._read(point)
        expr, joints = in_averages(self.expr, moving, self.joints)
        if (found := limit_of(expr, moving, point, self.settings.time_limit)) is None:
            raise ConvergenceError(f"no limit of the {self.name} as {symbol} -> {point} was found.")
        sentence = "Let {moving} tend to {point}, with the other symbols fixed:"
        line = chain(Limit(expr, moving, point), "=", found)
        last = step("result", sentence, line, moving=moving, point=point)
        # A level may drop out of the limit, but the check still needs a value for it.
        own = tuple(x for x in self._own_symbols.values() if x != moving)
        left = _names(found).union(map(name_of, own))
        kept = tuple(c for c in self.conditions if c.free_symbols and _names(c) <= left)
        name, reference = f"limit of the {self.name}", partial(far_along, expr, moving, point)
        working = (*self.working, last)
        return Formula(
            found, name, joints, kept, working, reference=reference, extra=own, settings=self.settings
        )

    @property
    def title(self) -> str:
        """The heading of its worked solution."""
        return self.name[:1].upper() + self.name[1:]

    @property
    def working(self) -> tuple[Step, ...]:
        """The steps from the model to the result."""
        return self.derivation() if callable(self.derivation) else self.derivation

    @property
    def steps(self) -> tuple[Step, ...]:
        """The derivation, and then the verdict on it."""
        working = self.working
        if not leaves(self.expr) - {self.root} and not self.expr.is_Integer:
            with suppress(BayeskitError):
                working = with_number(working, self(), self.root)
        return (*working, verdict_step(self.verify()))

    def latex(self, form: str = "formula", **style: Any) -> str:
        """The bare formula in LaTeX or, as a "fragment", "article" or "beamer", its whole derivation."""
        return printing.latex(self.expr) if form == "formula" else super().latex(form, **style)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"

    def _repr_markdown_(self) -> None:
        return None

    def __repr__(self) -> str:
        text = printing.text(self.expr)
        return f"the {self.root} for which {text}" if self.kind == "implicit" else text

    @property
    def _layout(self) -> Layout:
        return Layout(own_axes(*self.joints))

    @cached_property
    def _evaluable(self) -> Basic:
        return from_the_nearer_tail(self.expr)

    @cached_property
    def _needs(self) -> list[Expr]:
        """The symbols that must have values. Mere notation, such as an argmax, does not show them."""
        return [] if self.expr.has(Form) else sorted(leaves(self.expr) - {self.root}, key=str)

    @cached_property
    def _own_symbols(self) -> dict[str, Basic]:
        """The symbols that take a value here but not in the model, such as the point of a density."""
        declared = {name_of(s) for joint in self.joints for s in joint.declaration.symbols}
        declared |= {s.name for s in catalogue(self.joints)}
        declared |= {each.position.name for joint in self.joints for each in joint.declaration.ranges}
        found = (s for expr in (*self.conditions, *self.extra, *self._needs) for s in leaves(expr))
        own = {
            name_of(s): s
            for s in found
            if name_of(s) not in declared and s.is_Symbol and not isinstance(s, Indexed)
        }
        return dict(sorted(own.items()))

    def _bind(self, keywords: Mapping[str, Any]) -> Values:
        return bind(
            self.joints, keywords, self._needs, extra=tuple(self._own_symbols), conditions=self.conditions
        )

    def _read(self, source: Any) -> tuple[Any, "Formula"]:
        """An expression in this formula's terms, and the formula that knows any new statistic in it."""
        if not self.joints:
            return parse_expression(source, self._own_symbols, strict=True), self
        # The point of a density has the unknown's name, but may lie outside its support.
        more = ChainMap(self._own_symbols, *(joint.names for joint in self.joints))
        expr, widened = read(source, self.joints[0], more)
        return expr, replace(self, joints=(widened, *self.joints[1:]))

    @cached_property
    def _space(self) -> Space:
        declarations = [joint.declaration for joint in self.joints]
        declared = {name_of(s): s for each in declarations for s in each.symbols}
        return Space(
            tuple((declared | self._own_symbols).values()),
            (*(c.relation for joint in self.joints for c in joint.conditions), *self.conditions),
            tuple(dict.fromkeys(over for each in declarations for over in each.ranges)),
        )

    def _points(self) -> Iterable[Point]:
        return self.points() if self.points else self._space.points(self.kind == "closed" and not self.costly)

    @property
    def _trial(self) -> "Trial":
        from bayeskit.verify.trial import Trial

        return Trial(self.name, self.joints, self._bind, self._points, None if self.points else self._space)

    @cached_property
    def _verdict(self) -> Verdict:
        compare = self._differs if self.reference or self.numeric else None
        wanted = _POINTS["integral" if self.costly else self.kind]
        with self.settings.in_force(on_error="raise", rtol=Options.rtol):
            return self._trial.of_formula(self.expr, compare, wanted, self.proof)

    def _differs(self, point: Point) -> str | None:
        from bayeskit.verify.shown import difference

        values = self._bind(point)
        return difference(self._evaluable, self.root, (self.reference or self.numeric)(values), values)  # type: ignore[misc]


def verdict_step(verdict: Verdict) -> Step:
    """The closing remark of a derivation."""
    reason = repr(verdict).removeprefix(verdict.status).removeprefix(": ")
    words = f"Check ({verdict.status})" + f": {reason}" * bool(reason)
    return step("verdict", "{words}.", blankable=False, words=words)


def _names(expr: Basic) -> set[str]:
    return set(map(name_of, leaves(expr)))
