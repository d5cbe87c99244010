"""The rule, under the name that the command line imports."""

from bayeskit.decide.rules.rule import Rule

__all__ = ["Rule"]
