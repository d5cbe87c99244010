"""Lay steps out as paragraphs, alike for every output format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from sympy import Basic, Tuple
from sympy.core.symbol import Str

from bayeskit.render.breaking import Ruler, lines_of
from bayeskit.render.display import Displays, Line
from bayeskit.render.glossary import definitions
from bayeskit.render.restating import plain_conditions, repeats_the_model, restated
from bayeskit.render.style import Style
from bayeskit.symbolic.printing import Notation
from bayeskit.symbolic.printing.boxes import Box, Glyph, Row
from bayeskit.symbolic.printing.typesetter import Typesetter
from bayeskit.symbolic.steps import Chain, Step, is_law

Prose: TypeAlias = list[str | Box]

_SHORT_BLANK = Glyph(r"\underline{\hspace{7em}}", "_" * 12, 7.0)


class Section(NamedTuple):
    """A run of steps under a heading, which may be empty."""

    heading: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Paragraph:
    """One step, laid out. ``answer`` marks what a key fills in, and an ``aside`` is set smaller."""

    sentence: Prose
    displays: list[list[Line]]
    remarks: Prose
    answer: bool = False
    aside: bool = False
    heading: str = ""


def lay_out(sections: Iterable[Section], style: Style, ruler: Ruler) -> list[Paragraph]:
    """The paragraphs of a solution."""
    shown = [
        Section(heading, tuple(s for s in steps if style.shows(s) and not repeats_the_model(s, steps)))
        for heading, steps in sections
    ]
    every = [step for section in shown for step in section.steps]
    blanked, page = style.blanked(every), _Page(style, style.notation(every), ruler)
    return [
        replace(page.paragraph(step, step in blanked), heading="" if place else heading)
        for heading, steps in shown
        for place, step in enumerate(steps)
    ]


class _Page:
    """Writes the paragraphs in turn, and states each condition and defines each function only once."""

    def __init__(self, style: Style, notation: Notation, ruler: Ruler) -> None:
        self.style, self.ruler = style, ruler
        self.inline = Typesetter(notation, ruler.terminal, slashes=True)
        self.displays = Displays(Typesetter(notation, ruler.terminal), self.inline, ruler)
        self.stated: set[str] = set()

    def paragraph(self, step: Step, blanked: bool) -> Paragraph:
        hidden = blanked and not self.style.key
        remarks = [self._conditions(step), [] if hidden else self._definitions(step)]
        return Paragraph(
            self._sentence(step, hidden),
            self.displays([each for line in step.lines for each in restated(line)], hidden),
            [part for remark in remarks if remark for part in (" ", *remark)][1:],
            answer=blanked and self.style.key,
            aside=step.key == "verdict",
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
            elif hidden and step.key != "model" and is_law(values[part]):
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

    def _fresh(self, items: dict[str, Any]) -> list[Any]:
        fresh = [item for key, item in items.items() if key not in self.stated]
        self.stated.update(items)
        return fresh

    def _conditions(self, step: Step) -> Prose:
        parts = (part for condition in step.conditions for part in plain_conditions(condition))
        fresh = self.inline.conditions(self._fresh({self.inline(part).tex: part for part in parts}))
        opening = "Assume " if step.key == "model" else "This holds for "
        return [opening, *_listed(list(map(self._inline, fresh))), "."] if fresh else []

    def _definitions(self, step: Step) -> Prose:
        fresh = self._fresh(
            {meaning: [self.inline(term), f" is {meaning}"] for term, meaning in definitions(step)}
        )
        return ["Here ", *_listed(fresh), "."] if fresh else []


def _listed(items: list[Prose]) -> Prose:
    prose: Prose = []
    for place, item in enumerate(items):
        prose += [*([" and " if place == len(items) - 1 else ", "] if place else []), *item]
    return prose
