"""Arguments that are declared once, as a function signature or an attrs class, and all that follows from that."""
