"""Write the table in families.md from the declarations. Run it after adding or changing a family."""

from pathlib import Path

from sympy import Symbol

from bayeskit.families import families
from bayeskit.symbolic.printing import latex
from bayeskit.symbolic.tidy import exponential

PAGE = Path(__file__).with_name("families.md")
START, END = "<!-- Written by family_table.py -->\n", "<!-- End of the table -->\n"
SYMBOLS = {"loc": "mu", "mean": "mu", "var": "v", "scale": "s", "shape": "k", "rate": "lambda", "df": "nu"}
SYMBOLS |= {"lo": "a", "hi": "b", "peak": "c", "df1": "nu_1", "df2": "nu_2", "noncentrality": "lambda"}
SYMBOLS |= {"population": "M", "marked": "K", "draws": "n", "power": "Omega", "start": "c", "exponent": "s"}


def row(family: type) -> str:
    """One family: how to call it, what it describes, its density and its closed forms."""
    symbols = [Symbol(SYMBOLS.get(p.keyword, p.keyword), **p.domain.facts) for p in family.parameters]
    law, x = family.of(*symbols), Symbol("x", real=True)
    asked = {"mean": (), "var": (), "mode": (), "cdf": (x,), "quantile": (x,), "mgf": (x,)}
    cells = (
        f"`{family.signature()}`",
        family.__doc__.splitlines()[0].replace("``", "`"),
        f"${', '.join(map(latex, symbols))}$",
        f"${latex(exponential(law.log_pdf(x)))}$",
        f"${latex(law.lower)}$ to ${latex(law.upper)}$",
        ", ".join(name for name, at in asked.items() if getattr(law, name)(*at) is not None),
    )
    return (
        "| " + " | ".join(cell.replace("|", r"\|" if "`" in cell else r"\vert ") for cell in cells) + " |\n"
    )


def tables() -> str:
    """The continuous families, and then the discrete ones."""
    head = (
        "| Declaration | What it describes | Symbols | {} | Support | Closed forms |\n" + "|---" * 6 + "|\n"
    )
    listed = sorted(families(), key=lambda family: family.__name__)
    return "".join(
        f"\n### {title}\n\n{head.format(formula)}{''.join(row(f) for f in listed if f.lattice == lattice)}\n"
        for title, formula, lattice in (("Continuous", "Density", False), ("On the integers", "Mass", True))
    )


def page() -> str:
    """The page with its table brought up to date."""
    text = PAGE.read_text(encoding="utf-8")
    return text[: text.index(START)] + START + tables() + text[text.index(END) :]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
