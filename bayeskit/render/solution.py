"""Worked solutions: what any object that has recorded its steps can print."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeskit.errors import ModelError
from bayeskit.render import files, markdown, terminal, tex
from bayeskit.render.breaking import Ruler
from bayeskit.render.page import Paragraph, Section, lay_out
from bayeskit.render.style import Style
from bayeskit.symbolic.steps import Step

SUFFIXES = (".tex", ".pdf", ".md", ".txt")


class Worked:
    """Gives an object that has ``steps``, and perhaps a ``title``, its worked solution.

    Each method takes the keywords of :class:`Style`.
    """

    if TYPE_CHECKING:  # A subclass may have a field or a property.
        steps: Any

    def _sections(self) -> Sequence[Section]:
        return [Section("", tuple(self.steps))]

    def _laid_out(
        self, settings: dict[str, Any], width: float, indent: int = 0
    ) -> tuple[str, list[Paragraph], float]:
        style = Style.of(settings)
        width = style.width or width
        title = _title(self) + (": key" if style.key else "") if style.title is None else style.title
        return title, lay_out(self._sections(), style, Ruler(width - indent, terminal=bool(indent))), width

    def solution(self, *others: "Worked") -> "Solution":
        """This solution followed by others, with the steps that they share given once."""
        return Solution.of(self, *others)

    def latex(self, form: str = "fragment", **style: Any) -> str:
        """The worked solution in LaTeX.

        Parameters
        ----------
        form : {"fragment", "article", "beamer"}
            A fragment goes into a document of yours that loads ``amsmath`` and ``amssymb``, and ``xcolor``
            for a key. The others are whole documents.
        """
        if form not in tex.WIDTHS:
            raise ModelError(f"there is no LaTeX form {form!r}. The forms are {', '.join(tex.WIDTHS)}.")
        return tex.document(form, *self._laid_out(style, tex.WIDTHS[form]))

    def markdown(self, **style: Any) -> str:
        """The worked solution in Markdown."""
        title, paragraphs, _ = self._laid_out(style, markdown.WIDTH)
        return markdown.document(title, paragraphs)

    def text(self, **style: Any) -> str:
        """The worked solution as Unicode text."""
        title, paragraphs, width = self._laid_out(style, terminal.WIDTH, indent=len(terminal.MARGIN))
        return terminal.document(title, paragraphs, int(width))

    def save(self, path: str | os.PathLike[str], form: str = "article", **style: Any) -> None:
        """Write the solution to a .tex, .pdf, .md or .txt file. A failure leaves the file as it was."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise ModelError(f"cannot tell what to write to {path}. End its name in {', '.join(SUFFIXES)}.")
        if suffix == ".pdf":
            content, _ = files.pdflatex(self.latex("article" if form == "fragment" else form, **style))
        elif suffix == ".tex":
            content = self.latex(form, **style).encode()
        else:
            content = (self.markdown if suffix == ".md" else self.text)(**style).encode()
        files.write(path, [content])

    def _repr_markdown_(self) -> str | None:
        return self.markdown(title="")


def _title(worked: Worked) -> str:
    """The heading, with a loss such as ``Squared()`` in words."""
    title = getattr(worked, "title", "") or "Worked solution"
    return re.sub(r"(?<=under )([A-Z]\w+?)(Loss)?\(\)$", _loss_in_words, title)


def _loss_in_words(loss: re.Match[str]) -> str:
    return "-".join(re.findall("[A-Z][^A-Z]*", loss[1])).lower() + " loss"


@dataclass(frozen=True, repr=False)
class Solution(Worked):
    """Steps under a title, in sections.

    Examples
    --------
    >>> from sympy import Symbol
    >>> from bayeskit.symbolic.steps import chain, density, step
    >>> p = Symbol("p")
    >>> kernel = step("kernel", "Keep what depends on {p}:", chain(density(p), "propto", p**2), p=p)
    >>> print(Solution("A kernel", (Section("", (kernel,)),)).text())
    A kernel
    ========
    <BLANKLINE>
    Keep what depends on p:
        f(p) ∝ p²
    <BLANKLINE>
    """

    title: str
    sections: tuple[Section, ...]

    @classmethod
    def of(cls, first: Worked, *others: Worked) -> "Solution":
        """Several solutions in a row. Each after the first is a section of the steps that it adds."""
        sections = list(first._sections())
        for other in others:
            seen = {step for section in sections for step in section.steps}
            sections.append(Section(_title(other), _added(other.steps, seen)))
        return cls(_title(first), tuple(sections))

    @property
    def steps(self) -> tuple[Step, ...]:
        """Every step, in order."""
        return tuple(step for section in self.sections for step in section.steps)

    def _sections(self) -> Sequence[Section]:
        return self.sections

    def __repr__(self) -> str:
        return self.text()


def _added(steps: Sequence[Step], seen: set[Step]) -> tuple[Step, ...]:
    """The new steps. A remark with no lines, such as a verdict, goes with the step before it."""
    added, kept = [], False
    for step in steps:
        kept = step not in seen or (kept and not step.lines)
        if kept:
            added.append(step)
    return tuple(added)
