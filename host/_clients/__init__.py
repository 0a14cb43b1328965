"""Where installed wrappers and hooks enter Python. They name this package, so it cannot move."""
