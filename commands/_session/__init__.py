"""`session`: servers, watchers and REPLs across separate calls."""
