"""What the reader gets: a body, markers, and a notice on the last line. No I/O."""
