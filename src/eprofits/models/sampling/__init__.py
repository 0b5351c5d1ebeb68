"""Models that repair, reweigh or resample their training rows."""
