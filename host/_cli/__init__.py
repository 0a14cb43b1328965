"""The `offcut` program, which starts the frontend that its arguments ask for."""
