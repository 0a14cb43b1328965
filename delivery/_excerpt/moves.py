"""Telling whether output moves the cursor to other rows. Only such output needs a screen."""

import re
from collections.abc import Callable

MOVE = r"\x1b(?:\[(?:[0-9]*[AFLMTd]|[0-9;]*[Hf]|2J|u|\?(?:47|1047|1049)h)|[8Mc])"
_ALWAYS_DRAWN_BYTES = 8 << 20
_END_BYTES = 1 << 18
_STEP = 1 << 14


def is_redrawn(read: Callable[[int, int], bytes], size: int) -> bool:
    """`read` gives the bytes between two offsets.

    Drawing a very long log for the sake of a few redraws would take many times as long as excerpting it. So such a
    stream counts only if one of its ends keeps redrawing, or the screen is cleared near its end.
    """
    if size <= _ALWAYS_DRAWN_BYTES:
        return _has_a_move(read(0, size))
    head, tail = read(0, _END_BYTES), read(size - _END_BYTES, size)
    return _keeps_redrawing(head) or _keeps_redrawing(tail) or b"\x1b[2J" in tail or b"\x1bc" in tail


def _keeps_redrawing(data: bytes) -> bool:
    steps = range(0, len(data), _STEP)
    return 2 * sum(_has_a_move(data[start : start + _STEP]) for start in steps) > len(steps)


def _has_a_move(data: bytes) -> bool:
    return b"\x1b" in data and bool(re.search(MOVE.encode(), data))
