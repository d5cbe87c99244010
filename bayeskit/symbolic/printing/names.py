"""How names and labels are written. Whatever characters they hold, they stay text."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from bayeskit.symbolic.printing.boxes import Box, Fence, Glyph, Row, Scripts

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", strict=True))
_GREEK_TEX = {letter: "\\" + name for name, letter in _GREEK.items()} | {"ε": r"\varepsilon", "ℓ": r"\ell"}
_GREEK |= {"eps": "ε", "lam": "λ", "lamda": "λ", "ell": "ℓ"}

# Set in math mode, where LaTeX, MathJax and KaTeX all agree. Braces also keep "<" from opening an HTML tag.
SPECIAL = (
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "<>|*[]"}
    | {"\\": r"\backslash", "^": r"{\wedge}", "~": r"{\sim}", "`": r"\grave{\ }", '"': "{''}"}
    | _GREEK_TEX
)
_ACCENTS = {"bar": "\u0304", "hat": "\u0302", "tilde": "\u0303"}


@dataclass(frozen=True)
class Notation:
    """An instructor's way of writing symbols and densities.

    A spelling is either a name, such as ``"vartheta"`` or ``"k"``, or the instructor's own LaTeX.
    ``densities`` has a letter for each variable, and under the empty name one for all the others.
    """

    symbols: Mapping[str, str] = field(default_factory=dict)
    densities: Mapping[str, str] = field(default_factory=dict)
    subscripts: bool = False
    e_is_taken: bool = False

    def spelt(self, name: str, default: Box | None = None) -> Box:
        """A symbol, function or family as the instructor writes it, or else in the usual way."""
        usual = default or symbol(name)
        return _spelling(self.symbols[name], usual) if name in self.symbols else usual

    def density_of(self, name: str) -> Box:
        """The letter for the density of a variable."""
        return _spelling(self.densities.get(name) or self.densities.get("", "p"), symbol("p"))


def _spelling(spelling: str, usual: Box) -> Box:
    if spelling.isidentifier():
        return symbol(spelling)
    visible = re.sub(r"\\[A-Za-z]+(?=\{)|[{}^_ ]", "", spelling)
    return Glyph(f"{{{spelling}}}", usual.unicode, 0.8 * len(re.sub(r"\\[A-Za-z]+", "x", visible)))


def printable(label: str) -> str:
    """A label with each control character, such as a line end or an escape, turned into a space."""
    label = unicodedata.normalize("NFC", label)
    return label if label.isprintable() else "".join(c if c.isprintable() else " " for c in label)


def escaped(label: str, font: str = "text") -> str:
    """Math-mode LaTeX that shows a label character for character."""
    runs = re.split(f"([{re.escape(''.join(SPECIAL))}])", printable(label))
    return " ".join(SPECIAL.get(run) or _in_font(run, font) for run in runs if run)


def _in_font(run: str, font: str) -> str:
    return f"\\{font if run.isascii() and run.isalnum() else 'text'}{{{run}}}"


def words(label: str, font: str = "text") -> Glyph:
    """A label in upright letters."""
    return Glyph(escaped(label, font), printable(label), sum(map(_width, label)))


def _width(character: str) -> float:
    if character in "MW" or ord(character) > 0x3FF:
        return 1.1
    if character.isupper() or character in "mw%&#":
        return 0.88
    return 0.38 if character in "ijlt .,:" else 0.5 if character.isdigit() else 0.58


def accented(accent: str, box: Box) -> Box:
    """A bar, hat or tilde over a symbol, clear of its subscript."""
    if isinstance(box, Scripts):
        return Scripts(accented(accent, box.base), box.sub, box.sup)
    if len(box.unicode) == 1:
        return Glyph(f"\\{accent}{{{box.tex}}}", box.unicode + _ACCENTS[accent], box.width)
    wide = "overline" if accent == "bar" else "wide" + accent
    return Glyph(f"\\{wide}{{{box.tex}}}", Row(words(accent), Fence(box)).unicode, box.width)


def bold(box: Box) -> Box:
    """A vector or a matrix."""
    if isinstance(box, Scripts):
        return Scripts(bold(box.base), box.sub, box.sup)
    font = "mathbf" if len(box.tex) == 1 else "boldsymbol"
    return Glyph(f"\\{font}{{{box.tex}}}", box.unicode, 1.2 * box.width)


def symbol(name: str) -> Box:
    """A symbol's name as mathematics: ``sigma_0``, ``A0``, ``xbar``, ``x_mean``, ``pfa``."""
    if name == "pfa":
        return Scripts(symbol("P"), words("FA", "mathrm"))
    if found := re.fullmatch(r"(.+)_(mean|sum|ss)", name):
        base = _summand(found[1])
        if found[2] == "mean":
            return accented("bar", base)
        return Scripts(symbol("S" if found[2] == "sum" else "SS"), base)
    found = re.fullmatch(r"([^\W\d_]+?)_?(bar|hat|tilde)", name)
    if found and len(_GREEK.get(found[1], found[1])) == 1:
        return accented(found[2], symbol(found[1]))
    if found := re.fullmatch(r"([^\W\d_]+)(\d+)|([^\W_]+)_([^\W_]+)", name):
        return Scripts(symbol(found[1] or found[3]), _word(found[2] or found[4], "mathrm"))
    return _word(name, "mathit")


def _summand(name: str) -> Box:
    """What a statistic adds up, from its name: ``x``, ``x_log``, ``x_sq`` or a product such as ``s_x``."""
    first, _, last = name.rpartition("_")
    if not first or not last.isalpha():
        return symbol(name)
    base = _summand(first)
    shapes = {
        "sq": Scripts(base, sup=symbol("2")),
        "log": Row(Glyph(r"\log ", "log ", 1.5), base),
        "abs": Fence(base, "||"),
        "inv": Row(Glyph("1/", "1/", 1.0), base),
    }
    return shapes.get(last) or Row(base, symbol(last))


def _word(name: str, font: str) -> Glyph:
    letter = _GREEK.get(name, name)
    if letter in _GREEK_TEX:
        return Glyph(_GREEK_TEX[letter], letter, 0.8 if letter.isupper() else 0.64)
    if re.fullmatch("[A-Za-z]|[0-9]+", name):
        return Glyph(name, name, sum(map(_width, name)))
    if re.fullmatch("var(epsilon|theta|rho|phi)", name):
        return Glyph("\\" + name, _GREEK[name[3:]], 0.66)
    return words(name, font)
