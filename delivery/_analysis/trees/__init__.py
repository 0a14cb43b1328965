"""Structured results as one model: where a document lies in a text, a parser for each format, and its records."""
