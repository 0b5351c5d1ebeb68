"""Retention curves, and the economics that turn a table's columns into payoffs."""
