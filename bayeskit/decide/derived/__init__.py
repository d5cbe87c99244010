"""Tests and classifiers as formulas, each with a second route that checks it."""
