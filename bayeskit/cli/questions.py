"""The symbols that a loss or an event has beyond the model's, such as the c of ``Linex(c)``."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from bayeskit.cli.problems import Names
from bayeskit.losses import BaseLoss
from bayeskit.model import Model
from bayeskit.symbolic.parse import parse_expression

Question: TypeAlias = BaseLoss | str


def _read(model: Model, question: Question) -> Any:
    return parse_expression(question, model.joint.names) if isinstance(question, str) else question


def own_symbols(model: Model, question: Question) -> list[str]:
    """The names in a loss or an event that are neither the model's symbols nor its unknowns."""
    taken = {*Names.of(model.joint).every, *model.unknowns, *model.joint.names}
    return sorted({str(symbol) for symbol in _read(model, question).free_symbols} - taken)


def settled(
    model: Model, given: Mapping[str, str], *lists: Sequence[Question]
) -> tuple[dict[str, str], list[list[Any]]]:
    """The NAME=VALUE pairs that are left for the model, once each question has taken its own."""
    used: set[str] = set()

    def fixed(question: Question) -> Any:
        own = given.keys() & own_symbols(model, question)
        used.update(own)
        read = _read(model, question)
        values = {x: parse_expression(given[str(x)], {}) for x in read.free_symbols if str(x) in own}
        return read.xreplace(values) if own else question

    questions = [list(map(fixed, each)) for each in lists]
    return {name: text for name, text in given.items() if name not in used}, questions
