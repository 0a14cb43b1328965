"""Agent clients: their wrappers, and setting them up."""
