"""The run folder, and what a plan reads from it."""
