"""The far end of a terminal: what it shows, and what it answers. Nothing here does I/O."""
