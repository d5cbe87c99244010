"""Break a formula into lines that fit a width, at the operators that bind most loosely."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bayeskit.symbolic.printing.boxes import SNUG, Box, Glyph, Row

_PENALTIES = {"relation": 0, "comma": 0, "sum": 1, "slash": 2, "product": 3}
_NEW_LINE, _NESTING, _OVERFULL = 12, 3, 1000
_TIMES = Glyph(r"\times ", "× ", 1.23)
_NOTHING = Glyph("{}", "", 0.0)
INDENT = Glyph(r"\quad ", "  ", 1.0)


class _Piece(NamedTuple):
    box: Box
    depth: int

    @property
    def role(self) -> str:
        return getattr(self.box, "role", "")


@dataclass(frozen=True)
class Ruler:
    """The room on a line: in characters for a terminal, and otherwise in ems."""

    width: float
    terminal: bool = False

    def size(self, box: Box) -> float:
        return len(box.unicode) if self.terminal else box.width

    def fits(self, *boxes: Box) -> bool:
        return sum(map(self.size, boxes)) <= self.width

    def less(self, room: float) -> "Ruler":
        return Ruler(self.width - room, self.terminal)


def lines_of(box: Box, ruler: Ruler) -> list[Box]:
    """A box on as few lines as will hold it. Each line after the first starts with its operator."""
    if ruler.fits(box):
        return [box]
    ruler = ruler.less(ruler.size(_TIMES) + ruler.size(INDENT))
    pieces = [piece for piece in _pieces(box, ruler, 0) if piece.box is not SNUG]
    starts = _best_starts(pieces, ruler)
    lines: list[Box] = []
    for start, end in zip(starts, [*starts[1:], len(pieces)], strict=True):
        items = [piece.box for piece in pieces[start:end]]
        if pieces[start].role == "product":
            items[0] = _TIMES
        lines.append(Row(INDENT, _NOTHING, *items) if start else Row(*items))
    return lines


def _pieces(box: Box, ruler: Ruler, depth: int) -> Iterator[_Piece]:
    # Opening a row changes nothing in its look. Opening a fraction or a root does, so it is a last resort.
    kept_whole = 0.3 if isinstance(box, Row) else 0.9
    if ruler.size(box) <= kept_whole * ruler.width:
        yield _Piece(box, depth)
    elif row := box.opened():
        for item in row.items:
            yield from _pieces(item, ruler, depth + 1)
    else:
        yield _Piece(box, depth)


def _best_starts(pieces: list[_Piece], ruler: Ruler) -> list[int]:
    """Where each line starts, by the least total penalty."""
    penalties = {0: 0.0, len(pieces): 0.0}
    for place, piece in enumerate(pieces[1:-1], 1):
        if piece.role in _PENALTIES:
            penalties[place + (piece.role == "comma")] = _PENALTIES[piece.role] + _NESTING * piece.depth
    reach = [0.0]
    for piece in pieces:
        reach.append(reach[-1] + ruler.size(piece.box))
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for end in sorted(penalties)[1:]:
        choices = []
        for start in reversed(best):
            slack = 1 - (reach[end] - reach[start]) / ruler.width
            fit = 4 * slack**2 if slack >= 0 else _OVERFULL * (1 - slack)
            choices.append((best[start][0] + _NEW_LINE + penalties[end] + fit, start))
            if slack < 0:
                break
        cost, start = min(choices)
        best[end] = (cost, [*best[start][1], start])
    return best[len(pieces)][1]
