"""Split the customers, tune each family of models, and fit the winner."""
