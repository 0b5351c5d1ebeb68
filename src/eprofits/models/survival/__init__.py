"""Models of when a customer leaves."""
