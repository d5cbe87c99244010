"""Bayesian estimation and detection: closed forms, fast numbers that check them, and LaTeX."""

from bayeskit.errors import (
    BayeskitError,
    ConvergenceError,
    DataError,
    ImproperPosteriorError,
    ModelError,
    UndefinedError,
)
from bayeskit.options import options
