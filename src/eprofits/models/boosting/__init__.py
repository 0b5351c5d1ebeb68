"""Gradient boosting on a metric's derivatives."""
