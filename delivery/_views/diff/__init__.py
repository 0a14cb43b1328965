"""Showing a diff as its files with their counts, and whole hunks."""
