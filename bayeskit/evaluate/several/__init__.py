"""Numeric posteriors of a vector, or of several unknowns."""

from bayeskit.evaluate.several.route import bound, posterior_of

__all__ = ["bound", "posterior_of"]
