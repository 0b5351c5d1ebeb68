"""Whom to contact with which offer, and what that really earned."""
