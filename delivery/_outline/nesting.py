"""What encloses each line."""

from collections.abc import Sequence

from .entry import OutlineEntry


def enclosing_lines(entries: Sequence[OutlineEntry]) -> dict[int, int]:
    """For the index of each line inside an entry, the index of the line that names the innermost."""
    enclosing: dict[int, int] = {}
    waiting, open_entries = sorted(entries, key=lambda entry: entry.line)[::-1], list[OutlineEntry]()
    for index in range(max((entry.last for entry in entries), default=0)):
        while waiting and waiting[-1].line <= index:
            open_entries.append(waiting.pop())
        while open_entries and open_entries[-1].last <= index:
            open_entries.pop()
        if open_entries:
            enclosing[index] = open_entries[-1].line - 1
    return enclosing
