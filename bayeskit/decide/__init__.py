"""Deciding between declared hypotheses or classes."""

__all__: list[str] = []
