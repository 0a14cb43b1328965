"""Taking output while a command runs: for the store, for an excerpt, and for a reader who is waiting."""
