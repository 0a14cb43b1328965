"""What encloses each line."""

from collections.abc import Sequence

from .entry import OutlineEntry


def enclosing_lines(entries: Sequence[OutlineEntry]) -> dict[int, int]:
    """For the index of each line inside an entry, the index of the line that names the innermost."""
    enclosing: dict[int, int] = {}
    for entry in entries:
        enclosing |= dict.fromkeys(range(entry.line, entry.last), entry.line - 1)
    return enclosing
