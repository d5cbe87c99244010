"""Checks on formulas, by routes other than the one that derived them."""
