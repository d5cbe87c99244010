"""A derived result: an expression that can be printed, checked and called on numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from sympy import Basic, Expr, Symbol
from sympy.logic.boolalg import Boolean

from bayeskit.options import Options, current
from bayeskit.symbolic.steps import Step

if TYPE_CHECKING:
    from bayeskit.derive.joint import Joint

Kind = Literal["closed", "implicit", "integral"]


@dataclass(frozen=True, repr=False)
class Formula:
    """A derived result."""

    expr: Basic
    name: str = "result"
    joints: tuple[Joint, ...] = ()
    conditions: tuple[Boolean, ...] = ()
    derivation: tuple[Step, ...] = ()
    kind: Kind = "closed"
    root: Symbol | None = None
    reference: Callable[[Any], Any] | None = field(default=None, compare=False)
    proof: Callable[[Expr], bool] | None = field(default=None, compare=False)
    numeric: Callable[[Any], Any] | None = field(default=None, compare=False)
    points: Callable[[], Iterable[Mapping[str, Any]]] | None = field(default=None, compare=False)
    settings: Options = field(default_factory=current, compare=False)
