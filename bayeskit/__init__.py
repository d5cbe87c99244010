"""Bayesian estimation and detection: closed forms, fast numbers that check them, and LaTeX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeskit.errors import (
    BayeskitError,
    ConvergenceError,
    DataError,
    ImproperPosteriorError,
    ModelError,
    UndefinedError,
)
from bayeskit.options import options

if TYPE_CHECKING:
    from bayeskit.decide import BayesClassifier, Costs, LikelihoodRatioTest
    from bayeskit.evaluate.posterior import Posterior
    from bayeskit.families import *  # noqa: F403
    from bayeskit.formula import Formula
    from bayeskit.losses import *  # noqa: F403
    from bayeskit.model import Model
    from bayeskit.verify.verdict import Verdict

# Whatever brings in SymPy, NumPy, SciPy or the kernels loads when it is first used.
_CATALOGUES = ("families", "losses")
_HOMES = {
    "BayesClassifier": "decide",
    "Costs": "decide",
    "LikelihoodRatioTest": "decide",
    "Formula": "formula",
    "Model": "model",
    "Posterior": "evaluate.posterior",
    "Verdict": "verify.verdict",
}


def _homes() -> dict[str, str]:
    """The module of each public name that loads on first use."""
    return _HOMES | {name: home for home in _CATALOGUES for name in import_module(f"bayeskit.{home}").__all__}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted({*_homes(), "options", *(each for each in globals() if each.endswith("Error"))})
    if name in _CATALOGUES:
        return import_module(f"bayeskit.{name}")
    if not name[:1].isupper() or name not in _homes():
        raise AttributeError(f"module 'bayeskit' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"bayeskit.{_homes()[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __getattr__("__all__")
