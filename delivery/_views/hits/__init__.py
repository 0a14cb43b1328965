"""Showing search hits, ranked and grouped by file."""
