"""Wrappers and hooks start Python without `site`, which saves a quarter of its start-up. A leaf."""

import sys


def load_site() -> None:
    """Call this before importing what is no leaf, since Offcut's dependencies may be found only through it."""
    if sys.flags.no_site and "site" not in sys.modules:
        import site

        site.main()
