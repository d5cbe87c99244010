"""Chains of relations as aligned lines that fit the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from sympy import Basic, Piecewise

from bayeskit.render.breaking import INDENT, Ruler, lines_of
from bayeskit.symbolic.printing.boxes import Box, Glyph, Row, joined
from bayeskit.symbolic.printing.expressions import relation
from bayeskit.symbolic.printing.names import words
from bayeskit.symbolic.printing.typesetter import REMARK, Typesetter
from bayeskit.symbolic.steps import Chain

_EMPTY = Row()
_COMMA, _STOP = Glyph(",", "", 0.3), Glyph(".", "", 0.3)
_BLANK = Glyph(r"\underline{\hspace{18em}}\rule[-1.5em]{0pt}{4em}", "_" * 24, 18.0, height=4.0)
_BEFORE_A_CONDITION = Glyph(r"\qquad ", "   ", 2.0, "relation")
# A terminal cannot set the hypotheses over and under the sign.
_SENSES = {"><": "H₁ above and H₀ below", "<>": "H₁ below and H₀ above"}


class Line(NamedTuple):
    """A displayed line, split where it aligns with its neighbours."""

    left: Box
    right: Box


@dataclass(frozen=True)
class Displays:
    """Lays out the chains of a step, with their answers ``hidden`` on a handout."""

    display: Typesetter
    inline: Typesetter
    ruler: Ruler

    def __call__(self, chains: Sequence[Chain], hidden: bool) -> list[list[Line]]:
        """Neighbouring chains align on their first relations, unless a left side is too wide for that."""
        chains = [_without_answer(chain) for chain in chains] if hidden else chains
        marks = [
            _EMPTY if hidden else _STOP if place == len(chains) else _COMMA
            for place in range(1, len(chains) + 1)
        ]
        displays = []
        for aligned, run in groupby(zip(chains, marks, strict=True), lambda pair: self._aligns(pair[0])):
            pairs = list(run)
            if aligned:
                margin = max(self.ruler.size(self._term(chain.terms[0])) for chain, _ in pairs)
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
        links: list[Box] = [
            Row(relation(sign), self._term(term))
            for sign, term in zip(chain.relations, chain.terms[1:], strict=True)
        ]
        if self._stacks(chain):
            links[-1:] = self._stacked(relation(chain.relations[-1]), chain.terms[-1])
        return links

    def _stacks(self, chain: Chain) -> bool:
        """Whether closing cases take a line each, in place of one brace that could not be broken."""
        room = self.ruler.less(0.3 * self.ruler.width + 2)
        return _ends_in_cases(chain) and (room.terminal or not room.fits(self.display(chain.terms[-1])))

    def _stacked(self, sign: Glyph, cases: Piecewise) -> list[Box]:
        rows = self.display.cases(cases)
        braces = ["⎧", *"⎨" * (len(rows) - 2), "⎩"]
        leads = [sign.unicode] + [" " * len(sign.unicode)] * (len(rows) - 1)
        sizes = [round(self.ruler.size(value)) for value, _ in rows]
        column = max(size for size in [0, *sizes] if size < 0.3 * self.ruler.width)
        gaps = [replace(_BEFORE_A_CONDITION, unicode=" " * (3 + max(column - size, 0))) for size in sizes]
        return [
            Row(replace(sign, unicode=f"{lead}{brace} "), value, gap, when)
            for lead, brace, gap, (value, when) in zip(leads, braces, gaps, rows, strict=False)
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
        stacked = self._stacks(chain)
        lines: list[Box] = []
        for link in links:
            joins = not stacked and (ruler.fits(*links) or ruler.size(link) < 0.2 * ruler.width)
            if lines and joins and ruler.fits(lines[-1], link):
                lines[-1] = Row(lines[-1], link)
            else:
                lines += lines_of(link, ruler)
        senses = [words(_SENSES[sign]) for sign in chain.relations if sign in _SENSES and ruler.terminal]
        if chain.where or senses:
            remarks = joined(REMARK, [*senses, *self.inline.conditions(chain.where)])
            if ruler.fits(lines[-1], REMARK, remarks):
                lines[-1] = Row(lines[-1], REMARK, remarks)
            else:
                lines[-1:] = [Row(lines[-1], _COMMA), *lines_of(Row(INDENT, INDENT, remarks), ruler)]
        elif _ends_in_cases(chain):
            return lines
        return [*lines[:-1], Row(lines[-1], mark)]


def _ends_in_cases(chain: Chain) -> bool:
    return bool(chain.relations) and isinstance(chain.terms[-1], Piecewise)


def _without_answer(chain: Chain) -> Chain:
    """A chain's left side and relation, with None for what the student writes."""
    if not chain.relations:
        return Chain((None,))
    if chain.terms[-1].is_Number and chain.terms[0].is_Add:  # In an equation the work is on the left.
        return Chain((None, chain.terms[-1]), chain.relations[-1:])
    return Chain(
        (chain.terms[0], None), chain.relations[:1] if "propto" not in chain.relations else ("propto",)
    )
