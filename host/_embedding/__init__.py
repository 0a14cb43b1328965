"""The frontend for Python programs."""
