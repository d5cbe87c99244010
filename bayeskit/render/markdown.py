"""A solution in Markdown, with its mathematics between dollar signs."""

import html
import re

from bayeskit.render.display import Line
from bayeskit.render.page import Paragraph, Prose
from bayeskit.render.tex import aligned, coloured
from bayeskit.symbolic.printing.names import printable

WIDTH = 40.0


def document(title: str, paragraphs: list[Paragraph]) -> str:
    """The Markdown, under a heading unless the title is empty."""
    blocks = [f"## {_words(title)}"] if title else []
    for paragraph in paragraphs:
        blocks += [
            paragraph.heading and f"### {_words(paragraph.heading)}",
            _prose(paragraph.sentence),
            *(_display(display, paragraph.answer) for display in paragraph.displays),
            _prose(paragraph.remarks),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _display(lines: list[Line], answer: bool) -> str:
    rows = [(line.left.tex, coloured(line.right.tex, answer)) for line in lines]
    body = (
        "".join(rows[0]).strip()
        if len(rows) == 1
        else f"\\begin{{aligned}}\n{aligned(rows)}\n\\end{{aligned}}"
    )
    return f"$$\n{body}\n$$"


def _prose(prose: Prose) -> str:
    return "".join(_words(part) if isinstance(part, str) else f"${part.tex.strip()}$" for part in prose)


def _words(words: str) -> str:
    return html.escape(re.sub(r"[\\`*_{}\[\]#|$~]", r"\\\g<0>", printable(words)), quote=False)
