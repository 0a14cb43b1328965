"""Finding the failures in a log by their shape, whatever tool printed them, and grouping them by cause. No I/O."""
