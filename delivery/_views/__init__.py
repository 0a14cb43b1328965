"""What to show of each kind of text, with a file for each. No I/O."""
