"""Randomised campaigns: what they earned, and who responds to which offer.

Start at ``_experiment``, the table that both ``audit`` and ``learn`` read.
"""
