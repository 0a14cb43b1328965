"""The frontend for a reader at a shell: commands by way of `offcut`, a shim or a client wrapper."""
