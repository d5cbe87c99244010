"""From a declaration to formulas and the steps that lead to them."""
