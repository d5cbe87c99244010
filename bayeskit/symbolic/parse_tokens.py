"""Text to tokens, reading notation as people paste it."""

import re
import unicodedata
from typing import NamedTuple

from bayeskit.errors import ModelError

MAX_LENGTH = 50_000


class Token(NamedTuple):
    """A number, a name, an operator, or the end of a statement. Outside a model there is no line."""

    kind: str
    text: str
    line: int | None


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma "
    "tau upsilon phi chi psi omega"
)
_LETTERS = {chr(0x3B1 + k): name for k, name in enumerate(_GREEK.split())}
_LETTERS |= {letter.upper(): name.title() for letter, name in _LETTERS.items()}
_LETTERS |= {"Γ": "gamma", "\u0304": "bar", "\u0305": "bar", "\u0302": "hat"}
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("·⋅×∗∙•", "*")
    | dict.fromkeys("∼˜～", "~")
    | dict.fromkeys("\ufeff\u200b\u2061", "")
    | {"÷": "/", "∕": "/", "≤": "<=", "≥": ">=", "≠": "!=", "∞": " oo ", "ᵀ": ".T", "ᵢ": "[i]", "ⱼ": "[j]"}
    | {"½": "(1/2)", "⅓": "(1/3)", "¼": "(1/4)", "¾": "(3/4)"}
)
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹ⁿ]+")
_SUBSCRIPT = re.compile("[₀-₉]+")
_TOKEN = re.compile(
    r"""(?P<skip>[^\S\n]+|\#[^\n]*)
      | (?P<end>[\n;])
      | (?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d_][\w\u0302\u0304\u0305]*)
      | (?P<operator>\.\.\.?|\.T\b|\*\*|[<>=!]=|[-+*/^@~=<>(),\[\]&|√])
      | (?P<stray>.)""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "&": "and", "|": "or", "...": "..", "and": "and", "or": "or", "not": "not"}
_HINTS = {
    "!": " Write factorial(n).",
    "{": " Use round brackets.",
    "\\": " Write names without a backslash, and a/b for a fraction.",
    "'": " Write H.T for a transpose.",
    "%": " Write a percentage as a fraction.",
}


def located(line: int | None, message: str) -> ModelError:
    """An error that names its line, if there is one."""
    return ModelError(message if line is None else f"line {line}: {message}")


def canonical_name(name: str) -> str:
    """The spelling by which a name is matched: ``mu`` for ``μ``, and ``lambda`` for ``lambda_``."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", _SUBSCRIPT.sub(r"_\g<0>", name))
        name = "".join(_LETTERS.get(letter, letter) for letter in name.replace("ȳ", "ybar"))
    return "lambda" if name == "lambda_" else name


def tokenize(text: str, *, numbered: bool) -> list[Token]:
    """The tokens of a text, closed by an end. A newline inside brackets does not end the statement."""
    if len(text) > MAX_LENGTH:
        raise ModelError(
            f"the text has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Pass data as values."
        )
    text = _SUPERSCRIPT.sub(r"^(\g<0>)", _SUBSCRIPT.sub(r"_\g<0>", "\n".join(text.splitlines())))
    text = unicodedata.normalize("NFKC", text.translate(_SIGNS)).translate(_SIGNS)
    tokens, row, depth = [], 1, 0
    for match in _TOKEN.finditer(text):
        kind, word, line = str(match.lastgroup), match.group(), row if numbered else None
        row += word == "\n"
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if kind == "stray":
            raise located(line, f"the character {word!r} has no meaning here.{_HINTS.get(word, '')}")
        if word in _SPELLINGS:
            tokens.append(Token("operator", _SPELLINGS[word], line))
        elif kind != "skip" and not (word == "\n" and (depth > 0 or not numbered)):
            tokens.append(Token(kind, canonical_name(word), line))
    return [*tokens, Token("end", "", row if numbered else None)]
