"""The law of a statistic, as numbers: from a family's formulas, or else from tables of each term."""
