"""The whole jobs, as functions, and their results."""
