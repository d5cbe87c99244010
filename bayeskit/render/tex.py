"""A solution in LaTeX: a fragment, an article or Beamer slides."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from bayeskit.render.display import Line
from bayeskit.render.page import Paragraph, Prose
from bayeskit.symbolic.printing.names import SPECIAL, printable

# In ems. The fragment's is that of the narrowest standard class, the 11pt article.
WIDTHS = {"fragment": 32.5, "article": 42.0, "beamer": 38.0}
_SLIDE_HEIGHT = 22.5
_LINES_KEPT_ON_A_PAGE = 4

_PACKAGES = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern,amsmath,amssymb,graphicx,xcolor}
\allowdisplaybreaks
\setlength{\emergencystretch}{20em}"""
_ARTICLE = r"""\documentclass[11pt]{article}
\usepackage[margin=1in]{geometry}
\usepackage{parskip}"""
_BEAMER = r"""\documentclass[10pt,aspectratio=169]{beamer}
\usefonttheme[onlymath]{serif}
\setbeamertemplate{navigation symbols}{}
\setbeamertemplate{frametitle continuation}{}
\setlength{\parskip}{0.5ex}"""
_LATIN = re.compile("[\0-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”…€]")
_SIGNS = {"−": "-", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "∞": r"\infty", "→": r"\to"}


def document(form: str, title: str, paragraphs: list[Paragraph], width: float) -> str:
    """The LaTeX of one of the forms that ``WIDTHS`` names."""
    if form == "beamer":
        return _complete(_BEAMER, "\n\n".join(_frames(title, paragraphs, width)))
    body = "\n\n".join(_heading(paragraph) + _paragraph(paragraph, width) for paragraph in paragraphs)
    if form == "fragment":
        return body + "\n"
    return _complete(_ARTICLE, f"\\section*{{{_words(title)}}}\n\n{body}")


def _complete(preamble: str, body: str) -> str:
    foreign = sorted(set(_LATIN.sub("", body)))
    declared = [rf"\DeclareUnicodeCharacter{{{ord(each):04X}}}{{{_stand_in(each)}}}" for each in foreign]
    return "\n".join(
        [preamble, _PACKAGES, *declared, r"\begin{document}", "", body, "", r"\end{document}", ""]
    )


def _stand_in(character: str) -> str:
    """What to set for a character that pdflatex's fonts lack: at worst, its code point."""
    plain = unicodedata.normalize("NFKC", character)
    script = {"<sub>": "_", "<super>": "^"}.get(unicodedata.decomposition(character).partition(" ")[0])
    sign = _SIGNS.get(plain) or SPECIAL.get(plain) or (plain if plain.isascii() else None)
    if sign is None:
        return rf"{{\tiny U+{ord(character):04X}}}"
    return rf"\ensuremath{{{{}}{script}{{{sign}}}}}" if script else rf"\ensuremath{{{sign}}}"


def _heading(paragraph: Paragraph) -> str:
    return f"\\subsection*{{{_words(paragraph.heading)}}}\n" if paragraph.heading else ""


def _frames(title: str, paragraphs: Iterable[Paragraph], width: float) -> Iterator[str]:
    frames: list[tuple[str, list[Paragraph]]] = []
    for paragraph in paragraphs:
        title = paragraph.heading or title
        full = frames and _height([*frames[-1][1], paragraph], width) > _SLIDE_HEIGHT
        if not frames or paragraph.heading or (full and not paragraph.aside):
            frames.append((title, []))
        frames[-1][1].append(paragraph)
    for heading, held in frames:
        body = "\n\n".join(_paragraph(paragraph, width) for paragraph in held)
        yield f"\\begin{{frame}}[t,allowframebreaks=1]{{{_words(heading)}}}\n{body}\n\\end{{frame}}"


def _height(paragraphs: Iterable[Paragraph], width: float) -> float:
    height = 0.0
    for paragraph in paragraphs:
        for prose in filter(None, (paragraph.sentence, paragraph.remarks)):
            length = sum(0.5 * len(part) if isinstance(part, str) else part.width for part in prose)
            height += 1.2 * (length // width + 1) + 0.3
        for display in paragraph.displays:
            height += 2 + sum(max(line.left.height, line.right.height) + 0.3 for line in display)
    return height


def _paragraph(paragraph: Paragraph, width: float) -> str:
    if paragraph.aside and not paragraph.displays:
        return rf"\textit{{\small {_prose(paragraph.sentence)}}}"
    displays = [_display(display, width, paragraph.answer) for display in paragraph.displays]
    return "\n".join(filter(None, [_prose(paragraph.sentence), *displays, _prose(paragraph.remarks)]))


def _display(lines: list[Line], width: float, answer: bool) -> str:
    room = width - max(line.left.width for line in lines)
    rows = [(line.left.tex, coloured(_within(line, room), answer)) for line in lines]
    if len(rows) == 1:
        return f"\\[\n  {''.join(rows[0]).strip()}\n\\]"
    return "\\begin{align*}\n" + aligned(rows, "*" * (len(rows) <= _LINES_KEPT_ON_A_PAGE)) + "\n\\end{align*}"


def aligned(rows: Iterable[tuple[str, str]], star: str = "") -> str:
    """The inside of an alignment. With a star, no page ends between its lines."""
    return f" \\\\{star}\n".join(f"  {left} &{right.strip()}" for left, right in rows)


def coloured(tex: str, answer: bool) -> str:
    """Mathematics, in the key's colour if it is an answer."""
    return rf"{{\color{{blue}}{{}}{tex}}}" if answer else tex


def _within(line: Line, room: float) -> str:
    """Shrink the rare line that has nowhere to break."""
    if line.right.width <= room + 0.5:
        return line.right.tex
    return rf"\resizebox{{{room:.1f}em}}{{!}}{{$\displaystyle {{}}{line.right.tex}$}}"


def _prose(prose: Prose) -> str:
    return "".join(_words(part) if isinstance(part, str) else f"${part.tex.strip()}$" for part in prose)


def _words(words: str) -> str:
    def escape(character: str) -> str:
        if character in "#$%&_{}":
            return SPECIAL[character]
        return rf"\ensuremath{{{SPECIAL[character]}}}" if character in SPECIAL else character

    return "".join(map(escape, printable(words)))
