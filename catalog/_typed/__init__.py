"""Commands that declare their arguments once, as a function signature or an attrs class."""
