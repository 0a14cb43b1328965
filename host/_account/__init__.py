"""The account of what agents were given: a line for each call, and `offcut stats`."""
