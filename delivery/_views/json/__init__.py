"""The view of JSON and JSON Lines."""
