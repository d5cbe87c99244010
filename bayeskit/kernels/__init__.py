"""Compiled loops over programs. Nothing here knows SymPy."""
