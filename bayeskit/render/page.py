"""Lay steps out as paragraphs and aligned lines, alike for every output format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeAlias

from sympy import And, Basic, Tuple
from sympy.core.symbol import Str

from bayeskit.render.breaking import INDENT, Ruler, lines_of
from bayeskit.render.style import Style
from bayeskit.symbolic.printing.boxes import Box, Glyph, Row, joined
from bayeskit.symbolic.printing.expressions import relation
from bayeskit.symbolic.printing.typesetter import REMARK, Typesetter
from bayeskit.symbolic.steps import Chain, Form, Step

Prose: TypeAlias = list[str | Box]

_EMPTY = Row()
_COMMA, _STOP = Glyph(",", "", 0.3), Glyph(".", "", 0.3)
_BLANK = Glyph(r"\underline{\hspace{12em}}\rule[-1.5em]{0pt}{4em}", "_" * 24, 12.0, height=4.0)
_SHORT_BLANK = Glyph(r"\underline{\hspace{7em}}", "_" * 12, 7.0)


class Section(NamedTuple):
    """A run of steps under a heading, which may be empty."""

    heading: str
    steps: tuple[Step, ...]


class Line(NamedTuple):
    """A displayed line, split where it aligns with its neighbours."""

    left: Box
    right: Box


@dataclass(frozen=True)
class Paragraph:
    """One step, laid out. ``answer`` marks what a key fills in."""

    sentence: Prose
    displays: list[list[Line]]
    conditions: Prose
    answer: bool = False
    heading: str = ""


def lay_out(sections: Iterable[Section], style: Style, ruler: Ruler) -> list[Paragraph]:
    """The paragraphs of a solution."""
    shown = [Section(heading, tuple(filter(style.shows, steps))) for heading, steps in sections]
    blanked = style.blanked([step for section in shown for step in section.steps])
    page = _Page(style, ruler)
    return [
        replace(page.paragraph(step, step in blanked), heading="" if place else heading)
        for heading, steps in shown
        for place, step in enumerate(steps)
    ]


class _Page:
    def __init__(self, style: Style, ruler: Ruler) -> None:
        self.style, self.ruler = style, ruler
        self.display = Typesetter(style.notation, ruler.terminal)
        self.inline = Typesetter(style.notation, ruler.terminal, slashes=True)
        self.stated: set[str] = set()

    def paragraph(self, step: Step, blanked: bool) -> Paragraph:
        hidden = blanked and not self.style.key
        lines = [_without_answer(line) for line in step.lines] if hidden else step.lines
        return Paragraph(
            self._sentence(step, hidden),
            self._displays(lines, hidden),
            self._conditions(step.conditions),
            answer=blanked and self.style.key,
        )

    def _sentence(self, step: Step, hidden: bool) -> Prose:
        sentence = step.sentence.strip()
        if sentence[-1:] not in ".:,":
            sentence += "" if step.lines else "."
        values = dict(step.values)
        prose: Prose = []
        for place, part in enumerate(re.split(r"\{(\w+)\}", sentence)):
            if place % 2 == 0 or part not in values:
                prose.append(f"{{{part}}}" if place % 2 else part)
            elif hidden and step.key != "model" and _is_a_law(values[part]):
                prose.append(_SHORT_BLANK)
            else:
                prose += self._in_words(values[part])
        return prose

    def _in_words(self, value: Basic | Chain) -> Prose:
        if isinstance(value, Tuple):
            return _listed([self._in_words(item) for item in value])
        return [value.name] if isinstance(value, Str) else self._inline(self.inline(value))

    def _inline(self, box: Box) -> Prose:
        """Mathematics in a sentence, in pieces between which the sentence may break."""
        if self.ruler.terminal:
            return [box]
        pieces = lines_of(box, Ruler(0.6 * self.ruler.width))
        unindented = [Row(*piece.items[1:]) for piece in pieces[1:] if isinstance(piece, Row)]
        return [pieces[0], *(part for piece in unindented for part in (" ", piece))]

    def _conditions(self, conditions: Iterable[Basic]) -> Prose:
        parts = [part for condition in conditions for part in And.make_args(condition)]
        fresh = {key: part for part in parts if (key := self.inline(part).tex) not in self.stated}
        self.stated.update(fresh)
        if not fresh:
            return []
        return [
            "This holds for ",
            *_listed([self._inline(box) for box in self.inline.conditions(fresh.values())]),
            ".",
        ]

    def _displays(self, chains: Sequence[Chain], hidden: bool) -> list[list[Line]]:
        """Neighbouring chains align on their first relations, unless a left side is too wide for that."""
        marks = [
            _EMPTY if hidden else _STOP if place == len(chains) else _COMMA
            for place in range(1, len(chains) + 1)
        ]
        displays = []
        for aligned, run in groupby(zip(chains, marks, strict=True), lambda pair: self._aligns(pair[0])):
            pairs = list(run)
            if aligned:
                margin = max(self.ruler.size(self.display(chain.terms[0])) for chain, _ in pairs)
                displays.append(
                    [line for pair in pairs for line in self._lines(*pair, self.ruler.less(margin))]
                )
            else:
                displays += [self._unaligned(*pair) for pair in pairs]
        return displays

    def _aligns(self, chain: Chain) -> bool:
        return bool(chain.relations) and self.ruler.size(self._term(chain.terms[0])) < 0.3 * self.ruler.width

    def _term(self, term: Basic | None) -> Box:
        return _BLANK if term is None else self.display(term)

    def _links(self, chain: Chain) -> list[Box]:
        return [
            Row(relation(sign), self._term(term))
            for sign, term in zip(chain.relations, chain.terms[1:], strict=True)
        ]

    def _lines(self, chain: Chain, mark: Box, ruler: Ruler) -> list[Line]:
        rights = self._packed(self._links(chain), chain, mark, ruler)
        return [
            Line(_EMPTY if place else self._term(chain.terms[0]), right) for place, right in enumerate(rights)
        ]

    def _unaligned(self, chain: Chain, mark: Box) -> list[Line]:
        links = [self._term(chain.terms[0]), *self._links(chain)]
        first, *others = self._packed(links, chain, mark, self.ruler.less(self.ruler.size(INDENT)))
        return [Line(_EMPTY, first), *(Line(_EMPTY, Row(INDENT, other)) for other in others)]

    def _packed(self, links: list[Box], chain: Chain, mark: Box, ruler: Ruler) -> list[Box]:
        """The links of a chain: on one line if they fit, and otherwise a line each, unless very short."""
        ruler = ruler.less(ruler.size(mark))
        lines: list[Box] = []
        for link in links:
            joins = ruler.fits(*links) or ruler.size(link) < 0.2 * ruler.width
            if lines and joins and ruler.fits(lines[-1], link):
                lines[-1] = Row(lines[-1], link)
            else:
                lines += lines_of(link, ruler)
        if chain.where:
            remarks = joined(REMARK, self.inline.conditions(chain.where))
            if ruler.fits(lines[-1], REMARK, remarks):
                lines[-1] = Row(lines[-1], REMARK, remarks)
            else:
                lines[-1:] = [Row(lines[-1], _COMMA), *lines_of(Row(INDENT, INDENT, remarks), ruler)]
        return [*lines[:-1], Row(lines[-1], mark)]


def _without_answer(chain: Chain) -> Chain:
    """A chain's left side and relations, with None for what the student writes."""
    if not chain.relations:
        return Chain((None,))
    return Chain(
        (chain.terms[0], None), chain.relations[:1] if "propto" not in chain.relations else ("propto",)
    )


def _is_a_law(value: Basic | Chain) -> bool:
    return isinstance(value, Form) and value.notation == "law"


def _listed(items: list[Prose]) -> Prose:
    prose: Prose = []
    for place, item in enumerate(items):
        prose += [*([" and " if place == len(items) - 1 else ", "] if place else []), *item]
    return prose
