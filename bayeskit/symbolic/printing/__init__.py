"""Print an expression, a law or a chain of relations: as LaTeX, as Unicode, or as text that parses back."""

from bayeskit.symbolic.printing.names import Notation
from bayeskit.symbolic.printing.plain import PlainPrinter
from bayeskit.symbolic.printing.typesetter import Typesetter
from bayeskit.symbolic.steps import Chain, Term, as_term

__all__ = ["Notation", "latex", "text", "unicode"]


def latex(term: Term, notation: Notation | None = None) -> str:
    r"""LaTeX for math mode. It needs ``amsmath`` and ``amssymb``.

    Examples
    --------
    >>> from sympy import pi, sqrt, symbols
    >>> print(latex(symbols("sigma_0") * sqrt(pi / 2)))
    \sigma_0 \sqrt{\frac{\pi}{2}}
    """
    return Typesetter(notation)(term).tex


def unicode(term: Term, notation: Notation | None = None) -> str:
    """One line of Unicode, for a terminal.

    Examples
    --------
    >>> from sympy import symbols
    >>> print(unicode(1 - symbols("sigma_0") ** 2))
    1 - σ₀²
    """
    return Typesetter(notation, terminal=True)(term).unicode


def text(term: Term) -> str:
    """Text in the model notation, which the parser reads back.

    Examples
    --------
    >>> from sympy import symbols
    >>> text(1 - symbols("sigma_0") ** 2)
    '1 - sigma_0^2'
    """
    return unicode(term) if isinstance(term, Chain) else PlainPrinter().doprint(as_term(term))
