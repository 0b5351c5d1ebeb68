"""Cost matrices: their formulas, their parameters, and the distributions of uncertain ones."""
