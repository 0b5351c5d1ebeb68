"""Splitting, tuning, predicting and the statistics of a comparison; the run folder."""
