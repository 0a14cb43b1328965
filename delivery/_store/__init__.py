"""Bytes, manifests and scopes. `Roots` holds the rules; a `Backend` holds the bytes, in files or in memory."""
