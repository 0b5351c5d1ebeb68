"""Splitting the customers, and fitting and tuning the models."""
