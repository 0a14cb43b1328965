"""The size of the terminal that a program gets from us."""

DEFAULT_SIZE = (120, 40)
"""Columns and rows."""
