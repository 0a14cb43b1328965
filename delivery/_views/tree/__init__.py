"""Showing a structured result: data as JSON with a table for each list of records, and nodes as an outline."""
