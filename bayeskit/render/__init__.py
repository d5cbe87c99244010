"""Recorded steps as LaTeX, Markdown and text."""

from bayeskit.render.solution import Solution, Worked
from bayeskit.render.style import Style

__all__ = ["Solution", "Style", "Worked"]
