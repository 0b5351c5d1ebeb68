"""Trees that split on cost, and their ensembles."""
