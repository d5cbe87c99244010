"""Repeated observations."""

from typing import Annotated, Any, Self

from sympy import And, Expr

from bayeskit.errors import ModelError
from bayeskit.families.law import Law
from bayeskit.symbolic.domains import Domain, is_whole


def _as_law(value: Any) -> Law:
    if not isinstance(value, Law):
        raise ModelError(f"{value} is not a law, such as Normal(0, 1).")
    return value


class IID(Law, abstract=True):
    """Independent observations from one law: the Python form of ``x[i] ~ law``.

    Examples
    --------
    >>> from bayeskit.families import Poisson
    >>> IID(Poisson(2), 10)
    IID(Poisson(2), 10)
    """

    law: Annotated[Law, Domain("a law", read=_as_law)]
    count: Annotated[
        Expr, Domain("a whole number from 1", lambda n: And(n >= 1, is_whole(n)), ("integer", "positive"))
    ]

    def bind(self, variable: Expr) -> Self:
        return type(self)(self.law.bind(variable), self.count)
