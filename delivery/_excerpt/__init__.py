"""What views work with, and no I/O: output is scanned to a `Sample`, cleaned to a `Transcript`, shown on a `Sheet`."""
