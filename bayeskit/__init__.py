"""Bayesian estimation and detection: closed forms, fast numbers that check them, and LaTeX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeskit import families, losses
from bayeskit.errors import (
    BayeskitError,
    ConvergenceError,
    DataError,
    ImproperPosteriorError,
    ModelError,
    UndefinedError,
)
from bayeskit.families import *  # noqa: F403
from bayeskit.losses import *  # noqa: F403
from bayeskit.model import Model
from bayeskit.options import options

if TYPE_CHECKING:
    from bayeskit.decide import BayesClassifier, Costs, LikelihoodRatioTest
    from bayeskit.evaluate.posterior import Posterior
    from bayeskit.formula import Formula
    from bayeskit.verify.verdict import Verdict

# These bring in NumPy, SciPy or the kernels, so they load when first used.
_LAZY = {
    "BayesClassifier": "decide",
    "Costs": "decide",
    "LikelihoodRatioTest": "decide",
    "Formula": "formula",
    "Posterior": "evaluate.posterior",
    "Verdict": "verify.verdict",
}

__all__ = [
    "BayesClassifier",
    "BayeskitError",
    "ConvergenceError",
    "Costs",
    "DataError",
    "Formula",
    "ImproperPosteriorError",
    "LikelihoodRatioTest",
    "Model",
    "ModelError",
    "Posterior",
    "UndefinedError",
    "Verdict",
    "options",
]
__all__ += families.__all__
__all__ += losses.__all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'bayeskit' has no attribute {name!r}")
    return getattr(import_module(f"bayeskit.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
