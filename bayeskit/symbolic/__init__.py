"""Expressions: parsing, printing, special functions and time limits."""
