"""`read`: stored output, a page at a time."""
