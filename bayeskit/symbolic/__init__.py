"""Expressions: parsing, printing, special functions and time limits."""

from bayeskit.symbolic.assumptions import bound_the_search_for_signs

bound_the_search_for_signs()
