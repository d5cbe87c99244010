"""What the commands share: reading a model, NAME=VALUE pairs, losses and settings."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import click
import numpy as np

from bayeskit.cli.output import refuse_to_replace
from bayeskit.errors import DataError, ModelError
from bayeskit.losses import LOSSES, BaseLoss, Loss
from bayeskit.symbolic.parse import parse_expression, suggestion
from bayeskit.symbolic.parse_tokens import MAX_LENGTH, canonical_name

_MOST_BYTES = 2_000_000  # far past the parser's own limit
_MOST_SHOWN = 60

Item = TypeVar("Item")
Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several of click's decorators as one, listed in the help in the order given."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def model_text(_context: object, _parameter: object, argument: str) -> str:
    """The text of a model, from the file of that name if there is one."""
    if os.path.exists(argument):
        refuse_to_replace(argument)
        if os.path.getsize(argument) > _MOST_BYTES:
            raise ModelError(f"{argument} is far too large to be a model. Pass data with --data.")
        try:
            with open(argument, encoding="utf-8-sig") as file:
                return file.read(_MOST_BYTES)
        except UnicodeDecodeError:
            raise ModelError(f"{argument} is not UTF-8 text. Save it as UTF-8.") from None
    if not set(argument) & set("~∼=(\n"):
        raise ModelError(f"there is no file {argument}. To type a model, quote it: 'p ~ Beta(a, b); ...'.")
    return argument


def pairs(_context: object, _parameter: object, arguments: Iterable[str]) -> dict[str, str]:
    """NAME=VALUE arguments by name."""
    found: dict[str, str] = {}
    for argument in arguments:
        name, _, value = (part.strip() for part in argument.partition("="))
        if not name or not value:
            raise DataError(f"{argument!r} is not NAME=VALUE. Write a=3 or x=1.2,0.4 with no spaces.")
        if (name := canonical_name(name)) in found:
            raise DataError(f"{name} is given twice.")
        found[name] = value
    return found


def _bracketed(text: str) -> str:
    return f"[{text}]" if "," in text and not set(text) & set("[(") else text


def exactly(given: Mapping[str, str]) -> dict[str, str]:
    """NAME=VALUE pairs as keywords for a derivation, which reads the text itself."""
    return {name: _bracketed(text) for name, text in given.items()}


def numbers(name: str, text: str) -> Any:
    """A number such as ``1/3``, a list such as ``1,2,3``, or a matrix such as ``[[2,0],[0,1]]``."""
    try:
        value = parse_expression(_bracketed(text), {}, strict=True)
        if not value.is_Matrix:
            return float(value)
        entries = np.array(value, dtype=float)
    except (ModelError, TypeError) as error:
        if len(text) > MAX_LENGTH - len("[]"):
            raise DataError(f"the value of {name} is too long to type. Pass it with --data.") from None
        shown = text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}..."
        # The parser's advice is about formulas, unless there are only numerals to mend.
        cause = f": {error}" if isinstance(error, ModelError) and not re.search(r"[^\W\d]", text) else "."
        raise DataError(
            f"{name}={shown} is not a number, or a list of numbers such as 1.2,0.4{cause}"
        ) from None
    return entries if text.replace(" ", "").startswith("[[") else entries[:, 0]


def losses(_context: object, _parameter: object, texts: Iterable[str]) -> list[BaseLoss]:
    """Losses by name, such as ``squared`` and ``Linex(c)``, or as formulas in the unknown and ``d``."""
    return [_loss(text.strip()) for text in texts]


def _loss(text: str) -> BaseLoss:
    call = re.fullmatch(r"([A-Za-z_-]+)(?:\((?:(\w+)=)?(.*)\))?", text)
    for name, kind in LOSSES.items():
        spellings = {name.lower()} | ({name.lower().removesuffix("loss")} if call and not call[3] else set())
        if call and re.sub("[-_]", "", call[1].lower()) in spellings:
            keyword, value = call[2], (call[3] or "").strip("'\"")
            return kind(**{keyword: value}) if keyword else kind(value) if value else kind()
    if text.isalpha():
        hint = suggestion(text, LOSSES) or f" The losses are {', '.join(LOSSES)}."
        raise ModelError(f"there is no loss {text}.{hint}")
    return Loss(text)


def progress(items: Sequence[Item], label: str, long: bool = True) -> Iterator[Item]:
    """The items, with a bar on a terminal if the work is long."""
    with click.progressbar(
        items, label=label, file=sys.stderr, hidden=not (long and sys.stderr.isatty())
    ) as bar:
        yield from bar


model_argument = click.argument("source", metavar="MODEL", callback=model_text)
values_argument = click.argument("given", metavar="[NAME=VALUE]...", nargs=-1, callback=pairs)
loss_option = click.option(
    "--loss",
    "chosen_losses",
    metavar="LOSS",
    multiple=True,
    callback=losses,
    help="The Bayes estimator under a loss: squared, absolute, zero-one, Linex(2), or a formula in d.",
)
event_option = click.option(
    "--probability",
    "events",
    metavar="EVENT",
    multiple=True,
    help="The probability of an event, such as 'p > 1/2'.",
)
unknown_option = click.option("--unknown", metavar="NAME", help="Which unknown, where the model has several.")
