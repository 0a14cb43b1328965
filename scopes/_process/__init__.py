"""Starting, signalling and ending local processes. `child` and `caller` are leaves, which the launcher imports."""
