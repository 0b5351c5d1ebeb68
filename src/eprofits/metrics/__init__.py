"""Profit metrics on arrays."""

from eprofits.metrics._e_profits import break_even_threshold, e_profits_breakdown, e_profits_score

__all__ = ["break_even_threshold", "e_profits_breakdown", "e_profits_score"]
