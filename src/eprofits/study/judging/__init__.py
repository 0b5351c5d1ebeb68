"""From probabilities to profits, intervals and what-ifs. Nothing here fits a model."""
