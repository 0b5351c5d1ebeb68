"""Linear models: logistic regressions and minimax probability machines."""
