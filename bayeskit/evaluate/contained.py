"""A batch of posteriors whose values came in pandas or Dask containers."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

from bayeskit.errors import DataError
from bayeskit.evaluate import containers
from bayeskit.evaluate.containers import Axes, Layout, Operand
from bayeskit.options import Options, current

_POINTS_OF_ALL_UNKNOWNS = {"pdf": 0, "log_pdf": 0, "expected_loss": 1}
_NOT_BY_BLOCKS = ("sample", "monte_carlo", "summary", "hdi")


def contained(make: Callable[..., Any], axes: Axes, keywords: Mapping[str, Any]) -> Any:
    """The posterior that `make` gives for some keywords, made to answer in their containers."""
    operands = containers.operands_of(axes, (), keywords)
    if containers.any_lazy(keywords.values()) or containers.labels_of(operands):
        return ContainedPosterior(make, operands)
    return containers.call_with(make, (), list(map(containers.plain, operands)))


class ContainedPosterior:
    """Has the methods of the posterior that NumPy input would give, but answers as pandas or Dask."""

    def __init__(self, make: Callable[..., Any], operands: Sequence[Operand]) -> None:
        containers.labels_of(operands)
        self._operands, self._lazy = operands, containers.any_lazy(x.value for x in operands)
        self._make = partial(_made, make, current())
        plain = list(map(containers.plain, operands))
        # Of a lazy batch, a posterior with no rows is kept: it checks the keywords, and knows the unknowns.
        self._plain = self._make(containers.without_rows(plain, 0) if self._lazy else plain)
        self.shape = containers.batch_shape(plain) if self._lazy else self._plain.shape

    def __repr__(self) -> str:
        return repr(self._plain).replace(
            f"batch of shape {self._plain.shape}", f"batch of shape {self.shape}"
        )

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._plain) if not name.startswith("_")]

    def __getitem__(self, name: Any) -> "ContainedPosterior":
        marginal = copy(self)
        marginal._plain, marginal._make = self._plain[name], partial(_marginal, self._make, name)
        return marginal

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._plain, name)
        return partial(self._answer, name) if callable(found) else found

    def _answer(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        lazy = self._lazy or containers.any_lazy((*arguments, *keywords.values()))
        if lazy and method in _NOT_BY_BLOCKS:
            raise DataError(f"{method}() cannot be computed block by block. Pass NumPy arrays for it.")
        unknowns = getattr(self._plain, "unknowns", ())
        axes: dict[int, tuple[str, ...]] = {} if method in _NOT_BY_BLOCKS else {0: (), 1: ()}
        if unknowns and method in _POINTS_OF_ALL_UNKNOWNS:
            axes[_POINTS_OF_ALL_UNKNOWNS[method]] = ("the unknowns",)
        source = self._make if lazy else lambda _: self._plain
        ask = partial(
            _asked, source, len(self._operands), method, containers.other_arguments(axes, arguments)
        )
        operands = [*self._operands, *containers.operands_of(axes, arguments, keywords)]
        return containers.across(ask, operands, Layout(axes, (), unknowns), leading=int(method == "sample"))


def _made(make: Callable[..., Any], settings: Options, operands: Sequence[Operand]) -> Any:
    with settings.in_force():
        return containers.call_with(make, (), operands)


def _marginal(make: Callable[..., Any], name: Any, operands: Sequence[Operand]) -> Any:
    return make(operands)[name]


def _asked(make: Callable[..., Any], count: int, method: str, arguments: Any, operands: list[Operand]) -> Any:
    """Make a posterior from the first `count` operands, and pass the others to one of its methods."""
    return containers.call_with(getattr(make(operands[:count]), method), arguments, operands[count:])
