"""What a decision costs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sympy import Eq, Expr, ImmutableMatrix, Integer

from bayeskit.errors import ModelError
from bayeskit.symbolic import steps
from bayeskit.symbolic.parse import parse_expression
from bayeskit.symbolic.printing import latex

HYPOTHESES = ("H0", "H1")
BOTH_WAYS = "books index costs both ways round, so write Costs({(true, decided): cost, ...})."
_OUTCOMES = {"correct_rejection": (0, 0), "false_alarm": (0, 1), "miss": (1, 0), "hit": (1, 1)}


@dataclass(frozen=True, init=False, repr=False)
class Costs:
    """The cost of each decision under each truth. Unless stated, an error costs 1 and a right decision 0.

    Parameters
    ----------
    table : mapping, optional
        ``{(true, decided): cost}``. For a test, the labels are ``"H0"`` and ``"H1"``, or 0 and 1.
    miss, false_alarm, hit, correct_rejection : number or text, optional
        The same for a test, by name. A miss decides for H0 when H1 is true. In a classifier of two classes,
        the second stands for H1.

    Examples
    --------
    >>> Costs(miss=5).matrix(["H0", "H1"]).tolist()
    [[0, 1], [5, 0]]
    >>> Costs({("ill", "well"): "c"}).matrix(["ill", "well"]).tolist()
    [[0, c], [1, 0]]
    """

    table: tuple[tuple[tuple[Hashable, Hashable], Expr], ...]
    outcomes: tuple[tuple[str, Expr], ...]

    def __init__(
        self, table: Mapping[tuple[Hashable, Hashable], Any] | None = None, /, **outcomes: Any
    ) -> None:
        for name in outcomes:
            if name not in _OUTCOMES:
                raise ModelError(f"Costs has no {name}. The outcomes are {', '.join(_OUTCOMES)}.")
        if table is not None and outcomes:
            raise ModelError("give Costs either a table or named outcomes such as miss=, not both.")
        table = {} if table is None else table
        if not isinstance(table, Mapping) or not all(isinstance(k, tuple) and len(k) == 2 for k in table):
            raise ModelError(BOTH_WAYS)
        object.__setattr__(self, "table", tuple((pair, read_amount(cost)) for pair, cost in table.items()))
        object.__setattr__(
            self, "outcomes", tuple((name, read_amount(cost)) for name, cost in outcomes.items())
        )

    def __repr__(self) -> str:
        if self.table:
            return f"Costs({dict(self.table)})"
        return f"Costs({', '.join(f'{name}={cost}' for name, cost in self.outcomes)})"

    def _repr_latex_(self) -> str | None:
        named = {(HYPOTHESES[j], HYPOTHESES[k]): name for name, (j, k) in _OUTCOMES.items()}
        stated = dict(self.outcomes)
        entries = self.table or [(pair, stated[name]) for pair, name in named.items() if name in stated]
        equations = (
            Eq(
                steps.applied("C", steps.label(f"decide {said}"), given=steps.label(str(true))),
                cost,
                evaluate=False,
            )
            for (true, said), cost in entries
        )
        return "$" + r",\quad ".join(map(latex, equations)) + "$" if entries else None

    def matrix(self, labels: Sequence[Hashable]) -> ImmutableMatrix:
        """The costs with a row for each true class and a column for each decision."""
        if self.outcomes and len(labels) != 2:
            raise ModelError("miss and false_alarm need two classes. Write Costs({(true, decided): cost}).")
        stated = {_OUTCOMES[name]: cost for name, cost in self.outcomes}
        stated |= {
            (position(true, labels), position(said, labels)): cost for (true, said), cost in self.table
        }
        return ImmutableMatrix(
            len(labels), len(labels), lambda j, k: stated.get((j, k), Integer(int(j != k)))
        )


def read_amount(source: Any) -> Expr:
    """A cost or a prior, from a number or text."""
    amount = parse_expression(source)
    if not isinstance(amount, Expr) or (amount.is_number and not amount.is_real):
        raise ModelError(f"a cost or a prior must be a finite number or a formula, not {source!r}.")
    return amount


def position(label: Hashable, labels: Sequence[Hashable]) -> int:
    """Where a class stands in the list."""
    if label in labels:
        return labels.index(label)
    if tuple(labels) == HYPOTHESES and label in (0, 1):
        return (0, 1).index(label)
    raise ModelError(f"there is no class {label!r}. The classes are {', '.join(map(repr, labels))}.")
