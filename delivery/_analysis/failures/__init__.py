"""Finding the failures in a log by their shape, whatever tool has printed them."""
