"""A loss typed as a formula."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

from sympy import Basic, Expr, Symbol

from bayeskit.errors import ModelError
from bayeskit.losses.loss import BaseLoss
from bayeskit.symbolic.declaration import keyword, same
from bayeskit.symbolic.domains import Condition, Domain, Real, as_scalar
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import by_name


def _as_name(value: Any) -> Symbol:
    if not (symbol := as_scalar(value)).is_Symbol:
        raise ModelError(f"{value} is not a name.")
    return Symbol(symbol.name, real=True)


class Loss(BaseLoss):
    """A formula in the unknown, under its name in the model, and in the decision ``d``.

    Parameters
    ----------
    formula : str or sympy.Expr
    decision : str, optional
        Another name for the decision, for a model that has its own ``d``.

    Examples
    --------
    >>> from sympy import Symbol
    >>> Loss("(theta - d)^2/theta").expr(Symbol("theta"), 0)
    theta
    """

    formula: Real
    decision: Annotated[Symbol, Domain("a name", read=_as_name)] = replace(
        keyword(decision=same), default=Symbol("d", real=True)
    )

    def constraints(self) -> tuple[Condition, ...]:
        if not self._mentions(self.decision):
            raise ModelError(
                f"the loss {self.formula} does not hold the decision, which is called {self.decision}."
            )
        return ()

    def _mentions(self, symbol: Symbol) -> bool:
        return symbol.name in map(str, self.formula.free_symbols)

    def expr(self, theta: Expr, d: Expr) -> Expr:
        """The formula, in which the symbol ``theta`` stands for its namesake."""
        meanings = {theta.name: theta, self.decision.name: d}
        return self.formula.xreplace(
            {s: meanings[str(s)] for s in self.formula.free_symbols if str(s) in meanings}
        )

    @property
    def free_symbols(self) -> set[Basic]:
        return {symbol for symbol in self.formula.free_symbols if str(symbol) != self.decision.name}

    def within(self, names: Mapping[str, Basic], measure: Measure) -> Self:
        unknown = measure.variable
        if self.decision.name in (*names, unknown.name):
            raise ModelError(
                f"{self.decision} is the loss's decision, but the model has its own {self.decision}. "
                'Call the decision something else: Loss("...", decision="action").'
            )
        if not self._mentions(unknown):
            raise ModelError(f"the loss {self.formula} does not hold the unknown, which is called {unknown}.")
        return type(self)(by_name(self.formula, names), decision=self.decision)
