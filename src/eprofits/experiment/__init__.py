"""Randomised campaigns: who responds to which offer, and what a policy would earn."""
