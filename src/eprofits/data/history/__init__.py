"""Subscriptions and snapshots, as a row for each customer at each cut-off."""
