"""Choosing what to show, with no I/O: scan to a `Sample`, clean to a `Transcript`, choose onto a `Sheet`."""
