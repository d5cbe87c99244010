"""What the letters of the special functions mean, for the first line that uses each."""

from collections.abc import Iterator

from sympy import Expr, Function, Symbol, preorder_traversal

from bayeskit.symbolic.steps import Step

_TAIL, _CDF = "the standard normal upper tail", "the standard normal distribution function"
_GAMMA, _BETA = "regularised incomplete gamma function", "regularised incomplete beta function"
# The usual names of the arguments, and the meaning.
_ENTRIES = {
    "Phi": ("z", _CDF),
    "Q": ("z", _TAIL),
    "Phiinv": ("q", f"the inverse of {_CDF}"),
    "Qinv": ("q", f"the inverse of {_TAIL}"),
    "beta": ("ab", "the beta function"),
    "beta_i": ("abz", f"the {_BETA}"),
    "beta_i_inv": ("abq", f"the inverse of the {_BETA}"),
    "gamma_p": ("az", f"the lower {_GAMMA}"),
    "gamma_q": ("az", f"the upper {_GAMMA}"),
    "gamma_p_inv": ("aq", f"the inverse of the lower {_GAMMA}"),
    "gamma_q_inv": ("aq", f"the inverse of the upper {_GAMMA}"),
    "marcum_q": ("mab", "Marcum's function"),
    "besseli": ("nz", "the modified Bessel function of the first kind"),
    "LambertW": ("z", "Lambert's function"),
    "polygamma": ("nz", "the polygamma function"),
}


def definitions(step: Step) -> Iterator[tuple[Expr, str]]:
    """Each special function in a step's lines, at its usual arguments, with its meaning."""
    for term in (term for line in step.lines for term in line.terms):
        for part in preorder_traversal(term):
            if isinstance(part, Function) and type(part).__name__ in _ENTRIES:
                arguments, meaning = _ENTRIES[type(part).__name__]
                yield part.func(*map(Symbol, arguments), evaluate=False), meaning
