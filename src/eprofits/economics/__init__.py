"""What is at stake for each customer, what an offer costs, and who gets which within limits."""
