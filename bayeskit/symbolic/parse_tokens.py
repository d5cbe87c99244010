"""Text to tokens, reading notation as people paste it."""

import re
import unicodedata
from itertools import groupby
from typing import NamedTuple

from bayeskit.errors import ModelError

MAX_LENGTH = 50_000
MAX_NESTING = 40


class Token(NamedTuple):
    """A number, a name, an operator, or the end of a statement. Outside a model there is no line."""

    kind: str
    text: str
    line: int | None
    #: A name with its Greek letters as they were written.
    written: str = ""


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma "
    "tau upsilon phi chi psi omega"
)
_LETTERS = {chr(0x3B1 + k): name for k, name in enumerate(_GREEK.split())}
_LETTERS |= {letter.upper(): name.title() for letter, name in _LETTERS.items()}
_LETTERS |= {"Γ": "gamma", "ɑ": "alpha", "\u0304": "bar", "\u0305": "bar", "\u0302": "hat"}
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑‒", "-")
    | dict.fromkeys("⋅×∗∙•\u2062", "*")
    | dict.fromkeys("∼˜～", "~")
    | dict.fromkeys("÷∕⁄", "/")
    | dict.fromkeys("≤≦⩽", "<=")
    | dict.fromkeys("≥≧⩾", ">=")
    | dict.fromkeys("\ufeff\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\u2061", "")
    | {"≠": "!=", "∣": "|", "∞": " oo ", "∧": " and ", "∨": " or ", "¬": " not "}
)
# How a run of raised, lowered or fraction characters is typed, by the tag that Unicode gives them.
_RUNS = {"<super>": "^{{{}}}", "<sub>": "_{}", "<fraction>": "({})"}
_SPECIAL_RUNS = {"ᵀ": ".T", "ᵢ": "[i]", "ⱼ": "[j]"}
# Numerals that would be read as something other than what they show.
_DOUBTFUL = {
    re.compile(r"(?<![\w.])[0-9]+,0[0-9]+"): "{0} would be two numbers. Write 1000 or 0.05, with no comma.",
    re.compile(
        r"(?<![\w.^])([0-9]+)·([0-9]+)(?![0-9.^]|\*\*)"
    ): "{0} could mean {1}.{2} or {1}*{2}. Write one.",
    re.compile(r"([0-9]+) ?\(([0-9]+/[0-9]+)\)"): "{0} could mean ({1} + {2}) or {1}*({2}). Write one.",
    re.compile(
        r"([0-9]+) ([0-9]{3})\b"
    ): "{0} would be two numbers. Write {1}{2}, or put a comma between them.",
}
_TOKEN = re.compile(
    r"""(?P<skip>[^\S\n]+|\#[^\n]*)
      | (?P<end>[\n;])
      | (?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d_][\w\u0302\u0304\u0305]*)
      | (?P<operator>\.\.\.?|\.T\b|\*\*|\^\{|&&|\|\||[<>=!]=|(?!/[/*])[-+*·/^@~=<>(),\[\]}&|√])
      | (?P<stray>/[/*]|.)""",
    re.VERBOSE,
)
_SPELLINGS = {"**": "^", "·": "*", "...": "..", "not": "not"}
_SPELLINGS |= dict.fromkeys(("and", "&", "&&"), "and") | dict.fromkeys(("or", "|", "||"), "or")
_HINTS = {
    "!": " Write factorial(n).",
    "{": " Use round brackets. A model has no blocks or loops: x[i] ~ ... covers every observation.",
    ":": " Write a range as i = 1..n, a shorthand as m = ..., and a label as a comment, after #.",
    ".": " Leave it out, or write _ inside a name.",
    **dict.fromkeys(("//", "/*"), " A comment starts with #."),
    **dict.fromkeys('$"“”', " Leave it out."),
    "\\": " Write names without a backslash, and a/b for a fraction.",
    "'": " Write H.T for a transpose.",
    "%": " Write a percentage as a fraction. A comment starts with #.",
}


def located(line: int | None, message: str) -> ModelError:
    """An error that names its line, if there is one."""
    return ModelError(message if line is None else f"line {line}: {message}")


def canonical_name(name: str) -> str:
    """The spelling by which a name is matched: ``mu`` for ``μ``, and ``lambda`` for ``lambda_``."""
    if not name.isascii():
        name = _on_the_line(name)
        name = "".join(_LETTERS.get(letter, letter) for letter in name.replace("ȳ", "ybar"))
    return "lambda" if name == "lambda_" else name


def _on_the_line(text: str) -> str:
    """Text as it would be typed: ``x^{n−1}`` for ``xⁿ⁻¹``. Normalising alone would give ``xn−1``."""
    typed = []
    for tag, characters in groupby(text, lambda each: unicodedata.decomposition(each).partition(" ")[0]):
        run = "".join(characters)
        # Brackets keep the likes of xᵢ₊₁ from being read as a sum.
        form = "_({})" if tag == "<sub>" and not run.isalnum() else _RUNS.get(tag, "{}")
        typed.append(_SPECIAL_RUNS.get(run) or form.format(run))
    return unicodedata.normalize("NFKC", "".join(typed))


def tokenize(text: str, *, numbered: bool) -> list[Token]:
    """The tokens of a text, closed by an end. A newline inside brackets does not end the statement."""
    if len(text) > MAX_LENGTH:
        raise ModelError(
            f"the text has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Pass data as values."
        )
    text = _on_the_line("\n".join(text.splitlines()).translate(_SIGNS)).translate(_SIGNS)
    tokens, row, depth = [], 1, 0
    for match in _TOKEN.finditer(text):
        kind, word, line = str(match.lastgroup), match.group(), row if numbered else None
        row += word == "\n"
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if depth > MAX_NESTING:
            raise located(line, f"the expression is nested more than {MAX_NESTING} brackets deep.")
        if kind == "stray":
            raise located(line, f"{word!r} has no meaning here.{_HINTS.get(word, '')}")
        for pattern, message in _DOUBTFUL.items() if kind == "number" else ():
            if found := pattern.match(text, match.start()):
                raise located(line, message.format(found[0], *found.groups()))
        if word in _SPELLINGS:
            tokens.append(Token("operator", _SPELLINGS[word], line))
        elif kind != "skip" and not (word == "\n" and (depth > 0 or not numbered)):
            tokens.append(Token(kind, canonical_name(word), line, word))
    return [*tokens, Token("end", "", row if numbered else None)]
