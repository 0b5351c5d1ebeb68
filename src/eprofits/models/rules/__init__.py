"""Decision rules around another model's probabilities."""
