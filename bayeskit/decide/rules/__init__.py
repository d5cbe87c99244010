"""Thresholds on a statistic, and how often they err."""
