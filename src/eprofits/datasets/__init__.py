"""Public and simulated customers, for examples, the demo and tests."""
