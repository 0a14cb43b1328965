"""The machinery of `offcut setup` and of `doctor`'s trials. It knows no client: those are in `_agents`."""
