"""Keep SymPy's assumptions from factoring a polynomial of high degree on this package's behalf.

Any question about ``1 - (1 - t)**300``, even whether it is real, has SymPy look for the real roots of its
derivative. Its own constructors ask such questions, so no caller can avoid them, and no setting turns the
search off. So the search is wrapped. SymPy code that this package did not call gets it as before.
"""

from collections.abc import Callable
from functools import wraps
from traceback import walk_stack

from sympy import Expr
from sympy.core import exprtools

from bayeskit.symbolic.polynomials import is_modest


def bound_the_search_for_signs() -> None:
    """Install the wrapper. The search is private to SymPy, so a version without it is left as it is."""
    search: Callable[[Expr], Expr | None] | None = getattr(exprtools, "_monotonic_sign", None)
    if search is None:
        return

    @wraps(search)
    def bounded(expr: Expr) -> Expr | None:
        # None means "unknown", which is always sound. SymPy then goes by the signs of the terms.
        return None if _is_costly(expr) and _is_our_call() else search(expr)

    exprtools._monotonic_sign = bounded


def _is_costly(expr: Expr) -> bool:
    return expr.is_Add and len(expr.free_symbols) == 1 and expr.is_polynomial() and not is_modest(expr)


def _is_our_call() -> bool:
    callers = {str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(None)}
    return any(name.startswith("bayeskit.") for name in callers - {__name__})
