"""Bytes, manifests and scopes. `Records` holds the rules; a `Backend` holds the bytes, in files or in memory."""
