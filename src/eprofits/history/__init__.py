"""Dated histories: spells, cut-offs, features as of each cut-off, and splits that follow time."""
