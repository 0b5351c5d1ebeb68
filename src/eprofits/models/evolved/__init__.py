"""Trees and formulas that a genetic search finds."""
