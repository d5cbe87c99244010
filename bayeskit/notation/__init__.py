"""Statements to declarations."""

from bayeskit.notation.assembly import declare, declare_alike, fix

__all__ = ["declare", "declare_alike", "fix"]
