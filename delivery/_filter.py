"""The line filter: the owner's say in what a reader sees of each line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol


class LineFilter(Protocol):
    """Says what to replace in a line before a reader sees it. It does no I/O, and may be called on any thread.

    It gives positions and not a new line, so that a page which begins or ends inside the line can be filtered too.
    """

    def __call__(self, line: str, /) -> Iterable[tuple[int, int, str]]:
        """Give `(start, end, text)` for each stretch `line[start:end]` that `text` should stand for."""
        ...


class FilteredText:
    """A text of which any beginning can be shown. A stretch that is only partly inside is replaced whole."""

    def __init__(self, text: str, line_filter: LineFilter | None, before: str = "", after: str = "") -> None:
        """`before` and `after` are what is missing of its first and last lines."""
        self._text = text
        found = _replacements(before + text + after, line_filter) if line_filter else ()
        shift = len(before)
        self._replacements = [(max(0, start - shift), end - shift, new) for start, end, new in found if end > shift]

    def beginning(self, length: int) -> str:
        """How the first `length` characters are shown."""
        parts: list[str] = []
        position = 0
        for start, end, new in self._replacements:
            if start >= length:
                break
            if start >= position:  # Otherwise it overlaps the one before, whose text stands for both.
                parts += [self._text[position:start], new]
            position = max(position, end)
        return "".join(parts) + self._text[position:length]


def _replacements(text: str, line_filter: LineFilter) -> Iterator[tuple[int, int, str]]:
    """In order, each within one line. None adds a line, since line numbers must stay true."""
    offset = 0
    for line in text.split("\n"):
        for start, end, new in sorted(line_filter(line)) if line else ():
            start, end = max(0, start), min(end, len(line))
            if start < end:
                yield offset + start, offset + end, new.replace("\n", " ")
        offset += len(line) + 1
