"""Reading JSON and JSON Lines, and querying them. No I/O."""
