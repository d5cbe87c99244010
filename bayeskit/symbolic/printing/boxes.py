"""Typeset mathematics as a tree of boxes, which know their LaTeX, their Unicode and their size.

Sizes are in ems of Computer Modern, rounded up, so that lines can be broken without running TeX.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

_SCRIPT_SCALE = 0.78
_LINE_HEIGHT = 1.2
_RAISED = dict(zip("0123456789-NnT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᴺⁿᵀ", strict=True))
_LOWERED = dict(zip("0123456789=ijkn", "₀₁₂₃₄₅₆₇₈₉₌ᵢⱼₖₙ", strict=True))


class Box:
    """A piece of mathematics."""

    tex: str
    unicode: str
    width: float
    height: float = _LINE_HEIGHT

    @property
    def tall(self) -> bool:
        """Whether brackets around it must grow."""
        return self.height > 1.8

    def opened(self) -> "Row | None":
        """The same mathematics as a row that may break across lines, if there is such a form."""
        return None


@dataclass
class Glyph(Box):
    """A letter, a word or a sign. Its role, if any, says how it joins its neighbours."""

    tex: str
    unicode: str
    width: float
    role: Literal["", "sum", "relation", "comma", "product", "slash", "applied"] = ""
    height: float = _LINE_HEIGHT


PLUS = Glyph(" + ", " + ", 1.23, "sum")
MINUS = Glyph(" - ", " - ", 1.23, "sum")
NEGATIVE = Glyph("-", "-", 0.78)
COMMA = Glyph(", ", ", ", 0.45, "comma")
BESIDE = Glyph(" ", " ", 0.0, "product")
THIN = Glyph(r"\, ", " ", 0.17, "product")
APPLIED = Glyph(" ", " ", 0.17, "applied")
SNUG = Glyph(r"\!", "", 0.0)  # closes the gap that TeX leaves before \left
DOT = Glyph(r" \cdot ", "·", 0.73, "product")
SLASH = Glyph("/", "/", 0.5, "slash")


class Row(Box):
    """Boxes side by side."""

    def __init__(self, *items: Box) -> None:
        self.items = items
        self.tex = ""
        for item in items:
            # A letter straight after a command would lengthen the command's name.
            joins = item.tex[:1].isalpha() and re.search(r"\\[A-Za-z]+$", self.tex[-20:])
            self.tex += " " + item.tex if joins else item.tex
        self.unicode = "".join(item.unicode for item in items)
        self.width = sum(item.width for item in items)
        self.height = max((item.height for item in items), default=_LINE_HEIGHT)

    def opened(self) -> "Row":
        return self


def joined(separator: Box, boxes: Iterable[Box]) -> Box:
    """The boxes with the separator between them."""
    items = [part for box in boxes for part in (separator, box)][1:]
    return items[0] if len(items) == 1 else Row(*items)


def roles(box: Box) -> set[str]:
    """The kinds of operator that stand outside every bracket of a box."""
    if isinstance(box, Row):
        return set().union(*map(roles, box.items))
    if isinstance(box, Fraction):
        return {"slash"}
    return {box.role} if isinstance(box, Glyph) and box.role else set()


class Fence(Box):
    """A box between brackets."""

    def __init__(self, body: Box, brackets: str = "()") -> None:
        self.body, self.brackets = body, brackets
        left, right = self._delimiters()
        self.tex = rf"\left{left}{body.tex}\right{right}" if body.tall else f"{left}{body.tex}{right}"
        self.unicode = brackets[0] + body.unicode + brackets[1]
        self.width = body.width + (1.8 if body.tall else 1.0 if brackets == "{}" else 0.8)
        self.height = body.height

    def _delimiters(self) -> tuple[str, str]:
        spelt = {"{}": (r"\{", r"\}"), "⌊⌋": (r"\lfloor ", r"\rfloor "), "⌈⌉": (r"\lceil ", r"\rceil ")}
        return spelt.get(self.brackets, (self.brackets[0], self.brackets[1]))

    def opened(self) -> Row:
        # \left and \right cannot span lines, so the brackets take a fixed size.
        size = r"\bigg" if self.body.tall else r"\big"
        left, right = self._delimiters()
        return Row(
            Glyph(f"{size}l{left}", self.brackets[0], 0.75, height=self.height),
            self.body,
            Glyph(f"{size}r{right}", self.brackets[1], 0.75, height=self.height),
        )


class Fraction(Box):
    """One box over another."""

    def __init__(self, numerator: Box, denominator: Box) -> None:
        self.numerator, self.denominator = numerator, denominator
        self.tex = rf"\frac{{{numerator.tex}}}{{{denominator.tex}}}"
        self.unicode = slashed(numerator, denominator).unicode
        self.width = max(numerator.width, denominator.width) + 0.25
        self.height = numerator.height + denominator.height

    def opened(self) -> Row:
        if self.denominator.width < 14:
            above = Fence(self.numerator, "[]") if "sum" in roles(self.numerator) else self.numerator
            return Row(Fraction(Glyph("1", "1", 0.5), self.denominator), THIN, above)
        over = Glyph(r"\Big/", "/", 0.9, "slash")
        return Row(Fence(self.numerator, "[]"), over, Fence(self.denominator, "[]"))


def slashed(numerator: Box, denominator: Box) -> Row:
    """A fraction on one line, with the brackets that it then needs."""
    above = Fence(numerator) if roles(numerator) - {"product", "applied"} else numerator
    return Row(above, SLASH, Fence(denominator) if roles(denominator) else denominator)


class Scripts(Box):
    """A box with a subscript, a superscript or both. ``limits`` sets them under and over it."""

    base: Box
    sub: Box | None
    sup: Box | None

    def __init__(
        self, base: Box, sub: Box | None = None, sup: Box | None = None, limits: bool = False
    ) -> None:
        if isinstance(base, Scripts) and not (sub and base.sub) and not base.sup:
            sub, base = sub or base.sub, base.base
        self.base, self.sub, self.sup = base, sub, sup
        self.tex = f"{{{base.tex}}}" if isinstance(base, Scripts) else base.tex
        self.unicode = base.unicode
        for script, mark, small in ((sub, "_", _LOWERED), (sup, "^", _RAISED)):
            if script:
                self.tex += mark + (script.tex if len(script.tex) == 1 else f"{{{script.tex}}}")
                self.unicode += _script(script, mark, small)
        extent = _SCRIPT_SCALE * max(script.width for script in (sub, sup) if script) + 0.05
        self.width = max(base.width, extent) if limits else base.width + extent
        self.height = base.height + (1.2 if limits else 0)

    def opened(self) -> Row | None:
        if self.sup and not self.sub and self.sup.width > max(self.base.width, 20):
            return Row(self.base, Glyph(r"\,\hat{\ }\,", "^", 1.2), Fence(self.sup))
        row = self.base.opened()
        return row and Row(*row.items[:-1], Scripts(row.items[-1], self.sub, self.sup))


def _script(script: Box, mark: str, small: dict[str, str]) -> str:
    if all(character in small for character in script.unicode):
        return "".join(small[character] for character in script.unicode)
    simple = isinstance(script, Glyph | Fence)
    return mark + (script.unicode if simple else f"({script.unicode})")


class Root(Box):
    """A square root."""

    def __init__(self, body: Box) -> None:
        self.body = body
        self.tex = rf"\sqrt{{{body.tex}}}"
        self.unicode = "√" + (body.unicode if isinstance(body, Glyph) else f"({body.unicode})")
        self.width = body.width + 1.05
        self.height = body.height + 0.2

    def opened(self) -> Row | None:
        return Scripts(Fence(self.body), sup=Glyph("1/2", "(1/2)", 1.5)).opened()


class Matrix(Box):
    """Rows of entries. On one line it is a list of lists."""

    def __init__(self, rows: list[list[Box]]) -> None:
        self.rows = rows
        self.tex = _environment("bmatrix", rows)
        self.unicode = self.opened().unicode
        self.width, self.height = _grid_size(rows, 1.5)
        if len(rows[0]) > 10:  # amsmath's limit on columns
            self.tex, self.width = self.opened().tex, self.opened().width

    def opened(self) -> Row:
        lists = (row[0] if len(row) == 1 else Fence(joined(COMMA, row), "[]") for row in self.rows)
        return Fence(joined(COMMA, lists), "[]").opened()


class Cases(Box):
    """Values behind a brace, each with its condition."""

    def __init__(self, rows: list[list[Box]]) -> None:
        self.rows = rows
        shown = [
            [Row(Glyph(r"\displaystyle ", "", 0), row[0]) if row[0].tall else row[0], *row[1:]]
            for row in rows
        ]
        self.tex = _environment("cases", shown)
        self.unicode = self.on_one_line().unicode
        self.width, self.height = _grid_size(rows, 1.3)

    def on_one_line(self) -> Fence:
        cases = (joined(Glyph(r"\ ", " ", 0.35, "relation"), row) for row in self.rows)
        return Fence(joined(Glyph(r";\ ", "; ", 0.8, "comma"), cases), "{}")

    def opened(self) -> Row:
        return self.on_one_line().opened()


def _environment(name: str, rows: list[list[Box]]) -> str:
    newline = r" \\[1.5ex] " if any(cell.tall for row in rows for cell in row) else r" \\ "
    body = newline.join(" & ".join(cell.tex for cell in row) for row in rows)
    return rf"\begin{{{name}}} {body} \end{{{name}}}"


def _grid_size(rows: list[list[Box]], margins: float) -> tuple[float, float]:
    columns = [max(cell.width for cell in column) for column in zip(*rows, strict=True)]
    return sum(columns) + len(columns) - 1 + margins, sum(max(c.height for c in row) + 0.4 for row in rows)
