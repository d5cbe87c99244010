"""A solution as Unicode text."""

import textwrap
import unicodedata

from bayeskit.render.display import Line
from bayeskit.render.page import Paragraph, Prose
from bayeskit.symbolic.printing.names import printable

WIDTH = 88
MARGIN = "    "
_NO_BREAK = "\u00a0"


def document(title: str, paragraphs: list[Paragraph], width: int) -> str:
    """The text, under a heading unless the title is empty."""
    blocks = [_underlined(title, "=")]
    for paragraph in paragraphs:
        parts = [
            _prose(paragraph.sentence, width),
            *map(_display, paragraph.displays),
            _prose(paragraph.remarks, width),
        ]
        blocks += [_underlined(paragraph.heading, "-"), "\n".join(filter(None, parts))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _columns(words: str) -> int:
    return sum(not unicodedata.combining(character) for character in words)


def _underlined(heading: str, rule: str) -> str:
    return heading and f"{printable(heading)}\n{rule * _columns(heading)}"


def _display(lines: list[Line]) -> str:
    margin = max(_columns(line.left.unicode) for line in lines)
    rows = (" " * (margin - _columns(left.unicode)) + left.unicode + right.unicode for left, right in lines)
    return "\n".join(MARGIN + row.rstrip() for row in rows)


def _prose(prose: Prose, width: int) -> str:
    def whole(formula: str) -> str:
        return formula.replace(" ", _NO_BREAK) if len(formula) < width / 2 else formula

    words = "".join(printable(part) if isinstance(part, str) else whole(part.unicode) for part in prose)
    return textwrap.fill(words, width, break_on_hyphens=False, break_long_words=False).replace(_NO_BREAK, " ")
