"""Declared hypotheses compared: their log ratio, and the statistic that it rests on."""
