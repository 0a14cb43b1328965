"""Finding secrets in text. No I/O. The launcher imports this, so a pattern is compiled only once its word is seen."""
