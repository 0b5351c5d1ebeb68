"""A finished run, and its stored format."""
