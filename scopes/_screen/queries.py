"""Answering what a program asks its terminal. Without an answer, many wait for ever or give up."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..._base.constants import DEFAULT_SIZE

if TYPE_CHECKING:
    from .screen import Screen

_FIXED_ANSWERS = {
    b"[c": b"\x1b[?1;2c",  # What it is: a VT100 with advanced video.
    b"[0c": b"\x1b[?1;2c",
    b"[>c": b"\x1b[>0;95;0c",
    b"[>0c": b"\x1b[>0;95;0c",
    b"[5n": b"\x1b[0n",  # Whether it is in order.
    b"[18t": b"\x1b[8;%d;%dt" % DEFAULT_SIZE[::-1],
    b"]10;?": b"\x1b]10;rgb:ffff/ffff/ffff",  # Its colours: white on black.
    b"]11;?": b"\x1b]11;rgb:0000/0000/0000",
}
_QUERY = rb"\x1b(\[(?:>?0?c|5n|\??6n|18t)|\]1[01];\?(?=(\x07|\x1b\\)))"
_LONGEST_QUERY = 8
_UNDRAWN_BYTES = 1 << 16


class Responder:
    """Only the cursor's place needs an emulator. So output is drawn when that is asked for, and not before."""

    def __init__(self) -> None:
        self._screen: Screen | None = None
        self._undrawn = bytearray()
        self._end = b""

    def answers(self, data: bytes) -> bytes:
        """What a terminal would type in reply to this output, which may be cut anywhere."""
        answers, taken = b"", len(self._end)
        text = self._end + data
        for query in re.finditer(_QUERY, text) if b"\x1b" in text else ():
            terminator = query[2] or b""
            if (end := query.end() + len(terminator)) > len(self._end):
                self._undrawn += text[taken:end]
                taken = end
                answers += (
                    _FIXED_ANSWERS[query[1]] + terminator if query[1] in _FIXED_ANSWERS else self._place(query[1])
                )
        self._undrawn += text[taken:]
        del self._undrawn[:-_UNDRAWN_BYTES]
        self._end = text[-_LONGEST_QUERY:]
        return answers

    def _place(self, query: bytes) -> bytes:
        from .screen import Screen

        self._screen = self._screen or Screen()
        self._screen.feed(bytes(self._undrawn))
        self._undrawn.clear()
        column, row = self._screen.cursor
        return b"\x1b%s%d;%dR" % (query.removesuffix(b"6n"), row + 1, column + 1)
