"""The one process layer. `child` and `caller` are leaves: the launcher imports them before all else."""
