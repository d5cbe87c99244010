"""Choosing among any number of classes, and how often that errs."""
