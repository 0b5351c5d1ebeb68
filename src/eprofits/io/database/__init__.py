"""Databases as sources, and as the home of lists and ledgers."""
