"""Bytes, manifests and scopes. `Records` holds the rules; a `Shelf` holds the bytes, in files or in memory."""
