"""What an instructor chooses about a worked solution."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from sympy import Symbol

from bayeskit.errors import ModelError
from bayeskit.symbolic.printing import Notation
from bayeskit.symbolic.steps import Step


@dataclass(frozen=True)
class Style:
    r"""The keywords of ``latex``, ``markdown``, ``text`` and ``save``.

    Parameters
    ----------
    title : str, optional
        Replaces the solution's own title.
    detail : {"full", "brief"}
        The brief solution keeps only the main steps.
    blanks : bool or list of str
        Leave steps for the student: all the working with True, or the steps with these keys.
    key : bool
        Fill the blanks in, in colour.
    symbols : dict
        How to write a symbol, function or family: as another name (``"k"``) or in your own LaTeX
        (``r"\vartheta"``). ``probability``, ``expectation`` and ``variance`` can be set too.
    density : str or dict
        The letter for densities, or one for each variable: ``{"theta": "pi", "x": "f"}``.
        By default it is p, or f if a symbol is called p.
    subscripts : bool
        Name the variables under each density, as in f_{Y|W}(y | w).
    width : float, optional
        The width of a line: in ems, or for ``text`` in characters.

    Examples
    --------
    >>> Style(blanks=["kernel"], density="f").detail
    'full'
    """

    title: str | None = None
    detail: Literal["full", "brief"] = "full"
    blanks: bool | str | Collection[str] = False
    key: bool = False
    symbols: Mapping[str, str] = field(default_factory=dict)
    density: str | Mapping[str, str] | None = None
    subscripts: bool = False
    width: float | None = None

    def __post_init__(self) -> None:
        if self.detail not in ("full", "brief"):
            raise ModelError(f"detail is {self.detail!r}, but it must be 'full' or 'brief'.")
        if self.width is not None and not self.width >= 20:
            raise ModelError(f"width is {self.width!r}, but it must be at least 20.")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Style":
        """A style from keywords, each of which must be known."""
        known = [setting.name for setting in fields(cls)]
        for name in settings.keys() - known:
            raise ModelError(f"there is no setting {name}. The settings are {', '.join(known)}.")
        return cls(**settings)

    def notation(self, steps: Collection[Step]) -> Notation:
        """The notation for these steps."""
        terms = (term for step in steps for line in step.lines for term in line.terms)
        names = {self.symbols.get(x.name, x.name) for term in terms for x in term.atoms(Symbol)}
        usual = "f" if "p" in names else "p"
        letters = (
            {"": self.density or usual}
            if not isinstance(self.density, Mapping)
            else {"": usual, **self.density}
        )
        return Notation(self.symbols, letters, self.subscripts, e_is_taken="e" in names)

    def shows(self, step: Step) -> bool:
        """Whether a step is printed. A handout has no verdicts, since it has no answers to vouch for."""
        if step.key == "verdict" and self.blanks and not self.key:
            return False
        return step.brief or self.detail == "full"

    def blanked(self, steps: Collection[Step]) -> set[Step]:
        """The steps that the student fills in."""
        steps = [step for step in steps if step.lines]
        if isinstance(self.blanks, bool):
            return {step for step in steps if step.blankable and (self.blanks or self.key)}
        chosen = [self.blanks] if isinstance(self.blanks, str) else self.blanks
        keys = dict.fromkeys(step.key for step in steps)
        for key in chosen:
            if key not in keys:
                raise ModelError(f"no step here is called {key!r}. Choose the blanks from {', '.join(keys)}.")
        return {step for step in steps if step.key in chosen}
