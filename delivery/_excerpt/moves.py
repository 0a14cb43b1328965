"""Telling whether output has other lines than its newlines say: it moves the cursor, or a CR ends each line."""

import re
from collections.abc import Callable, Iterator

from .._terminal import holds_records
from .._text import to_text

MOVE = r"\x1b(?:\[(?:[0-9]*[AFLMTd]|[0-9;]*[Hf]|2J|u|\?(?:47|1047|1049)h)|[8Mc])"
_ALWAYS_DRAWN_BYTES = 8 << 20
_END_BYTES = 1 << 18
_STEP = 1 << 14
_BLOCK = 1 << 20
_LEAST_RECORDS_A_NEWLINE = 3
"""A spreadsheet that ends rows with a CR breaks lines inside a cell with a newline."""


def is_redrawn(read: Callable[[int, int], bytes], size: int) -> bool:
    """`read` gives the bytes between two offsets.

    Drawing a very long log for the sake of a few redraws would take many times as long as excerpting it. So such a
    stream counts only if one of its ends keeps redrawing, or the screen is cleared near its end.
    """
    if size <= _ALWAYS_DRAWN_BYTES:
        return _has_a_move(read(0, size))
    head, tail = read(0, _END_BYTES), read(size - _END_BYTES, size)
    return _keeps_redrawing(head) or _keeps_redrawing(tail) or b"\x1b[2J" in tail or b"\x1bc" in tail


def has_cr_line_ends(read: Callable[[int, int], bytes], size: int) -> bool:
    """By both of its ends, since a log may begin or end with a progress display."""

    def has_records(data: bytes) -> bool:
        if data.count(b"\r") <= data.count(b"\n") * _LEAST_RECORDS_A_NEWLINE or b"\x1b" in data:
            return False
        return data.count(b"\r\n") <= 1 and holds_records(to_text(data).strip("\r\n"))

    return has_records(read(0, min(size, _STEP))) and has_records(read(max(0, size - _STEP), size))


def with_newlines(read: Callable[[int, int], bytes], size: int) -> Iterator[bytes]:
    """Such a stream with a newline for each CR."""
    return (read(start, min(size, start + _BLOCK)).replace(b"\r", b"\n") for start in range(0, size, _BLOCK))


def _keeps_redrawing(data: bytes) -> bool:
    steps = range(0, len(data), _STEP)
    return 2 * sum(_has_a_move(data[start : start + _STEP]) for start in steps) > len(steps)


def _has_a_move(data: bytes) -> bool:
    return b"\x1b" in data and bool(re.search(MOVE.encode(), data))
