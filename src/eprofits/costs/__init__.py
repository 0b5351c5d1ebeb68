"""Cost matrices: expressions, parameters and the laws of the random ones."""
